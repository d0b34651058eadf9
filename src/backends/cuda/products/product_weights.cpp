#include "backends/cuda/products/product_weights.hpp"

#include "tensor/scalar.hpp"
#include "tensor/strided.hpp"

namespace tenon::cuda {
namespace {

using Values = std::span<const TensorView>;

/// Calls `use` with matrices[group, tap and channel, filter], after their groups are merged.
void with_merged(const TensorView& matrices, MergedGroups merged,
                 FunctionRef<void(const TensorView&)> use) {
  if (merged.count == 1) return use(matrices);
  const Tensor wide(matrices.type, merged.shape_of(matrices.shape));
  std::ranges::fill(wide.values<float>(), 0.0F);
  const auto [groups, depth, row] = std::array{wide.shape()[0], wide.shape()[1], wide.shape()[2]};
  const int64_t filters = matrices.shape[2];
  const int64_t block = merged.channels * row;
  const Dims shape{groups, merged.count, matrices.shape[1] / merged.channels, merged.channels,
                   filters};
  copy_elements({matrices.data, matrices.type, shape},
                {wide.data(),
                 matrices.type,
                 shape,
                 {depth * row, block + filters, merged.count * block, row, 1}});
  use(wide.view());
}

/// That of product_arguments.cuh's tiles, for matrices[..., depth, columns].
Dims tiles_shape(const Dims& matrices) {
  const size_t last = matrices.size() - 1;
  return {element_count(axes_of(matrices, 0, last - 1)),
          ceil_divide(matrices[last - 1], half_tile_depth),
          round_up(matrices[last], half_column_unit), half_tile_depth};
}

/// `bits(n, k)` gives depth k of column n, where the matrices' columns are counted in a row.
template <class Bits>
void fill_tiles(const TensorView& tiles, int64_t columns, int64_t depth, Bits bits) {
  auto* tile = tiles.as<uint16_t>();
  std::fill_n(tile, tiles.size(), 0);
  for (int64_t matrix = 0; matrix < tiles.shape[0]; ++matrix) {
    for (int64_t first = 0; first < depth; first += half_tile_depth, tile += tiles.strides[1]) {
      const int64_t count = std::min<int64_t>(half_tile_depth, depth - first);
      for (int column = 0; column < columns; ++column) {
        const int place = tile_column(column);
        uint16_t* eight_columns = tile + int64_t{place - place % 8} * half_tile_depth;
        for (int k = 0; k < count; ++k)
          eight_columns[half_tile_offset(place % 8, k)] =
              bits(matrix * columns + column, first + k);
      }
    }
  }
}

prepare::Packing tiles_of_codes(const plan::NarrowMatrices& codes) {
  const auto pack = [codes](Values values, const TensorView& tiles) {
    std::vector<uint32_t> words(codes.word_count());
    codes.pack_words(values, false, words.data());
    const int64_t column_words = codes.column_words();
    fill_tiles(tiles, codes.columns, codes.depth, [&](int64_t n, int64_t k) {
      return static_cast<uint16_t>(words[n * column_words + k / 2] >> k % 2 * 16);
    });
  };
  return {.layout = "tiles of " + codes.description(),
          .type = ElementType::uint16,
          .shape = tiles_shape({codes.groups, codes.depth, codes.columns}),
          .pack = pack,
          .takes_strides = true};
}

void round_into_tiles(const TensorView& matrices, ElementType half, const TensorView& tiles) {
  const Tensor floats = Tensor::copy_of(transposed(matrices));
  const int64_t depth = floats.shape().back();
  std::vector<uint16_t> halves(floats.size());
  std::vector<Scalar> row(depth);
  for (int64_t first = 0; first < floats.size(); first += depth) {
    load(floats.type(), floats.data(), first, 1, depth, row.data());
    convert(row.data(), depth, floats.type(), half);
    store(half, halves.data(), first, 1, depth, row.data());
  }
  fill_tiles(tiles, matrices.shape.back(), depth,
             [&](int64_t n, int64_t k) { return halves[n * depth + k]; });
}

prepare::Object packed_from_floats(const Request& request, AsMatrices as_matrices,
                                   MergedGroups merged, Arithmetic arithmetic, ElementType half) {
  const Dims weights = ir::evaluate(request.operand(1).type.shape);
  const Dims matrices =
      merged.shape_of(as_matrices({nullptr, ElementType::float32, weights}).shape);
  const bool rounds = ir::is_half(half) || arithmetic == Arithmetic::tf32;
  prepare::Packing packing{
      formatted("{} columns{}{}", request.node.is<ir::Conv>() ? "filter" : "matrix",
                merged.count > 1 ? formatted(" of {} groups", merged.count) : "",
                ir::is_half(half) ? formatted(" in tiles of {}", half)
                : rounds          ? " in tf32"
                                  : ""),
      ir::is_half(half) ? ElementType::uint16 : ElementType::float32,
      ir::is_half(half) ? tiles_shape(matrices) : packed_shape(matrices)};
  if (rounds || element_count(packing.shape) != element_count(weights)) {
    packing.pack = [=](Values values, const TensorView& packed) {
      with_merged(as_matrices(values[0]), merged, [&](const TensorView& whole) {
        if (ir::is_half(half)) return round_into_tiles(whole, half, packed);
        pack_transposed(whole, arithmetic, packed);
      });
    };
    return request.packed(1, std::move(packing));
  }
  // With nothing to round or pad, the columns only move in front of the axes of the depth.
  return request.packed(1, std::move(packing), [first = matrices.size() - 2](TensorView value) {
    for (Dims* dims : {&value.shape, &value.strides})
      std::rotate(dims->begin() + first, dims->end() - 1, dims->end());
    return value;
  });
}

}  // namespace

bool has_constant_weights(const Request& request) { return request.operand(1).is_constant(); }

ProductWeights::ProductWeights(const Request& request, AsMatrices as_matrices, MergedGroups merged,
                               Arithmetic arithmetic, ElementType half) {
  if (!has_constant_weights(request)) return;
  if (merged.count == 1) narrow_ = plan::NarrowMatrices::of(request.graph, request.node);
  are_half_tiles_ = ir::is_half(half) && (!narrow_ || &narrow_->format() == ir::format_of(half));
  packed_ = narrow_ ? device_weights(
                          request.device, request.store, request.graph, narrow_->operands,
                          are_half_tiles_ ? tiles_of_codes(*narrow_) : narrow_->in_words(false))
                    : packed_from_floats(request, as_matrices, merged, arithmetic, half);
  if (are_half_tiles_) narrow_.reset();
}

bool ProductWeights::have_whole_tiles() const {
  return narrow_ && narrow_->format().decoding == ir::WeightFormat::Decoding::integer &&
         narrow_->zero && (narrow_->block % tile_depth == 0 || narrow_->block_count() == 1);
}

TensorView ProductWeights::right_operand(const TensorView& b) const {
  if (!packed_) return transposed(b);
  return {packed_->data(), b.type, packed_shape(b.shape)};
}

void ProductWeights::describe(ProductArguments& arguments) const {
  if (are_half_tiles_) {
    const Dims tiles = tiles_shape({arguments.depth, arguments.shape.columns});
    arguments.b.row_stride = tiles[2] * tiles[3];
    if (arguments.b.stack_strides[0] != 0) arguments.b.stack_strides[0] = element_count(tiles);
  }
  if (!narrow_) return;
  static_assert(Codes::run == plan::NarrowMatrices::block_unit);
  const auto* words = packed_->view().as<float>();
  arguments.codes = {.words = packed_->view().as<unsigned>(),
                     .scales = words + narrow_->scales_start(),
                     .zeros = words + narrow_->zeros_start(),
                     .table = words + narrow_->table_start(),
                     .zero = narrow_->zero.value_or(0),
                     .column_words = kernel_count(narrow_->column_words()),
                     .blocks = kernel_count(narrow_->block_count()),
                     .block = divisor(narrow_->block),
                     .matrix_columns = narrow_->groups > 1 ? kernel_count(narrow_->columns) : 0};
}

}  // namespace tenon::cuda
