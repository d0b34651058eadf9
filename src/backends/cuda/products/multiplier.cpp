#include "backends/cuda/products/multiplier.hpp"

#include <bit>

#include "backends/cuda/preamble.hpp"
#include "backends/cuda/products/half_tiling.hpp"
#include "passes/narrow_activations.hpp"

namespace tenon::cuda {
namespace {

// In a shorter sum than this, split TF32 would have more than twice the error of float32.
constexpr int least_split_depth = 16;

// With more rows, few_rows.cu is limited by reading `a`, and no longer by reading the weights.
constexpr int most_few_rows = 4;
constexpr int few_rows_warps = 4;
constexpr int few_rows_warp_depth = 1024;  // What a warp has in flight at once.

/// With `makes_parts` it is for a kernel that only reads `a`, and writes floats.
std::string product_preamble(const Request& request, bool makes_parts = false,
                             bool has_half_norm = false) {
  const ir::Node& node = request.node;
  const ElementType half = half_of_product(request);
  const unsigned halves = half_tensors(request.graph, node, half) | unsigned{has_half_norm}
                                                                        << norm_tensor;
  ir::Expression identity;
  identity.append_operand(0, ElementType::float32);
  const bool is_plain = makes_parts || node.epilogue() == nullptr;
  const size_t extras = is_plain ? 0 : node.operands.size() - ir::product_operands;
  return Preamble()
      .halves(half, makes_parts ? halves & 1 : halves)
      .function("epilogue", is_plain ? identity : *node.epilogue(),
                std::vector(extras + 1, ElementType::float32),
                is_plain ? ElementType::float32 : node.type.element);
}

/// Gives the arguments their tiles, and memory for any parts.
void divide(const Launch& launch, const ProductShape& shape, int tile_rows, int tile_columns,
            int64_t part_depth, ProductArguments& arguments) {
  arguments.row_tiles = divisor(ceil_divide(shape.rows, tile_rows));
  arguments.column_tiles = divisor(ceil_divide(shape.columns, tile_columns));
  arguments.part_depth = kernel_count(part_depth);
  arguments.part_count = kernel_count(ceil_divide(std::max<int64_t>(shape.depth, 1), part_depth));
  if (arguments.part_count == 1) return;
  arguments.part_stride = shape.matrices * shape.rows * round_up(shape.columns, 4);
  arguments.parts =
      launch.scratch.tensor(ElementType::float32, {arguments.part_count, arguments.part_stride})
          .as<float>();
}

/// The bits, as in `halves`, of the tensors of `finish` that have a property.
unsigned tensors_with(const Finish& finish, int extra_count, bool (*has)(const Matrices&)) {
  unsigned bits = unsigned{has(finish.result)} << result_tensor | unsigned{has(finish.bias)} << 2;
  for (int i = 0; i < extra_count; ++i)
    bits |= unsigned{has(finish.extras[i])} << (ir::product_operands + i);
  return bits;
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

ElementType half_of_product(const Request& request) {
  if (request.device.architecture.version < 80) return ElementType::undefined;
  return passes::half_of_product(request.graph, request.node, request.device.accepted_half());
}

Epilogue::Epilogue(const Request& request)
    : extra_count(static_cast<int>(request.node.operands.size() - ir::product_operands)),
      preamble(product_preamble(request)),
      text(request.node.epilogue() != nullptr ? to_string(*request.node.epilogue()) : "") {}

std::vector<Layout> product_layouts(const Request& request, Layout a, Layout b) {
  std::vector layouts{a, has_constant_weights(request) ? Layout::absorbed : b, Layout::any};
  layouts.resize(request.node.operands.size(), Layout::rows);
  return layouts;
}

Multiplier::Multiplier(const Request& request, AsMatrices as_matrices, MergedGroups merged)
    : architecture_(request.device.architecture),
      is_totalled_(request.node.is<ir::MatMul>() && request.node.as<ir::MatMul>()->is_totalled),
      arithmetic_(is_totalled_ ? Arithmetic::plain : arithmetic_of(request.device)),
      half_(half_of_product(request)),
      merges_groups_(merged.count > 1),
      epilogue_(request),
      weights_(request, as_matrices, merged, arithmetic_, half_),
      norm_(ir::is_half(half_) ? FollowingNorm::of(request) : std::nullopt),
      whole_("product", epilogue_.preamble),
      parts_("product", product_preamble(request, true)),
      half_whole_("half_product",
                  product_preamble(request, false, norm_ && norm_->type() == half_)),
      half_parts_("half_product", product_preamble(request, true)),
      sum_parts_("sum_parts", epilogue_.preamble),
      few_rows_("few_rows", epilogue_.preamble) {}

std::string Multiplier::settings() const {
  std::vector<std::string> parts;
  if (ir::is_half(half_)) parts.push_back(formatted("in {}", half_));
  if (is_totalled_) parts.emplace_back("without tensor cores");
  if (!epilogue_.text.empty()) parts.push_back(epilogue_.text);
  if (norm_) parts.emplace_back("then a layer norm");
  return joined(parts);
}

void Multiplier::launch(const Launch& launch, const Stack& stack, int spatial_rank,
                        ProductArguments arguments) const {
  weights_.describe(arguments);
  const ProductShape shape{stack.count(),
                           arguments.shape.rows,
                           arguments.shape.columns,
                           arguments.depth,
                           spatial_rank,
                           arguments.a.has_quads,
                           arguments.b.has_quads,
                           arithmetic_ == Arithmetic::split_tf32 &&
                               arguments.depth >= least_split_depth && weights_.have_whole_tiles()};
  if (launch.results[0].size() == 0) return;
  bool is_normalised = false;
  if (!merges_groups_ && suits_few_rows(shape, architecture_)) {
    launch_few_rows(launch, stack, arguments);
  } else if (ir::is_half(half_)) {
    is_normalised = launch_half_tiles(launch, stack, shape, arguments);
  } else {
    launch_tiles(launch, stack, shape, arguments);
  }
  if (arguments.part_count > 1) launch_sum(launch, stack, arguments);
  if (norm_ && !is_normalised) norm_->run(launch);
}

bool Multiplier::launch_half_tiles(const Launch& launch, const Stack& stack,
                                   const ProductShape& shape, ProductArguments& arguments) const {
  const bool copies_a = launch.operands[0].type == half_ && arguments.a.has_octets;
  const NormArguments norm =
      norm_ && shape.matrices == 1 ? norm_->arguments(launch) : NormArguments{};
  const HalfTiling tiling = choose_half_tiling(shape, {copies_a, weights_.code_bits() != 0},
                                               norm.result.has_octets, architecture_);
  const bool normalises = norm_ && norm.result.has_octets && tiling.has_whole_rows(shape);
  divide(launch, shape, tiling.tile.rows, tiling.tile.job_columns(), tiling.part_depth, arguments);
  const bool makes_parts = arguments.part_count > 1;
  const int extra_count = makes_parts ? 0 : epilogue_.extra_count;
  const auto tensors = [&](bool (*has)(const Matrices&)) {
    return makes_parts ? 0 : tensors_with(arguments.finish, extra_count, has);
  };
  (makes_parts ? half_parts_ : half_whole_)
      .launch(launch,
              {{"tile_rows", tiling.tile.rows},
               {"tile_columns", tiling.tile.columns},
               {"paired", tiling.tile.paired},
               {"stages", tiling.stages},
               {"loaders", tiling.loaders},
               {"stack_rank", stack.rank()},
               {"spatial_rank", shape.spatial_rank},
               {"a_has_octets", copies_a},
               {"code_bits", weights_.code_bits()},
               {"decoding", weights_.decoding()},
               {"has_zeros", weights_.has_zeros()},
               {"merges_groups", merges_groups_},
               {"makes_parts", makes_parts},
               {"extra_count", extra_count},
               {"octet_tensors", tensors([](const Matrices& x) { return x.has_octets; })},
               {"row_tensors", tensors([](const Matrices& x) { return x.row_stride == 0; })},
               {"column_tensors", tensors([](const Matrices& x) { return x.column_stride == 0; })},
               {"following_norm", normalises ? norm_->kind() : Norm::none},
               {"writes_result", !normalises || !norm_->is_sole_reader()}},
              {.blocks = std::min<int64_t>(tiling.jobs, architecture_.processors),
               .threads = tiling.threads(),
               .shared_bytes = tiling.shared_bytes},
              HalfProductArguments{arguments, divisor(shape.matrices), kernel_count(tiling.jobs),
                                   shape.rows < shape.columns, norm});
  return normalises;
}

void Multiplier::launch_tiles(const Launch& launch, const Stack& stack, const ProductShape& shape,
                              ProductArguments& arguments) const {
  const bool is_short = arithmetic_ == Arithmetic::split_tf32 && shape.depth < least_split_depth;
  const Arithmetic arithmetic = is_short ? Arithmetic::plain : arithmetic_;
  const auto [tile, tile_count, part_count, part_depth, shared_bytes] =
      choose_tiling(shape, arithmetic, architecture_);
  const bool makes_parts = part_count > 1;
  divide(launch, shape, tile.rows, tile.columns, part_depth, arguments);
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
               {"spatial_rank", shape.spatial_rank},
               {"a_has_quads", shape.a_has_quads},
               {"b_has_quads", shape.b_has_quads},
               {"b_is_constant", weights_.are_packed()},
               {"code_bits", weights_.code_bits()},
               {"decoding", weights_.decoding()},
               {"has_zeros", weights_.has_zeros()},
               {"scales_sums", shape.scales_sums},
               {"merges_groups", merges_groups_},
               {"makes_parts", makes_parts},
               {"extra_count", makes_parts ? 0 : epilogue_.extra_count}},
              grid, arguments);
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
  const int bits = weights_.are_half_tiles() ? 16 : weights_.code_bits();
  const int64_t most_columns = bits == 0 ? 1 : std::clamp(32 / bits / arguments.shape.rows, 2, 4);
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
                    {"b_is_constant", weights_.are_packed()},
                    {"code_bits", weights_.code_bits()},
                    {"decoding", weights_.decoding()},
                    {"has_zeros", weights_.has_zeros()},
                    {"has_half_tiles", weights_.are_half_tiles()},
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
