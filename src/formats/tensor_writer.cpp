#include "formats/tensor_writer.hpp"

#include "base/text.hpp"
#include "formats/array.hpp"
#include "formats/csv.hpp"
#include "formats/npy.hpp"
#include "formats/proto.hpp"
#include "formats/zip.hpp"

namespace tenon::formats {

TensorWriter::TensorWriter(std::string path, std::vector<Batched> tensors)
    : path_(std::move(path)),
      place_(path_ == standard_stream ? "standard output" : printable(path_)),
      format_(about(place_, [&] { return format_of(path_); })),
      tensors_(std::move(tensors)) {
  for (const Batched& tensor : tensors_) expect_writable(path_, tensor.whole.shown_type());
  about(place_, [&] {
    if (path_ != standard_stream) file_.emplace(path_);
    if (format_ == Format::csv) return append_bytes(csv_header(tensors_, separator_of(path_)));
    for (const Batched& tensor : tensors_) begin_array(tensor.whole);
  });
}

void TensorWriter::begin_array(const Contents& contents) {
  const std::string header = format_ == Format::raw     ? ""
                             : format_ == Format::proto ? proto_header(contents)
                                                        : npy_header(contents);
  Array& array = arrays_.emplace_back();
  array.offset = header.size();
  write(array, 0, header);
}

void TensorWriter::append(std::span<const Tensor> parts) {
  about(place_, [&] {
    if (format_ == Format::csv)
      return append_bytes(csv_lines(tensors_, parts, separator_of(path_)));
    for (std::size_t i = 0; i < parts.size(); ++i) append_rows(arrays_[i], tensors_[i], parts[i]);
  });
}

void TensorWriter::append_rows(Array& array, const Batched& whole, const Tensor& part) {
  const Rows rows{whole.axis, array.next_row, row_count(part.shape(), whole.axis)};
  for_each_stretch(part.type(), whole.whole.shape, rows,
                   [&](std::uint64_t offset, size_t at, size_t length) {
                     const std::string_view bytes(part.view().as<char>() + at, length);
                     whole.whole.classes ? array.positions.write(offset, bytes)
                                         : write(array, array.offset + offset, bytes);
                   });
  array.next_row += rows.count;
}

void TensorWriter::write_labels(Array& array, const std::vector<std::string>& classes) {
  const auto elements = format_ == Format::proto ? proto_labels(classes) : npy_labels(classes);
  std::uint64_t offset = array.offset;
  for_each_block(array.positions, [&](std::string_view block) {
    std::vector<std::int64_t> positions(block.size() / sizeof(std::int64_t));
    block.copy(reinterpret_cast<char*>(positions.data()), block.size());
    std::string bytes;
    for (const std::int64_t position : positions) bytes += elements.at(position);
    write(array, offset, bytes);
    offset += bytes.size();
  });
}

void TensorWriter::write(Array& array, std::uint64_t offset, std::string_view bytes) {
  format_ == Format::npz ? array.member.write(offset, bytes) : file_->write(offset, bytes);
}

void TensorWriter::append_bytes(std::string_view bytes) {
  file_ ? file_->write(appended_, bytes) : text_.append(bytes);
  appended_ += bytes.size();
}

void TensorWriter::finish() {
  about(place_, [&] {
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      if (const Classes& classes = tensors_[i].whole.classes) write_labels(arrays_[i], *classes);
    }
    if (format_ == Format::npz) {
      std::vector<ZipMember> members;
      for (std::size_t i = 0; i < arrays_.size(); ++i) {
        members.push_back({tensors_[i].whole.name + ".npy", &arrays_[i].member});
      }
      write_zip(members, [&](std::string_view bytes) { append_bytes(bytes); });
    }
    if (file_) file_->finish();
  });
}

void TensorWriter::publish() {
  about(place_, [&] { file_ ? file_->publish() : copy_to_standard_output(text_); });
}

void expect_writable(const std::string& path, ElementType type) {
  about(printable(path), [&] {
    const Format format = format_of(path);
    if (type == ElementType::undefined) return;
    if (format == Format::raw && type != ElementType::float32) {
      fail_input("a .f32 file cannot hold {}; use .npy or .pb", type);
    }
    if ((format == Format::npy || format == Format::npz) && npy_type_code(type).empty() &&
        type != ElementType::text) {
      fail_input("a NumPy file cannot hold {}; use .pb", type);
    }
  });
}

}  // namespace tenon::formats
