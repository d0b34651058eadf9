// One output of `tenon run`, which is compared and summed up as its slices arrive.
#pragma once

#include "comparison.hpp"
#include "formats/tensor_file.hpp"
#include "report.hpp"

namespace tenon::cli {

class Result {
 public:
  explicit Result(const formats::Batched& output);

  /// Comes before the first slice. The file may have another type of number.
  void compare_with(formats::TensorReader expected, const Tolerance& tolerance,
                    std::int64_t slice_samples);

  /// Slices come in order, as `Batch::run` gives them.
  void append(const Tensor& slice);
  void finish();

  bool matches() const { return !comparison_ || comparison_->matches(); }
  /// Prints the output, and returns the same as JSON.
  Json describe(const Report& report) const;

 private:
  formats::Contents whole_;
  formats::Rows rows_;  ///< Of the latest slice.
  std::vector<std::string> first_values_;
  std::optional<formats::TensorReader> expected_;
  std::optional<Comparer> comparer_;
  std::optional<Comparison> comparison_;
};

}  // namespace tenon::cli
