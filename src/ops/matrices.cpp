// Matrix products.
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

Value scaled(const Value& x, float factor) { return factor == 1 ? x : x * factor; }

Results gemm(Node& node) {
  const auto matrix = [&](int position, const char* transposed) {
    const Value x = node.input(position);
    if (x.rank() != 2) {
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

  const ElementType real = is_float(a.type()) ? a.type() : ElementType::float64;
  const Value result = scaled(cast(matmul(a, b), real), alpha);
  if (!bias) return cast(result, a.type());
  return cast(result + scaled(cast(broadcast_operand(bias, result.shape()), real), beta), a.type());
}

Results matmul_operator(Node& node) {
  const Value a = node.input(0);
  const Value b = node.input(1);
  // A vector takes part as a row on the left or a column on the right, and that axis is dropped.
  Value result = matmul(a.rank() == 1 ? unsqueeze(a, 0) : a, b.rank() == 1 ? unsqueeze(b, 1) : b);
  if (a.rank() == 1) result = squeeze(result, -2);
  return b.rank() == 1 ? squeeze(result, -1) : result;
}

}  // namespace

Operators matrix_operators() {
  return {
      {"Gemm", 1, gemm},
      {"MatMul", 1, matmul_operator},
  };
}

}  // namespace tenon::ops
