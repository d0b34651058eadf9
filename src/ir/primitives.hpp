// What a node of the IR can be. Each node has one result, whose type and shape the node records.
#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "base/match.hpp"
#include "ir/expression.hpp"
#include "ir/size.hpp"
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

/// (initial, sequences..., others...): result[t] = body(result[t - 1], sequences[t]..., others...),
/// where result[-1] is `initial`.
struct Loop {
  std::shared_ptr<const Graph> body;
  int sequence_count;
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
/// v[..., n, e], broadcast as in MatMul. The scale has one element.
struct Attention {};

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

// Code that has a rule for each kind of node uses `match`, and never a case for "all others". So a
// new primitive or composite does not compile until each such place has a rule for it.

template <class T>
concept AnySource = AnyOf<T, Input, Stored, Sizes, Iota>;
/// For a rule that holds for any composite, because it relies only on the decomposition.
template <class T>
concept AnyComposite = AnyOf<T, Conv, Pool, Softmax, LayerNorm, Attention, Resample, Forest>;
/// The primitives that compute, and so need a kernel of each back end.
template <class T>
concept AnyComputation =
    AnyOf<T, Map, Reduce, MatMul, Gather, GatherElements, Scatter, PrefixScan, Sort>;
/// The primitives that a plan carries out by itself, with places, copies and child plans.
template <class T>
concept AnyStructure = AnyOf<T, View, Reshape, Concat, Loop>;
template <class T>
concept NoComposite = AnySource<T> || AnyComputation<T> || AnyStructure<T>;

using Primitive = std::variant<Input, Stored, Sizes, Iota, Map, View, Reshape, Concat, Reduce,
                               MatMul, Gather, GatherElements, Scatter, PrefixScan, Sort, Loop,
                               Conv, Pool, Softmax, LayerNorm, Attention, Resample, Forest>;

/// The operands of a MatMul or a Conv that come before those of its epilogue.
inline constexpr std::size_t product_operands = 3;

/// The function that a reduction folds with.
Function combiner(Reduction kind);
/// The result of reducing nothing.
Scalar identity_of(Reduction kind, ElementType type);

}  // namespace tenon::ir
