#include "result.hpp"

#include "batch.hpp"
#include "tensor/strided.hpp"

namespace tenon::cli {
namespace {

constexpr std::int64_t shown_values = 8;

}  // namespace

Result::Result(const formats::Batched& output)
    : whole_(output.whole),
      rows_{.axis = output.axis},
      first_values_(std::min(element_count(whole_.shape), shown_values)) {}

void Result::compare_with(formats::TensorReader expected, const Tolerance& tolerance,
                          std::int64_t slice_samples) {
  const ElementType type = whole_.shown_type();
  const bool are_numbers = type != ElementType::text && expected.type() != ElementType::text;
  comparison_ =
      compare_kinds({type, whole_.shape}, {are_numbers ? type : expected.type(), expected.shape()});
  if (!comparison_->matches()) return;
  Magnitudes magnitudes;
  const std::int64_t rows = formats::row_count(whole_.shape, rows_.axis);
  const bool needs_them = !tolerance.absolute && is_float(whole_.type);
  for (std::int64_t first = 0; needs_them && first < rows; first += slice_samples) {
    magnitudes.add(expected.read({rows_.axis, first, std::min(slice_samples, rows - first)}),
                   whole_.shape.empty() ? std::nullopt : std::optional(rows_.axis));
  }
  comparer_.emplace(tolerance, std::move(magnitudes));
  expected_ = std::move(expected);
}

void Result::append(const Tensor& slice) {
  const bool is_scalar = whole_.shape.empty();
  if (without_axis(slice.shape(), rows_.axis) != without_axis(whole_.shape, rows_.axis)) {
    refuse_uneven(whole_.name);
  }
  rows_.first += rows_.count;
  rows_.count = formats::row_count(slice.shape(), rows_.axis);
  for (std::int64_t i = 0; i < std::ssize(first_values_); ++i) {
    const std::int64_t row =
        is_scalar ? 0 : formats::index_at(whole_.shape, i)[rows_.axis] - rows_.first;
    if (row < 0 || row >= rows_.count) continue;
    const Dims& strides = slice.view().strides;
    const std::int64_t skipped = is_scalar ? 0 : rows_.first * strides[rows_.axis];
    const std::int64_t at = offset_at(whole_.shape, strides, i) - skipped;
    first_values_[i] = whole_.classes ? whole_.classes->at(slice.values<std::int64_t>()[at])
                                      : element_text(slice, at);
  }
  if (!comparer_) return;
  comparer_->add(whole_.classes ? Tensor::of_strings(slice, whole_.classes) : slice,
                 expected_->read(rows_), rows_);
}

void Result::finish() {
  if (comparer_) comparison_ = comparer_->outcome();
}

Json Result::describe(const Report& report) const {
  const auto& [stored_type, shape, name, classes] = whole_;
  const ElementType type = whole_.shown_type();
  std::vector<std::string> shown;
  for (const std::string& text : first_values_) shown.push_back(classes ? in_quotes(text) : text);
  report.line("output {}: {}{} = [{}{}]", in_quotes(name), type, shape, joined(shown),
              element_count(shape) > shown_values ? ", ..." : "");
  Json entry{{"name", name},
             {"type", to_string(type)},
             {"shape", std::vector<std::int64_t>(shape.begin(), shape.end())},
             {"first_values", Json::array()}};
  for (const std::string& text : first_values_) {
    // JSON has no NaN or infinity, so those are strings.
    entry["first_values"].push_back(!classes && Json::accept(text) ? Json::parse(text)
                                                                   : Json(text));
  }
  if (!comparison_) return entry;
  report.line("  largest absolute error: {:.3g}", comparison_->largest_error);
  entry["largest_error"] = comparison_->largest_error;
  entry["matches"] = matches();
  if (matches()) return entry;
  report.line("  {}", comparison_->difference);
  entry["difference"] = comparison_->difference;
  return entry;
}

}  // namespace tenon::cli
