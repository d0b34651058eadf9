#include "mpi/group.hpp"

#include "base/text.hpp"

namespace tenon::mpi {

void check(int result) {
  if (result == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(result, text.data(), &length);
  fail_system("MPI: {}", text.data());
}

Group::Group(MPI_Comm comm) : Group(comm, false) {}

Group::Group(MPI_Comm comm, bool owns) : comm_(comm), owns_(owns) {
  int has_begun = 0;
  int has_ended = 0;
  MPI_Initialized(&has_begun);
  MPI_Finalized(&has_ended);
  if (!has_begun || has_ended) fail_input("MPI is not running; call MPI_Init first");
  if (comm == MPI_COMM_NULL) fail_input("the communicator is MPI_COMM_NULL");
  check(MPI_Comm_rank(comm, &rank_));
  check(MPI_Comm_size(comm, &size_));
}

Group::~Group() {
  if (owns_) MPI_Comm_free(&comm_);
}

Group Group::node() const {
  MPI_Comm made = MPI_COMM_NULL;
  check(MPI_Comm_split_type(comm_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &made));
  return {made, true};
}

Group Group::part(int colour) const {
  MPI_Comm made = MPI_COMM_NULL;
  check(MPI_Comm_split(comm_, colour, rank_, &made));
  return {made, true};
}

void Group::broadcast_in_place(std::span<char> bytes, int root) const {
  constexpr size_t piece = size_t{1} << 30;  // MPI counts with an int.
  for (size_t done = 0; done < bytes.size(); done += piece) {
    const auto count = static_cast<int>(std::min(piece, bytes.size() - done));
    check(MPI_Bcast(bytes.data() + done, count, MPI_BYTE, root, comm_));
  }
}

void Group::broadcast(std::string& text, int root) const {
  text.resize(broadcast(text.size(), root));
  broadcast_in_place(text, root);
}

std::uint64_t Group::broadcast(std::uint64_t number, int root) const {
  check(MPI_Bcast(&number, 1, MPI_UINT64_T, root, comm_));
  return number;
}

Failure Group::first_failure(Failure own) const {
  int first = own.code != 0 ? rank_ : size_;
  check(MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, comm_));
  if (first == size_) return {};
  check(MPI_Bcast(&own.code, 1, MPI_INT, first, comm_));
  broadcast(own.message, first);
  if (size_ > 1) own.message = formatted("rank {}: {}", first, own.message);
  return own;
}

void Group::run_and_share_errors(const std::function<void()>& work) const {
  const auto failure_of = [](ErrorKind kind, const char* message) {
    return Failure{static_cast<int>(kind) + 1, message};
  };
  Failure own;
  try {
    work();
  } catch (const Error& error) {
    own = failure_of(error.kind(), error.what());
  } catch (const std::bad_alloc&) {
    own = failure_of(ErrorKind::system, "out of memory");
  } catch (const std::exception& error) {
    own = failure_of(ErrorKind::system, error.what());
  } catch (...) {
    own = failure_of(ErrorKind::system, "an exception of an unknown type");
  }
  const Failure first = first_failure(std::move(own));
  if (first.code != 0) throw Error(static_cast<ErrorKind>(first.code - 1), first.message);
}

void together(MPI_Comm comm, const std::function<void()>& work) {
  Group(comm).run_and_share_errors(work);
}

}  // namespace tenon::mpi
