// Optionals. An optional sequence is that sequence's handle, and an optional tensor is a sequence
// of one item. One with no value is the handle Heap::none.
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

Results optional_operator(Node& node) {
  if (!node.has_input(0)) return node.builder().size(Heap::none);
  if (node.stated_input(0).kind == "sequence") return node.input(0);
  return Sequence{{node.input(0)}};
}

Results optional_has_element(Node& node) {
  const onnx::ValueInfo& stated = node.stated_input(0);
  const bool is_handle =
      node.items(0) == nullptr && (stated.is_optional || stated.kind == "sequence");
  if (is_handle) return node.input(0) >= 0;
  return node.builder().size(node.has_input(0) ? 1 : 0, ElementType::boolean);
}

Results optional_get_element(Node& node) {
  const onnx::ValueInfo& stated = node.stated_input(0);
  if (const SequenceOperand* list = node.items(0)) {
    if (stated.kind != "sequence") return list->at(0);
    Sequence same;
    for (int64_t i = 0; i < list->length; ++i) same.items.push_back(list->at(i));
    return same;
  }
  if (!stated.is_optional) return node.input(0);
  const auto get = [is_tensor = stated.kind == "tensor"](HostOperands in, const Host& host) {
    const Heap::Handle handle = handle_in(in[0]);
    const bool has_items = host.heap.length(handle) > 0;
    return Tensors{is_tensor && has_items ? host.heap.item(handle, 0) : tensor_of(handle)};
  };
  return HostCall{{node.input(0)}, get};
}

ContentsList optional_rule(RuleSite& site) {
  const onnx::Node& node = site.node();
  const auto* type = attribute_of<std::shared_ptr<const onnx::ValueInfo>>(node, "type");
  const bool is_empty = node.inputs.empty() || node.inputs[0].empty();
  const Contents* item = !is_empty         ? site.opened(site.take(0))
                         : type != nullptr ? site.make_declared(**type)
                                           : nullptr;
  if (item != nullptr && item->kind > Kind::sequence)
    site.refuse(formatted("invalid types: {} holds no tensor or sequence", describe(node)));
  return {site.make({.kind = Kind::optional, .item = item})};
}

ContentsList has_element_rule(RuleSite& site) {
  site.take(0);
  return {};
}

ContentsList get_element_rule(RuleSite& site) {
  const Contents* given = site.take(0);
  return {given != nullptr && given->kind == Kind::optional ? given->item : given};
}

}  // namespace

Operators optional_operators() {
  return {
      always_with_rule(optional_rule, {"Optional", 15, optional_operator}),
      rarely_on_host(taking(Kind::sequence, with_rule(get_element_rule, {"OptionalGetElement", 15,
                                                                         optional_get_element}))),
      taking(Kind::sequence,
             with_rule(has_element_rule, {"OptionalHasElement", 15, optional_has_element})),
  };
}

}  // namespace tenon::ops
