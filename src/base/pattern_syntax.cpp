#include "base/pattern_syntax.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "base/text.hpp"
#include "base/unicode.hpp"

namespace tenon {
namespace {

using Form = PatternTree::Form;
using Position = PatternTree::Position;
using Ranges = decltype(PatternTree::ranges);

constexpr char32_t last_letter = 0x10FFFF;
constexpr int most_repeats = 1000;  // As in RE2.
constexpr int deepest_nesting = 100;

/// `bounds` has the first and the last letter of each range, in rising order.
Ranges ranges_of(std::u32string_view bounds, bool is_negated) {
  Ranges ranges;
  char32_t next = 0;
  for (size_t i = 0; i < bounds.size(); next = bounds[i + 1] + 1, i += 2) {
    if (!is_negated) ranges.emplace_back(bounds[i], bounds[i + 1]);
    if (is_negated && next < bounds[i]) ranges.emplace_back(next, bounds[i] - 1);
  }
  if (is_negated) ranges.emplace_back(next, last_letter);
  return ranges;
}

class PatternParser {
 public:
  explicit PatternParser(std::string_view pattern)
      : pattern_(pattern), letters_(code_points_of(pattern)), rest_(letters_) {}

  PatternTree run() {
    PatternTree tree = read_choice();
    if (!rest_.empty()) refuse("has a ) too many");
    return tree;
  }

 private:
  struct Flags {
    bool ignores_case = false;
    bool has_lines = false;
    bool dot_takes_newline = false;
  };

  [[noreturn]] void refuse(const char* fault) const {
    fail_invalid("the pattern {} {}, at letter {}", in_quotes(pattern_.substr(0, 80)), fault,
                 letters_.size() - rest_.size());
  }

  bool skip(std::u32string_view start) {
    const bool is_there = rest_.starts_with(start);
    if (is_there) rest_.remove_prefix(start.size());
    return is_there;
  }

  char32_t next() {
    if (rest_.empty()) refuse("ends too soon");
    const char32_t letter = rest_[0];
    rest_.remove_prefix(1);
    return letter;
  }

  /// Nothing if no digit follows.
  std::optional<int> read_number(int base, size_t most_digits) {
    std::optional<int> number;
    for (; most_digits > 0 && !rest_.empty(); --most_digits) {
      const char32_t letter = rest_[0] >= 'A' && rest_[0] <= 'F' ? rest_[0] + 'a' - 'A' : rest_[0];
      const size_t digit = std::u32string_view(U"0123456789abcdef", base).find(letter);
      if (digit == std::u32string_view::npos) break;
      number = number.value_or(0) * base + static_cast<int>(digit);
      next();
    }
    return number;
  }

  PatternTree read_choice() {
    if (++depth_ > deepest_nesting) refuse("is nested too deeply");
    PatternTree choice{Form::choice, {{}}};
    while (!rest_.empty() && rest_[0] != ')') {
      if (skip(U"|")) {
        choice.parts.emplace_back();
      } else {
        choice.parts.back().parts.push_back(read_repeat());
      }
    }
    --depth_;
    return choice;
  }

  /// A brace that starts no count is a plain letter.
  std::optional<std::pair<int, int>> read_count() {
    if (skip(U"*")) return {{0, PatternTree::no_limit}};
    if (skip(U"+")) return {{1, PatternTree::no_limit}};
    if (skip(U"?")) return {{0, 1}};
    const std::u32string_view start = rest_;
    const std::optional<int> fewest = skip(U"{") ? read_number(10, 8) : std::nullopt;
    const int most = fewest && skip(U",") ? read_number(10, 8).value_or(PatternTree::no_limit)
                                          : fewest.value_or(0);
    if (!fewest || !skip(U"}")) {
      rest_ = start;
      return std::nullopt;
    }
    if (std::max(*fewest, most) > most_repeats || (most != PatternTree::no_limit && most < *fewest))
      refuse("has a bad count");
    return {{*fewest, most}};
  }

  PatternTree read_repeat() {
    if (read_count()) refuse("repeats nothing");
    PatternTree atom = read_atom();
    const auto count = read_count();
    if (!count) return atom;
    // The longest match is wanted, so a lazy repeat is like any other.
    skip(U"?");
    PatternTree repeat{.form = Form::repeat, .fewest = count->first, .most = count->second};
    repeat.parts.push_back(std::move(atom));
    return repeat;
  }

  PatternTree one_of(Ranges ranges, bool is_negated = false) const {
    return {.form = Form::letter,
            .ranges = std::move(ranges),
            .is_negated = is_negated,
            .ignores_case = flags_.ignores_case};
  }

  PatternTree read_atom() {
    const auto at = [](Position position) {
      return PatternTree{.form = Form::position, .position = position};
    };
    if (skip(U"(")) return read_group();
    if (skip(U"[")) return read_class();
    if (skip(U".")) return one_of(flags_.dot_takes_newline ? Ranges() : Ranges{{'\n', '\n'}}, true);
    if (skip(U"^")) return at(flags_.has_lines ? Position::line_start : Position::text_start);
    if (skip(U"$")) return at(flags_.has_lines ? Position::line_end : Position::text_end);
    if (skip(U"\\A")) return at(Position::text_start);
    if (skip(U"\\z")) return at(Position::text_end);
    if (skip(U"\\b")) return at(Position::word_edge);
    if (skip(U"\\B")) return at(Position::no_word_edge);
    if (const std::optional<Ranges> named = read_named_class()) return one_of(*named);
    const char32_t letter = read_letter();
    return one_of({{letter, letter}});
  }

  /// Flags that stand alone last until the group around them ends.
  PatternTree read_group() {
    const Flags outer = flags_;
    if (rest_.starts_with(U"?<=") || rest_.starts_with(U"?<!")) refuse("looks behind");
    if (skip(U"?P<") || skip(U"?<")) {
      while (next() != '>') continue;
    } else if (skip(U"?")) {
      for (bool turns_on = true; !skip(U":");) {
        const char32_t flag = next();
        if (flag == ')') return {};
        if (flag == 'i') flags_.ignores_case = turns_on;
        if (flag == 'm') flags_.has_lines = turns_on;
        if (flag == 's') flags_.dot_takes_newline = turns_on;
        if (flag == '-') turns_on = false;
        if (std::u32string_view(U"imsU-").find(flag) == std::u32string_view::npos)
          refuse("has a flag or a group that RE2 lacks");
      }
    }
    PatternTree group = read_choice();
    next();
    flags_ = outer;
    return group;
  }

  PatternTree read_class() {
    const bool is_negated = skip(U"^");
    Ranges ranges;
    do {
      std::optional<Ranges> named = read_posix_class();
      if (!named) named = read_named_class();
      if (named) {
        ranges.insert(ranges.end(), named->begin(), named->end());
        continue;
      }
      const char32_t first = read_letter();
      const char32_t last = !rest_.starts_with(U"-]") && skip(U"-") ? read_letter() : first;
      if (last < first) refuse("has a range that runs backwards");
      ranges.emplace_back(first, last);
    } while (!skip(U"]"));
    return one_of(std::move(ranges), is_negated);
  }

  std::optional<Ranges> read_named_class() {
    if (rest_.starts_with(U"\\p") || rest_.starts_with(U"\\P") || rest_.starts_with(U"\\Q") ||
        rest_.starts_with(U"\\C")) {
      fail_unsupported("the pattern {} has {}, which is unsupported: list the letters in brackets",
                       in_quotes(pattern_.substr(0, 80)), utf8_of(rest_.substr(0, 2)));
    }
    for (const auto& [plain, negated, bounds] : {std::tuple(U"\\d", U"\\D", U"09"),
                                                 {U"\\s", U"\\S", U"\t\n\f\r  "},
                                                 {U"\\w", U"\\W", U"09AZ__az"}}) {
      if (skip(plain)) return ranges_of(bounds, false);
      if (skip(negated)) return ranges_of(bounds, true);
    }
    return std::nullopt;
  }

  std::optional<Ranges> read_posix_class() {
    using namespace std::string_view_literals;
    static const std::map<std::u32string_view, std::u32string_view> classes{
        {U"alnum:]", U"09AZaz"},
        {U"alpha:]", U"AZaz"},
        {U"ascii:]", U"\0\x7F"sv},
        {U"blank:]", U"\t\t  "},
        {U"cntrl:]", U"\0\x1F\x7F\x7F"sv},
        {U"digit:]", U"09"},
        {U"graph:]", U"!~"},
        {U"lower:]", U"az"},
        {U"print:]", U" ~"},
        {U"punct:]", U"!/:@[`{~"},
        {U"space:]", U"\t\r  "},
        {U"upper:]", U"AZ"},
        {U"word:]", U"09AZ__az"},
        {U"xdigit:]", U"09AFaf"}};
    const std::u32string_view start = rest_;
    if (!skip(U"[:")) return std::nullopt;
    const bool is_negated = skip(U"^");
    for (const auto& [name, bounds] : classes) {
      if (skip(name)) return ranges_of(bounds, is_negated);
    }
    rest_ = start;
    return std::nullopt;
  }

  char32_t read_letter() {
    if (!skip(U"\\")) return next();
    if (skip(U"x")) {
      const bool has_braces = skip(U"{");
      const std::optional<int> code = read_number(16, has_braces ? 6 : 2);
      if (!code || (has_braces && !skip(U"}"))) refuse("has a bad \\x");
      return *code;
    }
    if (rest_.starts_with('0') || (rest_.size() > 1 && std::min(rest_[0], rest_[1]) >= '0' &&
                                   std::max(rest_[0], rest_[1]) <= '7'))
      return read_number(8, 3).value_or(0);
    const char32_t letter = next();
    if (const size_t found = std::u32string_view(U"aftnrv").find(letter);
        found != std::u32string_view::npos)
      return U"\a\f\t\n\r\v"[found];
    const auto within = [&](char32_t first, char32_t last) {
      return letter >= first && letter <= last;
    };
    if (letter > 0x7F || within('0', '9') || within('A', 'Z') || within('a', 'z'))
      refuse("has an escape that RE2 lacks");
    return letter;
  }

  std::string_view pattern_;
  std::u32string letters_;
  std::u32string_view rest_;
  Flags flags_;
  int depth_ = 0;
};

}  // namespace

PatternTree parse_pattern(std::string_view pattern) { return PatternParser(pattern).run(); }

}  // namespace tenon
