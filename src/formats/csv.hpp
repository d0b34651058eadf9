// CSV: a table of numbers, one row for each sample.
#pragma once

#include "formats/csv_layout.hpp"
#include "formats/source.hpp"
#include "tensor/scalar.hpp"

namespace tenon::formats {

/// Its shape is [rows, columns]. It reads along axis 0, and is quickest going forwards.
std::unique_ptr<Source> open_csv(std::shared_ptr<const ByteSource> file, CsvLayout layout,
                                 ElementType type);

/// "y[0]", "y[1]" for a row of that shape, or "y" for a row of one value.
Cells column_names(const std::string& name, const Dims& row_shape);

/// In quotes, and such that no spreadsheet takes it for a formula.
std::string label_cell(const std::string& label);

/// The header line for tensors side by side. Throws unless they have the same number of rows. Names
/// are escaped, so that a spreadsheet takes none for a formula and the CSV reader takes none for a
/// number. With a space as the separator the header is a comment, as NumPy and gnuplot expect.
std::string csv_header(std::span<const Batched> tensors, char separator);

/// A line for each row of `parts`, which has the next rows of each tensor.
std::string csv_lines(std::span<const Batched> tensors, std::span<const Tensor> parts,
                      char separator);

/// Appends the shortest text that reads back as the same value.
void append_number(std::string& text, Scalar value, ElementType type);

}  // namespace tenon::formats
