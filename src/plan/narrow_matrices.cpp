#include "plan/narrow_matrices.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/deadline.hpp"
#include "ir/printer.hpp"
#include "tensor/strided.hpp"

namespace tenon::plan {
namespace {

// The codes of this many columns are packed together, so that their lines stay in the cache.
constexpr int64_t packed_columns = 64;

template <int bits, class Word>
void pack_codes(const CodePlaces& from, int64_t left, int64_t columns, Word* target,
                int64_t word_stride, int64_t column_stride) {
  constexpr int count = 8 * sizeof(Word) / bits;
  const int64_t depth = std::ssize(from.depth_offsets);
  for (int64_t k = 0; k < depth; k += count, target += word_stride) {
    const std::span<const int64_t> offsets =
        from.depth_offsets.subspan(k, std::min<int64_t>(count, depth - k));
    const int64_t start = from.first + left * from.column_stride;
    Word flipped = 0;
    bool is_run = offsets.size() == count && offsets[0] != CodePlaces::padding &&
                  ((start + offsets[0]) | from.column_stride) * bits % 8 == 0;
    for (int i = 0; i < std::ssize(offsets); ++i) {
      if (offsets[i] != CodePlaces::padding) flipped |= from.flipped << (i * bits);
      is_run = is_run && offsets[i] == offsets[0] + i;
    }
    for (int64_t n = 0; n < columns; ++n) {
      const int64_t first = start + n * from.column_stride;
      Word word = 0;
      if (is_run) {
        std::memcpy(&word,
                    static_cast<const std::byte*>(from.codes) + (first + offsets[0]) * bits / 8,
                    sizeof word);
      } else {
        for (int i = 0; i < std::ssize(offsets); ++i) {
          if (offsets[i] != CodePlaces::padding)
            word |= ir::code_at(from.codes, bits, first + offsets[i]) << (i * bits);
        }
      }
      target[n * column_stride] = word ^ flipped;
    }
  }
}

}  // namespace

template <class Word>
void CodePlaces::pack(int64_t left, int64_t columns, Word* target, int64_t word_stride,
                      int64_t target_column_stride) const {
  const auto routine = bits == 2   ? pack_codes<2, Word>
                       : bits == 4 ? pack_codes<4, Word>
                       : bits == 8 ? pack_codes<8, Word>
                                   : pack_codes<16, Word>;
  for (int64_t done = 0; done < columns; done += packed_columns) {
    check_deadline();
    routine(*this, left + done, std::min(packed_columns, columns - done),
            target + done * target_column_stride, word_stride, target_column_stride);
  }
}

template void CodePlaces::pack(int64_t, int64_t, std::uint16_t*, int64_t, int64_t) const;
template void CodePlaces::pack(int64_t, int64_t, std::uint32_t*, int64_t, int64_t) const;

std::vector<int64_t> offsets_of(const Dims& shape, const Dims& strides) {
  std::vector<int64_t> offsets;
  for_each_index<1>(shape, {&strides}, [&](const auto& at) { offsets.push_back(at[0]); });
  return offsets;
}

std::optional<NarrowMatrices> NarrowMatrices::of(const ir::Graph& graph, const ir::Node& reader) {
  const bool is_table = reader.is<ir::Gather>();
  const ir::Node& node = graph[reader.operands[is_table ? 0 : 1]];
  if (!node.is<ir::Dequantise>() || !node.is_constant() || node.type.shape.size() < 2)
    return std::nullopt;
  NarrowMatrices found{*node.as<ir::Dequantise>(), ir::evaluate(node.type.shape), node.operands};
  const Dims& shape = found.shape;
  const Dims counts = ir::evaluate(graph[node.operands[1]].type.shape);
  const int last = static_cast<int>(shape.size()) - 1;
  found.group_axis = reader.is<ir::Conv>() ? 0 : -1;
  found.column_axis = is_table ? 0 : last;
  found.block_axis = is_table ? last : last - 1;
  found.groups = reader.is<ir::Conv>() ? shape[0] : 1;
  found.columns = shape[found.column_axis];
  if (element_count(shape) == 0) return std::nullopt;
  found.depth = element_count(shape) / (found.groups * found.columns);
  const bool has_blocks = counts[found.block_axis] > 1;
  found.block =
      has_blocks ? found.layout.blocks[found.block_axis] : round_up(found.depth, block_unit);
  const bool is_flat = found.depth == shape[found.block_axis];
  if (found.block % block_unit != 0 || (!is_flat && (has_blocks || reader.is<ir::MatMul>())))
    return std::nullopt;
  for (int axis = 0; axis <= last; ++axis) {
    const bool is_side = axis == found.group_axis || axis == found.column_axis;
    if (counts[axis] > 1 && axis != found.block_axis && (!is_side || found.layout.blocks[axis] > 1))
      return std::nullopt;
  }
  found.has_scales = found.format().bits < 16;
  found.zero = literal_of(graph, node.operands[2]);
  if (!found.has_scales && (found.zero != 0 || literal_of(graph, node.operands[1]) != 1))
    return std::nullopt;
  // Kernels may take a shared zero point to be a code.
  if (found.zero && !(std::abs(*found.zero) < 256 && *found.zero == std::round(*found.zero)))
    found.zero.reset();
  if (found.zero) *found.zero += static_cast<float>(found.format().sign_bit);
  return found;
}

std::string NarrowMatrices::description() const {
  return formatted("{} of {} with columns on axis {} and {} groups",
                   to_string(ir::Primitive(layout)), shape, column_axis, groups);
}

NarrowMatrices::Source::Source(const NarrowMatrices& matrices, std::span<const TensorView> values)
    : matrices_(matrices), values_(values) {
  if (!values[0].is_contiguous()) contiguous_ = Tensor::copy_of(values[0]);
  Dims depths = with_axis(matrices.shape, matrices.column_axis, 1);
  if (matrices.group_axis >= 0) depths[matrices.group_axis] = 1;
  depth_offsets_ = offsets_of(depths, matrices.layout.strides);
}

CodePlaces NarrowMatrices::Source::codes_of(int64_t group) const {
  const ir::Dequantise& layout = matrices_.layout;
  return {values_[0].is_contiguous() ? values_[0].data : contiguous_.data(),
          layout.format->bits,
          layout.first + group * layout.strides[0],
          layout.strides[matrices_.column_axis],
          depth_offsets_,
          layout.format->sign_bit};
}

void NarrowMatrices::Source::copy_factors(size_t operand, int64_t group, int64_t block,
                                          int64_t left, unsigned shift,
                                          std::span<float> target) const {
  const TensorView& x = values_[operand];
  const auto stride = [&](int axis) { return x.shape[axis] == 1 ? 0 : x.strides[axis]; };
  const int64_t step = stride(matrices_.column_axis);
  const float* first =
      x.as<float>() + group * stride(0) + block * stride(matrices_.block_axis) + left * step;
  for (int64_t n = 0; n < std::ssize(target); ++n)
    target[n] = shift == 0 ? first[n * step] : first[n * step] + static_cast<float>(shift);
}

int64_t NarrowMatrices::word_count() const {
  return table_start() +
         (format().decoding == ir::WeightFormat::Decoding::table ? int64_t{1} << format().bits : 0);
}

prepare::Packing NarrowMatrices::in_words(bool columns_adjacent) const {
  return {
      .layout = formatted("words by {} of {}", columns_adjacent ? "term" : "column", description()),
      .type = ElementType::int32,
      .shape = {word_count()},
      .pack =
          [matrices = *this, columns_adjacent](std::span<const TensorView> values,
                                               const TensorView& packed) {
            matrices.pack_words(values, columns_adjacent, packed.as<std::uint32_t>());
          },
      .takes_strides = true};
}

void NarrowMatrices::pack_words(std::span<const TensorView> values, bool columns_adjacent,
                                std::uint32_t* words) const {
  const Source source(*this, values);
  const int64_t blocks = block_count();
  std::vector<float> row(columns);
  if (depth % block_unit != 0) std::fill_n(words, scales_start(), 0);
  const auto put = [&](int64_t place, float x) { words[place] = std::bit_cast<std::uint32_t>(x); };
  for (int64_t group = 0; group < groups; ++group) {
    const int64_t column_stride = columns_adjacent ? 1 : column_words();
    source.codes_of(group).pack(0, columns, words + group * columns * column_stride,
                                columns_adjacent ? groups * columns : 1, column_stride);
    for (int64_t block = 0; has_scales && block < blocks; ++block) {
      const auto put_row = [&](int64_t start) {
        for (int64_t n = 0; n < columns; ++n) {
          const int64_t column = group * columns + n;
          put(start +
                  (columns_adjacent ? block * groups * columns + column : column * blocks + block),
              row[n]);
        }
      };
      source.scales(group, block, 0, row);
      put_row(scales_start());
      if (zero) continue;
      source.zeros(group, block, 0, row);
      put_row(zeros_start());
    }
  }
  for (unsigned code = 0; table_start() + code < word_count(); ++code)
    put(table_start() + code, format().value(code));
}

}  // namespace tenon::plan
