// The formats of users' data files, which their extensions give.
#pragma once

#include <string>
#include <string_view>

#include "formats/csv_records.hpp"

namespace tenon::formats {

/// Raw float32, NumPy's array and its archive, an ONNX TensorProto, and a table as text.
enum class Format { raw, npy, npz, proto, csv };

/// The path that stands for standard input or output, as CSV.
inline constexpr std::string_view standard_stream = "-";

/// Throws if the extension is unknown.
Format format_of(const std::string& path);
/// Whether the file can hold several tensors, each under its name.
bool holds_several(const std::string& path);
/// What a table is written with.
char separator_of(const std::string& path);

/// Does `work`, and puts `place` in front of its errors.
template <class Work>
auto about(const std::string& place, Work work) {
  try {
    return work();
  } catch (const LineError& error) {
    throw error.at(place + ":" + std::to_string(error.line));
  } catch (const Error& error) {
    throw error.at(place);
  }
}

}  // namespace tenon::formats
