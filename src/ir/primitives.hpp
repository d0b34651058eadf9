// What a node of the IR can be. Each node has one result, whose type and shape the node records. A
// Loop has several, and a Result node stands for each.
#pragma once

#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "base/match.hpp"
#include "ir/expression.hpp"
#include "ir/size.hpp"
#include "ir/weight_formats.hpp"
#include "tensor/stored_tensor.hpp"

namespace tenon::ir {

struct Graph;

// Sources, which have no operands.

struct Input {
  int position;
};

/// A tensor of the model. Its elements have not been read.
struct Stored {
  std::shared_ptr<const StoredTensor> tensor;
};

/// A small tensor whose elements are sizes, in row-major order.
struct Sizes {
  std::vector<Size> values;
};

/// 0, 1, 2, ... as an int64 vector.
struct Iota {};

// Primitives, which every back end must run.

/// An expression at each element. Operands have the result's rank, and are broadcast along their
/// axes of size 1.
struct Map {
  Expression expression;
};

/// result[i] = x[j], where j[a] = start[a] + the sum of axes[r].step * i[r] over the result axes r
/// whose source is a. This covers permuting, slicing, broadcasting, diagonals and windows.
struct View {
  static constexpr int no_source = -1;
  struct Axis {
    int source = no_source;
    int64_t step = 1;
    friend bool operator==(const Axis&, const Axis&) = default;
  };
  std::vector<Size> start;
  std::vector<Axis> axes;
};

/// The same elements in the same row-major order.
struct Reshape {};

struct Concat {
  int axis;
};

enum class Reduction { sum, product, maximum, minimum, arg_maximum, arg_minimum };

/// Reduces the ascending `axes` to size 1. The `arg_` kinds take one axis, and give the first
/// extreme's position as an int64.
struct Reduce {
  Reduction kind;
  std::vector<int> axes;
};

/// epilogue(bias + a b, extra operands...) for a[..., m, k] and b[..., k, n]. All operands have the
/// result's rank, and are broadcast along axes of size 1 other than a's and b's last two.
struct MatMul {
  Expression epilogue;  ///< Empty for none.
  /// Its rows end in one total, so errors that are alike in all rows would add up.
  bool is_totalled = false;
};

/// (x, indices): result[i, j, k] = x[i, indices[j], k], where j stands for all axes of the indices.
/// In this and the next two, negative indices count from the end, and one out of range is an error.
struct Gather {
  int axis;
};

/// (x, indices): result[i, j, k] = x[i, indices[i, j, k], k].
struct GatherElements {
  int axis;
};

/// (x, indices, updates): x, with x[i, indices[i, j, k], k] replaced by updates[i, j, k], or
/// combined with it, in row-major order.
struct Scatter {
  int axis;
  std::optional<Reduction> combine;
};

/// Running totals along an axis, each including its own element.
struct PrefixScan {
  Reduction kind;
  int axis;
};

/// The int64 positions that sort the operand along an axis. It is stable, and NaN is largest.
struct Sort {
  int axis;
  bool descending;
};

/// (states..., sequences..., others...). Each trip gives the body the states, one slice of each
/// sequence and the others. The body gives the next states, and then any number of slices. The
/// results are the last states, which need one trip at least, and then the slices, stacked.
struct Loop {
  std::shared_ptr<const Graph> body;
  Size trips;
  int state_count;
  int sequence_count;

  bool is_sequence(std::size_t operand) const {
    return std::cmp_greater_equal(operand, state_count) &&
           std::cmp_less(operand, state_count + sequence_count);
  }
};

/// One of the results of its operand, a Loop. The Loop's own value is an empty tensor.
struct Result {
  int position;
};

// Composites, which ir/composites.cpp defines by the primitives. A back end may run them directly.

/// A sliding window along one spatial axis: tap t of output o reads o * stride + t * dilation -
/// padding. The result's shape says how many outputs there are.
struct Window {
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  Size padding = 0;
};

/// epilogue(bias + convolution, extra operands...) of x[n, spatial..., channels] with
/// weights[groups, taps..., channels / groups, filters / groups] and bias[filters]. Outside x it
/// reads zeros.
struct Conv {
  std::vector<Window> windows;
  Expression epilogue;
};

/// The sum or the maximum of the part of each window that is inside x[n, spatial..., channels].
struct Pool {
  Reduction kind;
  std::vector<Window> windows;
};

/// Along the last axis.
struct Softmax {};

/// (x, scale, bias, epsilon), along the last axis, with vectors and a scalar. Without `centred` it
/// divides by the root mean square instead.
struct LayerNorm {
  bool centred;
};

/// (q, k, v, scale, mask): softmax(scale q k + mask) v, for q[..., m, d], k[..., d, n] and
/// v[..., n, e], broadcast as in MatMul, which is how heads share their keys. The scale has one
/// element. k and v may be 16-bit floats, as a cache holds them.
///
/// A sixth operand, the int32 ends[..., m, 1] from 0 to n, says that each query sees only the keys
/// before its end. That covers causality and the lengths of sequences. A query that sees no key
/// gives zeros.
struct Attention {
  static constexpr std::size_t ends_operand = 5;

  int64_t window = 0;      ///< Unless it is 0, a query sees at most this many keys before its end.
  float cap = 0;           ///< Unless it is 0, a scaled score s becomes cap * tanh(s / cap).
  bool drops_nan = false;  ///< Whether a softmax that is NaN counts as zeros, as in PyTorch.
};

/// (x[..., p, d], rows[..., m, d], starts[..., 1, 1], n) gives [..., n, d]: x and then zeros, with
/// the rows written over that from each int64 start on. Rows that do not fit are an error. The
/// scalar n repeats the result's length, so that a device can read it from memory. The rows of a
/// 16-bit x may be float32.
///
/// A fifth operand, the int64 dropped[..., 1, 1], lets a window slide: first each row i before the
/// start becomes row i + dropped of x, which must exist. It needs m = 1 and n = p.
struct Append {
  static constexpr std::size_t dropped_operand = 4;
};

/// (x, positions, weights): result[i, j, k] = the sum over t of weights[j, t] * x[i,
/// positions[j, t], k]. The int64 positions are in range. A term of weight zero is left out, so
/// it passes on no NaN.
struct Resample {
  int axis;
};

/// (x[n, features], roots[trees], nodes[count, 4], thresholds[count], leaves[count, targets]) gives
/// [n, targets]: the trees' leaves, combined. An int64 node is {feature, next if x <= threshold,
/// next if x > threshold, next if x is NaN}. A leaf leads to itself, within `depth` steps of a
/// root.
struct Forest {
  Reduction combine;
  int depth;
};

/// (x, keys): 1 + the position of the last of the vector's keys that equals each element of x, or 0
/// if none does. NaN equals NaN here.
struct Lookup {};

/// (initial[n, states * hidden], projected[steps, n, gates * hidden], recurrence[hidden, gates *
/// hidden], bias[hidden]) gives the state after each step. ir/recurrence.hpp has the formulas.
struct Recurrent {
  /// `gru_reset_after` applies its reset gate to the product, and is the only one to read the bias.
  enum class Cell { rnn, gru, gru_reset_after, lstm };
  Cell cell;
};

/// Carries a derivative through the steps of a Recurrent. The operands are (start, changes,
/// recurrence, before, projected, sums). The last three have a row for each step and sample: the
/// state that the step found, its input, and the sums of its gates. Those of a `gru_reset_after`
/// have the bias in them, and not the input.
///
/// Forwards, `start` and `changes` are the tangents of `initial` and of `projected`, and the result
/// is the tangent of each step's state. Backwards, they are the adjoints of the last state and of
/// each step's. The result then has the adjoints of `projected` and of `before`, side by side.
struct RecurrentSweep {
  enum Operand { start, changes, recurrence, before, projected, sums, operand_count };

  Recurrent::Cell cell;
  bool is_backwards;
};

/// Groups indices[n], which address an axis of `count` positions. The int64 result has three parts:
/// the n places in the order of their indices, ties as they come; the n indices in that order,
/// counted from the front; and where each position's run starts, followed by n.
struct Segments {
  Size count;
};

/// A stretch of a graph whose rows are independent, such as a network for each edge of a mesh. The
/// body's inputs and its one output have the rows along their first axis.
struct Region {
  /// The operands that make an input of the body: data[indices], or the data as it is.
  struct Entry {
    static constexpr int direct = -1;
    int data;
    int indices = direct;
  };

  std::shared_ptr<const Graph> body;
  std::vector<Entry> entries;
  /// If set, the last two operands are x and the Segments of an index for each row. The result is
  /// x, with each row of the body's output added to the row that its index names.
  bool sums = false;

  /// Whether it sums an operand's rows as they are.
  bool only_sums() const;
};

/// (codes, scales, zeros): result[i] = (the value of a code - zeros[j]) * scales[j], in float32.
/// The code is number `first` + dot(i, strides) of the vector, and j = i / blocks. The scales and
/// the zeros have one shape, and are broadcast along its axes of size 1.
struct Dequantise {
  const WeightFormat* format;
  int64_t first;
  Dims strides;
  Dims blocks;
  /// Whether a product with these weights may round its other operand to 8 bits, block by block.
  bool allows_rounding = false;
};

/// (x, weights, bias, x's zero point, the weights' zero points, ...): the exact int32 convolution
/// of two tensors of bytes, each less its zero point. The shapes are those of a Conv, with a zero
/// point for each filter. With no windows it is a matrix product, and x may have any axes in front.
struct IntegerConv {
  /// v = v * scale + shift + residual * residual_scale in float32, where v starts as the sum. Its
  /// operands are a scale and a shift for each filter, and then any residual, which is uint8.
  struct Stage {
    float residual_scale = 0;  ///< Zero if it has no residual.
    /// Whether v is then rounded, and clamped to [low, high]. Only the last stage may not round.
    bool rounds = false;
    float low = 0;
    float high = 0;
  };
  static constexpr std::size_t first_stage_operand = 5;
  static constexpr std::size_t most_stages = 4;

  std::vector<Window> windows;
  std::vector<Stage> stages{};
  /// If the last stage rounds, the result is the uint8 v + zero, and otherwise the float32 v.
  int zero = 0;
  bool translates =
      false;  ///< If set, the bytes then go through the last operand, as in Translate.
};

/// (x, table): table[x], for uint8 x and a table of 256 uint8.
struct Translate {};

/// A Pool of uint8 x less `zero`. A maximum is a uint8 and has no `zero`, and a sum is a float32.
struct BytePool {
  Reduction kind;
  std::vector<Window> windows;
  int zero = 0;
};

// Code that has a rule for each kind of node uses `match`, and never a case for "all others". So a
// new primitive or composite does not compile until each such place has a rule for it.

template <class T>
concept AnySource = AnyOf<T, Input, Stored, Sizes, Iota>;
/// The composites whose operands are bytes, and so have no slope.
template <class T>
concept AnyOfBytes = AnyOf<T, IntegerConv, Translate, BytePool>;
/// For a rule that holds for any composite, because it relies only on the decomposition.
template <class T>
concept AnyComposite =
    AnyOf<T, Conv, Pool, Softmax, LayerNorm, Attention, Append, Resample, Forest, Lookup, Recurrent,
          RecurrentSweep, Segments, Region, Dequantise> || AnyOfBytes<T>;
/// The primitives that compute, and so need a kernel of each back end.
template <class T>
concept AnyComputation =
    AnyOf<T, Map, Reduce, MatMul, Gather, GatherElements, Scatter, PrefixScan, Sort>;
/// The primitives that a plan carries out by itself, with places, copies and child plans.
template <class T>
concept AnyStructure = AnyOf<T, View, Reshape, Concat, Loop, Result>;
/// After the pass `narrow-activations`, any float32 tensor of these may be 16 bits in memory. They
/// still compute in float32.
template <class T>
concept AnyMixingHalves =
    AnyOf<T, Map, Reduce, MatMul, Conv, Pool, LayerNorm, Attention, Recurrent>;
template <class T>
concept NoComposite = AnySource<T> || AnyComputation<T> || AnyStructure<T>;

using Primitive =
    std::variant<Input, Stored, Sizes, Iota, Map, View, Reshape, Concat, Reduce, MatMul, Gather,
                 GatherElements, Scatter, PrefixScan, Sort, Loop, Result, Conv, Pool, Softmax,
                 LayerNorm, Attention, Append, Resample, Forest, Lookup, Recurrent, RecurrentSweep,
                 Segments, Region, Dequantise, IntegerConv, Translate, BytePool>;

/// The operands of a MatMul or a Conv that come before those of its epilogue.
inline constexpr std::size_t product_operands = 3;

/// The function that a reduction folds with.
Function combiner(Reduction kind);
/// The result of reducing nothing.
Scalar identity_of(Reduction kind, ElementType type);

}  // namespace tenon::ir
