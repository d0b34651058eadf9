// Reads a regular expression in RE2's syntax, which ONNX prescribes, into a tree.
#pragma once

#include <string_view>
#include <utility>
#include <vector>

namespace tenon {

struct PatternTree {
  enum class Form { letter, position, sequence, choice, repeat };
  enum class Position { text_start, text_end, line_start, line_end, word_edge, no_word_edge };
  static constexpr int no_limit = -1;

  Form form = Form::sequence;
  std::vector<PatternTree> parts{};

  /// A letter matches if it is in one of these inclusive ranges, or with `is_negated` in none.
  std::vector<std::pair<char32_t, char32_t>> ranges{};
  bool is_negated = false;
  bool ignores_case = false;

  Position position = Position::text_start;
  int fewest = 0;
  int most = no_limit;
};

/// Throws for a mistake, and for Unicode's named classes, such as \p{Greek}.
PatternTree parse_pattern(std::string_view pattern);

}  // namespace tenon
