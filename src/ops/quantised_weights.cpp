// Operators on floats whose weights are stored as codes in blocks.
#include <bit>
#include <numeric>

#include "ir/quantised.hpp"
#include "ops/quantisation.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

// Each `accuracy_level` names the narrowest type that the activations may be rounded to.
constexpr int64_t accuracy_of_int8 = 4;

int64_t count_attribute(const Node& node, const char* name) {
  const auto count = node.attribute<int64_t>(name);
  if (count < 1 || count > INT32_MAX) fail_invalid("{} cannot be {}", name, count);
  return count;
}

int64_t checked_block(int64_t block) {
  if (block < 16 || block > INT32_MAX || !std::has_single_bit(static_cast<std::uint64_t>(block)))
    fail_invalid("block_size is {}, and must be a power of 2 from 16 on", block);
  return block;
}

const WeightFormat& format_of_bits(const Node& node) {
  const int64_t bits = node.attribute("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8)
    fail_unsupported("bits is {}; Tenon takes 2, 4 and 8", bits);
  return unsigned_format(static_cast<int>(bits));
}

/// An input in the shape that the attributes give it. Writers differ in how they flatten these.
Value input_in_shape(const Node& node, int position, const char* name, const Shape& shape) {
  const Value x = node.input(position);
  if (!node.facts().require(equal(product(x.shape()), product(shape)))) {
    fail_invalid("its input {} has the shape {}, but its attributes need {} elements, as in {}",
                 name, node.facts().describe(x.shape()), product(shape), shape);
  }
  return reshape(x, shape);
}

/// Values of `shape` from bytes, in which each line along the last axis is padded to `padded`
/// codes.
Value from_padded_lines(const Node& node, int position, const char* name,
                        const WeightFormat& format, const Shape& shape, int64_t padded,
                        Operand scales = 1, Operand zeros = 0, const Dims& blocks = {}) {
  Shape stored = shape;
  stored.back() = padded * format.bits / 8;
  const Value bytes = input_in_shape(node, position, name, stored);
  if (bytes.type() != ElementType::uint8)
    fail_invalid("its input {} holds {}, not uint8", name, bytes.type());
  // This node is left dead. It gives the operands of one with longer lines.
  const Value unpadded = dequantise(format, bytes, shape, scales, zeros, blocks);
  Dequantise layout = *unpadded.node().as<Dequantise>();
  stored.back() = padded;
  layout.strides = row_major_strides(evaluate(stored));
  layout.allows_rounding = node.attribute("accuracy_level", 0) == accuracy_of_int8;
  return node.builder().add(layout, {unpadded.operand(0), unpadded.operand(1), unpadded.operand(2)},
                            {unpadded.type(), shape});
}

/// The zero point of each block. Bytes are packed like the weights, and the default is the middle
/// code.
Operand block_zeros(const Node& node, int position, const WeightFormat& format,
                    const Shape& shape) {
  if (!node.has_input(position)) return 1 << (format.bits - 1);
  if (is_float(node.input(position).type()))
    return input_in_shape(node, position, "zero_points", shape);
  return from_padded_lines(node, position, "zero_points", format, shape,
                           round_up(shape.back().constant_term(), 8 / format.bits));
}

/// a times weights[depth, columns], plus a bias that may be empty.
Value times_weights(const Value& a, const Value& weights, const Value& bias = {}) {
  if (!is_float(a.type()) || a.rank() == 0)
    fail_invalid("its first input must be floats, with one axis or more");
  const Value y = matmul(with_rank(a, std::max(a.rank(), 2)), cast(weights, a.type()), bias);
  return a.rank() == 1 ? squeeze(y, 0) : y;
}

Results matmul_n_bits(Node& node) {
  if (node.attribute("weight_prepacked", 0) != 0)
    fail_unsupported(
        "its weights are packed for one kind of GPU; export it without weight_prepacked");
  const WeightFormat& format = format_of_bits(node);
  const int64_t depth = count_attribute(node, "K");
  const int64_t columns = count_attribute(node, "N");
  const int64_t block = checked_block(node.attribute<int64_t>("block_size"));
  const Shape blocks{columns, ceil_divide(depth, block)};
  Value scales = input_in_shape(node, 2, "scales", blocks);
  Operand zeros = block_zeros(node, 3, format, blocks);
  Dims lengths{1, block};
  if (node.has_input(4)) {
    // Each input names its own block.
    const Value groups = cast(input_in_shape(node, 4, "g_idx", {depth}), ElementType::int64);
    scales = gather(scales, groups, 1);
    if (zeros.value()) zeros = gather(zeros.value(), groups, 1);
    lengths = {1, 1};
  }
  const Value weights = from_padded_lines(node, 1, "B", format, {columns, depth},
                                          round_up(depth, block), scales, zeros, lengths);
  return times_weights(node.input(0), transpose(weights),
                       node.has_input(5) ? input_in_shape(node, 5, "bias", {columns}) : Value());
}

Results matmul_bnb4(Node& node) {
  const int64_t depth = count_attribute(node, "K");
  const int64_t columns = count_attribute(node, "N");
  const int64_t block = checked_block(node.attribute<int64_t>("block_size"));
  const auto kind = node.attribute<int64_t>("quant_type");
  if (kind != 0 && kind != 1) fail_invalid("quant_type cannot be {}", kind);
  const Value bytes = input_in_shape(node, 1, "B", {ceil_divide(depth * columns, 2)});
  if (bytes.type() != ElementType::uint8)
    fail_invalid("its input B holds {}, not uint8", bytes.type());
  // The first code of a byte is in its high half.
  const Value codes = call(Function::bit_or, {call(Function::shift_left, {bytes, 4}),
                                              call(Function::shift_right, {bytes, 4})});
  // Blocks run on from one row to the next, so each is cut into pieces that do not.
  const int64_t piece = std::gcd(depth, block);
  Builder& builder = node.builder();
  Value scales = input_in_shape(node, 2, "absmax", {ceil_divide(depth * columns, block)});
  if (piece < block)
    scales = gather(scales, builder.iota(depth * columns / piece) / builder.size(block / piece), 0);
  const Value weights = dequantise(kind == 1 ? nf4_format() : fp4_format(), codes, {columns, depth},
                                   reshape(scales, {columns, depth / piece}), 0, {1, piece});
  return times_weights(node.input(0), node.flag("transB", true) ? transpose(weights) : weights);
}

Value block_quantised_table(const Node& node) {
  for (int i = 0; i < node.input_count(); ++i) {
    if (is_narrow(node.stated_input(i).type) && !is_float(node.input(i).type()))
      fail_unsupported("{} is unsupported in input {}, unless it is an initializer",
                       node.stated_input(i).type, i);
  }
  const Value data = node.input(0);
  const Codes codes(data);
  const bool is_packed = data.type() == ElementType::uint8;
  if (codes.format == nullptr || data.rank() == 0)
    fail_invalid("its data cannot be {} with {} axes", data.type(), data.rank());
  const WeightFormat& format = is_packed ? format_of_bits(node) : *codes.format;
  Shape shape = data.shape();
  for (Size& size : shape) size = node.facts().specialise(size);
  if (is_packed) shape.back() = shape.back() * (8 / format.bits);

  const bool holds_floats = format.decoding == WeightFormat::Decoding::table;
  const int axis = node.axis(1, data.rank(), "quantize_axis");
  const int64_t block = node.attribute("block_size", 128);
  Dims blocks = Dims::filled(shape.size(), 1);
  blocks[axis] = holds_floats && block == 0 ? std::max<int64_t>(shape[axis].constant_term(), 1)
                                            : checked_block(block);
  Shape counts = shape;
  counts[axis] = ceil_divide(shape[axis], Size(blocks[axis]));
  const Value scales =
      holds_floats ? broadcast_operand(node.input(2), counts) : with_shape(node.input(2), counts);
  const Operand zeros = is_packed           ? block_zeros(node, 3, format, counts)
                        : node.has_input(3) ? Operand(with_shape(node.input(3), counts))
                                            : 0;
  return dequantise(format, codes.elements, shape, scales, zeros, blocks);
}

/// An index that is out of range gives zeros.
Results gather_block_quantized(Node& node) {
  const Value table = block_quantised_table(node);
  const int axis = node.axis(0, table.rank(), "gather_axis");
  const Value indices = cast(node.input(1), ElementType::int64);
  const Value size = node.builder().size(table.size(axis));
  const Value exists = logical_and(indices >= -size, indices < size);
  Shape along = indices.shape();
  along.resize(along.size() + table.rank() - 1 - axis, 1);
  return cast(select(reshape(exists, along), gather(table, select(exists, indices, 0), axis), 0),
              node.input(2).type());
}

}  // namespace

Operators quantised_weight_operators() {
  return {
      taking(Kind::codes, with_rule(rules::decoded,
                                    of_microsoft("GatherBlockQuantized", gather_block_quantized))),
      of_microsoft("MatMulBnb4", matmul_bnb4),
      of_microsoft("MatMulNBits", matmul_n_bits, "No `weight_prepacked`"),
  };
}

}  // namespace tenon::ops
