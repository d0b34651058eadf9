#include "ops/labels.hpp"

#include <numeric>

#include "base/text.hpp"
#include "onnx/scope.hpp"
#include "tensor/scalar.hpp"

namespace tenon::ops {

void Classes::add(const Strings& names) {
  Classes& list = root();
  for (const std::string& name : names) {
    if (list.positions_.try_emplace(name, list.names_.size()).second) list.names_.push_back(name);
  }
}

void Classes::join(Classes& other) {
  Classes* kept = &root();
  Classes* dropped = &other.root();
  if (kept == dropped) return;
  if (dropped->names_.size() > kept->names_.size()) std::swap(kept, dropped);
  kept->add(dropped->names_);
  dropped->joined_to_ = kept;
}

std::vector<int64_t> Classes::positions_of(const Strings& names) {
  const auto& known = root().positions_;
  std::vector<int64_t> positions;
  for (const std::string& name : names)
    positions.push_back(known.contains(name) ? known.at(name) : -1);
  return positions;
}

Classes& Classes::root() {
  Classes* list = this;
  while (list->joined_to_ != nullptr) list = list->joined_to_;
  return *list;
}

std::shared_ptr<StoredTensor> numbered_tensor(Classes& list, const Strings& names,
                                              const Dims& shape) {
  return std::make_shared<StoredTensor>(
      tensor_of_integers(ElementType::int64, shape, list.positions_of(names)));
}

namespace labels {
namespace {

using StoredPointer = std::shared_ptr<StoredTensor>;

template <class T>
const T* attribute_of(const onnx::Node& node, const std::string& name) {
  const auto found = node.attributes.find(name);
  return found == node.attributes.end() ? nullptr : std::get_if<T>(&found->second);
}

/// Removes an attribute that holds a string, or a list or a tensor of them, and returns them.
std::optional<Strings> take_strings(onnx::Node& node, const std::string& name) {
  std::optional<Strings> found;
  const auto* tensor = attribute_of<StoredPointer>(node, name);
  if (tensor != nullptr && (*tensor)->type() == ElementType::text)
    found = (*tensor)->read().strings();
  if (const auto* list = attribute_of<Strings>(node, name)) found = *list;
  if (const auto* single = attribute_of<std::string>(node, name)) found = Strings{*single};
  if (found) node.attributes.erase(name);
  return found;
}

void number_attribute(LabelledNode& site, const char* name, Classes* list, const Strings& names) {
  site.when_numbered(
      [=, &node = site.node()] { node.attributes[name] = list->positions_of(names); });
}

ClassLists classifier(LabelledNode& site, const char* numbers_name) {
  const auto names = take_strings(site.node(), "classlabels_strings");
  if (!names) return {};
  Classes* list = site.new_list(*names);
  number_attribute(site, numbers_name, list, *names);
  return {list};
}

}  // namespace

ClassLists moved(LabelledNode& site) {
  ClassLists lists(site.node().outputs.size(), site.take(0, 1));
  return lists;
}
ClassLists joined(LabelledNode& site) { return {site.take(0, SIZE_MAX)}; }
ClassLists selected(LabelledNode& site) { return {site.take(1, SIZE_MAX)}; }
ClassLists subgraph_outputs(LabelledNode& site) { return site.subgraph_outputs(0); }
/// The first output of a Loop's body is the condition.
ClassLists loop_outputs(LabelledNode& site) { return site.subgraph_outputs(1); }
ClassLists linear_classifier(LabelledNode& site) { return classifier(site, "classlabels_ints"); }
ClassLists tree_classifier(LabelledNode& site) { return classifier(site, "classlabels_int64s"); }

ClassLists only_read(LabelledNode& site) {
  site.take(0, SIZE_MAX);
  return {};
}

ClassLists cast(LabelledNode& site) {
  const auto* target = attribute_of<int64_t>(site.node(), "to");
  if (target == nullptr || *target != static_cast<int>(ElementType::text)) return {};
  Classes* list = site.take(0, 1);
  if (list != nullptr) site.node().attributes["to"] = int64_t{static_cast<int>(ElementType::int64)};
  return {list};
}

ClassLists constant(LabelledNode& site) {
  onnx::Node& node = site.node();
  const auto* tensor = attribute_of<StoredPointer>(node, "value");
  Dims shape = tensor != nullptr ? (*tensor)->shape() : Dims();
  std::optional<Strings> names = take_strings(node, "value");
  if (!names) names = take_strings(node, "value_string");
  if (!names) {
    names = take_strings(node, "value_strings");
    if (!names) return {};
    shape = {std::ssize(*names)};
  }
  Classes* list = site.new_list(*names);
  site.when_numbered([list, shape, strings = *names, &node] {
    node.attributes["value"] = numbered_tensor(*list, strings, shape);
  });
  return {list};
}

ClassLists encoder(LabelledNode& site) {
  onnx::Node& node = site.node();
  Classes* input = site.take(0, 1);
  // Version 1 maps the strings of one list to their positions, or back.
  if (const auto names = take_strings(node, "classes_strings")) {
    std::vector<int64_t> positions(names->size());
    std::iota(positions.begin(), positions.end(), 0);
    node.attributes[input != nullptr ? "keys_strings" : "values_strings"] = *names;
    node.attributes[input != nullptr ? "values_int64s" : "keys_int64s"] = positions;
  }
  const auto take_either = [&](const char* first, const char* second) {
    const auto names = take_strings(node, first);
    return names ? names : take_strings(node, second);
  };
  if (input != nullptr) {
    const auto keys = take_either("keys_strings", "keys_tensor");
    if (!keys) site.refuse(formatted("invalid keys: {} reads strings", describe(node)));
    number_attribute(site, "keys_int64s", input, keys.value_or(Strings()));
  }
  const auto values = take_either("values_strings", "values_tensor");
  if (!values) return {};
  Strings fallback = take_either("default_tensor", "default_string").value_or(Strings());
  fallback.resize(1, "_Unused");
  Classes* list = site.new_list(*values);
  list->add(fallback);
  number_attribute(site, "values_int64s", list, *values);
  site.when_numbered(
      [=, &node] { node.attributes["default_int64"] = list->positions_of(fallback)[0]; });
  return {list};
}

ClassLists zip_map(LabelledNode& site) {
  const auto* names = attribute_of<Strings>(site.node(), "classlabels_strings");
  const auto* numbers = attribute_of<std::vector<int64_t>>(site.node(), "classlabels_int64s");
  Classes* map = site.new_list({});
  map->key_type = names != nullptr ? ElementType::text : ElementType::int64;
  if (names != nullptr) {
    map->keys = *names;
  } else if (numbers != nullptr) {
    for (const int64_t number : *numbers) map->keys.push_back(std::to_string(number));
  }
  return {map};
}

}  // namespace labels
}  // namespace tenon::ops
