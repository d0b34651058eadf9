// The tuned kernels for products, convolutions and attention.
#pragma once

#include "backends/cuda/kernels.hpp"

namespace tenon::cuda {

std::optional<Choice> choose_matmul(const Request& request);
std::optional<Choice> choose_double_product(const Request& request);
std::optional<Choice> choose_conv(const Request& request);
std::optional<Choice> choose_attention(const Request& request);

/// Whether `choose_conv` takes the node.
bool has_conv_kernel(const ir::Node& node);
/// Whether `choose_attention` takes the node, on a card with TF32 tensor cores.
bool has_attention_kernel(const ir::Graph& graph, const ir::Node& node, bool has_tensor_cores);

}  // namespace tenon::cuda
