// What an operator sees of its ONNX node, and what it may give back.
#pragma once

#include "base/function_ref.hpp"
#include "ir/composites.hpp"
#include "onnx/scope.hpp"
#include "tensor/heap.hpp"

namespace tenon::ops {

// Operators are written in the IR's vocabulary. `Node` here is the ONNX node, not the IR's.
using namespace ir;

/// Runs a subgraph on its inputs. The results last until it runs again.
using RunBody = FunctionRef<std::span<const TensorView>(std::span<const TensorView> inputs)>;
/// What a host operator may use besides its operands.
struct Host {
  Heap& heap;
  RunBody run_body;
};
using HostOperands = std::span<const TensorView>;
using Tensors = std::vector<Tensor>;
/// An operator whose results have sizes that depend on data. An omitted operand has no type.
using HostFunction = std::function<Tensors(HostOperands operands, const Host& host)>;

/// Runs `function` on the host, between two stages.
struct HostCall {
  Values operands;
  HostFunction function;
  /// A subgraph for the function to run. The values that it captures are passed automatically.
  const onnx::Graph* body = nullptr;
  /// If set, the function only finds integers, such as positions. This makes the node's outputs
  /// from those in the next stage, so that floats stay on their device, and can be differentiated.
  std::function<Values(const Values& findings)> finish{};
  int finding_count = 0;
  bool gives_floats = !finish;
};

/// A call whose results do not vary smoothly with any float, so that it stops no derivative.
inline HostCall discrete_call(Values operands, HostFunction function) {
  return {.operands = std::move(operands), .function = std::move(function), .gives_floats = false};
}

/// Lowers one of two subgraphs, which have no inputs, in the node's place.
struct Branch {
  Value condition;
  const onnx::Graph* if_true;  ///< Either may be null, as long as it is not taken.
  const onnx::Graph* if_false;

  const onnx::Graph& taken_if(bool holds) const {
    const onnx::Graph* graph = holds ? if_true : if_false;
    if (graph == nullptr)
      fail_invalid("it lacks its branch for a condition that is {}", holds ? "true" : "false");
    return *graph;
  }
};

/// One output that is a sequence of tensors.
struct Sequence {
  Values items;
};

/// One output: the sequence in input 0 with `item` inserted at `position`, or with the item there
/// erased if `item` is empty.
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

/// An input of a node. One that is omitted is an empty Value.
using NodeInput = std::variant<Value, SequenceOperand>;

/// What an operator may ask of the code that lowers the model around it.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual Builder& builder() = 0;
  virtual const Limits& limits() const = 0;
  /// The elements of a value that shapes the program. These two throw if only a run can tell.
  virtual std::vector<Size> sizes_of(const Value& integers) = 0;
  virtual Tensor contents_of(const Value& value) = 0;
  /// Whether a size is 1, where the rank of a result depends on the answer.
  virtual bool is_one(const Size& size) = 0;
  /// Whether a derivative will be taken, so that floats must not pass through the host.
  virtual bool is_differentiated() const = 0;
  /// Adds a subgraph's nodes to this stage, and gives its outputs. Empty if it would end the stage.
  virtual std::optional<Values> lower_in_place(const onnx::Graph& graph, const Values& inputs) = 0;
};

class Node {
 public:
  Node(const onnx::Node& node, const onnx::Scope& scope, std::vector<NodeInput> inputs,
       Driver& driver)
      : node_(node),
        scope_(scope),
        opset_(static_cast<int>(scope.opsets().at(node.domain))),
        inputs_(std::move(inputs)),
        driver_(driver) {}

  /// The version of the operator's domain that the model imports.
  int opset() const { return opset_; }
  Builder& builder() const { return driver_.builder(); }
  Facts& facts() const { return builder().facts(); }
  const Limits& limits() const { return driver_.limits(); }
  Driver& driver() const { return driver_; }

  int input_count() const {
    return static_cast<int>(node_.key_position > 0 ? node_.key_position - 1 : inputs_.size());
  }
  bool has_input(int position) const;
  /// Throws if it is omitted.
  Value input(int position) const;
  /// Empty if it is omitted.
  Value optional_input(int position) const {
    return has_input(position) ? input(position) : Value();
  }
  /// At least one, and none omitted.
  Values inputs() const;
  /// For an operator whose row takes sequences. Null if the input is a handle, or a tensor.
  const SequenceOperand* items(int position) const;
  /// What an input stands for. The type is undefined for numbers.
  const onnx::ValueInfo& stated_input(int position) const;
  const onnx::ValueInfo& stated_output(int position) const;
  /// For a node that draws: the key, and then the number of the trip of each loop around it.
  Values key_inputs() const;
  int64_t draw_number() const { return node_.draw_number; }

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

  /// For a setting that is the attribute `name` before opset `since`, and an input from then on.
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

 private:
  const onnx::Attribute* find(std::string_view name) const;
  int position_among(std::string_view name, std::initializer_list<const char*> options) const;

  const onnx::Node& node_;
  const onnx::Scope& scope_;
  int opset_;
  std::vector<NodeInput> inputs_;
  Driver& driver_;
};

/// Each in [0, rank), in the order given. Throws if one is repeated.
Axes normalise_axes(const std::vector<int64_t>& axes, int rank);

}  // namespace tenon::ops
