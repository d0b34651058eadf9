// Which columns of a table go to which of a model's tensors.
#pragma once

#include "formats/csv_records.hpp"
#include "tenon/tenon.hpp"

namespace tenon::cli {

/// An input or an output, and the axis that a table's rows run along.
struct Port {
  TensorInfo info;
  std::size_t row_axis = 0;
};

/// The ways in which a header can name the port's columns: as "t", or as "x[0]", "x[1]" and so on.
/// None if the model leaves their number open.
std::vector<formats::Cells> own_columns(const Port& port, bool is_only_port);

/// Shares the `columns` of one file among ports. Each takes those with its own names, and the
/// others take the rest in order.
std::vector<formats::Cells> share_columns(formats::Cells columns, const std::vector<Port>& ports);

}  // namespace tenon::cli
