// Gives a data file the shape of the tensor that it is for.
#pragma once

#include "formats/tensor_file.hpp"
#include "tenon/tenon.hpp"

namespace tenon::cli {

/// A raw file or a table takes the declared shape, and its free sizes from its own. A table's rows
/// run along `row_axis`, which a single sample in another file may leave out. False if the file
/// does not fit.
bool fit(formats::TensorReader& file, const TensorInfo& info, std::size_t row_axis);

/// The same, for a file with many samples of an input that takes one. They then lie along axis 0.
bool fit_many(formats::TensorReader& file, const TensorInfo& info);

/// Says why the file does not fit.
[[noreturn]] void refuse_shape(const formats::TensorReader& file, const TensorInfo& info,
                               std::size_t row_axis);

/// Whether the model fixes the first axis at 1.
bool has_batch_of_one(const TensorInfo& info);
bool has_free_size(const TensorInfo& info);

}  // namespace tenon::cli
