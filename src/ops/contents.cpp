#include "ops/contents.hpp"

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
  kept->is_open_ |= dropped->is_open_;
  dropped->joined_to_ = kept;
}

std::vector<int64_t> Classes::positions_of(const Strings& names) {
  if (is_open()) add(names);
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

ElementType type_named_by(const onnx::Node& node, const std::string& name) {
  const auto* code = attribute_of<int64_t>(node, name);
  const bool is_type = code != nullptr && *code > 0 && *code <= UINT8_MAX;
  return is_type ? static_cast<ElementType>(*code) : ElementType::undefined;
}

std::optional<Strings> take_strings(onnx::Node& node, const std::string& name) {
  std::optional<Strings> found;
  const auto* tensor = attribute_of<std::shared_ptr<StoredTensor>>(node, name);
  if (tensor != nullptr && (*tensor)->type() == ElementType::text)
    found = (*tensor)->read().strings();
  if (const auto* list = attribute_of<Strings>(node, name)) found = *list;
  if (const auto* single = attribute_of<std::string>(node, name)) found = Strings{*single};
  if (found) node.attributes.erase(name);
  return found;
}

const Contents* RuleSite::opened(const Contents* contents) {
  const bool has_strings = contents != nullptr && contents->kind == Kind::strings;
  return has_strings ? join(contents, make_tensor(ElementType::text)) : contents;
}

void RuleSite::number_attribute(const std::string& name, const std::string& new_name,
                                const Contents* strings) {
  const std::optional<Strings> names = take_strings(node(), name);
  if (!names || strings == nullptr || strings->classes == nullptr) return;
  when_numbered([names, new_name, list = strings->classes, &attributes = node().attributes] {
    attributes[new_name] = list->positions_of(*names);
  });
}

namespace rules {
namespace {

ContentsList classifier(RuleSite& site, const char* numbers_name) {
  const auto* names = attribute_of<Strings>(site.node(), "classlabels_strings");
  if (names == nullptr) return {};
  const Contents* labels = site.make_strings(*names);
  site.number_attribute("classlabels_strings", numbers_name, labels);
  return {labels};
}

void refuse_kind(RuleSite& site, const Contents* contents, Kind kind) {
  if (contents == nullptr || contents->kind != kind) return;
  site.refuse(formatted("unsupported type {} ({} reads one)",
                        kind == Kind::strings ? ElementType::text : contents->type,
                        describe(site.node())));
}

}  // namespace

ContentsList moved(RuleSite& site) {
  ContentsList all(site.node().outputs.size(), site.take_tensors(0, 1));
  return all;
}
ContentsList joined(RuleSite& site) { return {site.take_tensors(0, SIZE_MAX)}; }
ContentsList selected(RuleSite& site) { return {site.take_tensors(1, SIZE_MAX)}; }
ContentsList kept(RuleSite& site) { return {site.take(0)}; }
ContentsList linear_classifier(RuleSite& site) { return classifier(site, "classlabels_ints"); }
ContentsList tree_classifier(RuleSite& site) { return classifier(site, "classlabels_int64s"); }

ContentsList updated(RuleSite& site) {
  const auto* reduction = attribute_of<std::string>(site.node(), "reduction");
  if (reduction != nullptr && *reduction != "none") return {};
  return {site.join(site.take_tensors(0, 1), site.take_tensors(2, 3))};
}

ContentsList only_read(RuleSite& site) {
  site.take_tensors(0, SIZE_MAX);
  return {};
}

ContentsList compared(RuleSite& site) {
  refuse_kind(site, site.take_tensors(0, SIZE_MAX), Kind::narrow);
  return {};
}

ContentsList decoded(RuleSite& site) {
  for (size_t i = 0; i < site.node().inputs.size(); ++i)
    refuse_kind(site, site.take_tensors(i, i + 1), Kind::strings);
  return {};
}

}  // namespace rules
}  // namespace tenon::ops
