// States that grow from run to run, as a decoder's cache of keys and values does.
#pragma once

#include "plan/place.hpp"

namespace tenon::plan {

/// An output that starts as a copy of an input. Both may have spare room along the axis, and if
/// they have the same address and room, nothing is copied.
struct GrowingState {
  int input;
  int output;
  int axis;
  /// The symbol for the input's room along the axis. The next one is for the output's.
  int room_symbol;
};

struct Growth {
  /// For a graph with that many symbols. The rooms' symbols follow those.
  static Growth of(const ir::Graph& graph, int symbol_count);

  /// The state that an input or an output belongs to, if any.
  const GrowingState* with_input(int position) const;
  const GrowingState* with_output(int position) const;
  /// Whether a size changes as the states grow.
  bool affects(const ir::Size& size) const;
  /// A place for a tensor that is as long as a state of the graph, such as a mask. It has that
  /// state's room, so its strides stay the same as it grows. Its buffer is still to be set.
  std::optional<Place> steady_place(const ir::Graph& graph, const ir::TensorType& type) const;

  std::vector<GrowingState> states;
  /// The symbols that may change with every step: the states' lengths, or that of a mask.
  std::vector<int> lengths;
  /// From this step on, no kernel needs those symbols, so a device can replay the same launches.
  int first_steady_step = 0;
};

/// The same graph, starting with the nodes that need the lengths but no state, such as a mask's
/// sum.
ir::Graph with_lengths_first(ir::Graph graph, const Growth& growth);

/// Row-major, but with room for `room` positions along the axis.
Place place_with_room(int buffer, const ir::TensorType& type, int axis, const ir::Size& room);
Dims strides_with_room(const Dims& shape, int axis, int64_t room);
/// The room of a tensor that has such strides.
std::optional<int64_t> room_of(const TensorView& tensor, int axis);

}  // namespace tenon::plan
