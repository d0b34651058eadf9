// Fused attention, for heads that fit a warp's registers.
#include "backends/cuda/products/multiplier.hpp"
#include "backends/cuda/products/products.hpp"
#include "backends/cuda/products/tiling.hpp"
#include "plan/operation_counts.hpp"

namespace tenon::cuda {
namespace {

constexpr int64_t widest_head = 128;
constexpr int warps = 4;
constexpr int resident_blocks = 2;  // A lane may have 255 registers.
constexpr int warp_rows = 16;

/// The settings of attention.cu that have the same names.
struct Blocking {
  int64_t depth_fragments;
  int64_t column_blocks;
  int64_t key_fragments = 2;
  int64_t slices = 1;
  int64_t stages = 3;

  int64_t rows() const { return warps / slices * warp_rows; }
  int64_t stage_keys() const { return 16 * key_fragments * slices; }
  /// Of a `PartialSoftmax`.
  int64_t partial_size() const { return 32 * column_blocks + 4; }
  int shared_bytes() const {
    const int64_t ring = stages * stage_keys() * (16 * (depth_fragments | 1) + 32 * column_blocks);
    return static_cast<int>(sizeof(float) * std::max(ring, partial_size() * warps * warp_rows));
  }
};

Blocking choose_blocking(const AttentionArguments& in, const Architecture& card) {
  Blocking blocking{ceil_divide(in.depth, 16), ceil_divide(in.shape.columns, 32)};
  // Warps divide the keys among them if there are too few queries to occupy every warp, or too few
  // blocks to occupy every multiprocessor.
  while (blocking.slices < warps &&
         (blocking.rows() / 2 >= in.shape.rows ||
          in.matrices * ceil_divide(in.shape.rows, blocking.rows() / 2) <= card.processors))
    blocking.slices *= 2;
  const auto is_crowded = [&] {
    return blocking.shared_bytes() > card.shared_bytes / resident_blocks;
  };
  if (is_crowded()) blocking.stages = 2;
  if (is_crowded()) blocking.key_fragments = 1;
  if (blocking.shared_bytes() > card.shared_bytes) blocking.slices /= 2;
  return blocking;
}

class AttentionKernel final : public plan::Kernel {
 public:
  explicit AttentionKernel(const Device& device)
      : architecture_(device.architecture), arithmetic_(arithmetic_of(device)) {}

  std::string name() const override { return "attention"; }
  double operations(const Launch& launch) const override {
    return plan::attention_operations(launch);
  }

  void run(const Launch& launch) const override {
    const std::span<const TensorView> in = launch.operands;
    const TensorView& result = launch.results[0];
    if (result.size() == 0) return;
    // Heads that share their keys and values may be one head with more queries.
    Stack stack(result.shape);
    stack.merge_rows(in.subspan(1, 2), std::array{in[0], in[4], result});
    AttentionArguments arguments{.shape = stack.shape(),
                                 .depth = kernel_count(in[0].shape.back()),
                                 .keys = kernel_count(in[1].shape.back()),
                                 .q = stack.rows_of(in[0]),
                                 .k = stack.matrices_of(transposed(in[1])),
                                 .v = stack.matrices_of(in[2]),
                                 .mask = stack.rows_of(in[4]),
                                 .result = stack.rows_of(result),
                                 .scale = in[3].as<float>(),
                                 .matrices = kernel_count(stack.count())};
    const Blocking blocking = choose_blocking(arguments, architecture_);
    const int64_t row_tiles = ceil_divide(arguments.shape.rows, blocking.rows());
    const int64_t blocks = stack.count() * row_tiles;
    arguments.row_tiles = divisor(row_tiles);

    // Blocks divide the keys among them if that helps to fill the card, and leaves each block at
    // least two stages.
    const int64_t steps = ceil_divide(std::max(arguments.keys, 1), blocking.stage_keys());
    const int64_t wanted = std::min(architecture_.processors / blocks, steps / 2);
    const int64_t part_steps = ceil_divide(steps, std::max<int64_t>(wanted, 1));
    const int64_t queries = stack.count() * arguments.shape.rows;
    arguments.part_keys = kernel_count(part_steps * blocking.stage_keys());
    arguments.part_count = kernel_count(ceil_divide(steps, part_steps));
    if (arguments.part_count > 1) {
      arguments.parts = launch.scratch
                            .tensor(ElementType::float32,
                                    {queries, arguments.part_count, blocking.partial_size()})
                            .data;
    }

    attend_.launch(launch,
                   {{"row_warps", warps / blocking.slices},
                    {"slices", blocking.slices},
                    {"stages", blocking.stages},
                    {"depth_fragments", blocking.depth_fragments},
                    {"column_blocks", blocking.column_blocks},
                    {"key_fragments", blocking.key_fragments},
                    {"k_has_quads", arguments.k.has_quads},
                    {"v_has_quads", arguments.v.has_quads},
                    {"arithmetic", arithmetic_},
                    {"stack_rank", stack.rank()}},
                   {.blocks = blocks,
                    .threads = 32 * warps,
                    .shared_bytes = spreading_shared_bytes(blocking.shared_bytes(),
                                                           blocks * arguments.part_count,
                                                           resident_blocks, architecture_),
                    .blocks_y = arguments.part_count},
                   arguments);
    if (arguments.part_count == 1) return;
    arguments.row_tiles = divisor(arguments.shape.rows);
    merge_.launch(launch, {{"column_blocks", blocking.column_blocks}, {"stack_rank", stack.rank()}},
                  quad_grid(queries * blocking.column_blocks * 8), arguments);
  }

 private:
  Architecture architecture_;
  Arithmetic arithmetic_;
  Routine attend_{"attention"};
  Routine merge_{"merge_attention"};
};

}  // namespace

bool has_attention_kernel(const ir::Graph& graph, const ir::Node& node) {
  const auto fits = [](const ir::Size& size) {
    return size.is_constant() && size.constant_term() > 0 && size.constant_term() <= widest_head;
  };
  return node.is<ir::Attention>() && node.type.element == ElementType::float32 &&
         fits_a_stack(node.type.shape) && fits(node.type.shape.back()) &&
         fits(graph[node.operands[0]].type.shape.back());
}

std::optional<Choice> choose_attention(const Request& request) {
  if (!has_attention_kernel(request.graph, request.node)) return std::nullopt;
  return Choice{std::make_unique<AttentionKernel>(request.device), {}, Layout::unit};
}

}  // namespace tenon::cuda
