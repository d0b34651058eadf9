// Fused attention: on tensor cores for heads that fit a warp's registers, and by a kernel of its
// own for the few queries of a decoder.
#include "backends/cuda/loops.hpp"
#include "backends/cuda/preamble.hpp"
#include "backends/cuda/products/multiplier.hpp"
#include "backends/cuda/products/products.hpp"
#include "backends/cuda/products/tiling.hpp"
#include "plan/operation_counts.hpp"
#include "tensor/strided.hpp"

namespace tenon::cuda {
namespace {

constexpr int64_t widest_head = 128;
constexpr int warps = 4;
constexpr int resident_blocks = 2;  // A lane may have 255 registers.
constexpr int warp_rows = 16;
constexpr int64_t batch_bytes = 16 << 20;

// For few_queries.cu, which also takes the decoders' heads that are too wide for the tensor cores.
constexpr int64_t most_few_queries = 4;
constexpr int64_t widest_decoder_head = 256;
constexpr int few_queries_warps = 16;
constexpr int fewest_part_keys = 256;  // With fewer, merging the parts takes longer than it saves.
constexpr int64_t most_query_parts = 16;

bool fits_heads(const ir::Graph& graph, const ir::Node& node, int64_t widest, int64_t unit) {
  const auto fits = [&](const ir::Size& size) {
    return size.is_constant() && size.constant_term() > 0 && size.constant_term() <= widest &&
           size.constant_term() % unit == 0;
  };
  return ir::widened(node.type.element) == ElementType::float32 && fits_a_stack(node.type.shape) &&
         fits(node.type.shape.back()) && fits(graph[node.operands[0]].type.shape.back());
}

bool suits_few_queries(const ir::Graph& graph, const ir::Node& node) {
  return node.operands.size() > ir::Attention::ends_operand &&
         fits_heads(graph, node, widest_decoder_head, 4);
}

/// The 16-bit type of the node's tensors, if any has one. Keys and values of another get widened.
ElementType half_of(const Request& request) {
  for (const ElementType type :
       {request.type(), request.operand(0).type.element, request.operand(1).type.element}) {
    if (ir::is_half(type)) return type;
  }
  return ElementType::undefined;
}

std::string attention_preamble(const Request& request) {
  const ElementType half = half_of(request);
  return Preamble().halves(half, half_tensors(request.graph, request.node, half));
}

/// Whether the queries and the softmax may be rounded to the type of the keys and the values.
bool allows_rounding(const Request& request) {
  const ElementType half = half_of(request);
  return half == request.device.accepted_half() || half == request.node.model_type ||
         half == request.type();
}

std::unique_ptr<plan::Kernel> make_widener(ElementType type) {
  ir::Expression widen;
  const int operand = widen.append_operand(0, type);
  if (type != ElementType::float32)
    widen.append({ir::Function::cast, ElementType::float32, {operand}});
  return make_map(widen, {type});
}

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
  explicit AttentionKernel(const Request& request)
      : architecture_(request.device.architecture),
        arithmetic_(arithmetic_of(request.device)),
        settings_(*request.node.as<ir::Attention>()),
        has_mask_(literal_of(request.graph, request.node.operands[4]) != 0),
        has_tensor_cores_(architecture_.version >= 80 &&
                          fits_heads(request.graph, request.node, widest_head, 1)),
        suits_few_queries_(suits_few_queries(request.graph, request.node)),
        half_(half_of(request)),
        allows_rounding_(allows_rounding(request)),
        wideners_{make_widener(request.operand(1).type.element),
                  make_widener(request.operand(2).type.element)},
        few_queries_("few_queries", attention_preamble(request)),
        attend_("attention", attention_preamble(request)),
        attend_halves_("half_attention", attention_preamble(request)),
        merge_("merge_attention", attention_preamble(request)) {}

  std::string name() const override { return "attention"; }
  double operations(const Launch& launch) const override {
    return plan::attention_operations(launch);
  }

  void run(const Launch& launch) const override {
    const std::span<const TensorView> in = launch.operands;
    const TensorView& result = launch.results[0];
    if (result.size() == 0) return;
    const bool is_few = suits_few_queries_ &&
                        (!has_tensor_cores_ || result.shape[result.rank() - 2] <= most_few_queries);
    std::array cache{transposed(in[1]), in[2]};
    const bool has_floats = in[1].type == ElementType::float32 && in[2].type == in[1].type;
    const bool has_halves = in[1].type == half_ && in[2].type == half_;
    const int width = widest_vectors(cache);
    const bool takes_halves = !is_few && has_halves && allows_rounding_ && width == 8;
    const bool is_readable =
        takes_halves || (is_few ? (has_floats || has_halves) && width >= 4 : has_floats);
    if (!is_few || !is_readable) recorder_of(launch).used_lengths = true;

    // Heads that share their keys and values may be one head with more queries.
    Stack stack(result.shape);
    const bool has_ends = in.size() > ir::Attention::ends_operand;
    if (!is_few)
      stack.merge_rows(cache, std::array{in[0], in[4], has_ends ? in.back() : result, result});
    AttentionArguments arguments{
        .shape = stack.shape(),
        .depth = kernel_count(in[0].shape.back()),
        .keys = kernel_count(in[1].shape.back()),
        .q = stack.rows_of(in[0]),
        .mask = stack.rows_of(in[4]),
        .result = stack.rows_of(result),
        .scale = in[3].as<float>(),
        .ends = has_ends ? stack.rows_of(in.back()) : Matrices(),
        .window = static_cast<int>(std::min<int64_t>(settings_.window, INT32_MAX)),
        .cap = settings_.cap,
        .drops_nan = settings_.drops_nan,
        .matrices = kernel_count(stack.count())};
    // The scratch memory has the parts, and then any cache that the kernel cannot read as it is.
    const auto prepare = [&](int64_t part_floats) {
      const int64_t widened = is_readable ? 0 : round_up(cache[0].size(), 4) + cache[1].size();
      arguments.parts = launch.scratch.tensor(ElementType::float32, {part_floats + widened}).data;
      float* next = static_cast<float*>(arguments.parts) + part_floats;
      for (size_t i = 0; i < cache.size() && !is_readable; ++i) {
        TensorView& rows = cache[i];
        const TensorView wide(next, ElementType::float32, rows.shape);
        if (wide.size() > 0)
          wideners_[i]->run(
              {{&rows, 1}, {&wide, 1}, {}, launch.workers, launch.scratch, launch.queue});
        next += round_up(wide.size(), 4);
        rows = wide;
      }
      arguments.k = stack.matrices_of(cache[0]);
      arguments.v = stack.matrices_of(cache[1]);
    };
    if (is_few)
      return launch_few_queries(launch, stack, is_readable && has_halves, prepare, arguments);
    if (takes_halves) return launch_halves(launch, stack, prepare, arguments);
    launch_blocks(launch, stack, prepare, arguments);
  }

 private:
  /// Gives the arguments their keys, their values, and room for so many floats of parts.
  using Prepare = FunctionRef<void(int64_t part_floats)>;

  void launch_few_queries(const Launch& launch, const Stack& stack, bool has_half_cache,
                          Prepare prepare, AttentionArguments& arguments) const {
    const int64_t queries = stack.count() * arguments.shape.rows;
    const int64_t column_blocks =
        2 * ceil_divide(std::max(arguments.depth, arguments.shape.columns), 64);
    const int64_t partial_size = 32 * column_blocks + 4;
    arguments.row_tiles = divisor(arguments.shape.rows);
    arguments.part_keys = fewest_part_keys;
    arguments.part_count = kernel_count(
        std::clamp<int64_t>(std::min(architecture_.processors, Recorder::counter_count) / queries,
                            1, most_query_parts));
    if (arguments.part_count > 1) arguments.finished_parts = recorder_of(launch).counters();
    prepare(arguments.part_count > 1 ? queries * arguments.part_count * partial_size : 0);
    few_queries_.launch(
        launch,
        {{"warps", few_queries_warps},
         {"column_blocks", column_blocks},
         {"is_capped", settings_.cap != 0},
         {"has_mask", has_mask_},
         {"has_half_cache", has_half_cache},
         {"stack_rank", stack.rank()}},
        {.blocks = queries,
         .threads = 32 * few_queries_warps,
         .shared_bytes = static_cast<int>(sizeof(float) * few_queries_warps * partial_size),
         .blocks_y = arguments.part_count},
        arguments);
  }

  void launch_halves(const Launch& launch, const Stack& stack, Prepare prepare,
                     AttentionArguments& arguments) const {
    prepare(0);
    const int64_t depth_fragments = ceil_divide(arguments.depth, 16);
    const int64_t column_blocks = ceil_divide(arguments.shape.columns, 32);
    // With two fragments, a warp reads each key for twice the queries.
    const int64_t tall_rows = 2 * int64_t{warps} * warp_rows;
    const bool is_tall =
        depth_fragments <= 4 && column_blocks <= 2 && !has_mask_ &&
        arguments.shape.rows > tall_rows &&
        stack.count() * arguments.shape.rows / tall_rows >= 4 * int64_t{architecture_.processors};
    const int64_t rows = is_tall ? tall_rows : tall_rows / 2;
    arguments.row_tiles = divisor(ceil_divide(arguments.shape.rows, rows));
    // Queries with ranges differ in their work, so a batch has as many heads as stay in the cache.
    const int64_t head_bytes =
        int64_t{2} * arguments.keys * (arguments.depth + arguments.shape.columns);
    const int64_t batches =
        arguments.ends.data == nullptr
            ? stack.count()
            : std::clamp<int64_t>(ceil_divide(stack.count() * head_bytes, batch_bytes), 1,
                                  stack.count());
    arguments.batch_heads = divisor(ceil_divide(stack.count(), batches));
    // As half_attention.cu lays it out: two chunks of padded rows.
    const int64_t ring_bytes = (16 * depth_fragments + 8 + 32 * column_blocks + 8) * 2 * 64 * 2;
    attend_halves_.launch(
        launch,
        {{"row_fragments", is_tall ? 2 : 1},
         {"depth_fragments", depth_fragments},
         {"column_blocks", column_blocks},
         {"has_quads", arguments.q.has_quads && arguments.result.has_quads},
         {"has_mask", has_mask_},
         {"has_ends", arguments.ends.data != nullptr},
         {"is_capped", settings_.cap != 0},
         {"has_half_cache", true},
         {"stack_rank", stack.rank()}},
        {.blocks = round_up(stack.count(), arguments.batch_heads.value) * arguments.row_tiles.value,
         .threads = 32 * warps,
         .shared_bytes = static_cast<int>(ring_bytes)},
        arguments);
  }

  void launch_blocks(const Launch& launch, const Stack& stack, Prepare prepare,
                     AttentionArguments& arguments) const {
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
    prepare(arguments.part_count > 1 ? queries * arguments.part_count * blocking.partial_size()
                                     : 0);

    attend_.launch(launch,
                   {{"row_warps", warps / blocking.slices},
                    {"slices", blocking.slices},
                    {"stages", blocking.stages},
                    {"depth_fragments", blocking.depth_fragments},
                    {"column_blocks", blocking.column_blocks},
                    {"key_fragments", blocking.key_fragments},
                    {"k_has_quads", arguments.k.has_quads},
                    {"v_has_quads", arguments.v.has_quads},
                    {"has_ends", arguments.ends.data != nullptr},
                    {"is_capped", settings_.cap != 0},
                    {"has_half_cache", false},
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
    merge_.launch(launch,
                  {{"column_blocks", blocking.column_blocks},
                   {"is_capped", settings_.cap != 0},
                   {"has_half_cache", false},
                   {"stack_rank", stack.rank()}},
                  quad_grid(queries * blocking.column_blocks * 8), arguments);
  }

  Architecture architecture_;
  Arithmetic arithmetic_;
  ir::Attention settings_;
  bool has_mask_;
  bool has_tensor_cores_;
  bool suits_few_queries_;
  ElementType half_;
  bool allows_rounding_;
  std::array<std::unique_ptr<plan::Kernel>, 2> wideners_;
  Routine few_queries_;
  Routine attend_;
  Routine attend_halves_;
  Routine merge_;
};

}  // namespace

bool has_attention_kernel(const ir::Graph& graph, const ir::Node& node, bool has_tensor_cores) {
  return suits_few_queries(graph, node) ||
         (has_tensor_cores && fits_heads(graph, node, widest_head, 1));
}

std::optional<Choice> choose_attention(const Request& request) {
  return Choice{std::make_unique<AttentionKernel>(request), {}, Layout::unit, true};
}

}  // namespace tenon::cuda
