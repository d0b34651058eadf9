// The GPU's kernels for single nodes. Each function gives a kernel, or nothing if its file does not
// handle the node; backend.cpp lists them.
#pragma once

#include "backends/cuda/runtime/recorder.hpp"
#include "backends/cuda/weights.hpp"
#include "plan/backend.hpp"

namespace tenon::cuda {

using plan::Choice;
using plan::Launch;
using plan::Layout;

struct Request {
  const Device& device;
  const ir::Graph& graph;
  const ir::Node& node;
  prepare::Store& store;

  const ir::Node& operand(size_t position) const { return graph[node.operands[position]]; }
  ElementType type() const { return node.type.element; }

  /// A constant operand, packed and on the device.
  prepare::Object packed(size_t position, prepare::Packing packing,
                         const Rearrangement& rearrangement = nullptr) const {
    return device_weights(device, store, graph, {&node.operands[position], 1}, std::move(packing),
                          rearrangement);
  }
};

std::optional<Choice> choose_map(const Request& request);
std::optional<Choice> choose_sequence(const Request& request);
std::optional<Choice> choose_plain_product(const Request& request);
std::optional<Choice> choose_reduce(const Request& request);
std::optional<Choice> choose_softmax_or_norm(const Request& request);
std::optional<Choice> choose_scan(const Request& request);
std::optional<Choice> choose_sort(const Request& request);
std::optional<Choice> choose_gather(const Request& request);
std::optional<Choice> choose_scatter(const Request& request);
std::optional<Choice> choose_append(const Request& request);
std::optional<Choice> choose_resample(const Request& request);
std::optional<Choice> choose_pool(const Request& request);
std::optional<Choice> choose_forest(const Request& request);
std::optional<Choice> choose_segments(const Request& request);
std::optional<Choice> choose_recurrent(const Request& request);
bool has_recurrent_kernel(const ir::Graph& graph, const ir::Node& node);

std::unique_ptr<plan::Kernel> make_copy();
/// Its operands have the given types.
std::unique_ptr<plan::Kernel> make_map(const ir::Expression& expression,
                                       const std::vector<ElementType>& operands);

}  // namespace tenon::cuda
