// A per-sample program that runs over a tile of samples, which stays in cache. The kernels around
// it move the samples in and out.
#pragma once

#include "backends/cpu/fused/operations.hpp"
#include "backends/cpu/work.hpp"

namespace tenon::cpu {

/// Whether a TiledProgram takes this program, which was lowered from `graph`.
bool fits_tiles(sample::Program program, const ir::Graph& graph, ElementType scalar);

/// Whether large batches go with a sample in each lane, in groups of `group`.
bool suits_lanes_of_samples(const sample::Program& program, int64_t group, int64_t element_bytes);

template <class T>
class TiledProgram {
 public:
  struct Tiling {
    Lanes lanes;
    int64_t capacity;  ///< The samples of a full tile.
    int64_t unit;      ///< With samples in the lanes, a tile has a multiple of this many.

    int64_t padded(int64_t count) const {
      return lanes == Lanes::samples && count < capacity ? round_up(count, unit) : count;
    }
  };

  TiledProgram(sample::Program program, const ir::Graph& graph, const Isa& isa,
               prepare::Store& store);

  const sample::Program& program() const { return program_; }
  const DenseRoutines<T>& routines() const { return routines_; }
  std::string description() const;
  double operations_a_sample() const { return operations_per_sample_; }
  /// One sample's values, with padding.
  int64_t workspace() const { return workspace_; }
  /// Whether only layers read the buffer, so that it needs no padding.
  bool is_read_in_place(int buffer) const { return is_read_in_place_[buffer]; }
  /// The samples to prefetch at each of a tile's Lookahead steps.
  double lookahead_rate() const {
    return routines_.sample_group / static_cast<double>(std::max<int64_t>(lookahead_steps_, 1));
  }

  Tiling tiling_for(int64_t samples) const;
  /// In cycles, roughly.
  double cost_of(const Tiling& tiling) const {
    return static_cast<double>(tiling.capacity) * (operations_per_sample_ / 24 + 10);
  }
  /// The memory that one worker gives to `lay_out`.
  int64_t bytes_for(const Tiling& tiling) const;
  /// Gives the rows of each of the program's buffers.
  Rows<T>* lay_out(const Tiling& tiling, std::byte* memory) const;

  void run(const Tile<T>& tile) const {
    for (const auto& operation : operations_) {
      const prepare::Hold hold(operation->weights);
      operation->run(tile);
    }
  }
  void run_one(T* workspace) const {
    for (const auto& operation : operations_) {
      const prepare::Hold hold(operation->weights);
      operation->run_one(workspace);
    }
  }

 private:
  int64_t table_bytes() const {
    return round_up(static_cast<int64_t>(program_.buffers.size() * sizeof(Rows<T>)),
                    memory_alignment);
  }

  const DenseRoutines<T>& routines_;
  sample::Program program_;
  int64_t workspace_;
  std::vector<bool> is_read_in_place_;
  std::vector<std::unique_ptr<Operation<T>>> operations_;
  int layers_ = 0;
  int64_t lookahead_steps_ = 0;  // For each group of samples.
  double operations_per_sample_ = 0;
  int64_t lane_tile_ = 0;  // Zero if samples never go in the lanes.
  int64_t row_tile_ = 0;
};

}  // namespace tenon::cpu
