// Source text: indented lines, and the model's names in forms that are safe in it.
#pragma once

#include <set>
#include <string>

#include "base/text.hpp"

namespace tenon::emit {

class Source {
 public:
  explicit Source(int depth) : depth_(depth) {}

  /// A long line is broken at a space.
  template <class... Arguments>
  void line(std::string_view pattern, const Arguments&... arguments) {
    add(formatted(pattern, arguments...));
  }
  /// The comment follows a blank line, unless it starts a block.
  void comment(const std::string& text);
  void open(const std::string& head);
  /// `tail` follows the brace.
  void close(std::string_view tail = "");

  const std::string& text() const { return text_; }

 private:
  void add(std::string_view line);

  int depth_;
  std::string text_;
};

/// Hands out names of letters, digits and single underscores, each once.
class Identifiers {
 public:
  std::string add(std::string_view text);

 private:
  std::set<std::string> taken_;
};

/// A name in quotes, short and in ASCII, that cannot end or extend the comment it stands in.
std::string for_comment(std::string_view name);

}  // namespace tenon::emit
