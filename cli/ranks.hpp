// The processes that share a `tenon run`: this one alone, or all that mpirun started.
#pragma once

#include "batch.hpp"

namespace tenon::cli {

class Ranks {
 public:
  using OpenBatch = std::function<Batch(const Engine&)>;

  virtual ~Ranks() = default;

  /// Rank 0 gets the Engine, and does all the writing. On any other rank this runs slices until
  /// rank 0 has finished, and returns nothing. `files` names the run's files, which all ranks must
  /// agree on.
  virtual std::optional<Engine> begin(const std::string& model, const Options& options,
                                      const std::string& /*files*/, const OpenBatch& /*open*/) {
    return Engine(model, options);
  }

  /// As `Batch::run`, for each slice in turn.
  virtual std::vector<Tensor> run(Batch& batch, std::int64_t first, std::int64_t count) {
    return batch.run(first, count);
  }
};

/// In a build with MPI. Null unless mpirun has started several processes.
std::unique_ptr<Ranks> join_mpi();

inline std::unique_ptr<Ranks> find_ranks() {
#ifdef TENON_HAS_MPI
  if (std::unique_ptr<Ranks> ranks = join_mpi()) return ranks;
#endif
  return std::make_unique<Ranks>();
}

}  // namespace tenon::cli
