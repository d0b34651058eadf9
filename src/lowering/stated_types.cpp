#include "lowering/stated_types.hpp"

#include "base/text.hpp"
#include "tensor/heap.hpp"

namespace tenon::lowering {
namespace {

bool is_handle(const onnx::ValueInfo& type) {
  return type.is_optional || type.kind == "sequence" || type.kind == "map";
}

/// The types of numbers are checked later, when they are known.
bool contradicts(const onnx::ValueInfo& declared, const onnx::ValueInfo& found) {
  if (declared.kind.empty()) return false;
  if (declared.kind != found.kind) return true;
  if (declared.type == ElementType::undefined) return false;
  return found.type != ElementType::undefined ? declared.type != found.type
                                              : carrier_of(declared.type) != declared.type;
}

}  // namespace

bool declares_more_than_numbers(const onnx::ValueInfo& declared) {
  return is_handle(declared) || carrier_of(declared.type) != declared.type;
}

std::string name_of(const ops::Contents* contents) {
  if (contents == nullptr) return "numbers";
  if (contents->kind == ops::Kind::narrow) return to_string(contents->type);
  constexpr std::array names{"numbers", "string", "", "sequence", "optional", "map", "map"};
  return names.at(static_cast<size_t>(contents->kind));
}

std::string in_words(const ops::Contents* contents) {
  if (contents == nullptr || contents->kind == ops::Kind::narrow) return name_of(contents);
  if (contents->kind == ops::Kind::strings) return "strings";
  return (contents->kind == ops::Kind::optional ? "an " : "a ") + name_of(contents);
}

onnx::ValueInfo stated_type_of(const ops::Contents* contents) {
  if (contents == nullptr) return {.kind = "tensor"};
  onnx::ValueInfo type = stated_type_of(contents->item);
  using enum ops::Kind;
  if (contents->kind == strings) type.type = ElementType::text;
  if (contents->kind == narrow) type.type = contents->type;
  if (contents->kind == sequence) type.kind = "sequence";
  if (contents->kind == optional) type.is_optional = true;
  if (contents->kind == map) type.kind = "map";
  if (contents->kind == scores) type.kind = "sequence of maps";
  if (contents->kind == map || contents->kind == scores) type.key_type = contents->type;
  return type;
}

void carry(onnx::ValueInfo& port, onnx::ValueInfo stated) {
  port = is_handle(stated)
             ? onnx::ValueInfo{stated.name, "tensor", ElementType::int64,
                               std::vector<onnx::Dimension>()}
             : onnx::ValueInfo{stated.name, stated.kind, carrier_of(stated.type), stated.shape};
  port.stated = std::make_shared<onnx::ValueInfo>(std::move(stated));
}

std::string carry_output(onnx::ValueInfo& output, const ops::Contents* contents) {
  onnx::ValueInfo found = stated_type_of(contents);
  if (contents != nullptr && contents->kind == ops::Kind::scores) {
    output.classes = contents->keys;
    output.key_type = contents->type;
    return "";
  }
  // `list_unsupported` reports the kinds that Tenon lacks.
  if (contents == nullptr && !declares_more_than_numbers(output)) return "";
  if (contradicts(output, found)) {
    return formatted(
        "invalid output {}: it is declared as {}, but its nodes give {}", in_quotes(output.name),
        output.kind == "tensor" ? to_string(output.type) : output.kind, in_words(contents));
  }
  if (contents == nullptr) {
    // A tensor may stand where an optional one is declared.
    output.is_optional = false;
  } else if (contents->classes != nullptr && !contents->classes->is_open() &&
             !contents->classes->names().empty()) {
    output.classes = contents->classes->names();
    output.type = ElementType::int64;
  } else {
    found.name = output.name;
    found.shape = output.shape;
    if (found.type == ElementType::undefined) found.type = output.type;
    if (found.kind == "sequence" && !output.kind.empty()) found.is_optional = output.is_optional;
    carry(output, found);
  }
  return "";
}

}  // namespace tenon::lowering
