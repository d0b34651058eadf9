// Matrix products.
#include <cmath>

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

}  // namespace

Operators matrix_operators() {
  return {
      {"Gemm", 1, gemm},
      {"MatMul", 1, matmul_operator},
  };
}

}  // namespace tenon::ops
