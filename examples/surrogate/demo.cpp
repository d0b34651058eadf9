// Runs the wet-bulb network of train.py on a million samples, beside the equation that it replaces.
#include <chrono>
#include <cmath>
#include <cstdio>
#include <random>
#include <tenon/tenon.hpp>

namespace {

constexpr std::int64_t samples = 1'000'000;
constexpr double allowed_error = 0.05;  // °C; finer than a weather station's thermometer.

double saturation(double t) { return 6.112 * std::exp(17.62 * t / (243.12 + t)); }

/// Solves the psychrometer equation by Newton's method.
double wet_bulb(double t, double pressure, double humidity) {
  const double vapour = humidity * saturation(t);
  const double cooling = 0.000662 * pressure;
  double w = t;
  for (double step = 1; std::abs(step) > 1e-2; w -= step) {
    const double saturated = saturation(w);
    const double slope = saturated * 17.62 * 243.12 / ((243.12 + w) * (243.12 + w)) + cooling;
    step = (saturated - cooling * (t - w) - vapour) / slope;
  }
  return w;
}

/// Rows of temperature, pressure and relative humidity.
std::vector<float> random_air() {
  std::mt19937 generator;
  using Uniform = std::uniform_real_distribution<float>;
  std::array ranges{Uniform(-10, 50), Uniform(500, 1100), Uniform(0, 1)};
  std::vector<float> air(3 * samples);
  for (std::size_t i = 0; i < air.size(); ++i) air[i] = ranges[i % 3](generator);
  return air;
}

template <class Work>
double median_nanoseconds_a_sample(Work work) {
  std::array<double, 5> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    work();
    time =
        std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2] / samples;
}

}  // namespace

int main(int argc, char** argv) try {
  const tenon::Engine engine(argc > 1 ? argv[1] : "examples/surrogate/model.onnx");
  const std::vector<float> air = random_air();
  std::vector<float> predicted(samples);
  std::vector<double> solved(samples);

  const std::array inputs{tenon::ConstTensorView(air.data(), {samples, 3})};
  const std::array outputs{tenon::TensorView(predicted.data(), {samples, 1})};
  const double network = median_nanoseconds_a_sample([&] { engine.run(inputs, outputs); });
  const double solver = median_nanoseconds_a_sample([&] {
    for (int i = 0; i < samples; ++i) {
      const float* row = &air[std::size_t{3} * i];
      solved[i] = wet_bulb(row[0], row[1], row[2]);
    }
  });

  double largest = 0;
  double squares = 0;
  for (int i = 0; i < samples; ++i) {
    const double error = std::abs(predicted[i] - solved[i]);
    largest = std::max(largest, error);
    squares += error * error;
  }
  std::printf("Wet-bulb temperature of 1,000,000 air samples, by a 3-16-16-1 tanh network\n");
  std::printf("device:  %s\n", engine.device().c_str());
  std::printf("error:   %.4f K root mean square, %.4f K at most\n", std::sqrt(squares / samples),
              largest);
  std::printf("speed:   %.1f ns a sample, %.1f million samples a second\n", network, 1e3 / network);
  std::printf("solver:  %.1f ns a sample, by Newton's method in float64\n", solver);
  return std::isfinite(squares) && largest < allowed_error ? 0 : 1;
} catch (const tenon::Error& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 2;
}
