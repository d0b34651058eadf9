#include "formats/csv_rows.hpp"

#include <algorithm>
#include <set>

#include "base/split.hpp"
#include "formats/csv_numbers.hpp"

namespace tenon::formats {
namespace {

/// Whether `word` is among `words`, which have a space on each side.
bool is_among(std::string_view words, const std::string& word) {
  return word.find(' ') == std::string::npos && words.find(' ' + word + ' ') != std::string::npos;
}

bool is_bracketed(const std::string& cell) {
  return cell.size() > 2 && (cell[0] == '[' || cell[0] == '(' || cell[0] == '<');
}

/// A line under a header.
bool is_rule(const std::string& cell) {
  return cell.size() > 3 && cell.find_first_not_of("-=_:+") == std::string::npos;
}

/// Whether a cell may mark a missing value, as "unknown" or "M" does. Unlike the marks that
/// `looks_like_data` knows, these could also be column names.
bool may_mark_missing(const std::string& cell) {
  constexpr std::string_view words =
      " missing miss nodata no_data nil nd n/d n.d. k.a. unknown undefined undef invalid masked "
      "empty blank void \u2013 \u2014 ";
  const std::string word = lower_case(is_bracketed(cell) ? cell.substr(1, cell.size() - 2) : cell);
  return cell == "M" || cell == "MM" || is_among(words, word) || word == "no data" ||
         (is_bracketed(cell) && !is_number(word) && word != "-" && looks_like_data(word)) ||
         (cell.find_first_not_of("-.*?_/#") == std::string::npos && !is_rule(cell));
}

/// A word such as "error". It may name one column, but a row of only such words is not a header.
bool reports_failure(const std::string& cell) {
  return is_among(" err error fail failed bad fault off offline timeout ", lower_case(cell));
}

bool is_unit(const std::string& cell) {
  constexpr std::string_view symbols =
      " m km cm mm um nm ft in s ms us ns sec min h hr d day days yr g kg mg t K C F degC degF "
      "deg_C degK deg degree degrees rad Pa hPa kPa MPa GPa mb mbar bar atm psi N kN J kJ MJ eV "
      "keV MeV GeV W kW MW kWh V mV kV A mA T Hz kHz MHz rpm mol L ml mL ppm ppb psu dB m2 m3 kt "
      "mph percent kelvin Kelvin celsius Celsius meter meters metre metres seconds ";
  // Among the bytes outside ASCII are those of the signs for degrees, micro and powers.
  const auto is_sign = [](unsigned char letter) {
    return letter == '/' || letter == '%' || letter == '^' || letter == 0xB0 || letter == 0xB5 ||
           letter == 0xB2 || letter == 0xB3;
  };
  return is_among(symbols, cell) || is_bracketed(cell) || std::ranges::any_of(cell, is_sign) ||
         cell.ends_with("-1") || cell.ends_with("-2") || cell.ends_with("-3");
}

/// As "about 20" or "20 m/s".
bool holds_number(const std::string& cell) {
  return !is_bracketed(cell) &&
         std::ranges::any_of(split(cell, ' '), [](const auto& word) { return is_number(word); });
}

bool is_word(const std::string& cell) { return !cell.empty() && !looks_like_data(cell); }

std::ptrdiff_t count_filled(const Cells& cells) {
  return std::ssize(cells) - std::ranges::count_if(cells, &std::string::empty);
}

bool could_be_title(const std::string& cell) {
  return cell.starts_with('#') || cell.starts_with("sep=") || cell.find(' ') != std::string::npos ||
         is_rule(cell);
}

}  // namespace

bool is_data(const Cells& cells) {
  const std::ptrdiff_t filled = count_filled(cells);
  return filled > 0 && 2 * std::ranges::count_if(cells, looks_like_data) >= filled;
}

bool is_missing_sample(const Cells& cells) {
  std::set<std::string> words;
  bool has_value = false;
  bool has_unit = false;
  for (const std::string& cell : cells) {
    if (cell.empty() || reports_failure(cell)) continue;
    // 1 is the unit of a pure number.
    if (is_number(cell) && cell != "1") return true;
    if (looks_like_data(cell) || may_mark_missing(cell) || holds_number(cell)) {
      has_value = true;
    } else if ((is_unit(cell) && cell != "T") || is_rule(cell)) {
      // Far more often than the tesla, T is a trace of rain or Fortran's true.
      has_unit = true;
    } else {
      words.insert(cell);
    }
  }
  if (has_unit) return false;
  return has_value || words.size() <= 1;
}

bool counts_from_zero(const Cells& cells) {
  const std::size_t start = empty_at_start(cells);
  for (std::size_t i = start; i < cells.size(); ++i) {
    if (cells[i] != std::to_string(i - start)) return false;
  }
  return cells.size() - start > 1;
}

bool Heading::is_sample(const Record& row) const {
  const Cells& cells = row.cells;
  if (cells.empty()) return true;
  if (!is_missing_sample(cells)) return false;
  if (header_.cells.empty()) {
    // The row may be the header, unless it says one thing in every column.
    if (cells.size() != width_ || counts_from_zero(cells)) return false;
    if (count_filled(cells) == 1) return cells.back() != "M" && may_mark_missing(cells.back());
    std::set<std::string> words;
    std::ranges::copy_if(cells, std::inserter(words, words.end()), is_word);
    return words.size() <= 1;
  }
  if (width_ > 1 || may_mark_missing(cells[0]) || holds_number(cells[0])) return true;
  // With one column, a title above a name looks like a name above the mark of a missing value.
  return !could_be_title(header_.cells[0]) && (first_sample_ || row.line == header_.line + 1);
}

void Heading::observe(const Record& row) {
  if (is_sample(row)) {
    first_sample_ = first_sample_.value_or(row.line);
    return;
  }
  first_sample_.reset();
  if (row.cells.size() != width_ || is_rule(row.cells.back())) return;
  // Names may have their units in them, as in "t (K)" or "u/u0", but are seldom all units.
  const bool is_units = 2 * std::ranges::count_if(row.cells, is_unit) >= count_filled(row.cells);
  if (header_.cells.empty() || !is_units) header_ = row;
}

}  // namespace tenon::formats
