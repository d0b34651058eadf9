// A convolution in which each filter reads one channel. A thread takes four filters of a run of
// pixels along the last spatial axis, so that it loads once what their windows share.
//
// Settings: spatial_rank, run, line_taps, line_stride, a_has_quads, stack_rank, extra_count.
#include "finish.cuh"

namespace tenon::cuda {

constexpr int last = spatial_rank - 1;
constexpr int span = (run - 1) * line_stride + line_taps;

/// What four filters read of one pixel. With quads, `pixel` is already at their channels.
__device__ inline Vector<unsigned, 4> channels_of(const DepthwiseArguments& in, Pointer pixel,
                                                  int filter) {
  if (a_has_quads) return pixel.quad_bits();
  Vector<unsigned, 4> quad;
#pragma unroll
  for (int j = 0; j < 4; ++j) {
    int channel = min(filter + j, in.product.shape.columns - 1);
    take_digit(channel, in.channel_filters);
    quad.at[j] = __float_as_uint(*(pixel + channel * in.product.a.column_stride));
  }
  return quad;
}

extern "C" __global__ void __launch_bounds__(128, span <= 14 && line_taps <= 7 ? 4 : 3)
    tenon_depthwise(TENON_ARGUMENTS(DepthwiseArguments) arguments) {
  let_next_kernel_start();
  const ProductArguments& in = arguments.product;
  const Slide& along = in.slides[last];
  int rest = blockIdx.x * blockDim.x + threadIdx.x;
  const int near_quad = take_digit(rest, arguments.near_quads);
  const int near_line = take_digit(rest, arguments.near_lines);
  const int filter =
      4 * (take_digit(rest, arguments.far_quads) * arguments.near_quads.value + near_quad);
  const int first_output = take_digit(rest, arguments.runs) * run;
  const int own_line = rest * arguments.near_lines.value + near_line;
  int image = own_line;
  int corner[spatial_rank];
#pragma unroll
  for (int axis = last; axis >= 0; --axis) {
    const Slide& slide = in.slides[axis];
    const int output = axis == last ? first_output : take_digit(image, slide.outputs);
    corner[axis] = output * slide.stride - slide.padding;
  }
  wait_for_earlier_kernels();
  if (own_line >= arguments.lines || filter >= in.shape.columns) return;

  const Pointer origin =
      Pointer{in.a.data, is_half(0)} + (image * in.a.row_stride + (a_has_quads ? filter : 0));
  const float* weights = static_cast<const float*>(in.b.data) + filter;
  Quad sums[run] = {};
#pragma unroll(span <= 6 ? 3 : 1)
  for (int group = 0; group < in.depth; ++group) {
    bool is_inside = true;
    int taps = group;
    const int first_input = corner[last] + take_digit(taps, along.taps) * along.dilation;
    Pointer pixel = origin + first_input * along.input_stride;
#pragma unroll
    for (int axis = last - 1; axis >= 0; --axis) {
      const Slide& slide = in.slides[axis];
      const int position = corner[axis] + take_digit(taps, slide.taps) * slide.dilation;
      is_inside &= static_cast<unsigned>(position) < static_cast<unsigned>(slide.inputs);
      pixel += position * slide.input_stride;
    }
    Vector<unsigned, 4> inputs[span] = {};
    const unsigned length = is_inside ? along.inputs : 0;
#pragma unroll
    for (int i = 0; i < span; ++i, pixel += along.input_stride) {
      if (static_cast<unsigned>(first_input + i) < length)
        inputs[i] = channels_of(arguments, pixel, filter);
    }
    Quad line[line_taps];
#pragma unroll
    for (int tap = 0; tap < line_taps; ++tap, weights += in.b.row_stride)
      line[tap] = quad_at(weights);
#pragma unroll
    for (int at = 0; at < span; ++at) {
      const Quad input = Pointer::quad_of(inputs[at], is_half(0) && a_has_quads);
#pragma unroll
      for (int i = 0; i < 4 * run; ++i) {
        const int tap = at - i / 4 * line_stride;
        float& sum = sums[i / 4].at[i % 4];
        if (tap >= 0 && tap < line_taps) sum = fmaf(input.at[i % 4], line[tap].at[i % 4], sum);
      }
    }
  }

  const StackIndex index(in.shape, 0);
  const int first_row = own_line * along.outputs.value + first_output;
  const int outputs = along.outputs.value - first_output;
  PendingQuad pending[run];
#pragma unroll
  for (int i = 0; i < run; ++i) pending[i].read(in, index, first_row + min(i, outputs - 1), filter);
#pragma unroll
  for (int i = 0; i < run; ++i) {
    if (i < outputs) pending[i].write(in, index, first_row + i, filter, sums[i]);
  }
}

}  // namespace tenon::cuda
