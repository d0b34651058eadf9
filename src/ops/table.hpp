// The table of ONNX operators. Each family's file ends with its rows.
#pragma once

#include "base/build_subset.hpp"
#include "ops/labels.hpp"
#include "ops/node.hpp"

namespace tenon::ops {

/// The standard opsets that Tenon knows. A later one may change what an operator means.
inline constexpr int oldest_opset = 7;
inline constexpr int newest_opset = 29;

/// What a value of a model can be. Only tensors of numbers enter the IR. `codes` is a stored tensor
/// of a type that only a weight may have, such as int4. An operator gets it as an ir::Dequantise.
enum class Kind { tensor, sequence, strings, map, codes };

struct Operator {
  /// In a build for a subset of operators that leaves this one out, `lower` is null.
  consteval Operator(const char* name, int since, Results (*lower)(Node&),
                     const char* restriction = "", const char* domain = "")
      : name(name),
        since(since),
        lower(is_kept(&BuildSubset::operators, name) ? lower : nullptr),
        restriction(restriction),
        domain(domain) {}

  const char* name;
  int since;  ///< The opset that introduced it.
  Results (*lower)(Node&);
  const char* restriction = "";  ///< For docs/operators.md.
  const char* domain = "";
  const char* host_work = nullptr;  ///< What it does on the host, if anything.
  /// Why it may end a stage, and how a model can avoid that.
  const char* way_out = "its sizes are not fixed; pad to a fixed size, and mask the rest";
  unsigned operand_kinds = 1U << static_cast<unsigned>(Kind::tensor);
  LabelRule labels = nullptr;  ///< How strings pass through it. Null if none can.

  constexpr bool takes(Kind kind) const {
    return (operand_kinds >> static_cast<unsigned>(kind) & 1U) != 0;
  }
};

/// The row of an operator whose operands may be of this kind too.
constexpr Operator taking(Kind kind, Operator row) {
  row.operand_kinds |= 1U << static_cast<unsigned>(kind);
  return row;
}

/// The row of an operator that takes or gives strings.
constexpr Operator with_labels(LabelRule rule, Operator row) {
  row.labels = rule;
  return taking(Kind::strings, row);
}

/// Marks a row as working on the host. Only such a row may give a HostCall, so that `tenon inspect`
/// can list every host step.
constexpr Operator on_host(Operator row, const char* work = "runs on the host") {
  row.host_work = work;
  return row;
}

constexpr Operator with_way_out(const char* way_out, Operator row) {
  row.way_out = way_out;
  return row;
}

/// The row of an operator of ONNX Runtime's own domain.
consteval Operator of_microsoft(const char* name, Results (*lower)(Node&),
                                const char* restriction = "") {
  return {name, 1, lower, restriction, "com.microsoft"};
}

using Operators = std::vector<Operator>;

Operators activation_operators();
Operators attention_operators();
Operators classical_operators();
Operators constant_operators();
Operators control_flow_operators();
Operators convolution_operators();
Operators decoder_attention_operators();
Operators detection_operators();
Operators determinant_operators();
Operators einsum_operators();
Operators elementwise_operators();
Operators host_operators();
Operators indexing_operators();
Operators loss_operators();
Operators matrix_operators();
Operators normalisation_operators();
Operators pool_operators();
Operators quantisation_operators();
Operators quantised_layer_operators();
Operators quantised_weight_operators();
Operators rearranging_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resize_operators();
Operators sampling_operators();
Operators sequence_operators();
Operators shape_operators();
Operators signal_operators();
Operators tree_operators();

const Operators& all_operators();
/// Null if there is none.
const Operator* find_operator(const onnx::Node& node);

}  // namespace tenon::ops
