// What the cases of kernels_test.cpp are built from.
#pragma once

#include "graph_harness.hpp"

namespace tenon::testing {

struct Case {
  std::string name;
  const char* kernel;  ///< Some seed's plan for the CPU must have it.
  Values (*build)(Harness&);
  ElementType type = ElementType::float32;
  int seeds = 24;  ///< Fewer for a case that is large, and in which little is random.
  const char* precision = "model";
  bool needs_dot_products = false;  ///< Without them the processor may lack its kernel.
};

inline Value relu(const Value& x) { return call(Function::relu, {x}); }

/// Each form of epilogue: none, those that stay in registers, and those that do not.
inline Value with_epilogue(Harness& h, const Value& y) {
  switch (h.between(0, 5)) {
    case 0:
      return y;
    case 1:
      return relu(y);
    case 2:
      return relu(y + h.input(y.shape()));
    case 3:
      return clip(y, -0.25, h.weights({}) + 1.5);
    case 4:
      return call(Function::silu, {y}) + h.input(y.shape());
    default:
      return call(Function::leaky_relu, {y, h.weights({y.size(-1)})});
  }
}

/// Puts a result between neighbours, so that a write outside its own channels shows.
inline Values between_neighbours(Harness& h, const Value& y) {
  Shape side = y.shape();
  side.back() = 3;
  return {concat({-h.input(side), y, -h.input(side)}, -1)};
}

/// An integer input keeps a graph from being fused whole.
inline Values stepwise(Harness& h, Values outputs) {
  outputs.push_back(h.indices({1}, 5));
  return outputs;
}

struct Image {
  Value x;
  std::vector<Window> windows;
  Shape outputs;
};

/// Its channels may be a slice of a wider image.
inline Image image(Harness& h, int64_t dimensions, int64_t channels,
                   std::optional<Window> fixed = {}, bool has_bytes = false) {
  Image result;
  Shape shape{h.between(1, 2)};
  for (int64_t i = 0; i < dimensions; ++i) {
    Window window = fixed.value_or(Window{h.between(1, 4), h.between(1, 3), h.between(1, 2)});
    const int64_t reach = (window.taps - 1) * window.dilation + 1;
    window.padding = h.between(0, reach - 1);
    shape.push_back(reach + h.between(fixed ? 4 : 0, i + 1 == dimensions && !fixed ? 20 : 6));
    result.outputs.push_back(
        floor_divide(shape.back() + window.padding + h.between(0, reach - 1) - reach,
                     Size(window.stride)) +
        1);
    result.windows.push_back(window);
  }
  const int64_t spare = h.between(0, 1);
  shape.push_back(channels + spare);
  result.x = slice(has_bytes ? h.byte_input(shape) : h.input(shape), -1, spare, channels);
  return result;
}

std::vector<Case> quantised_cases();

}  // namespace tenon::testing
