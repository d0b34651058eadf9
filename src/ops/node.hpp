// What an operator sees of its ONNX node, and what it may give back.
#pragma once

#include "ir/composites.hpp"
#include "ops/stage_inputs.hpp"

namespace tenon::ops {

// Operators are written in the IR's vocabulary. `Node` here is the ONNX node, not the IR's.
using namespace ir;

/// Runs `function` on the host, between two stages.
struct HostCall {
  Values operands;
  HostFunction function;
  /// A subgraph for the function to run. What it captures is passed for it.
  const onnx::Graph* body = nullptr;
};

/// Lowers a subgraph without inputs in the node's place.
struct Branch {
  const onnx::Graph* graph;
  const onnx::Graph* ruled_out = nullptr;  ///< The other branch, if no call can take it.
};

/// One output that is a sequence of tensors.
struct Sequence {
  Values items;
};

/// One output that is input 0 with an item inserted, or with one erased if `item` is empty.
struct SequenceEdit {
  int64_t position;
  Value item;
};

/// A sequence that a node reads. Only the items that are asked for join the stage.
struct SequenceOperand {
  int64_t length;
  std::function<Value(int64_t position)> at;
};

struct Results : std::variant<Values, HostCall, Branch, Sequence, SequenceEdit> {
  using variant::variant;
  Results(const Value& value) : variant(Values{value}) {}
};

using LowerSubgraph = FunctionRef<std::optional<Values>(const onnx::Graph&, const Values&)>;

class Node {
 public:
  Node(const onnx::Node& node, const Scope& scope, int opset, Values inputs, Builder& builder,
       StageInputs& stage, LowerSubgraph lower_subgraph, const Limits& limits)
      : node_(node),
        scope_(scope),
        opset_(opset),
        inputs_(std::move(inputs)),
        builder_(builder),
        stage_(stage),
        lower_subgraph_(lower_subgraph),
        limits_(limits) {}

  /// The version of the operator's domain that the model imports.
  int opset() const { return opset_; }
  Builder& builder() const { return builder_; }
  Facts& facts() const { return builder_.facts(); }
  const Limits& limits() const { return limits_; }

  int input_count() const { return static_cast<int>(inputs_.size()); }
  bool has_input(int position) const { return position < input_count() && inputs_[position]; }
  /// Throws if it is omitted.
  Value input(int position) const;
  /// Empty if it is omitted.
  Value optional_input(int position) const {
    return has_input(position) ? input(position) : Value();
  }
  /// At least one, and none omitted.
  Values inputs() const;
  /// Input 0, for an operator that takes a sequence there.
  const SequenceOperand& sequence() const {
    if (!sequence_) fail_invalid("input 0 is not a sequence");
    return *sequence_;
  }
  void set_sequence(SequenceOperand sequence) { sequence_ = std::move(sequence); }

  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool has_output(int position) const {
    return position < output_count() && !node_.outputs[position].empty();
  }
  /// Undefined unless the output is also one of its graph's, and has a type there.
  ElementType declared_type(int position) const;

  // The elements of an input that shapes the program: a shape, axes, a condition or a setting. If
  // they depend on the call, they are taken from it and guarded. Never ask for a learned value.

  std::vector<Size> sizes(int position) const;
  Size size(int position) const;
  std::vector<int64_t> integers(int position) const;
  int64_t integer(int position) const;
  std::vector<double> reals(int position) const;
  double real(int position) const;

  /// For what was an attribute before opset `since` and is an input from then on.
  std::optional<std::vector<Size>> sizes(int position, int since, std::string_view name) const;
  std::optional<std::vector<int64_t>> integers(int position, int since,
                                               std::string_view name) const;

  bool has_attribute(std::string_view name) const { return find(name) != nullptr; }
  template <class T>
  bool has_attribute(std::string_view name) const {
    return std::get_if<T>(find(name)) != nullptr;
  }

  /// T is one of the types in onnx::Attribute. Throws if it is missing, or has another type.
  template <class T>
  T attribute(std::string_view name) const {
    const onnx::Attribute* value = find(name);
    if (value == nullptr) fail_invalid("it lacks the attribute \"{}\"", name);
    if (const T* typed = std::get_if<T>(value)) return *typed;
    if constexpr (requires { T().capacity(); }) {
      if (std::holds_alternative<std::monostate>(*value)) return {};
    }
    fail_invalid("its attribute \"{}\" has the wrong type", name);
  }
  template <class T>
  T attribute(std::string_view name, T fallback) const {
    return has_attribute(name) ? attribute<T>(name) : fallback;
  }
  int64_t attribute(std::string_view name, int fallback) const {
    return attribute<int64_t>(name, fallback);
  }
  std::string attribute(std::string_view name, const char* fallback) const {
    return attribute<std::string>(name, fallback);
  }
  bool flag(std::string_view name, bool fallback = false) const {
    return attribute(name, fallback ? 1 : 0) != 0;
  }
  /// The position of a string attribute among `options`, of which the first is the default.
  template <class Enum>
  Enum choice(std::string_view name, std::initializer_list<const char*> options) const {
    return static_cast<Enum>(position_among(name, options));
  }
  template <class Enum>
  Enum numbered_choice(std::string_view name, Enum fallback, Enum last) const {
    const int64_t number = attribute(name, static_cast<int>(fallback));
    if (number < 0 || number > static_cast<int>(last))
      fail_invalid("{} cannot be {}", name, number);
    return static_cast<Enum>(number);
  }
  /// An attribute that holds an element type's number.
  ElementType element_type(std::string_view name, ElementType fallback) const;
  /// An axis of a tensor of `rank` axes, in [0, rank).
  int axis(int fallback, int rank, std::string_view name = "axis") const {
    return normalise_axis(attribute(name, fallback), rank);
  }
  const onnx::Graph& graph(std::string_view name) const {
    return *attribute<std::shared_ptr<const onnx::Graph>>(name);
  }
  /// Adds a subgraph's nodes to this stage, and gives its outputs. Empty if it would end the stage.
  std::optional<Values> lower_in_place(const onnx::Graph& graph, const Values& inputs) const {
    return lower_subgraph_(graph, inputs);
  }

 private:
  const onnx::Attribute* find(std::string_view name) const;
  int position_among(std::string_view name, std::initializer_list<const char*> options) const;

  const onnx::Node& node_;
  const Scope& scope_;
  int opset_;
  Values inputs_;
  std::optional<SequenceOperand> sequence_;
  Builder& builder_;
  StageInputs& stage_;
  LowerSubgraph lower_subgraph_;
  const Limits& limits_;
};

/// Each in [0, rank), in the order given. Throws if one is repeated.
Axes normalise_axes(const std::vector<int64_t>& axes, int rank);

}  // namespace tenon::ops
