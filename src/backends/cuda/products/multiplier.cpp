#include "backends/cuda/products/multiplier.hpp"

#include <bit>

#include "backends/cuda/preamble.hpp"
#include "backends/cuda/products/tiling.hpp"

namespace tenon::cuda {
namespace {

// In a shorter sum than this, split TF32 would have more than twice the error of float32.
constexpr int least_split_depth = 16;

// With more rows, few_rows.cu is limited by reading `a`, and no longer by reading the weights.
constexpr int most_few_rows = 4;
constexpr int few_rows_warps = 4;
constexpr int few_rows_warp_depth = 1024;  // What a warp has in flight at once.

std::string epilogue_preamble(const ir::Expression* epilogue, int extra_count) {
  ir::Expression identity;
  identity.append_operand(0, ElementType::float32);
  return Preamble().function("epilogue", epilogue != nullptr ? *epilogue : identity,
                             std::vector(extra_count + 1, ElementType::float32));
}

/// Not for a few very deep columns: product.cu does better by splitting their depth among blocks.
bool suits_few_rows(const ProductShape& shape, const Architecture& architecture) {
  return shape.spatial_rank == 0 && shape.rows <= most_few_rows && shape.b_has_quads &&
         (shape.depth <= int64_t{2} * few_rows_warps * few_rows_warp_depth ||
          shape.matrices * shape.columns >= architecture.processors);
}

}  // namespace

Arithmetic arithmetic_of(const Device& device) {
  if (device.architecture.version < 80) return Arithmetic::plain;
  switch (device.precision) {
    case Precision::tf32:
      return Arithmetic::tf32;
    case Precision::fp16:
      return Arithmetic::fp16;
    case Precision::bf16:
      return Arithmetic::bf16;
    default:
      return Arithmetic::split_tf32;
  }
}

Epilogue::Epilogue(const ir::Node& node)
    : extra_count(static_cast<int>(node.operands.size() - ir::product_operands)),
      preamble(epilogue_preamble(node.epilogue(), extra_count)),
      text(node.epilogue() != nullptr ? to_string(*node.epilogue()) : "") {}

bool has_constant_weights(const Request& request) { return request.operand(1).is_constant(); }

std::vector<Layout> product_layouts(const Request& request, Layout a, Layout b) {
  std::vector layouts{a, has_constant_weights(request) ? Layout::absorbed : b, Layout::any};
  layouts.resize(request.node.operands.size(), Layout::rows);
  return layouts;
}

Multiplier::Multiplier(const Request& request, TensorView (*as_matrices)(const TensorView&))
    : architecture_(request.device.architecture),
      arithmetic_(arithmetic_of(request.device)),
      epilogue_(request.node),
      narrow_(plan::NarrowMatrices::of(request.graph, request.node)),
      whole_("product", epilogue_.preamble),
      parts_("product", epilogue_preamble(nullptr, 0)),
      sum_parts_("sum_parts", epilogue_.preamble),
      few_rows_("few_rows", epilogue_.preamble) {
  if (narrow_)
    weights_ = device_weights(request.device, request.store, request.graph, narrow_->operands,
                              narrow_->in_words(false));
  if (narrow_ || !has_constant_weights(request)) return;
  const std::string layout =
      formatted("{} columns{}", request.node.is<ir::Conv>() ? "filter" : "matrix",
                arithmetic_ == Arithmetic::tf32 ? " in tf32" : "");
  const Dims weights = ir::evaluate(request.operand(1).type.shape);
  const Dims matrices = as_matrices({nullptr, ElementType::float32, weights}).shape;
  prepare::Packing packing{layout, ElementType::float32, packed_shape(matrices)};
  if (arithmetic_ == Arithmetic::tf32 || element_count(packing.shape) != element_count(weights)) {
    packing.pack = [as_matrices, arithmetic = arithmetic_](std::span<const TensorView> values,
                                                           const TensorView& packed) {
      pack_transposed(as_matrices(values[0]), arithmetic, packed);
    };
    weights_ = request.packed(1, std::move(packing));
    return;
  }
  // With nothing to round or pad, the columns only move in front of the axes of the depth.
  weights_ = request.packed(1, std::move(packing), [first = matrices.size() - 2](TensorView value) {
    for (Dims* dims : {&value.shape, &value.strides})
      std::rotate(dims->begin() + first, dims->end() - 1, dims->end());
    return value;
  });
}

TensorView Multiplier::right_operand(const TensorView& b) const {
  if (!weights_) return transposed(b);
  return {weights_->data(), b.type, packed_shape(b.shape)};
}

Codes Multiplier::codes() const {
  static_assert(Codes::run == plan::NarrowMatrices::block_unit);
  const auto* words = weights_->view().as<float>();
  return {.words = weights_->view().as<unsigned>(),
          .scales = words + narrow_->scales_start(),
          .zeros = words + narrow_->zeros_start(),
          .table = words + narrow_->table_start(),
          .zero = narrow_->zero.value_or(0),
          .column_words = kernel_count(narrow_->column_words()),
          .blocks = kernel_count(narrow_->block_count()),
          .block = divisor(narrow_->block),
          .matrix_columns = narrow_->groups > 1 ? kernel_count(narrow_->columns) : 0};
}

void Multiplier::launch(const Launch& launch, const Stack& stack, int spatial_rank,
                        ProductArguments arguments) const {
  if (narrow_) arguments.codes = codes();
  const ProductShape shape{stack.count(),        arguments.shape.rows, arguments.shape.columns,
                           arguments.depth,      spatial_rank,         arguments.a.has_quads,
                           arguments.b.has_quads};
  if (launch.results[0].size() == 0) return;
  if (suits_few_rows(shape, architecture_)) return launch_few_rows(launch, stack, arguments);

  const bool is_short = arithmetic_ == Arithmetic::split_tf32 && shape.depth < least_split_depth;
  const Arithmetic arithmetic = is_short ? Arithmetic::plain : arithmetic_;
  const auto [tile, tile_count, part_count, part_depth, shared_bytes] =
      choose_tiling(shape, arithmetic, architecture_);
  const bool makes_parts = part_count > 1;
  arguments.row_tiles = divisor(ceil_divide(shape.rows, tile.rows));
  arguments.column_tiles = divisor(ceil_divide(shape.columns, tile.columns));
  arguments.part_depth = kernel_count(part_depth);
  arguments.part_count = kernel_count(part_count);
  if (makes_parts) {
    arguments.part_stride = shape.matrices * shape.rows * round_up(shape.columns, 4);
    arguments.parts =
        launch.scratch.tensor(ElementType::float32, {part_count, arguments.part_stride})
            .as<float>();
  }
  const Grid grid{.blocks = tile_count,
                  .threads = tile.threads(),
                  .shared_bytes = spreading_shared_bytes(shared_bytes, tile_count * part_count,
                                                         tile.resident_blocks, architecture_),
                  .blocks_y = arguments.part_count};
  (makes_parts ? parts_ : whole_)
      .launch(launch,
              {{"tile_rows", tile.rows},
               {"tile_columns", tile.columns},
               {"row_warps", tile.row_warps},
               {"column_warps", tile.column_warps},
               {"slices", tile.slices},
               {"stages", tile.stages},
               {"resident_blocks", tile.resident_blocks},
               {"uses_warpgroups", tile.uses_warpgroups},
               {"arithmetic", arithmetic},
               {"stack_rank", stack.rank()},
               {"spatial_rank", spatial_rank},
               {"a_has_quads", shape.a_has_quads},
               {"b_has_quads", shape.b_has_quads},
               {"b_is_constant", has_packed_weights()},
               {"code_bits", code_bits()},
               {"decoding", decoding()},
               {"has_zeros", has_zeros()},
               {"makes_parts", makes_parts},
               {"extra_count", makes_parts ? 0 : epilogue_.extra_count}},
              grid, arguments);
  if (makes_parts) launch_sum(launch, stack, arguments);
}

void Multiplier::launch_few_rows(const Launch& launch, const Stack& stack,
                                 ProductArguments& arguments) const {
  const int column_warps =
      std::min(few_rows_warps, static_cast<int>(std::bit_ceil(static_cast<unsigned>(
                                   ceil_divide(arguments.depth, few_rows_warp_depth)))));
  // Codes are so quick to read that `a` would be most of the traffic, unless columns share it. Each
  // multiprocessor should still have eight warps.
  const int64_t warps =
      stack.count() * arguments.shape.columns * column_warps / architecture_.processors;
  const int64_t most_columns =
      !narrow_ ? 1 : std::clamp(32 / code_bits() / arguments.shape.rows, 2, 4);
  const auto warp_columns = static_cast<int>(
      std::bit_floor(static_cast<std::uint64_t>(std::clamp<int64_t>(warps / 8, 1, most_columns))));
  const int64_t blocks =
      ceil_divide(arguments.shape.columns, few_rows_warps / column_warps * warp_columns);
  arguments.column_tiles = divisor(blocks);
  few_rows_.launch(launch,
                   {{"most_rows", std::bit_ceil(static_cast<unsigned>(arguments.shape.rows))},
                    {"warps", few_rows_warps},
                    {"column_warps", column_warps},
                    {"warp_columns", warp_columns},
                    {"stack_rank", stack.rank()},
                    {"a_has_quads", arguments.a.has_quads},
                    {"b_is_constant", has_packed_weights()},
                    {"code_bits", code_bits()},
                    {"decoding", decoding()},
                    {"has_zeros", has_zeros()},
                    {"extra_count", epilogue_.extra_count}},
                   {.blocks = stack.count() * blocks,
                    .threads = 32 * few_rows_warps,
                    .shared_bytes = 4 * most_few_rows * few_rows_warps * warp_columns},
                   arguments);
}

void Multiplier::launch_sum(const Launch& launch, const Stack& stack,
                            ProductArguments& arguments) const {
  arguments.column_tiles = divisor(ceil_divide(arguments.shape.columns, 4));
  arguments.row_tiles = divisor(arguments.shape.rows);
  sum_parts_.launch(launch, {{"stack_rank", stack.rank()}, {"extra_count", epilogue_.extra_count}},
                    quad_grid(arguments.part_stride / 4), arguments);
}

}  // namespace tenon::cuda
