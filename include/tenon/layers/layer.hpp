// The members that all built-in layers share. A layer itself has only:
//
//   label         its name in fingerprints and messages
//   params        its Views and settings
//   arguments()   what its constructor takes to make it again. The Views among them are its
//                 parameters, in the order of a weights file
//   evaluate()    its formula, from Features to Features
//
// and, where the defaults below do not fit, `input_count`, `output_count` and `check_settings`.
#pragma once

#include <locale>
#include <sstream>
#include <tuple>
#include <vector>

#include "tenon/layers/contract.hpp"
#include "tenon/layers/features.hpp"

namespace tenon::layers::internal {

/// A constructor's argument of any number type. Settings of 16-bit layers are kept as float.
struct Setting {
  double value;

  template <class T, class = std::enable_if_t<std::is_constructible_v<float, T>>>
  Setting(T x) : value(convert<double>(x)) {}

  template <class real>
  Number<real> as() const {
    return static_cast<Number<real>>(value);
  }
};

/// A View as its shape, and a number with the fewest digits that tell it from any other.
template <class T>
std::string argument_text(const T& argument) {
  if constexpr (Kokkos::is_view<T>::value) {
    return shape_text(argument);
  } else {
    for (int digits = 6;; ++digits) {
      std::stringstream stream;
      stream.imbue(std::locale::classic());
      stream.precision(digits);
      stream << std::boolalpha << argument;
      T parsed{};
      if (!(stream >> parsed) || parsed == argument) return stream.str();
    }
  }
}

template <class Self, class real, class Space>
struct Layer {
  using BuiltIn = Self;
  using memory_space = Space;
  using real1d = RowMajor<real*, Space>;
  using real2d = RowMajor<real**, Space>;

  static constexpr bool overwrite_input = true;
  static constexpr bool binop = false;
  static constexpr bool save = false;
  static constexpr LayerFusionKind fusion_kind = LayerFusionKind::barrier;

  /// Takes what a constructor takes.
  template <class... Arguments>
  void init(const Arguments&... arguments) {
    static_cast<Self&>(*this) = Self(arguments...);
  }

  template <class NewSpace>
  auto copy_to_memory_space(const NewSpace& = NewSpace()) const {
    using Rebound = typename Self::template rebind_memory_space<NewSpace>;
    return std::make_from_tuple<Rebound>(self().arguments());
  }

  const char* get_label() const { return Self::label; }

  /// Such as "LeakyReLU(6, 0.01)". A weights file loads only where this is the same.
  std::string get_description() const {
    std::string text;
    const auto add = [&](const auto&... arguments) {
      ((text += (text.empty() ? "" : ", ") + argument_text(arguments)), ...);
    };
    std::apply(add, self().arguments());
    constexpr int slot = slot_of<Self>();
    return Self::label + (slot < 0 ? "" : '<' + std::to_string(slot) + '>') + '(' + text + ')';
  }

  int get_num_inputs() const { return Self::input_count(self().params); }
  int get_num_outputs() const { return Self::output_count(self().params); }
  template <class S = Self>
  TENON_INLINE static int get_num_inputs(const typename S::Params& params) {
    return Self::input_count(params);
  }
  template <class S = Self>
  TENON_INLINE static int get_num_outputs(const typename S::Params& params) {
    return Self::output_count(params);
  }

  int get_num_trainable_parameters() const {
    std::size_t count = 0;
    for (const real1d& values : trainable_views()) count += values.size();
    return static_cast<int>(count);
  }

  /// A layer with one View gives that View's own memory, which lasts as long as the layer's.
  real1d get_trainable_parameters() const {
    const std::vector<real1d> views = trainable_views();
    if (views.size() <= 1) return views.empty() ? real1d() : views[0];
    const real1d all(std::string(Self::label), get_num_trainable_parameters());
    std::size_t first = 0;
    for (const real1d& values : views) Kokkos::deep_copy(take(all, first, values.size()), values);
    return all;
  }

  /// Takes as many values as the layer has, from the start of `all`.
  void set_trainable_parameters(const real1d& all) {
    const int count = get_num_trainable_parameters();
    if (all.extent_int(0) < count) {
      refuse(Self::label, " has ", count, " trainable parameters, but got ", all.size());
    }
    std::size_t first = 0;
    for (const real1d& values : trainable_views()) {
      Kokkos::deep_copy(values, take(all, first, values.size()));
    }
  }

  void validate() const {
    require(get_num_inputs() > 0 && get_num_outputs() > 0, "at least one input and one output");
    self().check_settings();
  }

  /// For one sample of Views that are (feature, sample).
  template <class Input, class Output, class S = Self>
  TENON_INLINE static void compute_all_outputs(const Input& x, const Output& y, int sample,
                                               const typename S::Params& params) {
    Self::evaluate(checked_column_of<Number<real>>(x, sample, Self::input_count(params)),
                   checked_column_of<Number<real>>(y, sample, Self::output_count(params)), params);
  }

  /// For SArrays.
  template <class Input, class Output, class S = Self>
  TENON_INLINE static void compute_all_outputs(const Input& x, Output& y,
                                               const typename S::Params& params) {
    Self::evaluate(checked_elements_of(x, Self::input_count(params)),
                   checked_elements_of(y, Self::output_count(params)), params);
  }

  template <class Params>
  TENON_INLINE static int input_count(const Params& params) {
    return params.num_inputs;
  }
  template <class Params>
  TENON_INLINE static int output_count(const Params& params) {
    return Self::input_count(params);
  }
  void check_settings() const {}

 protected:
  const Self& self() const { return static_cast<const Self&>(*this); }

  static void require(bool holds, const char* need) {
    if (!holds) refuse(Self::label, " needs ", need);
  }

  /// A new View of parameters, filled by the initializer.
  template <class Array, class Initializer, class... Extents>
  static Array filled(const Initializer& initializer, Extents... extents) {
    require(((extents >= 0) && ...), "sizes that are not negative");
    const Array array(std::string(Self::label), extents...);
    initializer.fill(array);
    return array;
  }

 private:
  std::vector<real1d> trainable_views() const {
    std::vector<real1d> views;
    std::apply([&](const auto&... arguments) { (this->add_if_trainable(arguments, views), ...); },
               self().arguments());
    return views;
  }

  template <class T>
  void add_if_trainable([[maybe_unused]] const T& argument,
                        [[maybe_unused]] std::vector<real1d>& views) const {
    if constexpr (Kokkos::is_view<T>::value) {
      if (self().params.trainable) views.emplace_back(argument.data(), argument.size());
    }
  }
};

/// A layer `Kind<real, N, Space>`, with as many outputs as inputs.
template <template <class, int, class> class Kind, class real, int N, class Space>
struct SameSize : Layer<Kind<real, N, Space>, real, Space> {
  template <class NewSpace>
  using rebind_memory_space = Kind<real, N, NewSpace>;
  static constexpr int INPUT_SIZE = N;
  static constexpr int OUTPUT_SIZE = N;

  auto arguments() const { return std::tuple(this->self().params.num_inputs); }
};

/// In place of `evaluate`, a pointwise layer has `formula(x, feature, params)` for any number type.
template <template <class, int, class> class Kind, class real, int N, class Space>
struct Pointwise : SameSize<Kind, real, N, Space> {
  using Self = Kind<real, N, Space>;
  static constexpr LayerFusionKind fusion_kind = LayerFusionKind::pointwise;

  template <class X, class Y, class Params>
  TENON_INLINE static void evaluate(const X& x, const Y& y, const Params& params) {
    for (int i = 0; i < x.size; ++i) y.set(i, Self::formula(x[i], i, params));
  }

  template <class S = Self>
  TENON_INLINE static real apply_fused(real x, int feature, const typename S::Params& params) {
    return convert<real>(Self::formula(convert<Number<real>>(x), feature, params));
  }
};

}  // namespace tenon::layers::internal
