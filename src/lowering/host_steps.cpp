#include "lowering/host_steps.hpp"

#include "ops/table.hpp"

namespace tenon::lowering {
namespace {

/// Walks what is not lowered yet, with its subgraphs and the functions that it calls.
class HostSteps {
 public:
  explicit HostSteps(std::vector<std::string> known = {}) : lines_(std::move(known)) {}

  void add(const Continuation& rest) {
    for (auto frame = rest.frames.rbegin(); frame != rest.frames.rend(); ++frame) {
      const bool is_half_done = frame == rest.frames.rbegin() && !rest.findings.empty();
      const size_t first = frame->next_node + (is_half_done ? 1 : 0);
      for (const onnx::Node* node : std::span(frame->scope->nodes()).subspan(first))
        add(*rest.model, *node);
    }
  }

  std::vector<std::string> take() { return std::move(lines_); }

 private:
  void add(const onnx::Model& model, const onnx::Node& first) {
    std::vector<const onnx::Node*> waiting{&first};
    const auto enter = [&](const onnx::Graph& graph) {
      if (!entered_.insert(&graph).second) return;
      for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node)
        waiting.push_back(&*node);
    };
    while (!waiting.empty()) {
      const onnx::Node& node = *waiting.back();
      waiting.pop_back();
      if (const onnx::Function* function = find_function(model, node)) {
        enter(function->body);
      } else if (const ops::Operator* row = ops::find_operator(node);
                 row != nullptr && row->host_work != nullptr && *row->host_work != 0) {
        lines_.push_back(formatted("{} {}", describe(node), row->host_work));
      }
      for (const auto& [name, attribute] : node.attributes) {
        if (const auto* body = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute))
          enter(**body);
      }
    }
  }

  std::vector<std::string> lines_;
  std::set<const onnx::Graph*> entered_;
};

}  // namespace

std::vector<std::string> list_host_steps(const Stage& stage) {
  if (!stage.rest) return {};
  HostSteps steps({stage.ending});
  if (stage.host && stage.host->body) steps.add(*stage.host->body);
  steps.add(*stage.rest);
  return steps.take();
}

std::vector<std::string> list_host_steps(const Continuation& rest) {
  HostSteps steps;
  steps.add(rest);
  return steps.take();
}

}  // namespace tenon::lowering
