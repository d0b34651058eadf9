#include "ops/table.hpp"

#include <algorithm>

namespace tenon::ops {
namespace {

std::pair<std::string_view, std::string_view> key_of(const Operator& row) {
  return {row.domain, row.name};
}

}  // namespace

const Operators& all_operators() {
  static const Operators table = [] {
    Operators rows;
    for (const auto family : {activation_operators,
                              attention_operators,
                              cast_operators,
                              category_operators,
                              classical_operators,
                              constant_operators,
                              control_flow_operators,
                              convolution_operators,
                              decoder_attention_operators,
                              detection_operators,
                              determinant_operators,
                              early_operators,
                              einsum_operators,
                              elementwise_operators,
                              host_operators,
                              indexing_operators,
                              linear_attention_operators,
                              loss_operators,
                              matrix_operators,
                              normalisation_operators,
                              optional_operators,
                              packing_operators,
                              pool_operators,
                              quantisation_operators,
                              quantised_layer_operators,
                              quantised_weight_operators,
                              random_operators,
                              rearranging_operators,
                              recurrent_operators,
                              reduction_operators,
                              resize_operators,
                              sampling_operators,
                              sequence_operators,
                              shape_operators,
                              signal_operators,
                              string_operators,
                              support_vector_operators,
                              token_operators,
                              tree_operators}) {
      std::ranges::copy(family(), std::back_inserter(rows));
    }
    std::ranges::sort(rows, {}, key_of);
    return rows;
  }();
  return table;
}

const Operator* find_operator(const onnx::Node& node) {
  const std::pair<std::string_view, std::string_view> key{node.domain, node.op_type};
  const auto row = std::ranges::lower_bound(all_operators(), key, {}, key_of);
  return row != all_operators().end() && key_of(*row) == key ? &*row : nullptr;
}

const Operator* find_namesake(const onnx::Node& node) {
  const auto row =
      std::ranges::find(all_operators(), std::string_view(node.op_type), &Operator::name);
  return row != all_operators().end() ? &*row : nullptr;
}

}  // namespace tenon::ops
