#include "formats/array.hpp"

#include <algorithm>

#include "system/memory.hpp"
#include "tensor/strided.hpp"

namespace tenon::formats {
namespace {

Dims reversed(Dims dims) {
  std::reverse(dims.begin(), dims.end());
  return dims;
}

void swap_bytes(const Tensor& tensor) {
  char* bytes = tensor.view().as<char>();
  const size_t width = byte_width(tensor.type());
  for (size_t i = 0, end = tensor.byte_size(); i < end; i += width) {
    std::reverse(bytes + i, bytes + i + width);
  }
}

class Array final : public Source {
 public:
  Array(std::shared_ptr<const ByteSource> file, const ArrayLayout& layout)
      : file_(std::move(file)), layout_(layout) {}

  Tensor read(const Rows& rows) override {
    const Dims& shape = contents.shape;
    if (!layout_.is_column_major || shape.size() < 2) return read_row_major(shape, rows);
    const Tensor mirror =
        read_row_major(reversed(shape), {shape.size() - 1 - rows.axis, rows.first, rows.count});
    return Tensor::copy_of(
        {mirror.data(), mirror.type(), reversed(mirror.shape()), reversed(mirror.view().strides)});
  }

 private:
  Tensor read_row_major(const Dims& shape, const Rows& rows) const {
    Tensor part(contents.type, shape.empty() ? shape : with_axis(shape, rows.axis, rows.count));
    for_each_stretch(part.type(), shape, rows, [&](std::uint64_t whole, size_t at, size_t bytes) {
      file_->read(layout_.offset + whole, bytes, part.view().as<char>() + at);
    });
    if (layout_.is_big_endian) swap_bytes(part);
    return part;
  }

  std::shared_ptr<const ByteSource> file_;
  ArrayLayout layout_;
};

}  // namespace

std::unique_ptr<Source> open_array(std::shared_ptr<const ByteSource> file, Contents contents,
                                   const ArrayLayout& layout) {
  auto array = std::make_unique<Array>(std::move(file), layout);
  array->contents = std::move(contents);
  return array;
}

void for_each_stretch(ElementType type, const Dims& shape, const Rows& rows, VisitStretch visit) {
  const size_t total = byte_count(type, shape);
  if (total == 0) return;
  if (shape.empty() || rows.count == shape[rows.axis]) return visit(0, 0, total);
  const size_t row = byte_count(type, axes_of(shape, rows.axis + 1, shape.size()));
  for (int64_t i = 0, end = element_count(axes_of(shape, 0, rows.axis)); i < end; ++i) {
    visit((i * shape[rows.axis] + rows.first) * row, i * rows.count * row, rows.count * row);
  }
}

}  // namespace tenon::formats
