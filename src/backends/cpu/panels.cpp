#include "backends/cpu/panels.hpp"

namespace tenon::cpu {
namespace {

// What a block may count on keeping in each cache. Current cores have 32 KiB and 512 KiB or more.
constexpr int64_t first_cache_bytes = 20 * 1024;
constexpr int64_t second_cache_bytes = 256 * 1024;
// Beyond this depth a panel and a block of rows no longer share the second-level cache.
constexpr int64_t deepest_pass = 1024;
constexpr int64_t widest_block = 256;

}  // namespace

template <class T>
Rows<const T> pack_panels(const DenseRoutines<T>& routines, Unpacked<T> b, int64_t depth,
                          int64_t columns, T* target) {
  const int64_t width = routines.panel_width;
  for (int64_t column = 0; column < columns; column += width) {
    const int64_t count = std::min(width, columns - column);
    const Rows<T> panel{target + column * depth, round_up(count, routines.lanes)};
    const T* source = b.data + column * b.column_stride;
    if (count < width) std::fill_n(panel.data, depth * width, 0);
    if (b.column_stride == 1) {
      for (int64_t k = 0; k < depth; ++k) copy_few(source + k * b.depth_stride, panel[k], count);
    } else if (b.depth_stride == 1) {
      routines.transpose({source, b.column_stride}, panel, count, depth);
    } else {
      for (int64_t k = 0; k < depth; ++k) {
        for (int64_t n = 0; n < count; ++n)
          panel[k][n] = source[k * b.depth_stride + n * b.column_stride];
      }
    }
  }
  return {target, depth * width};
}

template <class T>
prepare::Packing in_panels(const DenseRoutines<T>& routines, int64_t matrices, int64_t depth,
                           const Dims& weights) {
  const int64_t columns = weights.back();
  const size_t last = weights.size() - 1;
  // One matrix is read where it is, even if it is transposed.
  const bool takes_strides = matrices == 1 && weights[last - 1] == depth;
  const auto pack = [=, &routines](std::span<const TensorView> values, const TensorView& packed) {
    const TensorView& b = values[0];
    for (int64_t i = 0; i < matrices; ++i) {
      pack_panels<T>(
          routines,
          {b.as<T>() + i * depth * columns, takes_strides ? b.strides[last - 1] : columns,
           takes_strides ? b.strides[last] : 1},
          depth, columns, packed.as<T>() + i * packed.strides[0]);
    }
  };
  return {
      .layout = formatted("compact panels of {} x {}", matrices, depth),
      .type = element_type_of<T>(),
      .shape = {matrices, ceil_divide(columns, routines.panel_width), depth, routines.panel_width},
      .pack = pack,
      .takes_strides = takes_strides};
}

Blocking::Blocking(const Problem& problem, const Workers& workers) : problem_(problem) {
  const auto [stack, rows, columns, depth, panel_width, bytes, packs_each_block, goes_down] =
      problem;
  const int64_t pass = std::clamp<int64_t>(depth, 1, deepest_pass);
  // Small weights stay in the second-level cache, and a block's rows in the first. Large ones come
  // from memory once for each block of rows, which should then be as tall as the second allows.
  const bool weights_stay = depth * columns * bytes <= second_cache_bytes && !packs_each_block;
  const int64_t short_block = std::max<int64_t>(
      first_cache_bytes / ((pass + std::min(columns, widest_block)) * bytes), 4 * product_rows);
  height_ = block_size(
      rows, weights_stay ? short_block : second_cache_bytes / ((pass + 64) * bytes), product_rows);
  width_ =
      block_size(columns, weights_stay || rows < product_rows ? widest_block : 64, panel_width);

  const double cost =
      static_cast<double>(stack * (rows + 2)) * static_cast<double>(columns * depth) / 16;
  const int64_t wanted = task_count(workers, cost);
  while (stack * ceil_divide(rows, height_) * ceil_divide(columns, width_) < wanted) {
    if (width_ > panel_width && (width_ > height_ || !weights_stay)) {
      width_ = round_up(width_ / 2, panel_width);
    } else if (height_ > 2 * product_rows) {
      height_ = round_up(height_ / 2, product_rows);
    } else {
      break;
    }
  }
}

template <class T>
void multiply(const DenseRoutines<T>& routines, const ProductCall<T>& call) {
  // Between passes the running total is kept in c, which rules passes out if c holds the bias.
  const bool can_pause = call.depth <= embed::span_terms && call.bias.data != call.c.data;
  if (call.depth <= deepest_pass || call.pieces.data != nullptr || call.rows <= product_rows ||
      !can_pause) {
    return routines.product(call);
  }
  const int64_t step = block_size(call.depth, deepest_pass, embed::block_terms);
  ProductCall<T> pass = call;
  for (int64_t k = 0; k < call.depth; k += step) {
    const bool is_last = k + step >= call.depth;
    pass.depth = std::min(step, call.depth - k);
    pass.a = call.a.from(0, k);
    pass.first_term = k;
    pass.bias = is_last ? call.bias : Rows<const T>();
    pass.finish = is_last ? call.finish : Finish<T>();
    routines.product(pass);
    pass.earlier = call.c;
  }
}

template Rows<const float> pack_panels(const DenseRoutines<float>&, Unpacked<float>, int64_t,
                                       int64_t, float*);
template Rows<const double> pack_panels(const DenseRoutines<double>&, Unpacked<double>, int64_t,
                                        int64_t, double*);
template prepare::Packing in_panels(const DenseRoutines<float>&, int64_t, int64_t, const Dims&);
template prepare::Packing in_panels(const DenseRoutines<double>&, int64_t, int64_t, const Dims&);
template void multiply(const DenseRoutines<float>&, const ProductCall<float>&);
template void multiply(const DenseRoutines<double>&, const ProductCall<double>&);

}  // namespace tenon::cpu
