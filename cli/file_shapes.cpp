#include "file_shapes.hpp"

#include "base/text.hpp"
#include "tensor/strided.hpp"

namespace tenon::cli {
namespace {

using formats::Format;
using formats::TensorReader;

/// With 1 for each free size.
Dims least_shape(const TensorInfo& info) {
  Dims shape;
  for (const Dimension& axis : *info.shape) shape.push_back(axis.size.value_or(1));
  return shape;
}

std::vector<std::size_t> free_axes(const TensorInfo& info) {
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; axis < info.shape->size(); ++axis) {
    if (!(*info.shape)[axis].size) axes.push_back(axis);
  }
  return axes;
}

/// The shape that gives `info` exactly `count` values.
std::optional<Dims> shape_of_raw(std::int64_t count, const TensorInfo& info) {
  if (!info.shape) fail_input("the model gives it no shape; use .npy or .pb");
  const std::vector<std::size_t> free = free_axes(info);
  if (free.size() > 1) {
    fail_input("a raw file cannot give all sizes of {}; fix some with --dim, or use .npy or .pb",
               info);
  }
  const Dims shape = least_shape(info);
  const std::int64_t sample = element_count(shape);
  if (count == sample) return shape;
  if (free.empty() || sample == 0 || count % sample != 0) return std::nullopt;
  return with_axis(shape, free[0], count / sample);
}

/// The shape that a table has as `info`: one row for each index along `row_axis`.
std::optional<Dims> shape_of_table(const Dims& table, const TensorInfo& info,
                                   std::size_t row_axis) {
  const std::int64_t rows = table[0];
  const std::int64_t columns = table[1];
  if (!info.shape) return table;
  Dims shape = least_shape(info);
  std::vector<std::size_t> free = free_axes(info);
  if (std::erase(free, row_axis) > 0) shape[row_axis] = rows;
  if (free.size() > 1) {
    fail_input("a table cannot give all sizes of {}; fix some with --dim, or use .npy", info);
  }
  const std::int64_t known = element_count(shape);
  if (known > 0 && !free.empty()) shape[free[0]] = rows * columns / known;
  // A vector may be a row or a column, and one matrix of [1, 3, 4] may have its three rows.
  if (shape.size() == 1 && rows == 1) shape[0] = info.shape->front().size.value_or(columns);
  const bool is_laid_out = shape.empty() || shape[row_axis] == rows || shape.back() == columns;
  if (is_laid_out && element_count(shape) == rows * columns) return shape;
  return std::nullopt;
}

std::optional<Dims> shape_of_array(const Dims& array, const TensorInfo& info,
                                   std::size_t row_axis) {
  const auto fits = [&](const Dims& shape) {
    return std::ranges::equal(shape, *info.shape, [](std::int64_t size, const Dimension& axis) {
      return size == axis.size.value_or(size);
    });
  };
  if (!info.shape || fits(array)) return array;
  if (array.size() + 1 != info.shape->size()) return std::nullopt;
  // It is one sample with no batch axis, or a vector of samples that have one value each.
  std::vector<std::int64_t> sizes(array.begin(), array.end());
  sizes.insert(sizes.begin() + static_cast<std::ptrdiff_t>(row_axis), 1);
  if (const Dims sample(sizes.begin(), sizes.end()); fits(sample)) return sample;
  if (array.size() == 1 && fits({array[0], 1})) return Dims{array[0], 1};
  return std::nullopt;
}

std::optional<Dims> shape_of(const TensorReader& file, const TensorInfo& info,
                             std::size_t row_axis) {
  if (file.format() == Format::raw) return shape_of_raw(file.shape()[0], info);
  if (file.format() == Format::csv) return shape_of_table(file.shape(), info, row_axis);
  return shape_of_array(file.shape(), info, row_axis);
}

[[noreturn]] void refuse_table(const formats::CsvLayout& table, const TensorInfo& info,
                               std::size_t row_axis) {
  const std::size_t columns = table.columns.size();
  const char* advice = "";
  if (!table.header.empty()) advice = "; --columns can choose columns by name";
  if (table.separator == ',' && columns == 2 && table.header.empty()) {
    advice = "; if its commas are decimal marks, give --decimal comma";
  }
  fail_input(
      "the table from line {} has {} row{} of {} column{}, which does not fit {} with a row "
      "for each index of axis {}{}",
      table.first_line, table.rows, table.rows == 1 ? "" : "s", columns, columns == 1 ? "" : "s",
      info, row_axis, advice);
}

}  // namespace

bool fit(TensorReader& file, const TensorInfo& info, std::size_t row_axis) {
  const std::optional<Dims> shape = shape_of(file, info, row_axis);
  if (shape) file.reshape(*shape, row_axis);
  return shape.has_value();
}

bool fit_many(TensorReader& file, const TensorInfo& info) {
  if (!info.shape) return false;
  TensorInfo many = info;
  const bool is_raw = file.format() == Format::raw;
  if (has_batch_of_one(info)) {
    many.shape->front().size.reset();
  } else if (info.shape->size() <= 1 && !has_free_size(info) && !is_raw) {
    many.shape->insert(many.shape->begin(), Dimension());
  } else {
    return false;
  }
  // One column could as well be one sample along the free axis.
  const bool is_table = file.format() == Format::csv;
  if (has_free_size(info) && (is_raw || (is_table && file.shape()[1] == 1))) return false;
  const std::optional<Dims> shape = shape_of(file, many, 0);
  if (!shape || (*shape)[0] == 0 || (is_table && (*shape)[0] != file.shape()[0])) return false;
  file.reshape(*shape);
  return true;
}

void refuse_shape(const TensorReader& file, const TensorInfo& info, std::size_t row_axis) {
  if (file.format() == Format::csv) refuse_table(file.layout(), info, row_axis);
  if (file.format() == Format::raw) {
    fail_input("the file has {} values, but {} takes {}{}", file.shape()[0], info,
               has_free_size(info) ? "a multiple of " : "", element_count(least_shape(info)));
  }
  fail_input("the file holds {}{}, but the model takes {}", file.type(), file.shape(), info);
}

bool has_batch_of_one(const TensorInfo& info) {
  return info.shape && !info.shape->empty() && info.shape->front().size == 1;
}

bool has_free_size(const TensorInfo& info) { return info.shape && !free_axes(info).empty(); }

}  // namespace tenon::cli
