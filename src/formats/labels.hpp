// Tensors of strings, which are class labels. Their elements are int64 positions in a list.
#pragma once

#include <map>

#include "formats/bytes.hpp"
#include "formats/csv_layout.hpp"
#include "formats/source.hpp"

namespace tenon::formats {

/// Collects a file's labels in memory.
class Labels {
 public:
  void add(const std::string& label);
  std::unique_ptr<Source> source(const Dims& shape, bool is_column_major = false) const;

 private:
  std::map<std::string, std::int64_t> known_;
  std::vector<std::string> classes_;
  std::string positions_;
};

/// A table of labels, as [rows, columns]. Its first row is a header if it has one of the lists of
/// `own_columns`, or none of the `classes`.
std::unique_ptr<Source> open_label_table(const Bytes& text, char separator,
                                         const CsvOptions& options, CsvLayout& layout);

/// The columns of any text that `options` name, exactly as they are written. Such a file needs a
/// header, since any line could be data. `names` gets all of the header.
std::unique_ptr<Source> open_text_columns(const Bytes& text, char separator, CsvOptions options,
                                          CsvLayout& layout, Cells& names);

}  // namespace tenon::formats
