// Fourier transforms, as matrix products, and the windows and filter banks that go with them.
#include <cmath>
#include <numbers>

#include "ops/precision.hpp"
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

constexpr ElementType float64 = ElementType::float64;
constexpr double turn = 2 * std::numbers::pi;
// A longer transform is split, which keeps its matrix within the size of a prepared constant.
constexpr int64_t longest_direct_transform = 512;

struct Complex {
  Value real;
  Value imaginary;  ///< Empty for zero.

  template <class Change>
  Complex map(Change change) const {
    return {change(real), imaginary ? change(imaginary) : imaginary};
  }
};

template <class Product>
Complex multiply(const Complex& a, const Complex& b, Product times) {
  if (!a.imaginary) return {times(a.real, b.real), times(a.real, b.imaginary)};
  return {times(a.real, b.real) - times(a.imaginary, b.imaginary),
          times(a.real, b.imaginary) + times(a.imaginary, b.real)};
}

/// roots[j, k] = exp(sign 2 pi i j k / period)
Complex roots_of_unity(const Value& like, int64_t rows, int64_t columns, int64_t period, int sign) {
  Builder& builder = like.builder();
  const Value angles = builder.iota(period, float64) * (sign * turn / static_cast<double>(period));
  const Value steps =
      call(Function::modulo,
           {unsqueeze(builder.iota(rows), 1) * builder.iota(columns), builder.size(period)});
  const auto table = [&](Function function) {
    // The sine or cosine of a multiple of a quarter turn is made exactly zero. Any other angle is
    // at least 2 pi / 2^33 from such a multiple, so its value is far above 1e-12.
    const Value part = call(function, {angles});
    return gather(cast(select(absolute(part) < 1e-12, 0, part), like.type()), steps, 0);
  };
  return {table(Function::cos), table(Function::sin)};
}

/// The first `kept` terms of the transform of each row of x[rows, length].
// NOLINTNEXTLINE(misc-no-recursion): each call divides the length.
Complex transform_rows(const Complex& x, int64_t length, int64_t kept, int sign) {
  int64_t p = length > longest_direct_transform ? std::llround(std::sqrt(length)) : 1;
  while (length % p != 0) --p;
  if (p == 1) {
    return multiply(x, roots_of_unity(x.real, length, kept, length, sign),
                    [](const Value& a, const Value& b) { return matmul(a, b); });
  }
  // Cooley and Tukey: input a q + b goes to output c + d p by a transform over a, a factor
  // root^(b c), and a transform over b.
  const int64_t q = length / p;
  const Size rows = x.real.size(0);
  const auto down_columns = [&](const Complex& matrices, int64_t height, int64_t width) {
    const Complex columns = matrices.map([&](const Value& v) {
      return flatten(transpose(reshape(v, {rows, height, width})), 0, 2);
    });
    return transform_rows(columns, height, height, sign).map([&](const Value& v) {
      return reshape(v, {rows, width, height});
    });
  };
  const Complex turned = multiply(down_columns(x, p, q), roots_of_unity(x.real, q, p, length, sign),
                                  [](const Value& a, const Value& b) { return a * b; });
  return down_columns(turned, q, p).map([&](const Value& v) {
    return slice(flatten(transpose(v), 1, 3), 1, 0, kept);
  });
}

Complex transform(const Complex& x, int64_t length, int64_t kept, int sign) {
  if (length < 1 || length > INT32_MAX) fail_invalid("its length is {}", length);
  if (!is_float(x.real.type())) fail_invalid("it needs floats, not {}", x.real.type());
  const Complex rows = x.map([&](const Value& v) {
    return flatten(pad(v, -1, 0, length - v.size(-1), 0), 0, v.rank() - 1);
  });
  Shape shape = x.real.shape();
  shape.back() = kept;
  return transform_rows(rows, length, kept, sign).map([&](const Value& v) {
    return reshape(v, shape);
  });
}

/// From a tensor whose last axis holds a real part, and perhaps an imaginary one.
Complex parts_of(const Value& x) {
  const int64_t count = x.facts().specialise(x.size(-1));
  if (count != 1 && count != 2) fail_invalid("its last axis has {} parts, not 1 or 2", count);
  return {element(x, -1, 0), count == 2 ? element(x, -1, 1) : Value()};
}

Value paired(const Complex& x) {
  return concat({unsqueeze(x.real, -1), unsqueeze(x.imaginary, -1)}, -1);
}

/// The terms of a one-sided spectrum, doubled to stand for their conjugates too. The terms at 0 and
/// at half the length have no conjugate, so they are not doubled, and are taken as real.
Complex with_conjugates(const Complex& spectrum, int64_t length) {
  Builder& builder = spectrum.real.builder();
  const Size count = minimum(spectrum.real.size(-1), length / 2 + 1);
  const auto [real, imaginary] =
      spectrum.map([&](const Value& v) { return slice(v, -1, 0, count); });
  const Value k = builder.iota(count);
  const Value is_paired = logical_and(k > 0, 2 * k < builder.size(length));
  return {select(is_paired, 2 * real, real),
          imaginary ? select(is_paired, 2 * imaginary, 0) : imaginary};
}

Results dft(Node& node) {
  const Value x = widened(node.input(0));
  const int64_t given = node.opset() < 20   ? node.attribute("axis", 1)
                        : node.has_input(2) ? node.integer(2)
                                            : -2;
  const int axis = normalise_axis(given, x.rank());
  const bool is_inverse = node.flag("inverse");
  const bool is_halved = node.flag("onesided");
  const int64_t size = node.facts().specialise(x.size(axis));
  const int64_t length = node.has_input(1)         ? node.integer(1)
                         : is_inverse && is_halved ? 2 * (size - 1)
                                                   : size;
  const int64_t half = length / 2 + 1;
  const Complex signal = parts_of(x).map([&](const Value& v) { return move_axis(v, axis, -1); });
  const auto result = [&](const Value& y) {
    return cast(move_axis(y, -2, axis), node.input(0).type());
  };
  if (!is_inverse) return result(paired(transform(signal, length, is_halved ? half : length, -1)));
  const Complex sums =
      transform(is_halved ? with_conjugates(signal, length) : signal, length, length, 1);
  return result((is_halved ? unsqueeze(sums.real, -1) : paired(sums)) /
                static_cast<double>(length));
}

Results stft(Node& node) {
  const Value x = node.input(0).rank() == 2 ? unsqueeze(node.input(0), 2) : node.input(0);
  const int64_t step = node.integer(1);
  const int64_t length =
      node.has_input(3)
          ? node.integer(3)
          : node.facts().specialise((node.has_input(2) ? node.input(2).size(0) : x.size(1)));
  if (x.rank() != 3 || step < 1 || length < 1 ||
      !node.facts().require(at_most(length, x.size(1)))) {
    fail_invalid("frames of {} at steps of {} do not suit a signal of shape {}", length, step,
                 node.facts().describe(x.shape()));
  }
  const Size count = floor_divide(x.size(1) - length, Size(step)) + 1;
  Value frames = sliding_windows(x, {{.taps = length, .stride = step}}, {count}, 0);
  if (node.has_input(2)) frames = frames * with_shape(unsqueeze(node.input(2), 1), {length, 1});
  const int64_t kept = node.flag("onesided", true) ? length / 2 + 1 : length;
  return cast(paired(transform(parts_of(widened(frames)), length, kept, -1)), x.type());
}

/// a0 - a1 cos(t) + a2 cos(2 t) over one turn.
Value cosine_window(const Node& node, double a0, double a1, double a2) {
  const Size size = node.size(0);
  if (!node.facts().require(at_most(0, size))) fail_invalid("its size is negative");
  const Value period = node.builder().size(node.flag("periodic", true) ? size : size - 1, float64);
  const Value t = node.builder().iota(size, float64) * turn / period;
  // In this order a Blackman window starts at exactly 0, and not just below it.
  return cast(a0 + a2 * call(Function::cos, {2 * t}) - a1 * call(Function::cos, {t}),
              node.element_type("output_datatype", ElementType::float32));
}

Results hann_window(Node& node) { return cosine_window(node, 0.5, 0.5, 0); }
Results blackman_window(Node& node) { return cosine_window(node, 0.42, 0.5, 0.08); }
Results hamming_window(Node& node) {
  if (node.opset() < 29) return cosine_window(node, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(node, node.attribute("alpha", 0.54F), node.attribute("beta", 0.46F), 0);
}

/// Triangular filters, whose corners are evenly spaced in mels and rounded down to bins.
Results mel_weight_matrix(Node& node) {
  Builder& builder = node.builder();
  const int64_t filters = node.integer(0);
  const int64_t length = node.integer(1);
  if (filters < 0 || length < 0)
    fail_invalid("it has {} filters and a length of {}", filters, length);
  const Size corners = Size(filters) + 2;
  // Mels are proportional to log(1 + hertz / 700).
  const double low = std::log1p(node.real(3) / 700);
  const double step =
      (std::log1p(node.real(4) / 700) - low) / static_cast<double>(corners.constant_term());
  const Value hertz = 700 * (exp(builder.iota(corners, float64) * step + low) - 1);
  const Value bins = round_down(hertz * (static_cast<double>(length) + 1) / node.real(2));
  const auto corner = [&](int first) { return slice(bins, 0, first, filters); };
  const Value bin = unsqueeze(builder.iota(length / 2 + 1, float64), 1);
  const Value width = select(bin < corner(1), corner(1) - corner(0), corner(2) - corner(1));
  const Value distance = absolute(bin - corner(1));
  return cast(maximum(1 - distance / maximum(width, 1), 0),
              node.element_type("output_datatype", ElementType::float32));
}

}  // namespace

Operators signal_operators() {
  constexpr const char* quadratic = "Time grows with the square of a length's largest prime factor";
  return {
      {"BlackmanWindow", 17, blackman_window},    {"DFT", 17, dft, quadratic},
      {"HammingWindow", 17, hamming_window},      {"HannWindow", 17, hann_window},
      {"MelWeightMatrix", 17, mel_weight_matrix}, {"STFT", 17, stft, quadratic},
  };
}

}  // namespace tenon::ops
