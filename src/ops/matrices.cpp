// Matrix products.
#include <cmath>

#include "ops/activations.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

Value scaled(const Value& x, float factor) { return factor == 1 ? x : x * factor; }

Value scaled_product(const Node& node) {
  const auto matrix = [&](int position, const char* transposed) {
    const Value x = node.input(position);
    // From opset 29 the first operand is any stack of rows.
    if (position == 0 && node.opset() >= 29 && x.rank() == 1) return unsqueeze(x, 0);
    if (x.rank() != 2 && (position == 1 || node.opset() < 29)) {
      fail_invalid("input {} has the shape {}, and is not a matrix", position,
                   node.facts().describe(x.shape()));
    }
    return node.flag(transposed) ? transpose(x) : x;
  };
  const Value a = matrix(0, "transA");
  const Value b = matrix(1, "transB");
  const float alpha = node.attribute("alpha", 1.0F);
  const float beta = node.attribute("beta", 1.0F);
  const Value bias = node.has_input(2) && beta != 0 ? node.input(2) : Value();
  if (alpha == 1 && (beta == 1 || is_float(a.type())))
    return matmul(a, b, bias ? scaled(bias, beta) : bias);

  // With whole factors integers stay in their own type, since float64 would round a large int64.
  const bool are_whole = alpha == std::trunc(alpha) && beta == std::trunc(beta);
  const ElementType real = is_float(a.type()) || are_whole ? a.type() : ElementType::float64;
  const Value result = scaled(cast(matmul(a, b), real), alpha);
  if (!bias) return cast(result, a.type());
  return cast(result + scaled(cast(broadcast_operand(bias, result.shape()), real), beta), a.type());
}

Results gemm(Node& node) {
  const Value y = scaled_product(node);
  return node.input(0).rank() == 1 ? squeeze(y, 0) : y;
}

Results matmul_operator(Node& node) { return matrix_product(node.input(0), node.input(1)); }

Results fused_gemm(Node& node) {
  return fused_activation(
      node, scaled_product(node),
      {node.attribute("activation_alpha", 0.0F), node.attribute("activation_beta", 0.0F)});
}

Results fused_matmul(Node& node) {
  const auto operand = [&](int position, const char* moves_batch, const char* transposes) {
    Value x = node.input(position);
    if (node.flag(moves_batch)) x = move_axis(x, 0, -2);
    return node.flag(transposes) && x.rank() > 1 ? transpose(x) : x;
  };
  return scaled(
      matrix_product(operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB")),
      node.attribute("alpha", 1.0F));
}

/// Few selections each gather their own weights. Many take their results from those of all groups.
Results grouped_matmul(Node& node) {
  const Value x = node.input(0);
  if (x.rank() != 2 || node.input(1).rank() != 3 || node.input(2).rank() != 2)
    fail_invalid("it needs an input of 2 axes, weights of 3, and indices of 2");
  const Value groups = with_shape(node.input(2), {x.size(0), node.input(2).size(1)});
  const Value stack = node.input(1);
  const auto turned = [&](const Value& weights) {
    return node.flag("transB") ? transpose(weights) : weights;
  };
  Value y;
  if (node.facts().decide(at_most(product(groups.shape()), stack.size(0)), false)) {
    y = squeeze(matmul(unsqueeze(unsqueeze(x, 1), 1), turned(gather(stack, groups, 0))), 2);
  } else {
    const Value all = move_axis(matmul(unsqueeze(x, 0), turned(stack)), 0, 1);
    y = gather_elements(
        all, broadcast_to(unsqueeze(groups, 2), {x.size(0), groups.size(1), all.size(2)}), 1);
  }
  return node.has_input(3)
             ? y + gather(with_shape(node.input(3), {stack.size(0), y.size(2)}), groups, 0)
             : y;
}

/// The differences are taken first, since |a|^2 - 2 a b + |b|^2 cancels for points that are close.
Results cdist(Node& node) {
  const Value a = node.input(0);
  if (a.rank() != 2) fail_invalid("its input has {} axes, not 2", a.rank());
  const Value gaps =
      unsqueeze(a, 1) - with_shape(node.input(1), {node.input(1).size(0), a.size(1)});
  const Value squares = squeeze(reduce(Reduction::sum, gaps * gaps, {2}), 2);
  const std::string metric = node.attribute("metric", "sqeuclidean");
  if (metric != "sqeuclidean" && metric != "euclidean")
    fail_unsupported("the metric {} is unsupported", in_quotes(metric));
  return metric == "euclidean" ? square_root(squares) : squares;
}

}  // namespace

Operators matrix_operators() {
  return {
      {"Gemm", 1, gemm},
      {"GroupedMatMul", 29, grouped_matmul,
       "With more selections than groups, it multiplies by every group"},
      {"MatMul", 1, matmul_operator},
      of_microsoft("CDist", cdist, "`euclidean` and `sqeuclidean`, as in ONNX Runtime"),
      of_microsoft("FusedGemm", fused_gemm),
      of_microsoft("FusedMatMul", fused_matmul),
  };
}

}  // namespace tenon::ops
