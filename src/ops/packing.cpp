// Operators on codes that are packed into bytes: Pack, Unpack, and the blocks of GGUF files.
#include <bit>
#include <cmath>
#include <numeric>
#include <span>

#include "ops/narrow_types.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

/// Each `size` codes are the digits of one number, which takes `width` bits.
struct Groups {
  explicit Groups(const Node& node) {
    if (node.has_attribute("bits")) {
      const auto bits = node.attribute<int64_t>("bits");
      if (bits < 1 || bits > 8 || node.has_attribute("radix"))
        fail_invalid("it needs bits from 1 to 8, or else a radix and a group_size");
      radix = int64_t{1} << bits;
    } else {
      radix = node.attribute<int64_t>("radix");
      size = node.attribute<int64_t>("group_size");
      if (radix < 2 || radix > 256 || size < 1)
        fail_invalid("it cannot have groups of {} in the radix {}", size, radix);
    }
    int64_t power = 1;
    for (; std::ssize(powers) < size; power = checked_multiply(power, radix))
      powers.push_back(power);
    width = static_cast<int>(std::bit_width(static_cast<uint64_t>(power - 1)));
  }

  Value place_values(Builder& builder) const {
    return builder.constant(
        tensor_of_integers(width > 32 ? ElementType::uint64 : ElementType::uint32, {size}, powers));
  }

  int64_t radix = 0;
  int64_t size = 1;
  int width = 0;
  std::vector<int64_t> powers;
};

int checked_word_width(ElementType type) {
  if (type != ElementType::uint8 && type != ElementType::uint32)
    fail_invalid("its words are {}, not uint8 or uint32", type);
  return bit_width(type);
}

Results pack(Node& node) {
  const Groups groups(node);
  const int axis = node.axis(-1, node.input(0).rank());
  const Value places = groups.place_values(node.builder());
  const Value codes = cast(move_axis(node.input(0), axis, -1), places.type());
  const Size count = ceil_divide(codes.size(-1), Size(groups.size));
  const Value digits = unflatten(pad(codes, -1, 0, count * groups.size - codes.size(-1), 0), -1,
                                 {count, groups.size});
  const Value numbers = squeeze(reduce(Reduction::sum, digits * places, {-1}), -1);
  const ElementType type = node.element_type("output_type", ElementType::uint8);
  const int width = checked_word_width(type);
  const Value words =
      regroup_bits(numbers, groups.width, width, ceil_divide(count * groups.width, Size(width)));
  return move_axis(cast(words, type), -1, axis);
}

Results unpack(Node& node) {
  const Groups groups(node);
  const int axis = node.axis(-1, node.input(0).rank());
  const Value words = move_axis(node.input(0), axis, -1);
  const int width = checked_word_width(words.type());
  const Size length = node.size(1);
  const Size count = ceil_divide(length, Size(groups.size));
  if (!node.facts().require(at_most(0, length)) ||
      !node.facts().require(
          equal(words.size(-1), ceil_divide(count * groups.width, Size(width))))) {
    fail_invalid("{} words do not hold {} codes", node.facts().describe(words.size(-1)),
                 node.facts().describe(length));
  }
  const Value places = groups.place_values(node.builder());
  const Value numbers = cast(regroup_bits(words, width, groups.width, count), places.type());
  const Value digits =
      call(Function::modulo, {unsqueeze(numbers, -1) / places, static_cast<double>(groups.radix)});
  const Value codes = slice(flatten(digits, words.rank() - 1, words.rank() + 1), -1, 0, length);
  return move_axis(cast(codes, ElementType::uint8), -1, axis);
}

/// The fields of blocks[count, bytes], each of which holds 32 weights.
struct GgufBlocks {
  Value bytes;

  Value looked_up(const std::vector<double>& table, const Value& codes) const {
    return gather(
        bytes.builder().constant(tensor_of_reals(ElementType::float32, {std::ssize(table)}, table)),
        cast(codes, ElementType::int64), 0);
  }
  Value field(int start, int length) const {
    return cast(slice(bytes, 1, start, length), ElementType::float32);
  }

  Value half(int start) const {
    const Tensor all(ElementType::float16, {1 << 16});
    std::iota(all.view().as<uint16_t>(), all.view().as<uint16_t>() + all.size(), 0);
    return looked_up(to_doubles(all), field(start, 1) + 256 * field(start + 1, 1));
  }
  /// The low halves of 16 bytes, and then their high halves.
  Value nibbles(int start) const {
    const Value high = round_down(field(start, 16) / 16);
    return concat({field(start, 16) - 16 * high, high}, 1);
  }
  /// Four bytes with the fifth bit of each code, and then the nibbles.
  Value fives(int start) const {
    return 16 * cast(regroup_bits(slice(bytes, 1, start, 4), 8, 1, 32), ElementType::float32) +
           nibbles(start + 4);
  }
  Value signed_bytes(int start) const {
    return select(field(start, 32) < 128, field(start, 32), field(start, 32) - 256);
  }
  Value mxfp4() const {
    std::vector<double> scales(256);
    for (int code = 0; code < 256; ++code) scales[code] = std::ldexp(1.0, code - 128);
    return looked_up(scales, field(0, 1)) *
           looked_up({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}, nibbles(1));
  }
  Value iq4_nl() const {
    return half(0) *
           looked_up({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113},
                     nibbles(2));
  }
};

struct GgufFormat {
  std::string_view name;
  int block_bytes;
  Value (*weights)(const GgufBlocks&);
};

// clang-format off
constexpr auto gguf_formats = std::to_array<GgufFormat>({
    {"gguf:q4_0", 18, [](const GgufBlocks& b) { return b.half(0) * (b.nibbles(2) - 8); }},
    {"gguf:q4_1", 20, [](const GgufBlocks& b) { return b.half(0) * b.nibbles(4) + b.half(2); }},
    {"gguf:q5_0", 22, [](const GgufBlocks& b) { return b.half(0) * (b.fives(2) - 16); }},
    {"gguf:q5_1", 24, [](const GgufBlocks& b) { return b.half(0) * b.fives(4) + b.half(2); }},
    {"gguf:q8_0", 34, [](const GgufBlocks& b) { return b.half(0) * b.signed_bytes(2); }},
    {"gguf:q8_1", 36, [](const GgufBlocks& b) { return b.half(0) * b.signed_bytes(4); }},
    {"gguf:iq4_nl", 18, [](const GgufBlocks& b) { return b.iq4_nl(); }},
    {"gguf:mxfp4", 17, [](const GgufBlocks& b) { return b.mxfp4(); }},
});
// clang-format on

Results dequantize_packed(Node& node) {
  const auto name = node.attribute<std::string>("format");
  const std::span<const GgufFormat> formats = gguf_formats;
  const auto format = std::ranges::find(formats, name, &GgufFormat::name);
  if (format == formats.end()) fail_unsupported("the format {} is unsupported", in_quotes(name));
  const auto sizes = node.attribute<std::vector<int64_t>>("shape");
  const int64_t count = element_count({sizes.begin(), sizes.end()}) / 32;
  if (sizes.empty() || sizes.back() % 32 != 0 || node.input(0).type() != ElementType::uint8)
    fail_invalid("it needs bytes, and a shape whose last size is a multiple of 32");
  const Value bytes = with_shape(node.input(0), {Size(count) * format->block_bytes});
  const Value weights = format->weights({reshape(bytes, {count, format->block_bytes})});
  return cast(reshape(weights, {sizes.begin(), sizes.end()}),
              node.element_type("output_dtype", ElementType::float32));
}

}  // namespace

Operators packing_operators() {
  return {
      {"DequantizePacked", 29, dequantize_packed,
       "Only the formats with blocks of 32. Its weights are widened"},
      {"Pack", 29, pack},
      {"Unpack", 29, unpack},
  };
}

}  // namespace tenon::ops
