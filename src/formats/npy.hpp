// NumPy's .npy format, versions 1 to 3, and its .npz archives of such files.
#pragma once

#include <string>
#include <string_view>

#include "formats/source.hpp"
#include "system/byte_source.hpp"

namespace tenon::formats {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// Either byte order and either memory order.
std::unique_ptr<Source> open_npy(const std::shared_ptr<const ByteSource>& file);

/// The array `name` of a .npz archive. Unless `needs_name`, an archive's only array will do. It
/// lists all arrays in `names`.
std::unique_ptr<Source> open_npz(const std::shared_ptr<const ByteSource>& file,
                                 const std::string& name, bool needs_name,
                                 std::vector<std::string>& names);

/// "f4" for float32; empty for a type that NumPy lacks.
std::string_view npy_type_code(ElementType type);

/// Everything that comes before the row-major elements.
std::string npy_header(const Contents& contents);
/// For each class, the bytes of an array element that holds its label.
std::vector<std::string> npy_labels(const std::vector<std::string>& classes);

}  // namespace tenon::formats
