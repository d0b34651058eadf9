// Runs a per-sample program as it is scheduled and stored, with the reference meaning of each
// function. It tells a fault in lowering or storage from one in the printed code.
#pragma once

#include "sample/program.hpp"

namespace tenon::sample {

/// One array for each role, in which a buffer starts at its offset.
struct Memory {
  std::vector<double> inputs;
  std::vector<double> outputs;
  std::vector<double> parameters;
  std::vector<double> workspace;
};

void interpret(const Program& program, Memory& memory);

}  // namespace tenon::sample
