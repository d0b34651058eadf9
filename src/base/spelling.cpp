#include "base/spelling.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>

#include "base/text.hpp"

namespace tenon {
namespace {

// Nobody types a longer name, and comparing two costs the product of their lengths.
constexpr std::size_t longest_name = 256;

std::string folded(std::string_view name) {
  std::string text(name.substr(std::min(name.find_first_not_of('-'), name.size())));
  for (char& letter : text) letter = std::tolower(static_cast<unsigned char>(letter));
  return text;
}

/// The edit distance: how many letters must be added, dropped, changed or swapped with the next.
std::size_t edits(const std::string& a, const std::string& b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> last(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(last);
    last.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string suggestion(std::string_view typed, const std::vector<std::string>& names) {
  const std::string word = folded(typed);
  std::string best;
  std::size_t fewest = word.size() / 3 + 1;
  for (const std::string& name : names) {
    if (name == typed || std::max(name.size(), word.size()) > longest_name) continue;
    const std::string other = folded(name);
    // "batch" for "batch_size", and "benchmark" for "bench".
    const bool shares_start =
        other.starts_with(word) || (other.size() > 2 && word.starts_with(other));
    const std::size_t count = std::min(edits(word, other), shares_start ? std::size_t{1} : fewest);
    if (count >= fewest) continue;
    best = name;
    fewest = count;
  }
  return best.empty() ? "" : formatted(" (did you mean {}?)", in_quotes(best));
}

}  // namespace tenon
