#include "backends/webgpu/backend.hpp"

#include "backends/webgpu/kernels.hpp"
#include "backends/webgpu/runtime/words.hpp"
#include "ir/printer.hpp"

namespace tenon::webgpu {
namespace {

/// Nothing if no kernel takes the node.
std::optional<Choice> choose_kernel(const Request& request) {
  using namespace ir;
  const auto none = [] { return std::optional<Choice>(); };
  return match(
      request.node.primitive, [&](const Map&) { return choose_map(request); },
      [&](const MatMul&) { return choose_matmul(request); },
      [&](const Reduce&) { return choose_reduce(request); },
      [&](const AnyOf<Gather, GatherElements> auto&) { return choose_gather(request); },
      [&](const Scatter&) { return choose_scatter(request); },
      [&](const PrefixScan&) { return choose_scan(request); },
      [&](const Sort&) { return choose_sort(request); },
      [&](const Conv&) { return choose_conv(request); },
      [&](const Pool&) { return choose_pool(request); },
      [&](const Append&) { return choose_append(request); },
      [&](const AnyOf<Softmax, LayerNorm, Attention, Resample, Forest, Lookup, Recurrent,
                      RecurrentSweep, Segments, Region, Dequantise, IntegerConv, Translate,
                      BytePool> auto&) { return none(); },
      [&](const AnySource auto&) { return none(); },
      [&](const AnyStructure auto&) { return none(); });
}

/// The composites that one of the kernels takes.
bool keeps(const ir::Graph& graph, const ir::Node& node) {
  if (node.is<ir::Append>())
    return is_float(node.type.element) && node.operands.size() <= ir::Append::dropped_operand;
  if (node.type.element != ElementType::float32) return false;
  using namespace ir;
  return match(
      node.primitive, [](const Pool& pool) { return pool.windows.size() <= window_axes; },
      [&](const Conv& conv) {
        return conv.windows.size() <= window_axes &&
               product(graph[node.operands[1]].type.shape) != 0;
      },
      [](const AnyOf<Softmax, LayerNorm, Attention, Append, Resample, Forest, Lookup, Recurrent,
                     RecurrentSweep, Segments, Region, Dequantise, IntegerConv, Translate,
                     BytePool> auto&) { return false; },
      [](const NoComposite auto&) { return true; });
}

[[noreturn]] void refuse_float64(const char* role, const ir::Node& node) {
  fail_unsupported("{} {} needs float64, which WebGPU lacks; run this model on the CPU", role,
                   in_quotes(node.name));
}

class Backend final : public plan::Backend {
 public:
  Backend(std::unique_ptr<Gpu> gpu, plan::Launched* launched)
      : heap_(std::make_shared<Heap>(std::move(gpu))), launched_(launched) {}

  std::string description() const override { return heap_->gpu().name(); }

  std::optional<plan::WholeGraph> compile_whole(const ir::Graph& graph, plan::Optimiser optimise,
                                                prepare::Store& store) const override {
    for (const auto* ports : {&graph.inputs, &graph.outputs}) {
      for (const ir::NodeId id : *ports) {
        if (graph[id].type.element == ElementType::float64) refuse_float64("the value", graph[id]);
      }
    }
    return plan::Backend::compile_whole(graph, optimise, store);
  }

  std::unique_ptr<plan::Kernel> fuse(plan::FusionRequest request) const override {
    return fuse_samples(*heap_, std::move(request));
  }

  passes::Target target() const override {
    return {.keeps = keeps,
            .fuses_epilogues = true,
            .activations = passes::Target::Activations::floats,
            .decoders = passes::Target::Decoders::products_and_gathers};
  }

  Choice choose(const ir::Graph& graph, ir::NodeId id, prepare::Store& store) const override {
    const Request request{graph, id, graph[id], *heap_, store};
    if (auto choice = choose_host_values(request)) return std::move(*choice);
    if (request.needs_float64()) refuse_float64("node", request.node);
    try {
      if (auto choice = choose_kernel(request)) return std::move(*choice);
      fail_unsupported("WebGPU has no kernel for {}", to_string(request.node.primitive));
    } catch (const Error& error) {
      throw error.at("node " + in_quotes(request.node.name));
    }
  }

  std::unique_ptr<plan::Kernel> copy() const override { return make_copy(); }

  prepare::Object constant(const ir::Graph& graph, ir::NodeId id,
                           prepare::Store& store) const override {
    const auto& [element, shape] = graph[id].type;
    return device_weights(*heap_, store, graph, {&id, 1},
                          {.type = element, .shape = ir::evaluate(shape)});
  }

  ElementType stored_type(ElementType type) const override { return word_type(type); }

  std::unique_ptr<plan::Queue> make_queue() const override {
    if (launched_ != nullptr) return make_dry_run_queue(*heap_, *launched_);
    return std::make_unique<Queue>(*heap_);
  }

 private:
  std::shared_ptr<Heap> heap_;
  plan::Launched* launched_;  // Null unless launches are only noted.
};

}  // namespace

bool Request::needs_float64() const {
  constexpr ElementType wide = ElementType::float64;
  const auto is_wide = [&](ir::NodeId operand) { return graph[operand].type.element == wide; };
  const auto* map = node.as<ir::Map>();
  return type() == wide || std::ranges::any_of(node.operands, is_wide) ||
         (map != nullptr &&
          std::ranges::count(map->expression.instructions, wide, &ir::Instruction::type) > 0);
}

std::unique_ptr<plan::Backend> make_backend(const Options& options, std::unique_ptr<Gpu> gpu) {
  if (options.memory_budget)
    fail_input("on WebGPU all the weights stay on the device, so it takes no memory budget");
  return std::make_unique<Backend>(std::move(gpu), nullptr);
}

std::unique_ptr<plan::Backend> make_census_backend(const Options& /*options*/,
                                                   const std::string& /*architecture*/,
                                                   plan::Launched& launched) {
  return std::make_unique<Backend>(null_gpu(), &launched);
}

}  // namespace tenon::webgpu
