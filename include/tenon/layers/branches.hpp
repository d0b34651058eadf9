// Skip connections: a layer that saves the features in a slot, and three that bring them back.
#pragma once

#include "tenon/layers/initializers.hpp"
#include "tenon/layers/layer.hpp"
#include "tenon/layers/weighted_sums.hpp"

namespace tenon::layers {
namespace internal {

/// A layer that merges saved features with the current ones. It has `saved_count`, and its
/// `evaluate` takes the saved features after its input.
template <class Self, int slot, class real, class Space>
struct Merge : Layer<Self, real, Space> {
  static constexpr bool binop = true;
  static constexpr int index = slot;

  void validate(int saved) const {
    Layer<Self, real, Space>::validate();
    const int expected = Self::saved_count(this->self().params);
    if (saved == expected) return;
    refuse(Self::label, " needs ", expected, " saved features, but slot ", slot, " holds ", saved);
  }

  template <class Input, class Saved, class Output, class S = Self>
  TENON_INLINE static void compute_all_outputs(const Input& x, const Saved& saved, const Output& y,
                                               int sample, const typename S::Params& params) {
    Self::evaluate(checked_column_of<Number<real>>(x, sample, Self::input_count(params)),
                   checked_column_of<Number<real>>(saved, sample, Self::saved_count(params)),
                   checked_column_of<Number<real>>(y, sample, Self::output_count(params)), params);
  }

  template <class Input, class Saved, class Output, class S = Self>
  TENON_INLINE static void compute_all_outputs(const Input& x, const Saved& saved, Output& y,
                                               const typename S::Params& params) {
    Self::evaluate(checked_elements_of(x, Self::input_count(params)),
                   checked_elements_of(saved, Self::saved_count(params)),
                   checked_elements_of(y, Self::output_count(params)), params);
  }
};

}  // namespace internal

template <int slot, class real = float, int N = 1, class Space = internal::DefaultSpace>
struct Save_State : internal::Layer<Save_State<slot, real, N, Space>, real, Space> {
  template <class NewSpace>
  using rebind_memory_space = Save_State<slot, real, N, NewSpace>;
  static constexpr const char* label = "Save_State";
  static constexpr bool save = true;
  static constexpr int index = slot;
  static constexpr int INPUT_SIZE = N;
  static constexpr int OUTPUT_SIZE = N;
  struct Params {
    int num_inputs;
    int num_outputs;
  } params{};

  Save_State() = default;
  Save_State(int size) : params{size, size} {}
  auto arguments() const { return std::tuple(params.num_inputs); }

  template <class X, class Y>
  TENON_INLINE static void evaluate(const X& x, const Y& y, const Params& /*params*/) {
    for (int i = 0; i < x.size; ++i) y.set(i, x[i]);
  }
};

template <int slot, class real = float, int N = 1, class Space = internal::DefaultSpace>
struct Binop_Add : internal::Merge<Binop_Add<slot, real, N, Space>, slot, real, Space> {
  template <class NewSpace>
  using rebind_memory_space = Binop_Add<slot, real, N, NewSpace>;
  static constexpr const char* label = "Binop_Add";
  static constexpr int INPUT_SIZE = N;
  static constexpr int OUTPUT_SIZE = N;
  struct Params {
    int num_inputs;
    int num_outputs;
  } params{};

  Binop_Add() = default;
  Binop_Add(int size) : params{size, size} {}
  auto arguments() const { return std::tuple(params.num_inputs); }

  TENON_INLINE static int saved_count(const Params& params) { return params.num_inputs; }

  template <class X, class Saved, class Y>
  TENON_INLINE static void evaluate(const X& x, const Saved& saved, const Y& y,
                                    const Params& /*params*/) {
    for (int i = 0; i < x.size; ++i) y.set(i, x[i] + saved[i]);
  }
};

/// The saved features come after the current ones, or before them.
template <int slot, class real = float, int N_IN = 1, int N_SAVE = 1,
          class Space = internal::DefaultSpace>
struct Binop_Concatenate
    : internal::Merge<Binop_Concatenate<slot, real, N_IN, N_SAVE, Space>, slot, real, Space> {
  template <class NewSpace>
  using rebind_memory_space = Binop_Concatenate<slot, real, N_IN, N_SAVE, NewSpace>;
  static constexpr const char* label = "Binop_Concatenate";
  static constexpr int INPUT_SIZE = N_IN;
  static constexpr int OUTPUT_SIZE = N_IN + N_SAVE;
  struct Params {
    int num_inputs;
    int num_outputs;
    bool after;
  } params{};

  Binop_Concatenate() = default;
  Binop_Concatenate(int inputs, int outputs, bool after = true) : params{inputs, outputs, after} {}
  auto arguments() const { return std::tuple(params.num_inputs, params.num_outputs, params.after); }

  TENON_INLINE static int output_count(const Params& params) { return params.num_outputs; }
  TENON_INLINE static int saved_count(const Params& params) {
    return params.num_outputs - params.num_inputs;
  }

  template <class X, class Saved, class Y>
  TENON_INLINE static void evaluate(const X& x, const Saved& saved, const Y& y,
                                    const Params& params) {
    // From the top down, because y may be where x is.
    for (int i = x.size - 1; i >= 0; --i) y.set(params.after ? i : saved.size + i, x[i]);
    for (int i = 0; i < saved.size; ++i) y.set(params.after ? x.size + i : i, saved[i]);
  }
};

/// y[n] = x[n] + bias(n) + the sum over k of saved[k] weights(k, n)
template <int slot, class real = float, int N_IN = 1, int N_SAVE = 1,
          class Space = internal::DefaultSpace>
struct Binop_Projection_Add
    : internal::Merge<Binop_Projection_Add<slot, real, N_IN, N_SAVE, Space>, slot, real, Space> {
  template <class NewSpace>
  using rebind_memory_space = Binop_Projection_Add<slot, real, N_IN, N_SAVE, NewSpace>;
  using real1d = internal::RowMajor<real*, Space>;
  using real2d = internal::RowMajor<real**, Space>;
  static constexpr const char* label = "Binop_Projection_Add";
  static constexpr int INPUT_SIZE = N_IN;
  static constexpr int OUTPUT_SIZE = N_IN;
  struct Params {
    real2d weights;
    real1d bias;
    bool trainable;
  } params{};

  Binop_Projection_Add() = default;
  template <class Initializer = Initializer_Random_Uniform<real>>
  Binop_Projection_Add(int size, int saved, bool trainable = true,
                       Initializer initializer = Initializer())
      : params{Binop_Projection_Add::template filled<real2d>(initializer, saved, size),
               Binop_Projection_Add::template filled<real1d>(initializer, size), trainable} {}
  template <class Matrix, class Vector, class = internal::IfView<Matrix>>
  Binop_Projection_Add(const Matrix& weights, const Vector& bias, bool trainable = true)
      : params{internal::as_view<real2d>(weights), internal::as_view<real1d>(bias), trainable} {
    this->require(weights.extent(1) == bias.size(), "a bias for each column of its weights");
  }
  auto arguments() const { return std::tuple(params.weights, params.bias, params.trainable); }

  TENON_INLINE static int input_count(const Params& params) { return params.weights.extent_int(1); }
  TENON_INLINE static int saved_count(const Params& params) { return params.weights.extent_int(0); }

  template <class X, class Saved, class Y, class T = typename X::Value>
  TENON_INLINE static void evaluate(const X& x, const Saved& saved, const Y& y,
                                    const Params& params) {
    internal::weighted_sums(saved, y, params.weights, [&](int n, const T& sum) {
      y.set(n, x[n] + (sum + internal::convert<T>(params.bias(n))));
    });
  }
};

}  // namespace tenon::layers
