// The table of ONNX operators. Each family's file ends with its rows.
#pragma once

#include "base/build_subset.hpp"
#include "ops/contents.hpp"
#include "ops/node.hpp"

namespace tenon::ops {

/// The standard opsets that Tenon knows. A later one may change what an operator means.
inline constexpr int oldest_opset = 1;
inline constexpr int newest_opset = 29;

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
  /// What it does on the host, if anything. Empty if only strings or handles take it there.
  const char* host_work = nullptr;
  /// Why it may end a stage, and how a model can avoid that.
  const char* way_out = "its sizes are not fixed; pad to a fixed size, and mask the rest";
  unsigned operand_kinds = 1U << static_cast<unsigned>(Kind::tensor);
  Rule rule = nullptr;  ///< How values other than numbers pass through it. Null if none can.
  bool always_needs_rule = false;
  /// Whether a node of this graph draws random numbers. Null if none does.
  bool (*draws)(const onnx::Node&, const onnx::Graph&) = nullptr;
  /// If its subgraph runs several times: whether input 0 of that is the number of the trip.
  std::optional<bool> numbers_trips;

  constexpr bool takes(Kind kind) const {
    return (operand_kinds >> static_cast<unsigned>(kind) & 1U) != 0;
  }
};

/// The row of an operator that gets a `sequence` as a list of items, or `codes` as a Dequantise.
constexpr Operator taking(Kind kind, Operator row) {
  row.operand_kinds |= 1U << static_cast<unsigned>(kind);
  return row;
}

/// The row of an operator whose operands or attributes may make it take or give more than numbers.
consteval Operator with_rule(Rule rule, Operator row) {
  row.rule = is_kept(&BuildSubset::operators, row.name) ? rule : nullptr;
  return row;
}

/// The row of an operator that always takes or gives more than numbers.
consteval Operator always_with_rule(Rule rule, Operator row) {
  row.always_needs_rule = true;
  return with_rule(rule, row);
}

constexpr Operator repeating(bool numbers_trips, Operator row) {
  row.numbers_trips = numbers_trips;
  return row;
}

/// Marks a row as working on the host. Only such a row may give a HostCall, so that `tenon inspect`
/// can list every host step.
constexpr Operator on_host(Operator row, const char* work = "runs on the host") {
  row.host_work = work;
  return row;
}

constexpr Operator rarely_on_host(Operator row) { return on_host(row, ""); }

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
Operators cast_operators();
Operators category_operators();
Operators classical_operators();
Operators constant_operators();
Operators control_flow_operators();
Operators convolution_operators();
Operators decoder_attention_operators();
Operators detection_operators();
Operators determinant_operators();
Operators early_operators();
Operators einsum_operators();
Operators elementwise_operators();
Operators host_operators();
Operators indexing_operators();
Operators linear_attention_operators();
Operators loss_operators();
Operators matrix_operators();
Operators normalisation_operators();
Operators optional_operators();
Operators packing_operators();
Operators pool_operators();
Operators quantisation_operators();
Operators quantised_layer_operators();
Operators quantised_weight_operators();
Operators random_operators();
Operators rearranging_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resize_operators();
Operators sampling_operators();
Operators sequence_operators();
Operators shape_operators();
Operators signal_operators();
Operators string_operators();
Operators support_vector_operators();
Operators token_operators();
Operators tree_operators();

const Operators& all_operators();
/// Null if there is none.
const Operator* find_operator(const onnx::Node& node);
/// The same in any domain.
const Operator* find_namesake(const onnx::Node& node);

}  // namespace tenon::ops
