// The standard's operators on strings. They run on the host, and find their strings in the Heap.
#include "ops/strings.hpp"

#include <unordered_set>

#include "base/interruption.hpp"
#include "base/pattern.hpp"
#include "base/unicode.hpp"

namespace tenon::ops {
namespace {

Results string_concat(Node& node) {
  const Shape shape =
      broadcast_shapes({node.input(0).shape(), node.input(1).shape()}, node.facts());
  const auto join = [](HostOperands in, const Host& host) {
    std::vector<int64_t> left = to_integers(in[0]);
    const std::vector<int64_t> right = to_integers(in[1]);
    for (size_t i = 0; i < left.size(); ++i) {
      check_for_stop();
      left[i] = host.heap.add(host.heap.text(left[i]) + host.heap.text(right[i]));
    }
    return Tensors{tensor_of_integers(ElementType::int64, in[0].shape, left)};
  };
  return discrete_call({broadcast_to(node.input(0), shape), broadcast_to(node.input(1), shape)},
                       join);
}

/// With no delimiter, it splits at runs of blanks and drops those at the ends.
std::vector<std::string_view> split_text(std::string_view text, const std::string& delimiter,
                                         int64_t most_splits) {
  constexpr std::string_view blanks = " \t\n\v\f\r";
  if (delimiter.empty()) text = text.substr(0, text.find_last_not_of(blanks) + 1);
  std::vector<std::string_view> parts;
  if (text.empty()) return parts;
  while (true) {
    if (delimiter.empty()) text.remove_prefix(text.find_first_not_of(blanks));
    const size_t end = delimiter.empty() ? text.find_first_of(blanks) : text.find(delimiter);
    if (end == std::string_view::npos || std::ssize(parts) == most_splits) break;
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + delimiter.size());
  }
  parts.push_back(text);
  return parts;
}

Results string_split(Node& node) {
  const auto run = [delimiter = node.attribute("delimiter", ""),
                    most = node.attribute("maxsplit", -1)](HostOperands in, const Host& host) {
    Pieces pieces;
    std::vector<int64_t> counts;
    for (const int64_t position : to_integers(in[0])) {
      check_for_stop();
      std::vector<int64_t>& own = pieces.emplace_back();
      for (const std::string_view part : split_text(host.heap.text(position), delimiter, most))
        own.push_back(host.heap.add(part));
      counts.push_back(std::ssize(own));
    }
    return Tensors{padded_pieces(in[0].shape, pieces, host.heap.add("")),
                   tensor_of_integers(ElementType::int64, in[0].shape, counts)};
  };
  return discrete_call({node.input(0)}, run);
}

std::string in_case(const std::string& text, char32_t (*change)(char32_t)) {
  if (change == nullptr) return text;
  std::u32string letters = code_points_of(text);
  std::ranges::transform(letters, letters.begin(), change);
  return utf8_of(letters);
}

Results string_normalizer(Node& node) {
  const Value x = node.input(0);
  if (x.rank() != 1 && !(x.rank() == 2 && node.facts().require(equal(x.size(0), 1))))
    fail_invalid("its input has the shape {}, and not [C] or [1, C]",
                 node.facts().describe(x.shape()));
  // These languages pair the dotted and the dotless i in their own way.
  const std::string locale = node.attribute("locale", "");
  if (locale.starts_with("tr") || locale.starts_with("az"))
    fail_unsupported("the locale {} is unsupported", in_quotes(locale));
  constexpr std::array<char32_t (*)(char32_t), 3> changes{nullptr, to_lower, to_upper};
  const auto change = changes[node.choice<int>("case_change_action", {"NONE", "LOWER", "UPPER"})];
  const auto fold = node.flag("is_case_sensitive") ? nullptr : to_lower;
  const auto stopwords = std::make_shared<std::unordered_set<std::string>>();
  for (const std::string& word : node.attribute<Strings>("stopwords", {}))
    stopwords->insert(in_case(word, fold));
  return discrete_call({x}, [=](HostOperands in, const Host& host) {
    std::vector<int64_t> kept;
    for (const int64_t position : to_integers(in[0])) {
      check_for_stop();
      const std::string& text = host.heap.text(position);
      if (stopwords->empty() || !stopwords->contains(in_case(text, fold)))
        kept.push_back(host.heap.add(in_case(text, change)));
    }
    if (kept.empty() && in[0].size() > 0) kept.push_back(host.heap.add(""));
    Dims shape = in[0].shape;
    shape.back() = std::ssize(kept);
    return Tensors{tensor_of_integers(ElementType::int64, shape, kept)};
  });
}

Results regex_full_match(Node& node) {
  const auto pattern = std::make_shared<const Pattern>(node.attribute("pattern", ""));
  return discrete_call({node.input(0)}, [pattern](HostOperands in, const Host& host) {
    std::vector<int64_t> elements = to_integers(in[0]);
    for (int64_t& element : elements) {
      check_for_stop();
      const std::u32string text = code_points_of(host.heap.text(element));
      element = pattern->longest_matches(text)[0] == text.size() ? 1 : 0;
    }
    return Tensors{tensor_of_integers(ElementType::boolean, in[0].shape, elements)};
  });
}

ContentsList strings_to_numbers(RuleSite& site) { return from_strings(site, false); }

}  // namespace

ContentsList from_strings(RuleSite& site, bool gives_strings) {
  for (size_t i = 0; i < site.node().inputs.size(); ++i)
    site.opened(site.require(i, Kind::strings));
  return {gives_strings ? site.make_tensor(ElementType::text) : nullptr};
}

Tensor padded_pieces(Dims shape, const Pieces& pieces, int64_t filler) {
  size_t longest = 0;
  for (const auto& own : pieces) longest = std::max(longest, own.size());
  shape.push_back(static_cast<int64_t>(longest));
  Tensor result(ElementType::int64, shape);
  const std::span<int64_t> elements = result.values<int64_t>();
  std::ranges::fill(elements, filler);
  for (size_t i = 0; i < pieces.size(); ++i)
    std::ranges::copy(pieces[i], elements.subspan(i * longest).begin());
  return result;
}

Operators string_operators() {
  return {
      on_host(always_with_rule(strings_to_numbers, {"RegexFullMatch", 20, regex_full_match,
                                                    "No `\\p`, `\\Q` or `\\C` in the pattern"})),
      on_host(always_with_rule(strings_to_strings, {"StringConcat", 20, string_concat})),
      on_host(always_with_rule(strings_to_strings, {"StringNormalizer", 10, string_normalizer,
                                                    "No Turkish or Azeri locale"})),
      on_host(always_with_rule(strings_to_strings, {"StringSplit", 20, string_split})),
  };
}

}  // namespace tenon::ops
