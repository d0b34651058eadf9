// A query's softmax over some of the keys, and how several of those become its result.
// Settings: column_blocks (of 32), is_capped, has_half_cache.
#pragma once

#include "matrices.cuh"

namespace tenon::cuda {

constexpr int width = 32 * column_blocks;
using Partial = PartialSoftmax<width>;

/// The keys [first, last).
struct KeyRange {
  int first;
  int last;

  __device__ bool has(int key) const { return key >= first && key < last; }
};

struct Head {
  Matrix q, k, v, mask, result, ends;
  float scale;

  __device__ Head(const AttentionArguments& in, const StackIndex& index)
      : q(index.of(in.q, is_half(0))),
        k(index.of(in.k, has_half_cache)),
        v(index.of(in.v, has_half_cache)),
        mask(index.of(in.mask)),
        result(index.of(in.result, is_half(result_tensor))),
        ends(index.of(in.ends)),
        scale(*in.scale) {}

  __device__ KeyRange seen_by(const AttentionArguments& in, int row) const {
    if (in.ends.data == nullptr) return {0, in.keys};
    const int end = *static_cast<const int*>(ends.at(row, 0).address);
    return {in.window == 0 ? 0 : max(end - in.window, 0), end};
  }

  __device__ float logit(const AttentionArguments& in, float product, float added) const {
    if (!is_capped) return fmaf(product, scale, added);
    return fmaf(in.cap, tanhf(product * scale / in.cap), added);
  }
};

/// Every warp of the block gets the same answer.
__device__ inline KeyRange seen_by_any(const AttentionArguments& in, const Head& head,
                                       int first_row, int rows) {
  KeyRange any{in.keys, 0};
  for (int row = threadIdx.x % 32; row < rows; row += 32) {
    const KeyRange own = head.seen_by(in, first_row + row);
    any = {min(any.first, own.first), max(any.last, own.last)};
  }
  for (int distance = 16; distance > 0; distance /= 2)
    any = {min(any.first, __shfl_xor_sync(~0U, any.first, distance)),
           max(any.last, __shfl_xor_sync(~0U, any.last, distance))};
  return any;
}

/// exp(score - largest), which is zero for a masked key even if all so far are masked.
__device__ inline float weight_of(float score, float largest) {
  return expf(score - (largest == -INFINITY ? 0.0F : largest));
}

/// One element of the result, without the tensor cores.
__device__ inline float attend_plainly(const AttentionArguments& in, const Head& head, int row,
                                       int column) {
  float largest = -INFINITY;
  float total = 0;
  float sum = 0;
  const KeyRange seen = head.seen_by(in, row);
#pragma unroll 1
  for (int key = seen.first; key < seen.last && !is_nan(total); ++key) {
    float product = 0;
#pragma unroll 1
    for (int d = 0; d < in.depth; ++d)
      product = fmaf(*head.q.at(row, d), *head.k.at(key, d), product);
    const float score = head.logit(in, product, *head.mask.at(row, key));
    const float decay = weight_of(largest, fmaxf(largest, score));
    largest = fmaxf(largest, score);
    const float weight = weight_of(score, largest);
    total = fmaf(total, decay, weight);
    sum = fmaf(sum, decay, weight * *head.v.at(key, column));
  }
  return in.drops_nan && !(total > 0) ? 0.0F : sum / total;
}

/// Four columns of the sum of some partials.
struct MergedQuad {
  Quad values = {};
  float largest = -INFINITY;
  float total = 0;

  __device__ MergedQuad(const Partial* partials, int count, int stride, int column) {
#pragma unroll 8
    for (int i = 0; i < count; ++i) largest = fmaxf(largest, partials[i * stride].largest);
#pragma unroll 8
    for (int i = 0; i < count; ++i) {
      const Partial& partial = partials[i * stride];
      const float decay = weight_of(partial.largest, largest);
      const Quad quad = quad_at(partial.values + column);
      total = fmaf(partial.total, decay, total);
#pragma unroll
      for (int j = 0; j < 4; ++j) values.at[j] = fmaf(quad.at[j], decay, values.at[j]);
    }
  }

  __device__ void store(Partial& partial, int column) const {
    quad_at(partial.values + column) = values;
    if (column > 0) return;
    partial.largest = largest;
    partial.total = total;
  }

  /// Writes the result, once the partials cover all the keys. With no keys, the result is zero.
  __device__ Quad write(const AttentionArguments& in, const Head& head, int row, int column,
                        KeyRange seen) const {
    const bool sees_none = seen.last == 0 || (in.drops_nan && !(total > 0));
    Quad quad;
#pragma unroll
    for (int j = 0; j < 4; ++j) quad.at[j] = sees_none ? 0.0F : values.at[j] / total;
    head.result.write(row, column, in.shape.columns, quad);
    return quad;
  }

  /// The same after tensor cores, whose split operands turn an infinity into NaN.
  __device__ void finish(const AttentionArguments& in, const Head& head, int row,
                         int column) const {
    const Quad quad = write(in, head, row, column, head.seen_by(in, row));

    // A query with every key masked is rightly NaN.
    if (is_finite(quad.at[0] + quad.at[1] + quad.at[2] + quad.at[3] + total) || total == 0) return;
#pragma unroll 1
    for (int j = column; j < min(column + 4, in.shape.columns); ++j)
      head.result.at(row, j).set(attend_plainly(in, head, row, j));
  }
};

/// Where blocks share a query's keys, these are its `part_count` partials.
__device__ inline Partial* parts_of(const AttentionArguments& in, int matrix, int row) {
  return static_cast<Partial*>(in.parts) + (1LL * matrix * in.shape.rows + row) * in.part_count;
}

}  // namespace tenon::cuda
