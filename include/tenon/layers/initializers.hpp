// First values for a layer's parameters. Each initializer has `fill(view)`.
#pragma once

#include "tenon/layers/random.hpp"

namespace tenon::layers {
namespace internal {

/// Throws unless the setting is finite. It tests the bits, since -ffast-math removes std::isfinite.
template <class real>
double finite(const char* role, real setting) {
  const auto value = convert<double>(setting);
  if ((math::with_bits_of<std::uint64_t>(value) >> 52 & 0x7ff) != 0x7ff) return value;
  refuse("an initializer's ", role, " must be finite");
}

template <class Array>
void fill_uniform(const Array& array, std::size_t seed, double low, double high) {
  Generators generators(seed);
  fill_with(array, [&] { return generators.next().drand(low, high); });
}

/// A draw beyond `limit` standard deviations is made again. Zero is no limit.
template <class Array>
void fill_normal(const Array& array, std::size_t seed, double mean, double stdev, int limit = 0) {
  Generators generators(seed);
  fill_with(array, [&] {
    auto generator = generators.next();
    double x = generator.normal();
    while (limit > 0 && std::fabs(x) > limit) x = generator.normal();
    return mean + stdev * x;
  });
}

template <class real, int limit>
struct Normal {
  real mean;
  real stdev;
  std::size_t seed;

  Normal(real mean_, real stdev_, std::size_t seed_) : mean(mean_), stdev(stdev_), seed(seed_) {
    finite("mean", mean);
    if (finite("standard deviation", stdev) < 0) {
      refuse("an initializer's standard deviation must not be negative");
    }
  }

  template <class Array>
  void fill(const Array& array) const {
    fill_normal(array, seed, convert<double>(mean), convert<double>(stdev), limit);
  }
};

/// The variance is `scale` over the inputs of [in, out] weights, or over the inputs and outputs.
template <int scale, bool counts_outputs, bool is_normal>
struct ByFan {
  std::size_t seed;

  template <class Array>
  void fill(const Array& array) const {
    if (array.size() == 0) return;
    const std::size_t outputs = counts_outputs ? array.extent(Array::rank > 1 ? 1 : 0) : 0;
    const double variance = scale / static_cast<double>(array.extent(0) + outputs);
    if constexpr (is_normal) {
      fill_normal(array, seed, 0, std::sqrt(variance));
    } else {
      fill_uniform(array, seed, -std::sqrt(3 * variance), std::sqrt(3 * variance));
    }
  }
};

}  // namespace internal

template <class real = float>
struct Initializer_None {
  template <class Array>
  void fill(const Array& /*array*/) const {}
};

template <class real = float>
struct Initializer_Constant {
  real value;

  Initializer_Constant(real value_ = real(0)) : value(value_) {}

  template <class Array>
  void fill(const Array& array) const {
    Kokkos::deep_copy(array, internal::convert<typename Array::value_type>(value));
  }
};

template <class real = float>
struct Initializer_Zeros : Initializer_Constant<real> {};

template <class real = float>
struct Initializer_Ones : Initializer_Constant<real> {
  Initializer_Ones() : Initializer_Constant<real>(real(1)) {}
};

template <class real = float>
struct Initializer_Random_Uniform {
  real lb;
  real ub;
  std::size_t seed;

  Initializer_Random_Uniform(real low = real(-0.05), real high = real(0.05), std::size_t seed_ = 0)
      : lb(low), ub(high), seed(seed_) {
    if (internal::finite("lower bound", lb) > internal::finite("upper bound", ub)) {
      internal::refuse("an initializer's lower bound must not be above its upper bound");
    }
  }

  template <class Array>
  void fill(const Array& array) const {
    internal::fill_uniform(array, seed, internal::convert<double>(lb),
                           internal::convert<double>(ub));
  }
};

template <class real = float>
struct Initializer_Random_Normal : internal::Normal<real, 0> {
  Initializer_Random_Normal(real mean_ = real(0), real stdev_ = real(1), std::size_t seed_ = 0)
      : internal::Normal<real, 0>(mean_, stdev_, seed_) {}
};

template <class real = float>
struct Initializer_Truncated_Normal : internal::Normal<real, 2> {
  Initializer_Truncated_Normal(real mean_ = real(0), real stdev_ = real(1), std::size_t seed_ = 0)
      : internal::Normal<real, 2>(mean_, stdev_, seed_) {}
};

#define TENON_BY_FAN(Name, ...)                                          \
  template <class real = float>                                          \
  struct Name : internal::ByFan<__VA_ARGS__> {                           \
    Name(std::size_t seed_ = 0) : internal::ByFan<__VA_ARGS__>{seed_} {} \
  }
TENON_BY_FAN(Initializer_Xavier_Uniform, 2, true, false);
TENON_BY_FAN(Initializer_Xavier_Normal, 2, true, true);
TENON_BY_FAN(Initializer_He_Uniform, 2, false, false);
TENON_BY_FAN(Initializer_He_Normal, 2, false, true);
TENON_BY_FAN(Initializer_Lecun_Uniform, 1, false, false);
TENON_BY_FAN(Initializer_Lecun_Normal, 1, false, true);
#undef TENON_BY_FAN

/// The rows or the columns of a matrix, whichever are fewer, are orthogonal and of length `gain`.
/// A View that is no matrix gets standard normal values.
template <class real = float>
struct Initializer_Orthogonal {
  real gain;
  std::size_t seed;

  Initializer_Orthogonal(real gain_ = real(1), std::size_t seed_ = 0) : gain(gain_), seed(seed_) {
    internal::finite("gain", gain);
  }

  template <class Array>
  void fill(const Array& array) const {
    if constexpr (Array::rank != 2) {
      internal::fill_normal(array, seed, 0, 1);
    } else {
      const auto matrix = internal::orthonormal_matrix(seed, array.extent(0), array.extent(1));
      auto next = matrix.begin();
      internal::fill_with(array, [&] { return internal::convert<double>(gain) * *next++; });
    }
  }
};

}  // namespace tenon::layers
