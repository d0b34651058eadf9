// Molecular dynamics with a learned potential. The model gives only the energy, and Tenon derives
// the forces. Units are those of the Lennard-Jones potential that the model imitates.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <tenon/tenon.hpp>
#include <vector>

#include "plot.hpp"

namespace {

constexpr int cells = 4;  // Of a face-centred crystal, along each side.
constexpr int atoms = 4 * cells * cells * cells;
constexpr float cell = 1.7F;
constexpr float box = cells * cell;
constexpr float cutoff = 2.5F;
constexpr float time_step = 0.002F;

/// Three numbers for each atom.
using Vectors = std::vector<float>;

class Potential {
 public:
  explicit Potential(const char* model)
      : context_(tenon::Engine(model, {.outputs = {"energy", "grad_positions"},
                                       .derive = {"gradient:positions"}})
                     .context()) {}

  /// Returns the energy. The forces are the negative of `gradient`.
  float evaluate(const Vectors& positions, Vectors& gradient) {
    find_pairs(positions);
    const std::int64_t pairs = std::ssize(first_);
    const std::array<tenon::ConstTensorView, 4> inputs{{{positions.data(), {atoms, 3}},
                                                        {first_.data(), {pairs}},
                                                        {second_.data(), {pairs}},
                                                        {shifts_.data(), {pairs, 3}}}};
    float energy = 0;
    const std::array<tenon::TensorView, 2> outputs{{{&energy, {}}, {gradient.data(), {atoms, 3}}}};
    context_.run(inputs, outputs);
    return energy;
  }

 private:
  /// Their number changes with each step, which compiles nothing.
  void find_pairs(const Vectors& positions) {
    first_.clear();
    second_.clear();
    shifts_.clear();
    for (int i = 0; i < atoms; ++i) {
      for (int j = 0; j < i; ++j) {
        std::array<float, 3> shift{};
        float square = 0;
        for (int k = 0; k < 3; ++k) {
          const float offset = positions[3 * j + k] - positions[3 * i + k];
          shift[k] = -box * std::nearbyint(offset / box);
          square += (offset + shift[k]) * (offset + shift[k]);
        }
        if (square > cutoff * cutoff) continue;
        first_.push_back(i);
        second_.push_back(j);
        shifts_.insert(shifts_.end(), shift.begin(), shift.end());
      }
    }
  }

  tenon::Context context_;
  std::vector<std::int64_t> first_;
  std::vector<std::int64_t> second_;
  Vectors shifts_;
};

Vectors crystal() {
  Vectors positions;
  for (int atom = 0; atom < atoms; ++atom) {
    const int face = atom % 4;
    for (int k = 0, place = atom / 4; k < 3; ++k, place /= cells) {
      const bool is_halfway = face < 3 && face != k;
      positions.push_back(cell * (static_cast<float>(place % cells) + (is_halfway ? 0.5F : 0)));
    }
  }
  return positions;
}

/// Velocity Verlet. It returns the energies of an atom after each step.
std::vector<Energies> simulate(Potential& potential, int steps) {
  Vectors positions = crystal();
  Vectors velocities(positions.size());
  std::mt19937 random(1);
  std::ranges::generate(velocities,
                        [&] { return std::uniform_real_distribution<float>(-2, 2)(random); });
  Vectors gradient(positions.size());
  potential.evaluate(positions, gradient);

  std::vector<Energies> history;
  for (int step = 0; step < steps; ++step) {
    for (size_t i = 0; i < positions.size(); ++i) {
      velocities[i] -= time_step / 2 * gradient[i];
      positions[i] += time_step * velocities[i];
    }
    const double stored = potential.evaluate(positions, gradient);
    double kinetic = 0;
    for (size_t i = 0; i < positions.size(); ++i) {
      velocities[i] -= time_step / 2 * gradient[i];
      kinetic += velocities[i] * velocities[i] / 2;
    }
    history.push_back({kinetic / atoms, stored / atoms});
  }
  return history;
}

}  // namespace

int main(int count, char** arguments) try {
  const int steps = count > 3 ? std::atoi(arguments[3]) : 2000;
  if (count < 3 || steps < 2) {
    std::fputs("Usage: tenon-molecular-dynamics MODEL PLOT.svg [STEPS], with 2 steps or more\n",
               stderr);
    return 2;
  }
  Potential potential(arguments[1]);
  const std::vector<Energies> history = simulate(potential, steps);
  write_plot(arguments[2], history);
  const auto range_of = [&](auto energy) {
    const auto [lowest, highest] = std::ranges::minmax(history, {}, energy);
    return std::invoke(energy, highest) - std::invoke(energy, lowest);
  };
  std::printf(
      "%d atoms, %d steps. The kinetic energy of an atom varies by %.4f, and the total by %.4f.\n",
      atoms, steps, range_of(&Energies::kinetic), range_of(&Energies::total));
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 2;
}
