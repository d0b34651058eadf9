// Elementwise work, and copies, which are maps with nothing to compute.
#include "backends/cuda/kernels.hpp"
#include "backends/cuda/loops.hpp"
#include "backends/cuda/preamble.hpp"

namespace tenon::cuda {
namespace {

std::string preamble_of(const ir::Expression& expression, const std::vector<ElementType>& operands,
                        ElementType result) {
  return Preamble()
      .type("Result", result)
      .types("Operands", operands)
      .function("evaluate", expression, operands, result);
}

void launch_map(const Routine& routine, const Launch& launch, const Alarm& alarm) {
  const TensorView& result = launch.results[0];
  const int count = 1 + static_cast<int>(launch.operands.size());
  MapArguments arguments{.data = {result.data}, .alarm = alarm};
  std::array<Dims, MapArguments::most_tensors> all_strides{result.strides};
  for (int i = 1; i < count; ++i) {
    const TensorView& operand = launch.operands[i - 1];
    arguments.data[i] = operand.data;
    all_strides[i] = broadcast_strides(operand.shape, operand.strides);
  }
  const std::span<Dims> strides = std::span(all_strides).first(count);
  Dims shape = result.shape;
  simplify_loops(shape, strides, 1);
  auto& loops = arguments.loops = loops_over<MapArguments::most_tensors>(shape, strides);

  int repeated = 0;
  for (int i = 1; i < count; ++i) repeated |= int{loops.strides[i][0] == 0} << i;
  const int width = widest_that(result.type, [&](int wanted) {
    bool fits = has_vectors(loops, 0, result, wanted);
    for (int i = 1; i < count; ++i)
      fits = fits &&
             (loops.strides[i][0] == 0 || has_vectors(loops, i, launch.operands[i - 1], wanted));
    return fits;
  });
  count_vectors(loops, width);
  routine.launch(launch, {{"width", width}, {"repeated", width > 1 ? repeated : 0}},
                 grid_for(loops.count), arguments);
}

class MapKernel final : public plan::Kernel {
 public:
  MapKernel(const ir::Expression& expression, const std::vector<ElementType>& operands,
            ElementType result, std::string node)
      : routine_("map", preamble_of(expression, operands, result)),
        text_(to_string(expression)),
        node_(std::move(node)) {}

  std::string name() const override { return "map"; }
  std::string settings() const override { return text_; }
  void run(const Launch& launch) const override {
    launch_map(routine_, launch, recorder_of(launch).alarm_for(node_));
  }

 private:
  Routine routine_;
  std::string text_;
  std::string node_;
};

/// Both ways to copy elements of one size.
struct Copiers {
  static std::string identity_on(ElementType type) {
    ir::Expression identity;
    identity.append_operand(0, type);
    return preamble_of(identity, {type}, type);
  }

  explicit Copiers(ElementType type)
      : straight("map", identity_on(type)), tiled("transpose", Preamble().type("Element", type)) {}

  Routine straight;
  Routine tiled;
};

/// Empty unless the two tensors are contiguous along different axes, both long enough for tiles.
std::optional<TransposeArguments> as_transposition(const TensorView& source,
                                                   const TensorView& target) {
  constexpr int64_t shortest_side = 8;
  Dims shape = target.shape;
  std::array strides{target.strides, source.strides};
  simplify_loops(shape, strides, 2);
  const size_t across = shape.size() - 1;
  const size_t down = across - 1;
  const size_t unit = std::ranges::find(strides[1], 1) - strides[1].begin();
  if (unit >= across || strides[0][across] != 1 ||
      std::min(shape[unit], shape[across]) < shortest_side) {
    return std::nullopt;
  }
  for (Dims* dims : {&shape, &strides[0], &strides[1]}) std::swap((*dims)[unit], (*dims)[down]);
  TransposeArguments arguments{target.data,      source.data,       {}, shape[down], shape[across],
                               strides[0][down], strides[1][across]};
  for (const size_t axis : {down, across}) {
    shape[axis] = ceil_divide(shape[axis], transpose_tile);
    for (Dims& steps : strides) steps[axis] *= transpose_tile;
  }
  arguments.tiles = loops_over<2>(shape, strides);
  return arguments;
}

class CopyKernel final : public plan::Kernel {
 public:
  std::string name() const override { return "copy"; }

  void run(const Launch& launch) const override {
    const TensorView& target = launch.results[0];
    if (target.size() == 0) return;
    const Copiers& copiers = copiers_for(bits_of(target.type));
    if (const auto tiles = as_transposition(launch.operands[0], target))
      return copiers.tiled.launch(launch, {}, grid_for(tiles->tiles.count * block_threads), *tiles);
    launch_map(copiers.straight, launch, {});
  }

 private:
  const Copiers& copiers_for(ElementType type) const {
    const std::lock_guard lock(mutex_);
    return copiers_.try_emplace(type, type).first->second;
  }

  mutable std::mutex mutex_;
  mutable std::map<ElementType, Copiers> copiers_;
};

}  // namespace

std::optional<Choice> choose_map(const Request& request) {
  const auto* map = request.node.as<ir::Map>();
  if (map == nullptr) return std::nullopt;
  std::vector<ElementType> operands;
  for (const ir::NodeId id : request.node.operands)
    operands.push_back(request.graph[id].type.element);
  return Choice{
      std::make_unique<MapKernel>(map->expression, operands, request.type(), request.node.name)};
}

std::unique_ptr<plan::Kernel> make_map(const ir::Expression& expression,
                                       const std::vector<ElementType>& operands) {
  return std::make_unique<MapKernel>(expression, operands, expression.result().type, "");
}

std::unique_ptr<plan::Kernel> make_copy() { return std::make_unique<CopyKernel>(); }

}  // namespace tenon::cuda
