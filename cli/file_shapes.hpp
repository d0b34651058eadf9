// Gives a data file the shape of the tensor that it is for.
#pragma once

#include "formats/tensor_file.hpp"
#include "tenon/tenon.hpp"

namespace tenon::cli {

/// Reshapes the file to fit `info`, and returns false if it cannot. A raw file or a table takes the
/// declared shape, with the free sizes worked out from the file's size. A table's rows run along
/// `row_axis`. An array that holds one sample may lack that axis.
bool fit(formats::TensorReader& file, const TensorInfo& info, std::size_t row_axis);

/// The same, for a file with many samples where the input takes only one. The samples then lie
/// along axis 0.
bool fit_many(formats::TensorReader& file, const TensorInfo& info);

/// Says why the file does not fit.
[[noreturn]] void refuse_shape(const formats::TensorReader& file, const TensorInfo& info,
                               std::size_t row_axis);

/// Whether the model fixes the first axis at 1.
bool has_batch_of_one(const TensorInfo& info);
bool has_free_size(const TensorInfo& info);

}  // namespace tenon::cli
