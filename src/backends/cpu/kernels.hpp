// The CPU's kernels for single nodes. Each function gives a kernel, or nothing if its file does not
// handle the node; table.cpp lists them, and `choose_generic` takes what is left.
#pragma once

#include "backends/cpu/numbers.hpp"
#include "backends/cpu/simd/routines.hpp"
#include "plan/backend.hpp"

namespace tenon::cpu {

using plan::Choice;
using plan::Launch;
using plan::Layout;
using plan::row_stride;

struct Request {
  const Isa& isa;
  const ir::Graph& graph;
  const ir::Node& node;
  prepare::Store& store;
  bool allows_winograd;

  const ir::Node& operand(size_t position) const { return graph[node.operands[position]]; }
  ElementType type() const { return node.type.element; }

  /// A constant operand, packed for this instruction set.
  prepare::Object packed(size_t position, prepare::Packing packing) const {
    packing.isa = isa.name;
    return store.declare(graph, {&node.operands[position], 1}, std::move(packing));
  }
};

std::optional<Choice> choose_map(const Request& request);
std::optional<Choice> choose_matmul(const Request& request);
std::optional<Choice> choose_depthwise_or_pool(const Request& request);
std::optional<Choice> choose_winograd(const Request& request);
std::optional<Choice> choose_conv(const Request& request);
std::optional<Choice> choose_reduce(const Request& request);
std::optional<Choice> choose_softmax_or_norm(const Request& request);
std::optional<Choice> choose_search_or_sort(const Request& request);
std::optional<Choice> choose_attention(const Request& request);
std::optional<Choice> choose_append(const Request& request);
std::optional<Choice> choose_gather(const Request& request);
std::optional<Choice> choose_scatter(const Request& request);
std::optional<Choice> choose_resample(const Request& request);
std::optional<Choice> choose_forest(const Request& request);
std::optional<Choice> choose_integer_matmul(const Request& request);
std::optional<Choice> choose_scan(const Request& request);
std::optional<Choice> choose_iota(const Request& request);
std::optional<Choice> choose_lookup(const Request& request);
std::optional<Choice> choose_recurrent(const Request& request);
std::optional<Choice> choose_recurrent_sweep(const Request& request);
std::optional<Choice> choose_segments(const Request& request);
std::optional<Choice> choose_region(const Request& request);
std::optional<Choice> choose_rounded_gemm(const Request& request);
std::optional<Choice> choose_integer_depthwise(const Request& request);
std::optional<Choice> choose_integer_conv(const Request& request);
std::optional<Choice> choose_translate(const Request& request);
std::optional<Choice> choose_byte_pool(const Request& request);
std::optional<Choice> choose_dequantise(const Request& request);
std::optional<Choice> choose_generic(const Request& request);

bool has_integer_kernel(const ir::Graph& graph, const ir::Node& node);

std::unique_ptr<plan::Kernel> make_copy(const Isa& isa);
/// It computes as the interpreter does: in 64 bits, and rounds or wraps after each function.
std::unique_ptr<plan::Kernel> make_wide_map(const Isa& isa, const ir::Expression& expression);
std::unique_ptr<plan::Kernel> make_gather(const ir::Node& node);
std::unique_ptr<plan::Kernel> make_dequantise(const ir::Dequantise& layout);

template <class T>
Rows<T> rows_of(const TensorView& tensor) {
  return {tensor.as<T>(), row_stride(tensor)};
}

}  // namespace tenon::cpu
