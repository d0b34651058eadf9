// Tells the samples of a CSV file from the titles, names and units above them.
#pragma once

#include "formats/csv_records.hpp"

namespace tenon::formats {

/// At least half of its filled cells are numbers, or nearly so. A first row with one bad cell must
/// not pass for a header, and be lost.
bool is_data(const Cells& cells);

/// Whether a row between a header and the first numbers is a sample whose values are missing. Any
/// word can mark those, so it is one unless it has a unit, or is made of different words.
bool is_missing_sample(const Cells& cells);

/// pandas names columns 0, 1, 2, ... when they have no names.
bool counts_from_zero(const Cells& cells);

/// Is shown the rows above a table's first numbers, in order, and finds its header and first
/// sample.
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
