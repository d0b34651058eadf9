// Regular expressions that take linear time. std::regex backtracks, and overflows its stack on a
// long string.
#pragma once

#include <cstddef>

#include "base/pattern_syntax.hpp"

namespace tenon {

class Pattern {
 public:
  static constexpr std::size_t no_match = -1;

  explicit Pattern(std::string_view pattern);
  Pattern(const Pattern&) = delete;
  Pattern& operator=(const Pattern&) = delete;

  /// For each position up to the text's size, where the longest match that starts there ends.
  std::vector<std::size_t> longest_matches(std::u32string_view text) const;

 private:
  /// The automaton reads a text from its end to its start. A state with no test leads to two
  /// others.
  struct State {
    const PatternTree* test = nullptr;
    int next = 0;
    int other = 0;
  };
  static constexpr int accepting = 0;

  int add(State state);
  /// Returns the state that reads `tree`, backwards, and then goes on to `next`.
  int compile(const PatternTree& tree, int next);

  PatternTree tree_;
  std::vector<State> states_{{}};
  int start_;
};

}  // namespace tenon
