// Reads users' data files, whole or some rows at a time. Errors start with the path.
#pragma once

#include <memory>
#include <string>

#include "formats/csv_layout.hpp"
#include "formats/format.hpp"
#include "formats/source.hpp"

namespace tenon::formats {

/// Which array of an archive is meant.
struct ArrayName {
  std::string name;
  bool is_needed = false;  ///< Otherwise an archive's only array will do.
};

class TensorReader {
 public:
  /// A CSV file is read as `text_type`.
  explicit TensorReader(const std::string& path, ElementType text_type = ElementType::float32,
                        const CsvOptions& options = {}, const ArrayName& array = {});

  /// The path, as messages give it.
  const std::string& place() const { return place_; }
  Format format() const { return format_; }
  ElementType type() const { return type_; }
  const std::string& name() const { return source_->contents.name; }
  /// Until `reshape`, a raw file has one axis, and a CSV file has rows and columns.
  const Dims& shape() const { return shape_; }
  /// The names of all the table's columns, or of all the archive's arrays.
  const Cells& names() const { return names_; }
  /// Where the table of a CSV file was found.
  const CsvLayout& layout() const { return layout_; }

  /// A raw or a CSV file takes any shape with as many elements, and a CSV file's rows run along
  /// `row_axis`. Any other file only gains or loses axes of size 1.
  void reshape(const Dims& shape, std::size_t row_axis = 0);
  /// From now on the values are read as `type`, and one that it cannot hold is refused.
  void convert_to(ElementType type) { type_ = type; }

  /// Reads no more of the file than these need. Rows of a CSV file are found by passing those
  /// before them, so ask for them in order.
  Tensor read(const Rows& rows);
  Tensor read_all();

 private:
  Tensor read_table(const Rows& rows);

  std::string place_;
  Format format_ = Format::raw;
  ElementType type_ = ElementType::undefined;
  std::unique_ptr<Source> source_;
  CsvLayout layout_;
  Cells names_;
  Dims shape_;
  std::size_t row_axis_ = 0;
};

struct TensorFile {
  Tensor tensor;
  std::string name;  ///< Only a .pb file can hold one.
};

TensorFile read_tensor(const std::string& path);

}  // namespace tenon::formats
