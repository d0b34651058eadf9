// A communicator, and the collective steps that keep an error on one rank from hanging the others.
#pragma once

#include "tenon/mpi.hpp"

namespace tenon::mpi {

/// Throws if an MPI call failed. MPI's default error handler aborts before it gets here.
void check(int result);

/// A rank's error. A code of 0 means success.
struct Failure {
  int code = 0;
  std::string message;
};

/// Every member but the queries is collective.
class Group {
 public:
  /// Borrows the communicator. Throws unless MPI is running.
  explicit Group(MPI_Comm comm);
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group();

  MPI_Comm comm() const { return comm_; }
  int rank() const { return rank_; }
  int size() const { return size_; }

  /// The ranks that share memory with this one. Those of a part keep their order.
  Group node() const;
  /// The ranks that give the same `colour`.
  Group part(int colour) const;

  /// `bytes` has the same size on every rank already.
  void broadcast_in_place(std::span<char> bytes, int root = 0) const;
  /// For a short text, whose allocation is taken not to fail.
  void broadcast(std::string& text, int root = 0) const;
  std::uint64_t broadcast(std::uint64_t number, int root = 0) const;

  /// The failure of the lowest rank that failed, with that rank's number in the message.
  Failure first_failure(Failure own) const;
  void run_and_share_errors(const std::function<void()>& work) const;

 private:
  Group(MPI_Comm comm, bool owns);

  MPI_Comm comm_;
  bool owns_;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace tenon::mpi
