// Draws the energies of a simulation as an SVG file.
#pragma once

#include <vector>

struct Energies {
  double kinetic;
  double potential;

  double total() const { return kinetic + potential; }
};

/// Throws if the file cannot be written.
void write_plot(const char* path, const std::vector<Energies>& history);
