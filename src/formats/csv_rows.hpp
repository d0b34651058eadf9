// Tells the samples of a CSV file from the titles, names and units above them.
#pragma once

#include "formats/csv_records.hpp"

namespace tenon::formats {

/// Whether at least half of the non-empty cells look like data. Half is enough, so that a first row
/// with one bad cell is not taken for a header, and lost.
bool is_data(const Cells& cells);

/// Whether a row between a header and the first numbers is a sample whose values are missing. Any
/// word can mark a missing value, so "gap,gap" is a sample. A row of units ("m,s") or of different
/// words ("left,right") is not.
bool is_missing_sample(const Cells& cells);

/// pandas names columns 0, 1, 2, ... when they have no names.
bool counts_from_zero(const Cells& cells);

/// Finds a table's header and its first sample. Give `observe` the rows above the first row of
/// numbers, in order.
class Heading {
 public:
  explicit Heading(std::size_t width) : width_(width) {}

  void observe(const Record& row);

  /// Empty if there is no header.
  const Cells& names() const { return header_.cells; }
  /// If the last rows are samples with no numbers, the line of the first.
  std::optional<std::int64_t> first_sample() const { return first_sample_; }

 private:
  bool is_sample(const Record& row) const;

  std::size_t width_;
  Record header_;
  std::optional<std::int64_t> first_sample_;
};

}  // namespace tenon::formats
