// The Gray-Scott equations, with a network for the reaction, called inside the solver's kernel.
//
//   tenon-reaction-diffusion PICTURE.ppm [SIZE] [STEPS]
#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iostream>

#include "Reaction.hpp"

using Reaction = tenon::generated::Reaction<float>;
/// (row, column, species), for the concentrations u and v.
using Field = Kokkos::View<float** [2]>;
using Cells = Kokkos::MDRangePolicy<Kokkos::Rank<2>>;

/// u everywhere, and some v in scattered squares.
Field seeded_field(int size) {
  const Field field("concentrations", size, size);
  Kokkos::parallel_for(
      "seed", Cells({0, 0}, {size, size}), KOKKOS_LAMBDA(int row, int column) {
        const bool is_seed = (row / 6 * 7 + column / 6 * 3) % 23 == 0;
        field(row, column, 0) = is_seed ? 0.5F : 1;
        field(row, column, 1) = is_seed ? 0.25F : 0;
      });
  return field;
}

/// One explicit step on a periodic grid.
void advance(const Reaction& reaction, const Field& now, const Field& next) {
  const int size = now.extent_int(0);
  Kokkos::parallel_for(
      "advance", Cells({0, 0}, {size, size}), KOKKOS_LAMBDA(int row, int column) {
        const tenon::SArray<float, 2> here{now(row, column, 0), now(row, column, 1)};
        tenon::SArray<float, 2> source;
        reaction.infer_one(here, source);

        constexpr float diffusion[] = {0.16F, 0.08F};
        for (int species = 0; species < 2; ++species) {
          const float around = now((row + 1) % size, column, species) +
                               now((row + size - 1) % size, column, species) +
                               now(row, (column + 1) % size, species) +
                               now(row, (column + size - 1) % size, species);
          next(row, column, species) =
              here(species) + diffusion[species] * (around - 4 * here(species)) + source(species);
        }
      });
}

/// v, from dark blue at 0 to yellow at 0.4.
bool write_picture(const char* path, const Field& field) {
  const auto host = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), field);
  const int size = host.extent_int(0);
  std::ofstream file(path, std::ios::binary);
  file << "P6 " << size << ' ' << size << " 255\n";
  for (int cell = 0; cell < size * size; ++cell) {
    const float level = std::clamp(host(cell / size, cell % size, 1) / 0.4F, 0.0F, 1.0F);
    for (const float colour : {level * level, level, 0.35F})
      file.put(static_cast<char>(std::lround(255 * colour)));
  }
  return file.flush().good();
}

int main(int count, char** arguments) {
  const Kokkos::ScopeGuard kokkos(count, arguments);
  const int size = count > 2 ? std::atoi(arguments[2]) : 160;
  const int steps = count > 3 ? std::atoi(arguments[3]) : 2000;
  if (count < 2 || size < 1 || size > 16384 || steps < 0) {
    std::cerr << "usage: tenon-reaction-diffusion PICTURE.ppm [SIZE] [STEPS]\n";
    return 2;
  }

  const Reaction reaction;  // Its weights are in the header.
  Field now = seeded_field(size);
  Field next("concentrations", size, size);
  for (int step = 0; step < steps; ++step) {
    advance(reaction, now, next);
    std::swap(now, next);
  }
  if (!write_picture(arguments[1], now)) {
    std::cerr << "error: cannot write " << arguments[1] << '\n';
    return 2;
  }
  std::cout << "wrote " << arguments[1] << " after " << steps << " steps\n";
}
