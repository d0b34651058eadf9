// Which buffers a dispatch binds, within the adapter's limit on their number.
#pragma once

#include <optional>

#include "backends/webgpu/runtime/heap.hpp"
#include "system/memory.hpp"

namespace tenon::webgpu {

/// What a dispatch may touch of one tensor.
struct Reach {
  Address start;  ///< Of its first element. With no block, it is never touched.
  int64_t low;    ///< This and `high` are offsets from `start`, in words.
  int64_t high;
  bool is_written;
};

/// Tensors in one buffer share its binding, as WebGPU requires if one of them is written.
struct Bindings {
  struct Tensor {
    std::vector<int> pages;  ///< Positions in `buffers`.
    int64_t start = 0;       ///< In words, from the start of the first page.
  };

  struct Copy {
    Spot source;
    Spot target;
    int words;
  };

  std::vector<int> buffers;
  std::vector<int> is_written;
  std::vector<Tensor> tensors;
  /// Before and after the dispatch.
  std::vector<Copy> copies_in;
  std::vector<Copy> copies_back;
};

/// If there are too many buffers, the smaller tensors are copied into one, which comes from
/// `spare`. Gives nothing if that is not enough.
std::optional<Bindings> bind(std::vector<Reach> tensors, int most_buffers, const Heap& heap,
                             Scratch& spare);

}  // namespace tenon::webgpu
