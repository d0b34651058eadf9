// Elements that lie side by side in a file, as they do in each binary format.
#pragma once

#include <memory>

#include "base/function_ref.hpp"
#include "formats/source.hpp"
#include "system/byte_source.hpp"

namespace tenon::formats {

struct ArrayLayout {
  std::uint64_t offset = 0;  ///< Of the first element.
  bool is_big_endian = false;
  bool is_column_major = false;
};

std::unique_ptr<Source> open_array(std::shared_ptr<const ByteSource> file, Contents contents,
                                   const ArrayLayout& layout);

/// Takes a contiguous stretch's byte offset in the whole array, its byte offset within the chosen
/// rows, and its length.
using VisitStretch = FunctionRef<void(std::uint64_t whole, std::size_t part, std::size_t bytes)>;

/// Visits the contiguous stretches that `rows` take up in a row-major array.
void for_each_stretch(ElementType type, const Dims& shape, const Rows& rows, VisitStretch visit);

}  // namespace tenon::formats
