// The operators of ai.onnx.ml on categories and maps. A category may be a string.
#include <numeric>

#include "ops/casts.hpp"
#include "ops/scores.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

/// A float is truncated. NaN, and what is beyond int64, is in no category.
Value matches_category(const Value& x, const Value& categories) {
  if (!is_float(x.type())) return equal(cast(x, ElementType::int64), categories);
  const Value fits = absolute(x) < 0x1p63;
  return logical_and(fits, equal(cast(select(fits, x, 0), ElementType::int64), categories));
}

Results one_hot_encoder(Node& node) {
  const Value categories = integer_table(node, "cats_int64s");
  const Value matches = matches_category(unsqueeze(node.input(0), -1), categories);
  const Value y = cast(matches, ElementType::float32);
  if (node.flag("zeros", true)) return y;
  // An unknown category must be an error, so it is made an index out of range for a Gather.
  const Value unknown =
      cast(logical_not(reduce(Reduction::maximum, matches, {-1})), ElementType::int64);
  return y * gather(reshape(node.builder().literal(1, ElementType::float32), {1}), unknown, 0);
}

Results label_encoder(Node& node) {
  const auto table = [&](const std::string& role) {
    if (node.has_attribute(role + "_tensor"))
      return node.builder().stored(node.attribute<std::shared_ptr<StoredTensor>>(role + "_tensor"));
    if (node.has_attribute(role + "_int64s")) return integer_table(node, role + "_int64s");
    if (!node.has_attribute(role + "_floats"))
      fail_unsupported("the element type string is unsupported");
    return attribute_table(node, role + "_floats", ElementType::float32);
  };
  const Value keys = table("keys");
  const Value values = with_shape(table("values"), {keys.size(0)});
  const Value fallback =
      node.has_attribute("default_tensor") ? table("default")
      : is_float(values.type())
          ? node.builder().literal(node.attribute("default_float", -0.0F), values.type())
          : node.builder().size(node.attribute("default_int64", -1), values.type());
  // Position 0 is the default's.
  const Value position = look_up(node.input(0), keys);
  return gather(concat({reshape(fallback, {1}), values}, 0), position, 0);
}

Results zip_map(Node& node) {
  const Value scores = node.input(0);
  const int64_t classes =
      std::max(std::ssize(node.attribute<std::vector<std::string>>("classlabels_strings", {})),
               std::ssize(node.attribute<std::vector<int64_t>>("classlabels_int64s", {})));
  if (scores.rank() > 2 || !node.facts().require(equal(scores.size(-1), classes))) {
    fail_invalid("it has {} classes, but its scores have the shape {}", classes,
                 node.facts().describe(scores.shape()));
  }
  return scores;
}

// A map is the handle of a sequence of two vectors: its keys and its values.

/// A row with each of the map's values in the column of its key.
Tensor spread_map(const Tensor& keys, const Tensor& values, int64_t width, Scalar filler,
                  FunctionRef<std::optional<int64_t>(int64_t key)> column_of) {
  Tensor row(values.type(), {1, width});
  for (int64_t i = 0; i < width; ++i) store(row.view(), i, filler);
  for (int64_t i = 0, count = keys.size(); i < count; ++i) {
    if (const auto column = column_of(load(keys.view(), i).integer()))
      store(row.view(), *column, load(values.view(), i));
  }
  return row;
}

Results dict_vectorizer(Node& node) {
  const auto words = node.attribute<std::vector<int64_t>>("int64_vocabulary");
  const auto columns = std::make_shared<std::unordered_map<int64_t, int64_t>>();
  for (int64_t i = 0; i < std::ssize(words); ++i) columns->try_emplace(words[i], i);
  const bool has_strings = node.stated_output(0).type == ElementType::text;
  const auto run = [columns, has_strings, width = std::ssize(words)](HostOperands in,
                                                                     const Host& host) {
    const auto column_of = [&](int64_t key) {
      return columns->contains(key) ? std::optional(columns->at(key)) : std::nullopt;
    };
    const Heap::Handle map = handle_in(in[0]);
    const Scalar filler = Scalar::from_integer(has_strings ? host.heap.add("") : 0);
    return Tensors{
        spread_map(host.heap.item(map, 0), host.heap.item(map, 1), width, filler, column_of)};
  };
  return discrete_call({node.input(0)}, run);
}

ElementType target_of_cast_map(const onnx::Node& node) {
  const auto* name = attribute_of<std::string>(node, "cast_to");
  return name != nullptr && *name == "TO_STRING" ? ElementType::text : ElementType::undefined;
}

Results cast_map(Node& node) {
  constexpr std::array targets{ElementType::float32, ElementType::text, ElementType::int64};
  const ElementType to =
      targets[node.choice<int>("cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"})];
  const bool is_sparse = node.choice<int>("map_form", {"DENSE", "SPARSE"}) == 1;
  const int64_t most = node.attribute("max_map", 1);
  if (node.stated_input(0).key_type != ElementType::int64)
    fail_invalid("its map needs keys of int64");
  const bool has_strings = node.stated_input(0).type == ElementType::text;
  return discrete_call({node.input(0)}, [=](HostOperands in, const Host& host) {
    const Tensor keys = host.heap.item(handle_in(in[0]), 0);
    const Tensor given = host.heap.item(handle_in(in[0]), 1);
    const Tensor values =
        cast_on_host(given, has_strings ? ElementType::text : given.type(), to, host.heap);
    std::vector<int64_t> sorted = to_integers(keys);
    std::ranges::sort(sorted);
    const auto column_of = [&](int64_t key) -> std::optional<int64_t> {
      if (!is_sparse) return std::ranges::lower_bound(sorted, key) - sorted.begin();
      if (key < 0) fail_input("its map has the negative key {}", key);
      return key < most ? std::optional(key) : std::nullopt;
    };
    const Scalar filler = Scalar::from_integer(to == ElementType::text ? host.heap.add("0.f") : 0);
    return Tensors{spread_map(keys, values, is_sparse ? most : keys.size(), filler, column_of)};
  });
}

// The rules turn each list of strings into one of positions.

ContentsList one_hot_rule(RuleSite& site) {
  if (site.node().attributes.contains("cats_strings"))
    site.number_attribute("cats_strings", "cats_int64s", site.require(0, Kind::strings));
  return {};
}

ContentsList label_encoder_rule(RuleSite& site) {
  onnx::Node& node = site.node();
  const bool reads_strings = !node.stated_inputs.empty();
  const Contents* input = reads_strings ? site.require(0, Kind::strings) : nullptr;
  // Version 1 maps the strings of one list to their positions, or back. CategoryMapper lists both.
  std::optional<Strings> names = take_strings(node, "classes_strings");
  if (!names) names = take_strings(node, "cats_strings");
  if (names) {
    std::vector<int64_t> numbers(names->size());
    std::iota(numbers.begin(), numbers.end(), 0);
    if (const auto* listed = attribute_of<std::vector<int64_t>>(node, "cats_int64s"))
      numbers = *listed;
    node.attributes[reads_strings ? "keys_strings" : "values_strings"] = *names;
    node.attributes[reads_strings ? "values_int64s" : "keys_int64s"] = numbers;
  }
  const auto take_either = [&](const char* first, const char* second) {
    const auto found = take_strings(node, first);
    return found ? found : take_strings(node, second);
  };
  const auto number = [&](const char* name, const Contents* strings, const Strings& listed) {
    node.attributes[name] = listed;
    site.number_attribute(name, name, strings);
  };
  if (reads_strings) {
    const auto keys = take_either("keys_strings", "keys_tensor");
    if (!keys) site.refuse(formatted("invalid keys: {} reads strings", describe(node)));
    number("keys_int64s", input, keys.value_or(Strings()));
  }
  const auto values = take_either("values_strings", "values_tensor");
  if (!values) return {};
  Strings fallback = take_either("default_tensor", "default_string").value_or(Strings());
  fallback.resize(1, "_Unused");
  const Contents* output = site.make_strings(*values);
  output->classes->add(fallback);
  number("values_int64s", output, *values);
  site.when_numbered([=, &node] {
    node.attributes["default_int64"] = output->classes->positions_of(fallback)[0];
  });
  return {output};
}

ContentsList dict_vectorizer_rule(RuleSite& site) {
  const Contents* map = site.require(0, Kind::map);
  const bool has_words = site.node().attributes.contains("string_vocabulary");
  if (has_words != (map->type == ElementType::text))
    site.refuse(formatted("invalid types: the vocabulary of {} does not suit its keys",
                          describe(site.node())));
  site.number_attribute("string_vocabulary", "int64_vocabulary",
                        site.make_tensor(ElementType::text));
  return {map->item};
}

ContentsList cast_map_rule(RuleSite& site) {
  site.require(0, Kind::map);
  return {site.make_tensor(target_of_cast_map(site.node()))};
}

ContentsList zip_map_rule(RuleSite& site) {
  const auto* names = attribute_of<Strings>(site.node(), "classlabels_strings");
  const auto* numbers = attribute_of<std::vector<int64_t>>(site.node(), "classlabels_int64s");
  Contents scores{Kind::scores, names != nullptr ? ElementType::text : ElementType::int64};
  if (names != nullptr) {
    scores.keys = *names;
  } else if (numbers != nullptr) {
    for (const int64_t number : *numbers) scores.keys.push_back(std::to_string(number));
  }
  return {site.make(scores)};
}

}  // namespace

Operators category_operators() {
  return {
      on_host(always_with_rule(cast_map_rule, {"CastMap", 1, cast_map, "", ml_domain})),
      with_rule(label_encoder_rule, {"CategoryMapper", 1, label_encoder, "", ml_domain}),
      on_host(always_with_rule(dict_vectorizer_rule,
                               {"DictVectorizer", 1, dict_vectorizer, "", ml_domain})),
      with_rule(label_encoder_rule, {"LabelEncoder", 1, label_encoder, "", ml_domain}),
      with_rule(one_hot_rule, {"OneHotEncoder", 1, one_hot_encoder, "", ml_domain}),
      always_with_rule(
          zip_map_rule,
          {"ZipMap", 1, zip_map, "An Engine gives the tensor of scores, a column for each class",
           ml_domain}),
  };
}

}  // namespace tenon::ops
