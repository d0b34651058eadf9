// With stride s and dilation d, input i and tap t add to the output i s + t d. So the outputs q s +
// r of one phase r are an ordinary convolution, with the taps whose t d % s is r.
#include "ir/transposed_convolution.hpp"

#include <algorithm>
#include <numeric>

#include "base/deadline.hpp"
#include "ir/composites.hpp"

namespace tenon::ir {
namespace {

/// Neighbouring phases that read the same inputs, and so can be the filters of one convolution.
/// Padding a phase with zero taps to fit another band would spread NaN, since 0 * NaN is NaN.
struct Band {
  int64_t first_phase;
  int64_t phases;
  int64_t taps = 0;      ///< With no taps, these outputs are just the bias.
  int64_t last_tap = 0;  ///< Of the first phase.
};

/// How one spatial axis is computed: as blocks of `stride` outputs, of which the crop is a part.
struct Layout {
  Window given;
  std::vector<Band> bands;
  int64_t tap_step;
  int64_t first_block;
  Size blocks;

  /// For block q, the first input that the band reads is q - reach.
  int64_t reach(const Band& band) const { return band.last_tap * given.dilation / given.stride; }

  Window window(const Band& band) const {
    return {.taps = band.taps,
            .dilation = tap_step * given.dilation / given.stride,
            .padding = reach(band) - first_block};
  }
};

/// The bands cover all phases, in order. The taps of a phase are `tap_step` apart.
std::vector<Band> bands_of(const Window& given, int64_t tap_step) {
  std::vector<Band> with_taps;
  const int64_t end = std::min(given.taps, tap_step);
  for (int64_t tap = 0; tap < end; tap += with_taps.back().phases) {
    check_deadline();
    const int64_t taps = ceil_divide(given.taps - tap, tap_step);
    const int64_t last_tap = tap + (taps - 1) * tap_step;
    const int64_t phases = given.dilation > 1 ? 1 : std::min(given.taps - last_tap, end - tap);
    with_taps.push_back({tap * given.dilation % given.stride, phases, taps, last_tap});
  }
  std::ranges::sort(with_taps, {}, &Band::first_phase);

  std::vector<Band> bands;
  int64_t next = 0;
  for (const Band& band : with_taps) {
    if (next < band.first_phase) bands.push_back({next, band.first_phase - next});
    bands.push_back(band);
    next = band.first_phase + band.phases;
  }
  if (next < given.stride) bands.push_back({next, given.stride - next});
  return bands;
}

Layout layout_of(const Window& given, const Crop& crop) {
  const int64_t tap_step = given.stride / std::gcd(given.stride, given.dilation);
  Layout layout{given, bands_of(given, tap_step), tap_step, crop.start / given.stride, 0};
  for (const Band& band : layout.bands) {
    if (band.taps > 0) layout.first_block = std::min(layout.first_block, layout.reach(band));
  }
  layout.blocks = ceil_divide(crop.length + crop.start, Size(given.stride)) - layout.first_block;
  return layout;
}

struct Phases {
  Value x;        ///< [n, spatial..., channels]
  Value weights;  ///< [groups, channels / groups, filters / groups, taps...]
  Value bias;     ///< [groups, filters / groups], or empty.
  std::vector<Layout> axes;

  /// [groups, taps..., channels / groups, phases..., filters / groups], with the taps reversed.
  Value weights_of(const std::vector<Band>& bands) const {
    View view{Shape(3, 0), {{0}}};
    Shape shape{weights.size(0)};
    for (int i = 0; i < std::ssize(axes); ++i) {
      view.start.emplace_back(bands[i].last_tap);
      view.axes.push_back({3 + i, -axes[i].tap_step});
      shape.emplace_back(bands[i].taps);
    }
    view.axes.push_back({1});
    shape.push_back(weights.size(1));
    for (int i = 0; i < std::ssize(axes); ++i) {
      view.axes.push_back({3 + i});
      shape.emplace_back(bands[i].phases);
    }
    view.axes.push_back({2});
    shape.push_back(weights.size(2));
    return x.builder().add(view, {weights}, {weights.type(), shape});
  }

  /// The outputs of one band on each axis: [n, blocks..., groups, phases..., filters / groups].
  Value outputs_of(const std::vector<Band>& bands) const {
    const int count = static_cast<int>(axes.size());
    std::vector<Window> windows;
    Shape blocks;
    Shape filters{weights.size(0)};
    Value start = bias;
    for (int i = 0; i < count; ++i) {
      windows.push_back(axes[i].window(bands[i]));
      blocks.push_back(axes[i].blocks);
      filters.emplace_back(bands[i].phases);
      if (start) start = unsqueeze(start, 1);
    }
    filters.push_back(weights.size(2));
    if (std::ranges::count(bands, 0, &Band::taps) > 0) {
      Shape shape{x.size(0)};
      shape.insert(shape.end(), blocks.begin(), blocks.end());
      shape.insert(shape.end(), filters.begin(), filters.end());
      return broadcast_to(start ? start : x.builder().literal(0, x.type()), shape);
    }
    if (start) start = flatten(broadcast_to(start, filters), 0, count + 2);
    const Value taps = flatten(weights_of(bands), count + 2, 2 * count + 3);
    return unflatten(convolve(x, taps, start, windows, blocks), -1, filters);
  }

  /// [n, block, phase, block, phase, ..., groups, filters / groups], with only the `chosen` bands
  /// on the first axes.
  // NOLINTNEXTLINE(misc-no-recursion): each call takes one more axis.
  Value interleaved(std::vector<Band> chosen = {}) const {
    const int count = static_cast<int>(axes.size());
    const int axis = static_cast<int>(chosen.size());
    if (axis == count) {
      Axes order{0};
      for (int i = 0; i < count; ++i) order.insert(order.end(), {1 + i, count + 2 + i});
      order.insert(order.end(), {count + 1, 2 * count + 2});
      return permute(outputs_of(chosen), order);
    }
    Values parts;
    for (const Band& band : axes[axis].bands) {
      chosen.push_back(band);
      parts.push_back(interleaved(chosen));
      chosen.pop_back();
    }
    return concat(parts, 2 + 2 * axis);
  }
};

}  // namespace

Value convolve_transposed(const Value& x, const Value& weights, const Value& bias,
                          const std::vector<Window>& windows, const std::vector<Crop>& crops) {
  Phases phases{x, weights, bias, {}};
  Shape shape{x.size(0)};
  for (size_t i = 0; i < windows.size(); ++i) {
    phases.axes.push_back(layout_of(windows[i], crops[i]));
    shape.push_back(phases.axes[i].blocks * windows[i].stride);
  }
  shape.push_back(weights.size(0) * weights.size(2));

  Value y = reshape(phases.interleaved(), shape);
  for (int i = 0; i < std::ssize(windows); ++i) {
    const int64_t skipped = crops[i].start - phases.axes[i].first_block * windows[i].stride;
    y = slice(y, 1 + i, skipped, crops[i].length);
  }
  return y;
}

}  // namespace tenon::ir
