// WebGPU's kernels. Each function gives a kernel, or nothing if its file does not handle the node;
// backend.cpp lists them.
#pragma once

#include "backends/webgpu/runtime/routine.hpp"
#include "prepare/store.hpp"
#include "tensor/strided.hpp"

namespace tenon::webgpu {

using plan::Choice;
using plan::Launch;
using plan::Layout;

struct Request {
  const ir::Graph& graph;
  ir::NodeId id;
  const ir::Node& node;
  Heap& heap;
  prepare::Store& store;

  ElementType type() const { return node.type.element; }
  ElementType operand_type(size_t position) const {
    return graph[node.operands[position]].type.element;
  }
  /// Whether it takes, gives or computes in that type, which WebGPU lacks.
  bool needs_float64() const;
};

std::optional<Choice> choose_host_values(const Request& request);
std::optional<Choice> choose_map(const Request& request);
std::optional<Choice> choose_matmul(const Request& request);
std::optional<Choice> choose_conv(const Request& request);
std::optional<Choice> choose_pool(const Request& request);
std::optional<Choice> choose_reduce(const Request& request);
std::optional<Choice> choose_scan(const Request& request);
std::optional<Choice> choose_sort(const Request& request);
std::optional<Choice> choose_gather(const Request& request);
std::optional<Choice> choose_scatter(const Request& request);
std::optional<Choice> choose_append(const Request& request);

std::unique_ptr<plan::Kernel> fuse_samples(Heap& heap, plan::FusionRequest request);

/// The spatial axes that library/windows.wgsl has.
inline constexpr size_t window_axes = 3;

class Copier {
 public:
  Copier();
  void copy(const Launch& launch, const TensorView& source, const TensorView& target) const;

 private:
  Routine routine_;
};

std::unique_ptr<plan::Kernel> make_copy();
std::unique_ptr<plan::Kernel> make_scan(const ir::PrefixScan& scan, ElementType type,
                                        const std::string& node);

/// The threads of a workgroup: a power of two.
inline int workgroup_threads(const Limits& limits, int most = 256) {
  return static_cast<int>(
      std::bit_floor(static_cast<unsigned>(std::min(most, limits.workgroup_threads))));
}
inline int workgroup_threads(const Launch& launch) {
  return workgroup_threads(queue_of(launch).heap().limits());
}

/// How the threads of library/lanes.wgsl share `results` sums of `terms` each. Neighbouring threads
/// should read neighbours: either the terms of one result, or one term of several.
struct Lanes {
  Lanes(int64_t results, int64_t terms, int threads, bool are_terms_adjacent);

  int count;
  int step;
};

/// An operand that is broadcast along its axes of size 1.
inline Operand broadcast(const TensorView& tensor) {
  return {tensor, broadcast_strides(tensor.shape, tensor.strides)};
}

/// A tensor whose lines along `axis` are the items.
inline Operand lines_of(const TensorView& tensor, size_t axis) {
  return Operand(tensor, tensor.strides).reaching(tensor.shape[axis], tensor.strides[axis]);
}

}  // namespace tenon::webgpu
