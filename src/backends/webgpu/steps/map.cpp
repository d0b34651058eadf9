// Elementwise work; copies; and values that follow from the sizes, which the host computes.
#include "backends/webgpu/kernels.hpp"
#include "backends/webgpu/runtime/words.hpp"
#include "ir/interpreter.hpp"

namespace tenon::webgpu {
namespace {

void launch_map(const Routine& routine, const Launch& launch, std::span<const TensorView> operands,
                const TensorView& result) {
  Work work{result.shape, {{result, result.strides}}, workgroup_threads(launch)};
  for (const TensorView& operand : operands) work.tensors.push_back(broadcast(operand));
  routine.launch(launch, std::move(work));
}

Preamble copy_preamble() {
  ir::Expression identity;
  identity.append_operand(0, ElementType::int32);
  return Preamble().result(ElementType::int32).map(identity, {ElementType::int32});
}

class MapKernel final : public plan::Kernel {
 public:
  MapKernel(const Request& request, const ir::Expression& expression,
            const std::vector<ElementType>& operands)
      : routine_("map", Preamble().result(request.type()).map(expression, operands),
                 request.node.name),
        text_(to_string(expression)) {}

  std::string name() const override { return "map"; }
  std::string settings() const override { return text_; }
  void run(const Launch& launch) const override {
    launch_map(routine_, launch, launch.operands, launch.results[0]);
  }

 private:
  Routine routine_;
  std::string text_;
};

class CopyKernel final : public plan::Kernel {
 public:
  std::string name() const override { return "copy"; }
  void run(const Launch& launch) const override {
    copier_.copy(launch, launch.operands[0], launch.results[0]);
  }

 private:
  Copier copier_;
};

/// A node and its ancestors, with their stored tensors in memory.
ir::Graph graph_under(const ir::Graph& graph, ir::NodeId root) {
  const std::vector<ir::NodeId> ids = ancestors(graph, {&root, 1});
  ir::Graph part;
  for (const ir::NodeId id : ids) {
    ir::Node& node = part.nodes.emplace_back(graph[id]);
    for (ir::NodeId& operand : node.operands)
      operand = static_cast<ir::NodeId>(std::ranges::lower_bound(ids, operand) - ids.begin());
    if (const auto* stored = node.as<ir::Stored>())
      node.primitive = ir::Stored{std::make_shared<StoredTensor>(stored->tensor->read())};
  }
  return part;
}

/// Computes a value from the sizes on the host, and keeps it on the device until the sizes change.
class HostValues final : public plan::Kernel {
 public:
  explicit HostValues(const Request& request) : graph_(graph_under(request.graph, request.id)) {}

  std::string name() const override { return "copy"; }
  std::string settings() const override { return "of what the host computes from the sizes"; }

  void run(const Launch& launch) const override {
    const std::lock_guard lock(mutex_);
    if (value_.data() == nullptr || !std::ranges::equal(symbols_, launch.symbols)) {
      const Tensor computed = evaluate_constant(graph_, graph_.size() - 1, launch.symbols);
      value_ = uploaded(queue_of(launch).heap(), computed);
      symbols_.assign(launch.symbols.begin(), launch.symbols.end());
    }
    copier_.copy(launch, value_.view(), launch.results[0]);
  }

 private:
  ir::Graph graph_;
  Copier copier_;
  mutable std::mutex mutex_;
  mutable std::vector<int64_t> symbols_;
  mutable Tensor value_;
};

}  // namespace

Copier::Copier() : routine_("map", copy_preamble()) {}

void Copier::copy(const Launch& launch, const TensorView& source, const TensorView& target) const {
  launch_map(routine_, launch, {&source, 1}, target);
}

std::unique_ptr<plan::Kernel> make_copy() { return std::make_unique<CopyKernel>(); }

std::optional<Choice> choose_map(const Request& request) {
  const auto* map = request.node.as<ir::Map>();
  if (map == nullptr) return std::nullopt;
  std::vector<ElementType> operands;
  for (size_t i = 0; i < request.node.operands.size(); ++i)
    operands.push_back(request.operand_type(i));
  return Choice{std::make_unique<MapKernel>(request, map->expression, operands)};
}

/// Takes Sizes and Iota, and float64 arithmetic on sizes, such as a resized image's coordinates.
std::optional<Choice> choose_host_values(const Request& request) {
  const ir::Node& node = request.node;
  if (node.origin != ir::Origin::sizes || !(node.operands.empty() || request.needs_float64()))
    return std::nullopt;
  return Choice{std::make_unique<HostValues>(request),
                std::vector(node.operands.size(), Layout::absorbed)};
}

}  // namespace tenon::webgpu
