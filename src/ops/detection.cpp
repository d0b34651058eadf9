// Operators on boxes. How much work each box needs depends on its corners, so they run on the host.
#include <cmath>
#include <limits>

#include "base/deadline.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

std::vector<float> to_floats(const TensorView& tensor) {
  const std::vector<double> values = to_doubles(tensor);
  return {values.begin(), values.end()};
}

struct Box {
  std::array<float, 2> low;
  std::array<float, 2> high;

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
};

Box box_from(const float* numbers, bool is_centred) {
  Box box{};
  for (int i = 0; i < 2; ++i) {
    const float a = numbers[i];
    const float b = numbers[2 + i];
    box.low[i] = is_centred ? a - b / 2 : std::min(a, b);
    box.high[i] = is_centred ? a + b / 2 : std::max(a, b);
  }
  return box;
}

float intersection_over_union(const Box& a, const Box& b) {
  float shared = 1;
  for (int i = 0; i < 2; ++i)
    shared *= std::max(std::min(a.high[i], b.high[i]) - std::max(a.low[i], b.low[i]), 0.0F);
  return shared > 0 ? shared / (a.area() + b.area() - shared) : 0;
}

Tensor suppress(HostOperands in, bool is_centred) {
  const auto setting = [&](size_t position) {
    const bool is_given = in[position].type != ElementType::undefined && in[position].size() > 0;
    return is_given ? std::optional(to_doubles(in[position])[0]) : std::nullopt;
  };
  const double most = setting(2).value_or(0);
  const double most_overlap = setting(3).value_or(0);
  const std::optional<double> least_score = setting(4);
  const std::vector<float> corners = to_floats(in[0]);
  const std::vector<float> all_scores = to_floats(in[1]);
  const int64_t classes = in[1].shape[1];
  const int64_t count = in[1].shape[2];

  std::vector<int64_t> selected;
  DeadlinePacer pacer;
  for (int64_t row = 0; count > 0 && row < in[1].shape[0] * classes; ++row) {
    const float* scores = &all_scores[row * count];
    std::vector<int64_t> order;
    for (int64_t i = 0; i < count; ++i) {
      if (least_score ? scores[i] > *least_score : !std::isnan(scores[i])) order.push_back(i);
    }
    std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return scores[i]; });
    std::vector<Box> kept;
    for (const int64_t i : order) {
      if (static_cast<double>(kept.size()) >= most) break;
      pacer.add(std::ssize(kept) + 1);
      const Box box = box_from(&corners[(row / classes * count + i) * 4], is_centred);
      const auto overlaps = [&](const Box& other) {
        return intersection_over_union(box, other) > most_overlap;
      };
      if (std::ranges::any_of(kept, overlaps)) continue;
      kept.push_back(box);
      selected.insert(selected.end(), {row / classes, row % classes, i});
    }
  }
  return tensor_of_integers(ElementType::int64, {std::ssize(selected) / 3, 3}, selected);
}

Results non_max_suppression(Node& node) {
  const Value scores = node.input(1);
  const Value boxes = node.input(0);
  return HostCall{
      .operands = {with_shape(boxes, {boxes.size(0), boxes.size(1), 4}),
                   with_shape(scores, {boxes.size(0), scores.size(1), boxes.size(1)}),
                   node.optional_input(2), node.optional_input(3), node.optional_input(4)},
      .function = [is_centred = node.flag("center_point_box")](
                      HostOperands in,
                      const Host&) { return std::vector{suppress(in, is_centred)}; },
      .gives_floats = false};
}

struct RegionSettings {
  std::array<int64_t, 2> bins;
  float scale;
  int64_t samples;  ///< For each bin and axis, or 0 for about one sample per pixel.
  bool is_maximum;
  bool has_half_pixels;
};

/// The two pixels around a sample, and their weights.
struct Neighbours {
  std::array<int64_t, 2> pixels;
  std::array<double, 2> weights;
};

/// The samples of each bin, along one axis of a region.
template <class Real>
std::vector<std::vector<Neighbours>> samples_along(const RegionSettings& settings, int axis,
                                                   Real from, Real to, int64_t size) {
  constexpr Real most_samples = 1 << 16;
  const Real shift = settings.has_half_pixels ? Real{0.5} : 0;
  const Real start = from * settings.scale - shift;
  const Real length = to * settings.scale - shift - start;
  const Real width = (settings.has_half_pixels ? length : std::max(length, Real{1})) /
                     static_cast<Real>(settings.bins[axis]);
  const Real count = settings.samples > 0 ? static_cast<Real>(settings.samples) : std::ceil(width);
  if (!(count < most_samples)) fail_input("a region needs {} samples across a bin", count);

  std::vector<std::vector<Neighbours>> bins(settings.bins[axis]);
  for (int64_t bin = 0; bin < settings.bins[axis]; ++bin) {
    check_deadline();
    for (int i = 0; static_cast<Real>(i) < count; ++i) {
      const Real at = start + static_cast<Real>(bin) * width +
                      (static_cast<Real>(i) + Real{0.5}) * width / count;
      Neighbours& sample = bins[bin].emplace_back();
      if (!(at >= -1 && at <= static_cast<Real>(size))) continue;
      const int64_t low = std::min(static_cast<int64_t>(std::max(at, Real{0})), size - 1);
      const Real fraction = low == size - 1 ? 0 : std::max(at, Real{0}) - static_cast<Real>(low);
      sample = {{low, std::min(low + 1, size - 1)}, {1 - fraction, fraction}};
    }
  }
  return bins;
}

double pool_bin(const double* plane, int64_t width, const std::vector<Neighbours>& rows,
                const std::vector<Neighbours>& columns, bool is_maximum, DeadlinePacer& pacer) {
  if (rows.empty() || columns.empty()) return 0;
  double total = is_maximum ? -std::numeric_limits<double>::infinity() : 0;
  for (const Neighbours& y : rows) {
    pacer.add(std::ssize(columns));
    for (const Neighbours& x : columns) {
      for (int corner = 0; corner < 4; ++corner) {
        const double weight = y.weights[corner / 2] * x.weights[corner % 2];
        const double pixel = plane[y.pixels[corner / 2] * width + x.pixels[corner % 2]];
        const double term = weight == 0 ? 0 : pixel * weight;
        total = !is_maximum ? total + term : term > total || std::isnan(term) ? term : total;
      }
    }
  }
  return is_maximum ? total : total / static_cast<double>(rows.size() * columns.size());
}

/// Positions round in the regions' own precision, which decides how many samples a bin gets.
template <class Real>
Tensor align_regions(HostOperands in, const RegionSettings& settings) {
  const Dims& shape = in[0].shape;
  Tensor result(in[0].type, {in[1].shape[0], shape[1], settings.bins[0], settings.bins[1]});
  if (result.size() == 0) return result;
  if (in[0].size() == 0) fail_input("its image is empty");
  const std::vector<double> pixels = to_doubles(in[0]);
  const std::vector<double> corners = to_doubles(in[1]);
  const std::vector<Real> regions(corners.begin(), corners.end());
  int64_t next = 0;
  DeadlinePacer pacer;
  for (const Real* region = regions.data(); const int64_t image : to_integers(in[2])) {
    if (image < 0 || image >= shape[0])
      fail_input("a region is in image {} of {}", image, shape[0]);
    const auto rows = samples_along(settings, 0, region[1], region[3], shape[2]);
    const auto columns = samples_along(settings, 1, region[0], region[2], shape[3]);
    for (int64_t channel = 0; channel < shape[1]; ++channel) {
      const double* plane = &pixels[(image * shape[1] + channel) * shape[2] * shape[3]];
      for (const auto& row : rows) {
        for (const auto& column : columns) {
          const double value = pool_bin(plane, shape[3], row, column, settings.is_maximum, pacer);
          store(result.view(), next++, to_scalar(value, result.type()));
        }
      }
    }
    region += 4;
  }
  return result;
}

Results roi_align(Node& node) {
  if (node.input(0).rank() != 4) fail_invalid("its input has {} axes, not 4", node.input(0).rank());
  const RegionSettings settings{
      .bins = {node.attribute("output_height", 1), node.attribute("output_width", 1)},
      .scale = node.attribute("spatial_scale", 1.0F),
      .samples = node.attribute("sampling_ratio", 0),
      .is_maximum = node.choice<int>("mode", {"avg", "max"}) == 1,
      .has_half_pixels =
          node.opset() >= 16 && node.choice<int>("coordinate_transformation_mode",
                                                 {"half_pixel", "output_half_pixel"}) == 0};
  const Size count = node.input(1).size(0);
  return HostCall{
      {node.input(0), with_shape(node.input(1), {count, 4}), with_shape(node.input(2), {count})},
      [settings](HostOperands in, const Host&) {
        const bool is_wide = in[1].type == ElementType::float64;
        return std::vector{is_wide ? align_regions<double>(in, settings)
                                   : align_regions<float>(in, settings)};
      }};
}

/// For x[images, channels, height, width] and regions[count, 5], which start with their image.
Tensor pool_regions(const Tensor& x, const std::vector<double>& regions,
                    const std::vector<int64_t>& bins, float scale) {
  const Dims& shape = x.shape();
  const std::vector<double> pixels = to_doubles(x);
  const Dims pooled{std::ssize(regions) / 5, shape[1], bins[0], bins[1]};
  std::vector<double> maxima;
  for (const double* region = regions.data(); region < regions.data() + regions.size();
       region += 5) {
    if (!(region[0] >= 0 && region[0] < static_cast<double>(shape[0])))
      fail_input("a region is in image {}, of {}", region[0], shape[0]);
    const auto bounds = [&](int axis, int64_t bin) {
      const auto corner = [&](int position) {
        return std::round(static_cast<float>(region[position]) * scale);
      };
      const float start = corner(2 - axis);
      const float step =
          std::max(corner(4 - axis) - start + 1, 1.0F) / static_cast<float>(bins[axis]);
      const auto inside = [&](float at) {
        return static_cast<int64_t>(std::fmin(std::fmax(start + at, 0), shape[2 + axis]));
      };
      return std::pair(inside(std::floor(static_cast<float>(bin) * step)),
                       inside(std::ceil(static_cast<float>(bin + 1) * step)));
    };
    for (int64_t cell = 0; cell < shape[1] * bins[0] * bins[1]; ++cell) {
      check_deadline();
      const auto [top, bottom] = bounds(0, cell / bins[1] % bins[0]);
      const auto [left, right] = bounds(1, cell % bins[1]);
      const int64_t plane = static_cast<int64_t>(region[0]) * shape[1] + cell / bins[1] / bins[0];
      double largest = top < bottom && left < right ? -INFINITY : 0;
      for (int64_t row = top; row < bottom; ++row) {
        for (int64_t column = left; column < right; ++column) {
          const double pixel = pixels[(plane * shape[2] + row) * shape[3] + column];
          if (pixel > largest || std::isnan(pixel)) largest = pixel;
        }
      }
      maxima.push_back(largest);
    }
  }
  return tensor_of_reals(x.type(), pooled, maxima);
}

Results max_roi_pool(Node& node) {
  const auto bins = node.attribute<std::vector<int64_t>>("pooled_shape");
  if (node.input(0).rank() != 4 || bins.size() != 2 || std::min(bins[0], bins[1]) < 1 ||
      std::max(bins[0], bins[1]) > 65536)
    fail_invalid("it needs an input of 4 axes, and a pooled_shape of 2 sizes from 1 to 65536");
  const auto run = [bins, scale = node.attribute("spatial_scale", 1.0F)](HostOperands in,
                                                                         const Host&) {
    return Tensors{pool_regions(Tensor::copy_of(in[0]), to_doubles(in[1]), bins, scale)};
  };
  return HostCall{{node.input(0), with_shape(node.input(1), {node.input(1).size(0), 5})}, run};
}

}  // namespace

Operators detection_operators() {
  return {
      on_host({"MaxRoiPool", 1, max_roi_pool}),
      on_host({"NonMaxSuppression", 10, non_max_suppression}),
      on_host({"RoiAlign", 10, roi_align}),
  };
}

}  // namespace tenon::ops
