// The composites of quantised models: how to add one to a graph, and what it means.
#pragma once

#include "ir/composites.hpp"

namespace tenon::ir {

inline bool is_byte(ElementType type) {
  return type == ElementType::uint8 || type == ElementType::int8;
}

/// Weights of a fixed `shape`, from codes in row-major order. The scales and the zero points, of
/// any type, have the weights' rank or none. Along each axis they have one value for every `blocks`
/// weights, or one for all. Empty blocks are all 1.
Value dequantise(const WeightFormat& format, const Value& codes, const Shape& shape,
                 Operand scales = 1, Operand zeros = 0, Dims blocks = {});

/// A stored tensor of a type that only a weight may have, such as int4, as float32.
Value decoded(Builder& builder, const StoredTensor& packed);

/// x and the weights are laid out as in `convolve`. The bias and the zero points may be left empty.
Value convolve_integers(const Value& x, const Value& weights, const Value& bias,
                        const Value& x_zero, const Value& weight_zeros,
                        const std::vector<Window>& windows, const Shape& outputs);

/// The narrowest float type in which a sum of this many products of bytes is exact.
ElementType exact_type(const Size& terms);

Value decompose_quantised(const Dequantise& weights, const Values& in, const Shape& shape);
Value decompose_quantised(const IntegerConv& conv, const Values& in, const Shape& shape);
Value decompose_quantised(const Translate& table, const Values& in, const Shape& shape);
Value decompose_quantised(const BytePool& pool, const Values& in, const Shape& shape);

/// The sum of an IntegerConv and its bias, from x and the weights as floats less their zero points.
Value sum_of_centred(const IntegerConv& conv, const Value& x, const Value& weights,
                     const Value& bias, const Shape& shape);
/// The zero points of an IntegerConv, in a shape that broadcasts to its weights.
Value along_filters(const Value& values, const Value& weights);

}  // namespace tenon::ir
