// Windows over images, with a channel in each lane: depthwise convolution, pools and Winograd.
#include "backends/cpu/simd/targets.hpp"
#include "tenon/embed/lanes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/windows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

#include "backends/cpu/simd/vector.inc"

enum class Slide { depthwise, maximum, sum };

/// An operand's vectors at one channel of neighbouring pixels. The last pixel stands for any
/// beyond.
template <class V>
struct AtPixels {
  Rows<const typename V::Lane> pixels;
  int last;

  TENON_INLINE V operator()(int pixel) const { return V::load(pixels[std::min(pixel, last)]); }
};

template <class V>
struct AtAllPixels {
  V value;

  TENON_INLINE V operator()(int /*pixel*/) const { return value; }
};

/// Adds the bias to the sums of the pixels from `pixel` on, of which `existing` are in the image,
/// and finishes them.
template <class V, int count, class T>
TENON_INLINE void finish_pixels(V (&sums)[count], const T* bias, const Finish<T>& finish,
                                int64_t pixel, int existing, int64_t channel) {
  adjust_all(sums, ir::Function::add, AtAllPixels<V>{V::load(bias + channel)});
  for (const Adjustment<T>& adjustment : finish.adjustments) {
    const Rows<const T> operand = finish.operand_of(adjustment);
    if (operand.stride == 0) {
      const V value =
          adjustment.is_uniform ? V::all(*operand.data) : V::load(operand.data + channel);
      adjust_all(sums, adjustment.function, AtAllPixels<V>{value});
    } else {
      adjust_all(sums, ir::Function::add, AtPixels<V>{operand.from(pixel, channel), existing - 1});
    }
  }
  clamp_all(sums, finish);
}

template <Slide kind, class V, class T>
TENON_INLINE V with_tap(const V& total, const T* source, const V& weight) {
  if constexpr (kind == Slide::depthwise) return mul_add(V::load(source), weight, total);
  return kind == Slide::sum ? total + V::load(source) : maximum(total, V::load(source));
}

/// The taps of a depthwise convolution with no dilation, for the outputs whose windows start at
/// input `left`. Each input is loaded once for all the windows that hold it.
template <int taps, int stride, bool is_inside, class V, int pixels, class T>
TENON_INLINE void add_shared_taps(V (&totals)[pixels], const SlideCall<T>& call, int64_t left,
                                  int64_t channel) {
  const T* row_weights = call.weights + channel;
  for (int64_t row = 0; row < call.image_rows; ++row) {
    V weights[taps];
    TENON_UNROLL for (V& weight : weights) weight =
        V::load(std::exchange(row_weights, row_weights + call.channels));
    const T* source = call.image[row] + left * call.pixel_stride + channel;
    TENON_UNROLL for (int i = 0; i < (pixels - 1) * stride + taps;
                      ++i, source += call.pixel_stride) {
      if (!is_inside &&
          static_cast<std::uint64_t>(left + i) >= static_cast<std::uint64_t>(call.width))
        continue;
      const V input = V::load(source);
      TENON_UNROLL for (int p = 0; p < pixels; ++p) {
        const int tap = i - p * stride;
        if (tap >= 0 && tap < taps) totals[p] = mul_add(input, weights[tap], totals[p]);
      }
    }
  }
}

/// Adds the taps of a common window: 3, 5 or 7 wide, or 3 wide with stride 2. Returns false, having
/// done nothing, for any other.
template <bool is_inside, class V, int pixels, class T>
TENON_INLINE bool add_usual_taps(V (&totals)[pixels], const SlideCall<T>& call, int64_t left,
                                 int64_t channel) {
  if constexpr (pixels > 1 && V::size >= 4 && sizeof(T) == 4) {
    const auto is = [&](int taps, int stride) {
      return call.taps == taps && call.stride == stride && call.dilation == 1;
    };
    if (is(3, 1)) return add_shared_taps<3, 1, is_inside>(totals, call, left, channel), true;
    if (is(3, 2)) return add_shared_taps<3, 2, is_inside>(totals, call, left, channel), true;
    if (is(5, 1)) return add_shared_taps<5, 1, is_inside>(totals, call, left, channel), true;
    if (is(7, 1)) return add_shared_taps<7, 1, is_inside>(totals, call, left, channel), true;
  }
  return false;
}

/// `pixels` neighbouring outputs from `x`. Unless `is_inside`, some taps are in the padding.
template <Slide kind, class V, int pixels, bool is_inside, class T>
TENON_INLINE void slide_block(const SlideCall<T>& call, int64_t x) {
  const int64_t channels = call.channels;
  const int64_t pixel_step = call.stride * call.pixel_stride;
  const int64_t tap_step = call.dilation * call.pixel_stride;
  const int64_t left = x * call.stride - call.padding;
  const auto width = static_cast<std::uint64_t>(call.width);
  const Rows<T> target = call.target.from(x, 0);
  for (int64_t channel = 0; channel < channels; channel = next_block(channel, V::size, channels)) {
    V totals[pixels];
    TENON_UNROLL for (int p = 0; p < pixels; ++p) totals[p] =
        V(kind == Slide::maximum ? identity<ir::Reduction::maximum> : 0);
    const T* weights = kind == Slide::depthwise ? call.weights + channel : nullptr;
    bool is_summed = false;
    if constexpr (kind == Slide::depthwise)
      is_summed = add_usual_taps<is_inside>(totals, call, left, channel);
    for (int64_t row = 0; !is_summed && row < call.image_rows; ++row) {
      const T* source = call.image[row] + left * call.pixel_stride + channel;
      std::uint64_t position = left;  // Wraps round to a large number left of the image.
      for (int64_t tap = 0; tap < call.taps; ++tap, source += tap_step, position += call.dilation) {
        V weight(0);
        if constexpr (kind == Slide::depthwise)
          weight = V::load(std::exchange(weights, weights + channels));
        const bool is_whole =
            is_inside || (position < width && position + (pixels - 1) * call.stride < width);
        if (is_whole) {
          TENON_UNROLL for (int p = 0; p < pixels; ++p) totals[p] =
              with_tap<kind>(totals[p], source + p * pixel_step, weight);
          continue;
        }
        TENON_UNROLL for (int p = 0; p < pixels; ++p) {
          if (position + p * call.stride < width)
            totals[p] = with_tap<kind>(totals[p], source + p * pixel_step, weight);
        }
      }
    }
    if constexpr (kind == Slide::depthwise)
      finish_pixels(totals, call.bias, call.finish, x, pixels, channel);
    TENON_UNROLL for (int p = 0; p < pixels; ++p) totals[p].store(target[p] + channel);
  }
}

/// The outputs [first, last), and perhaps some before them again; there are at least `pixels` in
/// the row.
template <Slide kind, class V, int pixels, class T>
HWY_NOINLINE void slide_range(const SlideCall<T>& given, int64_t first, int64_t last) {
  const SlideCall<T> call =
      given;  // A copy, since the compiler must reread `given` after each store.
  const int64_t reach = (pixels - 1) * call.stride + (call.taps - 1) * call.dilation;
  for (; first < last; first += pixels) {
    const int64_t x = std::min(first, call.outputs - pixels);
    const int64_t left = x * call.stride - call.padding;
    if (left >= 0 && left + reach < call.width) {
      slide_block<kind, V, pixels, true>(call, x);
    } else {
      slide_block<kind, V, pixels, false>(call, x);
    }
  }
}

// Eight accumulators hide the latency of a multiply-add: eight pixels, or two vectors of four.
template <Slide kind, class D, class T>
void slide_with(const SlideCall<T>& call) {
  const int64_t outputs = call.outputs;
  if (outputs < 4) return slide_range<kind, Vector<D>, 1>(call, 0, outputs);
  const int64_t rest = outputs % 8 <= 4 || outputs < 8 ? outputs % 8 : 0;
  slide_range<kind, Vector<D>, 8>(call, 0, outputs - rest);
  if (call.channels >= 2 * lanes_of<D>)
    return slide_range<kind, Vector<D, 2>, 4>(call, outputs - rest, outputs);
  slide_range<kind, Vector<D>, 4>(call, outputs - rest, outputs);
}

template <Slide kind, class T>
void slide(const SlideCall<T>& call) {
  if (call.channels >= lanes<T>) return slide_with<kind, Full<T>>(call);
  if constexpr (lanes < T >> 8 && kind == Slide::depthwise) {
    if (call.channels >= 8) return slide_with<kind, hn::CappedTag<T, 8>>(call);
  }
  if (call.channels >= 4) return slide_with<kind, hn::CappedTag<T, 4>>(call);
  slide_with<kind, Single<T>>(call);
}

template <class T>
void install(DenseRoutines<T>& routines) {
  routines.depthwise = slide<Slide::depthwise, T>;
  routines.maximum_pool = slide<Slide::maximum, T>;
  routines.sum_pool = slide<Slide::sum, T>;
}

using V = Vector<Full<float>>;
constexpr double near = winograd_near;
constexpr double far = winograd_far;

/// Multiplies six inputs by the polynomials that vanish at all points but one: 0, +-near, +-far,
/// infinity. It uses near^2 = 1/2 and far^2 = 2.
TENON_INLINE void winograd_expand(V (&d)[6]) {
  const V near_even = mul_add(d[2], V(-2), d[4]);
  const V near_odd = mul_add(d[1], V(-2), d[3]);
  const V far_even = mul_add(d[2], V(-0.5), d[4]);
  const V far_odd = mul_add(d[1], V(-0.5), d[3]);
  d[0] = mul_add(d[2], V(-2.5), d[0] + d[4]);
  d[5] = mul_add(d[3], V(-2.5), d[1] + d[5]);
  d[1] = mul_add(near_odd, V(near), near_even);
  d[2] = mul_add(near_odd, V(-near), near_even);
  d[3] = mul_add(far_odd, V(far), far_even);
  d[4] = mul_add(far_odd, V(-far), far_even);
}

/// Output i is the sum of point^i times the product at that point. They replace m[0] to m[3].
TENON_INLINE void winograd_contract(V (&m)[6]) {
  const V near_sum = m[1] + m[2];
  const V far_sum = m[3] + m[4];
  const V near_difference = (m[1] - m[2]) * V(near);
  const V far_difference = (m[3] - m[4]) * V(far);
  m[0] = m[0] + near_sum + far_sum;
  m[1] = near_difference + far_difference;
  m[2] = mul_add(near_sum, V(0.5), far_sum + far_sum);
  m[3] = mul_add(near_difference, V(0.5), mul_add(far_difference, V(2), m[5]));
}

template <bool is_whole>
TENON_INLINE void winograd_input_of(const Patch<const float> patch, Rows<float> target,
                                    int64_t channels) {
  for (int64_t channel = 0; channel < channels; channel = next_block(channel, V::size, channels)) {
    V square[6][6];
    for (int y = 0; y < 6; ++y) {
      const float* pixel = patch.origin + (y - patch.top) * patch.row_stride -
                           patch.left * patch.pixel_stride + channel;
      V line[6];
      TENON_UNROLL for (int x = 0; x < 6; ++x) {
        const bool exists =
            is_whole || (y >= patch.top && y < patch.bottom && x >= patch.left && x < patch.right);
        line[x] = exists ? V::load(pixel + x * patch.pixel_stride) : V(0);
      }
      winograd_expand(line);
      TENON_UNROLL for (int x = 0; x < 6; ++x) square[x][y] = line[x];
    }
    for (int x = 0; x < 6; ++x) {
      V line[6];
      TENON_UNROLL for (int y = 0; y < 6; ++y) line[y] = square[x][y];
      winograd_expand(line);
      TENON_UNROLL for (int y = 0; y < 6; ++y) line[y].store(target[6 * y + x] + channel);
    }
  }
}

void winograd_input(const Patch<const float>& patch, Rows<float> target, int64_t channels) {
  if (patch.bottom - patch.top == 6 && patch.right - patch.left == 6)
    return winograd_input_of<true>(patch, target, channels);
  winograd_input_of<false>(patch, target, channels);
}

void winograd_output(Rows<const float> source, const float* bias, const Patch<float>& given,
                     int64_t channels, const Finish<float>& given_finish, int64_t width) {
  const Patch<float> patch = given;
  const Finish<float> finish = given_finish;
  for (int64_t channel = 0; channel < channels; channel = next_block(channel, V::size, channels)) {
    V square[4][6];
    for (int x = 0; x < 6; ++x) {
      V line[6];
      TENON_UNROLL for (int y = 0; y < 6; ++y) line[y] = V::load(source[6 * y + x] + channel);
      winograd_contract(line);
      TENON_UNROLL for (int y = 0; y < 4; ++y) square[y][x] = line[y];
    }
    for (int y = 0; y < patch.bottom; ++y) {
      V line[6];
      TENON_UNROLL for (int x = 0; x < 6; ++x) line[x] = square[y][x];
      winograd_contract(line);
      V values[4];
      TENON_UNROLL for (int x = 0; x < 4; ++x) values[x] = line[x];
      finish_pixels(values, bias, finish, y * width, patch.right, channel);
      TENON_UNROLL for (int x = 0; x < 4; ++x) {
        if (x < patch.right)
          values[x].store(patch.origin + y * patch.row_stride + x * patch.pixel_stride + channel);
      }
    }
  }
}

}  // namespace

void install_windows(Isa& isa) {
  install(isa.f32);
  install(isa.f64);
  isa.graph.winograd_input = winograd_input;
  isa.graph.winograd_output = winograd_output;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_DEFINE_INSTALLER(install_windows)
#endif
