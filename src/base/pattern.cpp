#include "base/pattern.hpp"

#include <algorithm>

#include "base/deadline.hpp"
#include "base/text.hpp"
#include "base/unicode.hpp"

namespace tenon {
namespace {

constexpr size_t most_states = 100'000;

bool takes_letter(const PatternTree& set, char32_t letter) {
  const auto has = [&](char32_t x) {
    return std::ranges::any_of(
        set.ranges, [x](const auto& range) { return x >= range.first && x <= range.second; });
  };
  const bool is_listed =
      has(letter) || (set.ignores_case && (has(to_lower(letter)) || has(to_upper(letter))));
  return is_listed != set.is_negated;
}

bool is_at(PatternTree::Position position, std::u32string_view text, size_t at) {
  const auto is_word = [&](size_t i) {
    const char32_t x = i < text.size() ? text[i] : ' ';
    return (x >= '0' && x <= '9') || (x >= 'A' && x <= 'Z') || (x >= 'a' && x <= 'z') || x == '_';
  };
  using enum PatternTree::Position;
  // clang-format off
  switch (position) {
    case text_start: return at == 0;
    case text_end: return at == text.size();
    case line_start: return at == 0 || text[at - 1] == '\n';
    case line_end: return at == text.size() || text[at] == '\n';
    default: return (is_word(at - 1) != is_word(at)) == (position == word_edge);
  }
  // clang-format on
}

}  // namespace

Pattern::Pattern(std::string_view pattern)
    : tree_(parse_pattern(pattern)), start_(compile(tree_, accepting)) {}

int Pattern::add(State state) {
  if (states_.size() == most_states)
    fail_unsupported("a pattern of more than {} states is unsupported", most_states);
  states_.push_back(state);
  return static_cast<int>(states_.size()) - 1;
}

int Pattern::compile(const PatternTree& tree, int next) {
  using enum PatternTree::Form;
  if (tree.form == letter || tree.form == position) return add({&tree, next});
  // Even an empty part takes a state, so that the limit bounds the time to compile.
  int entry = add({nullptr, next, next});
  if (tree.form == sequence) {
    for (const PatternTree& part : tree.parts) entry = compile(part, entry);
  } else if (tree.form == choice) {
    entry = compile(tree.parts[0], next);
    for (size_t i = 1; i < tree.parts.size(); ++i)
      entry = add({nullptr, entry, compile(tree.parts[i], next)});
  } else {
    if (tree.most == PatternTree::no_limit) {
      const int again = compile(tree.parts[0], entry);
      states_[entry].other = again;
    }
    for (int i = tree.fewest; i < tree.most; ++i)
      entry = add({nullptr, compile(tree.parts[0], entry), next});
    for (int i = 0; i < tree.fewest; ++i) entry = compile(tree.parts[0], entry);
  }
  return entry;
}

// A match may end anywhere, so a new path starts at each position. Where two paths meet in a state,
// the older one is kept, since its match is the longer.
std::vector<size_t> Pattern::longest_matches(std::u32string_view text) const {
  struct Path {
    int state;
    size_t end;
  };
  std::vector<size_t> ends(text.size() + 1, no_match);
  std::vector<size_t> seen_at(states_.size(), no_match);
  std::vector<Path> paths;
  std::vector<Path> survivors;
  std::vector<int> waiting;
  DeadlinePacer pacer;
  for (size_t at = text.size() + 1; at-- > 0;) {
    paths.push_back({start_, at});
    for (const auto& [first, end] : paths) {
      for (waiting.push_back(first); !waiting.empty();) {
        pacer.add();
        const int number = waiting.back();
        waiting.pop_back();
        if (std::exchange(seen_at[number], at) == at) continue;
        const auto& [test, next, other] = states_[number];
        if (number == accepting) {
          ends[at] = end;
        } else if (test == nullptr) {
          waiting.insert(waiting.end(), {next, other});
        } else if (test->form == PatternTree::Form::position) {
          if (is_at(test->position, text, at)) waiting.push_back(next);
        } else if (at > 0 && takes_letter(*test, text[at - 1])) {
          survivors.push_back({next, end});
        }
      }
    }
    paths.swap(survivors);
    survivors.clear();
  }
  return ends;
}

}  // namespace tenon
