// How packed weights reach a warp. A program takes them in order, once for each tile of samples.
#pragma once

#include "ptx_warpgroup.hpp"
#include "tile_layout.hpp"

namespace tenon::embed {

/// Reads the weights where they are, so a warp needs nothing from the rest of its block.
struct WeightsInPlace {
  const ptx::Words* next;

  TENON_DEVICE const ptx::Words* take(int vectors) {
    next += vectors;
    return next - vectors;
  }
};

/// All of a block's threads call it.
TENON_DEVICE void start_copies(ptx::Words* shared, const ptx::Words* global, int count) {
  TENON_UNROLL_BY(4)
  for (int i = static_cast<int>(threadIdx.x); i < count; i += static_cast<int>(blockDim.x))
    ptx::start_copy(shared + i, global + i);
}

/// Keeps all the weights in shared memory, for a whole block.
template <int total, int team>
class ResidentWeights {
 public:
  TENON_DEVICE ResidentWeights(const ptx::Words* global, ptx::Words* shared) : shared_(shared) {
    start_copies(shared, global, total);
    ptx::finish_copies();
    if constexpr (team > 1) ptx::show_writes_to_products();
    __syncthreads();
  }

  TENON_DEVICE void rewind() { weights_.next = shared_; }
  TENON_DEVICE void skip() {}
  TENON_DEVICE const ptx::Words* take(int vectors) { return weights_.take(vectors); }

 private:
  const ptx::Words* shared_;
  WeightsInPlace weights_{};
};

/// Streams the weights through two windows of shared memory: one is filled while the block reads
/// the other.
template <int total, int windows, int step, int window_vectors>
class StreamedWeights {
#if __CUDA_ARCH__ >= 900
  static constexpr bool copies_in_bulk = true;
#else
  static constexpr bool copies_in_bulk = false;
#endif

 public:
  TENON_DEVICE StreamedWeights(const ptx::Words* global, ptx::Words* shared)
      : global_(global), shared_(shared) {
    if constexpr (copies_in_bulk) {
      if (threadIdx.x == 0) ptx::make_signal(signal());
      __syncthreads();
    }
    start_copy();
  }
  StreamedWeights(const StreamedWeights&) = delete;
  TENON_DEVICE ~StreamedWeights() { finish_copy(); }

  TENON_DEVICE void rewind() { left_ = 0, coming_ = 0; }

  /// For a warp with no samples, which must still reach every barrier that the other warps wait at.
  TENON_DEVICE void skip() {
    TENON_UNROLL_BY(1)
    for (int window = 0; window < windows; ++window) take(step);
  }

  TENON_DEVICE const ptx::Words* take(int vectors) {
    if (left_ <= 0) {
      finish_copy();
      __syncthreads();
      weights_.next = shared_ + phase_ * window_vectors - left_;
      // The last window has the overlap to itself.
      left_ += coming_ + 1 < windows ? step : window_vectors;
      coming_ = coming_ + 1 < windows ? coming_ + 1 : 0;
      phase_ ^= 1;
      start_copy();
    }
    left_ -= vectors;
    return weights_.take(vectors);
  }

 private:
  TENON_DEVICE ptx::Words* signal() const { return shared_ + 2 * window_vectors; }

  TENON_DEVICE void start_copy() const {
    const int first = coming_ * step;
    const int count = total - first < window_vectors ? total - first : window_vectors;
    ptx::Words* window = shared_ + phase_ * window_vectors;
    if constexpr (copies_in_bulk) {
      if (threadIdx.x == 0) ptx::start_bulk_copy(window, global_ + first, count, signal());
    } else {
      start_copies(window, global_ + first, count);
    }
  }

  TENON_DEVICE void finish_copy() const {
    if constexpr (copies_in_bulk) {
      ptx::wait_for_end_of(phase_, signal());
    } else {
      ptx::finish_copies();
    }
  }

  const ptx::Words* global_;
  ptx::Words* shared_;
  WeightsInPlace weights_{};
  int left_ = 0;    // Vectors before the next window's start.
  int coming_ = 0;  // The window that is being copied.
  int phase_ = 0;   // Which half of shared memory it goes to.
};

}  // namespace tenon::embed
