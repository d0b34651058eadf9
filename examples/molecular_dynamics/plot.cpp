#include "plot.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <functional>
#include <stdexcept>
#include <string>

void write_plot(const char* path, const std::vector<Energies>& history) {
  const double top = std::ceil(std::ranges::max(history, {}, &Energies::kinetic).kinetic);
  const double bottom = std::floor(std::ranges::min(history, {}, &Energies::potential).potential);
  const auto height_of = [&](double energy) { return 40 + 320 * (top - energy) / (top - bottom); };
  std::ofstream svg(path);
  const auto label = [&](double x, double y, const std::string& text, const char* colour) {
    svg << "<text x='" << x << "' y='" << y + 4 << "' fill='" << colour << "'>" << text
        << "</text>\n";
  };
  svg << "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 720 390' font-family='sans-serif' "
         "font-size='13'>\n<rect width='720' height='390' fill='white'/>\n";
  label(40, 16, "The energy of an atom, over " + std::to_string(history.size()) + " steps",
        "black");
  for (auto energy = static_cast<int>(bottom); energy <= top; ++energy) {
    svg << "<path d='M40 " << height_of(energy) << "h600' stroke='#ddd'/>\n";
    label(12, height_of(energy), std::to_string(energy), "black");
  }
  const auto curve = [&](const char* name, const char* colour,
                         const std::function<double(const Energies&)>& of) {
    svg << "<polyline fill='none' stroke='" << colour << "' points='";
    for (size_t step = 0; step < history.size(); ++step) {
      svg << 40 + 600 * static_cast<double>(step) / static_cast<double>(history.size() - 1) << ','
          << height_of(of(history[step])) << ' ';
    }
    svg << "'/>\n";
    label(648, height_of(of(history.back())), name, colour);
  };
  curve("kinetic", "#c55a11", &Energies::kinetic);
  curve("potential", "#1f66b3", &Energies::potential);
  curve("total", "black", &Energies::total);
  svg << "</svg>\n";
  if (!svg.flush()) throw std::runtime_error(std::string("cannot write ") + path);
}
