// Decides how a GPU runs a per-sample program, and prints it for fused.cu.
#pragma once

#include "emit/tile_printer.hpp"

namespace tenon::cuda {

struct FusedSource {
  std::string text;
  /// The program for tensor cores. Without it, each thread runs one sample.
  std::optional<emit::PrintedTiles> tiles;
  bool is_slow_to_compile = false;
};

/// The axes of a port's sample that are longer than 1, and their strides in a caller's tensor.
struct PortLoops {
  Dims extents;
  Dims steps;
  int64_t sample_step = 0;
};
PortLoops loops_of(const sample::Program& program, const sample::Port& port, const Dims& strides,
                   int64_t samples);

/// The C++ types of a kernel's inputs and outputs, and the file that defines them.
struct PortTypes {
  std::string header;
  std::string inputs;
  std::string outputs;
};
/// For a whole graph. Nothing if it has more tensors than a kernel's arguments hold.
std::optional<PortTypes> whole_tensor_ports(const sample::Program& program);

/// Also sets the ports' and parameters' offsets. Nothing if the program does not suit one kernel.
std::optional<FusedSource> print_fused(sample::Program& program, ElementType scalar,
                                       bool has_tensor_cores, const PortTypes& ports);

}  // namespace tenon::cuda
