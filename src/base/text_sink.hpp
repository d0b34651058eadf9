// An output stream for RapidJSON, whose own buffer does arithmetic on a null pointer.
#pragma once

#include <string>

namespace tenon {

template <class Letter = char>
struct TextSink {
  using Ch = Letter;

  std::basic_string<Letter> text;

  // NOLINTBEGIN(readability-identifier-naming): these are RapidJSON's names.
  void Put(Letter letter) { text += letter; }
  void Flush() {}
  // NOLINTEND(readability-identifier-naming)
};

}  // namespace tenon
