#include "derive/request.hpp"

#include <algorithm>
#include <set>

#include "base/spelling.hpp"
#include "base/split.hpp"
#include "base/text.hpp"

namespace tenon::derive {
namespace {

using onnx::ValueInfo;

/// A port that declares no type is taken to hold floats.
bool holds_floats(const ValueInfo& port) {
  return port.type == ElementType::undefined || is_float(port.type);
}

ValueInfo renamed(const ValueInfo& port, std::string name) {
  return {std::move(name), port.kind, port.type, port.shape};
}

class Declaration {
 public:
  explicit Declaration(onnx::Graph& graph) : graph_(graph), request_{.outputs = graph.outputs} {
    for (const auto* ports : {&graph.inputs, &graph.outputs}) {
      for (const ValueInfo& port : *ports) taken_.insert(port.name);
    }
    for (const onnx::Initializer& stored : graph.initializers) taken_.insert(stored.name);
  }

  Request take() { return std::move(request_); }

  void add(const std::string& text) {
    const std::vector<std::string> kinds{"gradient", "adjoint", "tangent", "jacobian"};
    const size_t colon = std::min(text.find(':'), text.size());
    const auto kind = std::ranges::find(kinds, text.substr(0, colon));
    if (kind == kinds.end()) {
      fail_input("it starts with none of {}{}", joined(kinds),
                 suggestion(text.substr(0, colon), kinds));
    }
    if (colon + 1 >= text.size()) fail_input("it names no input, as {}:x does", *kind);
    Step step{static_cast<Step::Kind>(kind - kinds.begin()), names_in(text.substr(colon + 1))};
    std::vector<ValueInfo> inputs;
    for (const std::string& name : step.names) {
      if (std::ranges::count(step.names, name) > 1)
        fail_input("it names {} twice", in_quotes(name));
      inputs.push_back(input_named(name));
    }
    add_ports(step.kind, inputs);
    request_.steps.push_back(std::move(step));
  }

 private:
  std::vector<std::string> known_names() const {
    std::vector<std::string> names;
    for (const ValueInfo& input : graph_.inputs) names.push_back(input.name);
    for (const onnx::Initializer& stored : graph_.initializers) names.push_back(stored.name);
    return names;
  }

  /// A name of the model wins over the comma and over the word `weights`.
  std::vector<std::string> names_in(const std::string& list) const {
    const std::vector<std::string> known = known_names();
    if (std::ranges::count(known, list) > 0) return {list};
    std::vector<std::string> names;
    for (const std::string& name : split(list, ',')) {
      if (name != "weights" || std::ranges::count(known, name) > 0) {
        names.emplace_back(name);
        continue;
      }
      const size_t before = names.size();
      for (const onnx::Initializer& stored : graph_.initializers) {
        if (is_float(stored.tensor->type())) names.push_back(stored.name);
      }
      if (names.size() == before) fail_input("the model stores no weights that are floats");
    }
    return names;
  }

  ValueInfo input_named(const std::string& name) {
    const auto input = std::ranges::find(graph_.inputs, name, &ValueInfo::name);
    const auto stored = std::ranges::find(graph_.initializers, name, &onnx::Initializer::name);
    if (input == graph_.inputs.end() && stored == graph_.initializers.end()) {
      std::vector<std::string> inputs;
      for (const ValueInfo& port : graph_.inputs) inputs.push_back(in_quotes(port.name));
      fail_input("the model has no input or weight {}{}; its inputs are {}", in_quotes(name),
                 suggestion(name, known_names()), joined(inputs));
    }
    const ValueInfo port = input != graph_.inputs.end() ? *input : make_optional(*stored);
    if (!holds_floats(port))
      fail_input("{} holds {}, and only floats have derivatives", in_quotes(name), port.type);
    return port;
  }

  ValueInfo make_optional(const onnx::Initializer& stored) {
    ValueInfo port{stored.name, "tensor", stored.tensor->type(), std::vector<onnx::Dimension>()};
    for (const int64_t size : stored.tensor->shape()) port.shape->push_back({size});
    if (std::ranges::count(request_.weights, stored.name) == 0)
      request_.weights.push_back(stored.name);
    const auto is_it = [&](const onnx::OptionalInput& input) {
      return input.declared.name == stored.name;
    };
    if (std::ranges::none_of(graph_.optional_inputs, is_it))
      graph_.optional_inputs.push_back(
          {port, graph_.inputs.size() + graph_.optional_inputs.size()});
    return port;
  }

  void add_ports(Step::Kind kind, const std::vector<ValueInfo>& inputs) {
    std::vector<ValueInfo> outputs;
    std::ranges::copy_if(request_.outputs, std::back_inserter(outputs), holds_floats);
    if (outputs.empty()) fail_input("the model has no output of floats");
    using enum Step::Kind;
    if (kind == gradient && !holds_floats(request_.outputs[0])) {
      fail_input("the first output, {}, holds no floats; the step adjoint takes any output",
                 in_quotes(request_.outputs[0].name));
    }
    for (const ValueInfo& y : outputs) {
      if (kind == adjoint) add_input(renamed(y, adjoint_name(y.name)));
      if (kind == tangent) add_output(renamed(y, tangent_name(y.name)));
      for (size_t i = 0; kind == jacobian && i < inputs.size(); ++i)
        add_output({jacobian_name(y.name, inputs[i].name), y.kind, y.type});
    }
    for (const ValueInfo& x : inputs) {
      if (kind == gradient) add_output(renamed(x, gradient_name(x.name)));
      if (kind == adjoint) add_output(renamed(x, adjoint_name(x.name)));
      if (kind == tangent) add_input(renamed(x, tangent_name(x.name)));
    }
  }

  [[noreturn]] static void fail_clash(const std::string& name) {
    fail_input("it would add {}, but the model or an earlier step already has that name",
               in_quotes(name));
  }

  void add_output(ValueInfo port) {
    if (!taken_.insert(port.name).second) fail_clash(port.name);
    request_.outputs.push_back(std::move(port));
  }

  void add_input(ValueInfo port) {
    const auto gives_it = [&](const onnx::Node& node) {
      return std::ranges::count(node.outputs, port.name) > 0;
    };
    if (!taken_.insert(port.name).second || std::ranges::any_of(graph_.nodes, gives_it))
      fail_clash(port.name);
    request_.inputs.push_back(port.name);
    graph_.add_input(std::move(port));
  }

  onnx::Graph& graph_;
  Request request_;
  std::set<std::string> taken_;
};

}  // namespace

Request declare(const std::vector<std::string>& steps, onnx::Model& model) {
  Declaration declaration(model.graph);
  for (const std::string& step : steps) {
    try {
      declaration.add(step);
    } catch (const Error& error) {
      throw error.at(formatted("derive {}", in_quotes(step)));
    }
  }
  return declaration.take();
}

}  // namespace tenon::derive
