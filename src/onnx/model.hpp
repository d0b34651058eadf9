// An ONNX model as plain structs. Nothing here knows what an operator means.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "tenon/limits.hpp"
#include "tensor/stored_tensor.hpp"

namespace tenon::onnx {

struct Graph;

struct Dimension {
  std::optional<std::int64_t> size;  ///< Empty if it is named, unset, or not positive.
  std::string name;
};

struct ValueInfo {
  std::string name;
  /// "tensor", "sequence" or "map", or a name for what Tenon lacks. Empty if no type is declared.
  std::string kind;
  /// These two describe a sequence's items, and a map's values.
  ElementType type = ElementType::undefined;
  std::optional<std::vector<Dimension>> shape;
  /// An output's class labels, which `lowering::number_contents` fills in. See TensorInfo.
  std::vector<std::string> classes;
  ElementType key_type = ElementType::undefined;
  bool is_optional = false;
  /// Of the axes that have one, such as "DATA_BATCH".
  std::map<std::size_t, std::string> denotations;
  /// Where numbers stand in for a port, the fields above describe those, and this the port itself.
  std::shared_ptr<const ValueInfo> stated;
};

/// An input that has an initializer, and so may be left out.
struct OptionalInput {
  ValueInfo declared;
  std::size_t position = 0;  ///< Among all the inputs that the file lists.
};

struct Initializer {
  std::string name;
  std::shared_ptr<StoredTensor> tensor;
};

/// Inside a function: stands for the caller's attribute of this name.
struct AttributeReference {
  std::string name;
};

/// Empty (monostate) for an empty list, and for kinds that no supported operator takes.
using Attribute =
    std::variant<std::monostate, std::int64_t, float, std::string, std::vector<std::int64_t>,
                 std::vector<float>, std::vector<std::string>, std::shared_ptr<StoredTensor>,
                 std::shared_ptr<const Graph>, std::shared_ptr<const ValueInfo>,
                 AttributeReference>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct Node {
  std::string name;
  std::string op_type;
  std::string domain;  ///< "" for the standard one, also where the file says "ai.onnx".
  std::string overload;
  std::vector<std::string> inputs;  ///< "" stands for an omitted one.
  std::vector<std::string> outputs;
  Attributes attributes;

  /// What the operands and the results stand for. Empty if they are all tensors of numbers.
  std::vector<ValueInfo> stated_inputs;
  std::vector<ValueInfo> stated_outputs;
  /// For a node that draws random numbers: its number among those, and the position of the key
  /// among its inputs. Both count from 1. A Scan or a SequenceMap has a number if its body draws.
  std::int64_t draw_number = 0;
  std::size_t key_position = 0;
};

struct Graph {
  std::string name;
  std::vector<Node> nodes;
  std::vector<Initializer> initializers;
  std::vector<ValueInfo> inputs;  ///< Without those that an initializer supplies.
  std::vector<ValueInfo> outputs;
  std::vector<OptionalInput> optional_inputs;
  /// Whether the last input is the key of the random numbers, which the Engine gives by itself.
  bool has_hidden_key = false;

  void add_input(ValueInfo input) {
    inputs.insert(inputs.end() - (has_hidden_key ? 1 : 0), std::move(input));
  }
};

using Opsets = std::map<std::string, std::int64_t>;

/// An operator that the model defines itself.
struct Function {
  std::string name;
  std::string domain;
  std::string overload;
  Graph body;
  Attributes defaults;
  Opsets opsets;

  auto key() const { return std::tie(name, domain, overload); }
};

struct Model {
  std::int64_t ir_version = 0;
  std::int64_t model_version = 0;
  std::string producer_name;
  std::string producer_version;
  std::string domain;
  std::string description;
  std::map<std::string, std::string> properties;
  Opsets opsets;
  Graph graph;
  std::vector<Function> functions;  ///< In the order of their keys.
  /// Every tensor above whose elements are still in a file.
  std::vector<std::shared_ptr<StoredTensor>> unread_tensors;
  /// The strings that each run's Heap starts with. `lowering::number_contents` fills them in.
  std::vector<std::string> strings;
  /// The limits that applied while the model was read. Lowering applies them too.
  Limits limits;
};

}  // namespace tenon::onnx
