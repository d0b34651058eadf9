#include "formats/tensor_file.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "formats/array.hpp"
#include "formats/conversion.hpp"
#include "formats/csv.hpp"
#include "formats/encoding.hpp"
#include "formats/labels.hpp"
#include "formats/npy.hpp"
#include "formats/proto.hpp"
#include "tensor/strided.hpp"

namespace tenon::formats {
namespace {

/// Catches a file with the wrong extension. Any four bytes are a valid float32, so a text file
/// named .f32 would otherwise be read as numbers.
void refuse_other_formats(const ByteSource& file, Format format) {
  const std::string start = text_at(file, 0, 256);
  if (start.starts_with("version https://git-lfs")) {
    fail_input("this is a Git LFS pointer, not data; fetch the file with `git lfs pull`");
  }
  if (format != Format::npy && start.starts_with(npy_magic)) {
    fail_input("this is a NumPy file; its name must end in .npy");
  }
  const bool is_zip = start.starts_with("PK\3\4");
  if (is_zip && format != Format::npz && start.find(npy_magic) != std::string::npos) {
    fail_input("this is a NumPy archive; its name must end in .npz");
  }
  if (format != Format::raw &&
      (is_zip ? format != Format::npz : start.starts_with("\x1F\x8B\x08"))) {
    fail_input("this is a workbook or an archive; save its table as CSV, or unpack it");
  }
  const bool is_text = start.find_first_not_of("0123456789+-.,;eE \t\r\n") == std::string::npos &&
                       start.size() >= 16 && start.find_first_of(",; \t\n") != std::string::npos;
  if (is_text && format != Format::csv) {
    fail_input("this file holds numbers as text; its name must end in .csv");
  }
}

std::unique_ptr<Source> open_raw(const std::shared_ptr<const ByteSource>& file) {
  if (file->size() % sizeof(float) != 0) {
    fail_input("its {} bytes are not a whole number of float32 values", file->size());
  }
  const auto count = static_cast<std::int64_t>(file->size() / sizeof(float));
  return open_array(file, {ElementType::float32, {count}}, {});
}

}  // namespace

TensorReader::TensorReader(const std::string& path, ElementType text_type,
                           const CsvOptions& options, const ArrayName& array)
    : place_(path == standard_stream ? "standard input" : printable(path)) {
  source_ = about(place_, [&] {
    const Bytes file = path == standard_stream ? standard_input() : open_file(path);
    format_ = format_of(path);
    refuse_other_formats(*file, format_);
    if (format_ == Format::raw) return open_raw(file);
    if (format_ == Format::npy) return open_npy(file);
    if (format_ == Format::npz) return open_npz(file, array.name, array.is_needed, names_);
    if (format_ == Format::proto) return open_proto(file);
    const Bytes text = decode_text(file);
    if (text_at(*text, 0, 4096).find('\0') != std::string::npos) {
      fail_input("this is not text; if it is raw float32, its name must end in .f32");
    }
    if (options.classes && options.classes->empty())
      return open_text_columns(text, separator_of(path), options, layout_, names_);
    if (options.classes) return open_label_table(text, separator_of(path), options, layout_);
    layout_ = find_layout(text, options);
    names_ = layout_.header;
    return open_csv(text, layout_, text_type);
  });
  type_ = source_->contents.shown_type();
  shape_ = source_->contents.shape;
}

void TensorReader::reshape(const Dims& shape, std::size_t row_axis) {
  shape_ = shape;
  row_axis_ = row_axis;
  if (format_ != Format::csv) source_->contents.shape = shape;
}

Tensor TensorReader::read(const Rows& rows) {
  return about(place_, [&] {
    const Tensor part = format_ == Format::csv ? read_table(rows) : source_->read(rows);
    const Classes& classes = source_->contents.classes;
    return classes ? Tensor::of_strings(part, classes) : converted(part, type_, rows);
  });
}

Tensor TensorReader::read_all() { return read({0, 0, shape_.empty() ? 1 : shape_[0]}); }

Tensor TensorReader::read_table(const Rows& rows) {
  const bool has_rows = !shape_.empty() && shape_[row_axis_] == layout_.rows;
  const bool is_along_rows = has_rows && rows.axis == row_axis_;
  const Tensor table =
      source_->read(is_along_rows ? Rows{0, rows.first, rows.count} : Rows{0, 0, layout_.rows});
  ConstTensorView view(table.data(), table.type(), shape_);
  if (has_rows) {
    view.strides = row_major_strides(with_axis(shape_, row_axis_, 1));
    view.strides[row_axis_] = table.shape()[1];
  }
  if (shape_.empty()) return Tensor::copy_of(view);
  return Tensor::copy_of(narrowed(view, rows.axis, is_along_rows ? 0 : rows.first, rows.count));
}

TensorFile read_tensor(const std::string& path) {
  TensorReader reader(path);
  return {reader.read_all(), reader.name()};
}

}  // namespace tenon::formats
