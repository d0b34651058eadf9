// What the host tells the product, convolution and attention kernels. Both sides include it.
#pragma once

#ifdef __CUDACC__
#define TENON_ON_BOTH_SIDES __device__
#else
#define TENON_ON_BOTH_SIDES
#endif

namespace tenon::cuda {

inline constexpr int most_stack_axes = 4;
inline constexpr int most_spatial_axes = 3;
inline constexpr int most_epilogue_extras = 11;

/// An operand tile's rows are this deep, so each spans all the banks of shared memory.
inline constexpr int tile_depth = 32;
/// Padding after each row of a tile of sums, so that rows start in different banks.
inline constexpr int sum_padding = 8;

/// The same for 16-bit operands.
inline constexpr int half_tile_depth = 64;

/// A kernel's `halves` has a bit for each operand of its node that is 16 bits, and this one for the
/// result.
inline constexpr int result_tensor = 15;
/// For the result of a norm that follows.
inline constexpr int norm_tensor = 14;

/// How two floats are multiplied. Sums are always float32.
enum class Arithmetic {
  plain,       ///< Without tensor cores.
  split_tf32,  ///< As three products of TF32 parts, which is as accurate.
  tf32,
  fp16,
  bf16,
};

/// n / value = (n + the high half of n * multiplier) >> shift, for 0 <= n < 2^31.
struct Divisor {
  int value;
  unsigned multiplier;
  int shift;
};

/// Matrices that are numbered in row-major order along up to `most_stack_axes` axes. Strides are in
/// elements, and are zero along an axis that is broadcast.
struct Matrices {
  void* data;
  long long stack_strides[most_stack_axes];
  long long row_stride;
  long long column_stride;
  bool has_quads;   ///< Each row is a whole number of aligned groups of four adjacent elements.
  bool has_octets;  ///< The same for groups of eight, aligned to 16 bytes.
};

/// How a code gives its value, as in ir::WeightFormat.
enum class Decoding { integer, table, float16, bfloat16 };

/// Narrow weights, as plan::NarrowMatrices packs them: words[column][word] and
/// scales[column][block].
struct Codes {
  /// A column is padded to a whole number of runs of this many terms, and no run has two blocks.
  static constexpr int run = 16;

  const unsigned* words;
  const float* scales;
  const float* zeros;
  const float* table;
  float zero;  ///< For all, unless the kernel `has_zeros`.
  int column_words;
  int blocks;
  Divisor block;
  int matrix_columns;  ///< From one matrix of the stack to the next.
};

/// Weights that were rounded to 16 bits lie as tiles[matrix][depth / 64][column][64], so that a
/// block copies its tile as it is. Both sides are padded with zeros, the columns to this many.
inline constexpr int half_column_unit = 32;

/// Where a column is among those of a tile. Tensor cores give a lane two columns of every eight,
/// and in this order those are eight adjacent ones of the result. It is its own inverse.
TENON_ON_BOTH_SIDES constexpr int tile_column(int column) {
  return (column & ~30) | (column & 6) << 2 | (column & 24) >> 2;
}

/// Where depth k of a row is in a tile of halves. It is Hopper's 128-byte swizzle.
TENON_ON_BOTH_SIDES constexpr int half_tile_offset(int row, int k) {
  return row * half_tile_depth + (k ^ (row & 7) * 8);
}

/// The shape of a stack of results.
struct StackShape {
  Divisor stack[most_stack_axes];  ///< Innermost first.
  int rows;
  int columns;
};

/// result = epilogue(sum + bias, extras...)
struct Finish {
  Matrices result;
  Matrices bias;
  Matrices extras[most_epilogue_extras];
};

/// Tap t of output o reads position o * stride + t * dilation - padding, if that is below `inputs`.
struct Slide {
  Divisor outputs;
  Divisor taps;
  int stride;
  int dilation;
  int padding;
  int inputs;
  long long input_stride;
};

/// a[rows, depth] times the transpose of b[columns, depth]. In a convolution, a row is an output
/// pixel, the depth runs over taps and then channels, and `a` has a row for each image.
struct ProductArguments {
  StackShape shape;
  int depth;
  Matrices a;
  Matrices b;
  Codes codes;  ///< In the place of `b`, if the kernel's `code_bits` is not zero.
  Slide slides[most_spatial_axes];
  Divisor channels;
  /// Where narrow groups of a convolution are multiplied as one, the size of each.
  Divisor group_channels;
  Divisor group_filters;

  Divisor row_tiles;
  Divisor column_tiles;
  /// Where blocks share a sum, each takes this much of the depth, and leaves its part in
  /// parts[part][matrix][row][column], whose rows are rounded up to quads.
  int part_depth;
  int part_count;
  long long part_stride;
  float* parts;

  Finish finish;
};

enum class Norm { none, root_mean_square, centred };

struct NormArguments {
  Matrices result;
  const float* scale;
  const float* bias;
  const float* epsilon;
};

/// A job is one part of one tile. Jobs that follow one another share the larger operand.
struct HalfProductArguments {
  ProductArguments product;
  Divisor matrices;
  int jobs;
  bool are_rows_inner;
  NormArguments norm;
};

/// `b` is weights[taps][filters]. The taps are taken in groups of adjacent ones, which `depth` and
/// the last slide count. A line is the output pixels along the last spatial axis.
struct DepthwiseArguments {
  ProductArguments product;
  Divisor channel_filters;
  /// The digits of a thread's number, lowest first. The near ones make a block read a compact
  /// patch.
  Divisor near_quads, near_lines, far_quads, runs;
  int lines;
};

/// softmax(scale q k' + mask) v, for q[rows, depth], k[keys, depth] and v[keys, columns].
struct AttentionArguments {
  StackShape shape;
  int depth;
  int keys;
  Divisor row_tiles;
  Divisor batch_heads;  ///< For half_attention.cu.
  Matrices q;
  Matrices k;
  Matrices v;
  Matrices mask;
  Matrices result;
  const float* scale;
  Matrices ends;  ///< Of int32, as in ir::Attention. Its data is null if there are none.
  int window;
  float cap;
  bool drops_nan;

  /// Where blocks share a query's keys, each takes this many, and leaves a `PartialSoftmax` in
  /// parts[matrix][row][part].
  int part_keys;
  int part_count;
  int matrices;
  void* parts;
  unsigned* finished_parts;  ///< For few_queries.cu: a counter for each query.
};

/// The sums over some keys of weight and of weight * value, where weight = exp(score - largest).
template <int width>
struct alignas(16) PartialSoftmax {
  float values[width];
  float largest;
  float total;
};

}  // namespace tenon::cuda
