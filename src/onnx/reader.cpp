// The field numbers are those of onnx.proto.
#include "onnx/reader.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/deadline.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "onnx/tensor_reader.hpp"

namespace tenon::onnx {
namespace {

// A later version may change what a field or an operator means.
constexpr std::int64_t newest_ir_version = 14;
constexpr std::int64_t newest_ml_opset = 5;

void check_ml_opset(const Opsets& opsets) {
  const auto found = opsets.find("ai.onnx.ml");
  if (found == opsets.end() || found->second <= newest_ml_opset) return;
  fail_unsupported("unsupported opset {} of ai.onnx.ml: Tenon reads its opsets 1 to {}",
                   found->second, newest_ml_opset);
}

void check_versions(const Model& model) {
  if (model.ir_version > newest_ir_version) {
    fail_unsupported("unsupported IR version {}: Tenon reads versions up to {}", model.ir_version,
                     newest_ir_version);
  }
  check_ml_opset(model.opsets);
  for (const Function& function : model.functions) check_ml_opset(function.opsets);
}

std::string read_domain(const Message& field) {
  return field.bytes() == "ai.onnx" ? "" : field.string();
}

void read_opset(Message message, Opsets& opsets) {
  std::string domain;
  std::int64_t version = 0;
  while (message.next()) {
    if (message.field() == 1) domain = read_domain(message);
    if (message.field() == 2) version = message.integer();
  }
  opsets[domain] = std::max(opsets[domain], version);
}

void read_dimension(Message message, ValueInfo& info) {
  Dimension& dimension = info.shape->emplace_back();
  while (message.next()) {
    // Exporters write -1, and some write 0, for a size that they do not know.
    if (message.field() == 1 && message.integer() > 0) dimension.size = message.integer();
    if (message.field() == 2) dimension.name = message.string();
    if (message.field() == 3) info.denotations[info.shape->size() - 1] = message.string();
  }
}

void read_tensor_type(Message message, ValueInfo& info) {
  info.kind = "tensor";
  while (message.next()) {
    if (message.field() == 1) info.type = read_element_type(message);
    if (message.field() != 2) continue;
    info.shape.emplace();
    for (Message shape = message.message(); shape.next();) {
      if (shape.field() == 1) read_dimension(shape.message(), info);
    }
  }
}

/// The type of a sequence's items, or of a map's values.
void read_item_type(Message type, const std::string& container, ValueInfo& info) {
  while (type.next()) {
    if (type.field() == 1) {
      read_tensor_type(type.message(), info);
      info.kind = container;
    } else if (type.field() != 6) {
      info.kind = container + (type.field() == 5 ? " of maps" : " of containers");
    }
  }
}

void read_container_type(Message message, const std::string& container, ValueInfo& info) {
  info.kind = container;
  const bool is_map = container == "map";
  while (message.next()) {
    if (is_map && message.field() == 1) info.key_type = read_element_type(message);
    if (message.field() == (is_map ? 2 : 1)) read_item_type(message.message(), container, info);
  }
}

void read_type(Message type, ValueInfo& info) {
  while (type.next()) {
    if (type.field() == 1) read_tensor_type(type.message(), info);
    if (type.field() == 4) read_container_type(type.message(), "sequence", info);
    if (type.field() == 5) read_container_type(type.message(), "map", info);
    if (type.field() == 8) info.kind = "sparse tensor";
    if (type.field() != 9) continue;
    if (std::exchange(info.is_optional, true)) type.fail("an optional holds another");
    for (Message optional = type.message(); optional.next();) {
      if (optional.field() == 1) read_type(optional.message(), info);
    }
  }
}

ValueInfo read_value_info(Message message) {
  ValueInfo info;
  while (message.next()) {
    if (message.field() == 1) info.name = message.string();
    if (message.field() == 2) read_type(message.message(), info);
  }
  return info;
}

std::shared_ptr<const ValueInfo> read_type_attribute(const Message& message) {
  const auto info = std::make_shared<ValueInfo>();
  read_type(message, *info);
  return info;
}

template <class List>
List& list_in(Attribute& attribute) {
  if (!std::holds_alternative<List>(attribute)) attribute = List();
  return std::get<List>(attribute);
}

/// Writers that follow proto3 leave out a value of zero, and only the declared type remains.
Attribute zero_of_attribute_type(std::int64_t type) {
  if (type == 1) return 0.0F;
  if (type == 2) return std::int64_t{0};
  if (type == 3) return std::string();
  return {};
}

void separate_optional_inputs(Graph& graph) {
  std::unordered_map<std::string_view, ElementType> supplied;
  for (const auto& [name, tensor] : graph.initializers) supplied[name] = tensor->type();
  std::vector<ValueInfo> all = std::exchange(graph.inputs, {});
  for (std::size_t position = 0; position < all.size(); ++position) {
    ValueInfo& input = all[position];
    const auto stored = supplied.find(input.name);
    if (stored == supplied.end()) {
      graph.inputs.push_back(std::move(input));
      continue;
    }
    input.kind = "tensor";
    input.type = stored->second;
    graph.optional_inputs.push_back({std::move(input), position});
  }
}

void sort_functions(std::vector<Function>& functions) {
  std::ranges::sort(functions, {}, &Function::key);
  const auto repeated = std::ranges::adjacent_find(functions, {}, &Function::key);
  if (repeated != functions.end())
    fail_invalid("the function {} is defined twice", in_quotes(repeated->name));
}

// The switches below are tables from field number to member.
// clang-format off
class ModelReader {
 public:
  ModelReader(TensorReader tensors, const Limits& limits)
      : tensors_(std::move(tensors)), limits_(limits) {}

  Model read(Message message) {
    Model model{.limits = limits_};
    bool has_graph = false;
    while (next(message)) {
      switch (message.field()) {
        case 1: model.ir_version = message.integer(); break;
        case 2: model.producer_name = message.string(); break;
        case 3: model.producer_version = message.string(); break;
        case 4: model.domain = message.string(); break;
        case 5: model.model_version = message.integer(); break;
        case 6: model.description = message.string(); break;
        case 7: model.graph = read_graph(message.message()); has_graph = true; break;
        case 8: read_opset(message.message(), model.opsets); break;
        case 14: model.properties.insert(read_entry(message.message())); break;
        case 25: model.functions.push_back(read_function(message.message())); break;
        default: break;
      }
    }
    if (!has_graph) message.fail("it ends without a graph; the file may be truncated");
    if (model.opsets.empty()) message.fail("it ends without an opset; the file may be truncated");
    check_versions(model);
    sort_functions(model.functions);
    model.unread_tensors = tensors_.unread();
    return model;
  }

 private:
  bool next(Message& message) {
    pacer_.add();
    return message.next();
  }

  /// Counts the nodes before any is read, so that too many are refused at once.
  void reserve_nodes(Graph& graph, Message message, std::uint32_t field) {
    const std::int64_t before = node_count_;
    while (next(message)) {
      if (message.field() == field && ++node_count_ > limits_.nodes)
        fail_limit(limits_, &Limits::nodes, formatted("it has {} nodes or more", node_count_));
    }
    graph.nodes.reserve(node_count_ - before);
  }

  std::shared_ptr<const Graph> read_subgraph(const Message& message) {
    if (++depth_ > limits_.depth)
      fail_limit(limits_, &Limits::depth, formatted("its subgraphs are nested {} deep", depth_));
    auto graph = std::make_shared<const Graph>(read_graph(message));
    --depth_;
    return graph;
  }

  Graph read_graph(Message message) {
    Graph graph;
    reserve_nodes(graph, message, 1);
    while (next(message)) {
      switch (message.field()) {
        case 1: graph.nodes.push_back(read_node(message.message())); break;
        case 2: graph.name = message.string(); break;
        case 5: graph.initializers.push_back(tensors_.read(message.message())); break;
        case 11: graph.inputs.push_back(read_value_info(message.message())); break;
        case 12: graph.outputs.push_back(read_value_info(message.message())); break;
        case 15: graph.initializers.push_back(tensors_.read_sparse(message.message())); break;
        default: break;
      }
    }
    separate_optional_inputs(graph);
    return graph;
  }

  Function read_function(Message message) {
    Function function;
    reserve_nodes(function.body, message, 7);
    while (next(message)) {
      switch (message.field()) {
        case 1: function.name = message.string(); break;
        case 4: function.body.inputs.emplace_back().name = message.string(); break;
        case 5: function.body.outputs.emplace_back().name = message.string(); break;
        case 7: function.body.nodes.push_back(read_node(message.message())); break;
        case 9: read_opset(message.message(), function.opsets); break;
        case 10: function.domain = read_domain(message); break;
        case 11: read_attribute(message.message(), function.defaults); break;
        case 13: function.overload = message.string(); break;
        default: break;
      }
    }
    return function;
  }

  Node read_node(Message message) {
    Node node;
    while (next(message)) {
      switch (message.field()) {
        case 1: node.inputs.push_back(message.string()); break;
        case 2: node.outputs.push_back(message.string()); break;
        case 3: node.name = message.string(); break;
        case 4: node.op_type = message.string(); break;
        case 5: read_attribute(message.message(), node.attributes); break;
        case 7: node.domain = read_domain(message); break;
        case 8: node.overload = message.string(); break;
        default: break;
      }
    }
    return node;
  }

  void read_attribute(Message message, Attributes& attributes) {
    std::string name;
    std::string reference;
    std::int64_t type = 0;
    Attribute value;
    while (next(message)) {
      switch (message.field()) {
        case 1: name = message.string(); break;
        case 2: value = message.real(); break;
        case 3: value = message.integer(); break;
        case 4: value = message.string(); break;
        case 5: value = tensors_.read(message.message()).tensor; break;
        case 6: value = read_subgraph(message.message()); break;
        case 7: message.append_to(list_in<std::vector<float>>(value)); break;
        case 8: message.append_to(list_in<std::vector<std::int64_t>>(value)); break;
        case 9: list_in<std::vector<std::string>>(value).push_back(message.string()); break;
        case 14: value = read_type_attribute(message.message()); break;
        case 20: type = message.integer(); break;
        case 21: reference = message.string(); break;
        case 22: value = tensors_.read_sparse(message.message()).tensor; break;
        default: break;
      }
    }
    if (!reference.empty()) value = AttributeReference{reference};
    if (value.index() == 0) value = zero_of_attribute_type(type);
    if (!attributes.try_emplace(name, std::move(value)).second)
      message.fail(formatted("the attribute {} is given twice", in_quotes(name)));
  }

  TensorReader tensors_;
  const Limits& limits_;
  DeadlinePacer pacer_;
  std::int64_t node_count_ = 0;
  std::int64_t depth_ = 0;
};
// clang-format on

/// Names the files that people most often pass by mistake.
void refuse_other_formats(std::string_view bytes) {
  if (bytes.empty()) fail_invalid("the file is empty, not an ONNX model");
  if (bytes.starts_with("version https://git-lfs")) {
    fail_invalid(
        "this is a Git LFS pointer, not an ONNX model; fetch the model with `git lfs pull`");
  }
  if (bytes.starts_with("PK\x03\x04")) {
    fail_invalid("this is a zip archive, such as a PyTorch or Keras file, not an ONNX model");
  }
  if (bytes.starts_with("\x89HDF")) fail_invalid("this is an HDF5 file, not an ONNX model");
}

}  // namespace

Model read_model(const std::shared_ptr<const ByteSource>& source, OpenExternalData open_external,
                 const Limits& limits) {
  check_limits(limits);
  if (source->size() > static_cast<std::uint64_t>(limits.model_bytes))
    fail_limit(limits, &Limits::model_bytes, formatted("it has {} bytes", source->size()));
  const std::shared_ptr<const char> mapping = source->map();
  const std::string_view bytes(mapping.get(), source->size());
  refuse_other_formats(bytes);
  try {
    return ModelReader(TensorReader(source, std::move(open_external), limits), limits)
        .read(Message(bytes));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::invalid_model) throw;
    throw error.at("not a valid ONNX model");
  }
}

Model read_model(const std::string& path, const Limits& limits) {
  return read_model(open_file(path), files_beside(path), limits);
}

Model parse_model(std::string bytes, const Limits& limits) {
  return read_model(own_bytes(std::move(bytes)), nullptr, limits);
}

NamedTensor parse_tensor(std::string_view bytes) {
  const Initializer parsed = TensorReader(nullptr, nullptr, {}).read(Message(bytes));
  if (!is_supported(parsed.tensor->type())) {
    fail_unsupported("the element type {} is unsupported", parsed.tensor->type());
  }
  return {parsed.name, parsed.tensor->read()};
}

}  // namespace tenon::onnx
