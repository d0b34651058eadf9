// Splits a list of layers into steps at compile time, and says where each reads and writes.
#pragma once

#include <algorithm>
#include <array>

#include "tenon/layers/contract.hpp"
#include "tenon/layers/layer_list.hpp"

namespace tenon::layers::internal {

/// Where features are held. Slot n is at `first_slot + n`.
enum Place : int { input_place, output_place, first_temporary, second_temporary, first_slot };

/// One layer and, if it is dense, the pointwise layers after it: [first, end) of the list.
struct Step {
  int first;
  int end;
  int from;
  int to;
};

template <class Layer>
inline constexpr bool works_in_place = Layer::overwrite_input && !is_dense_layer_v<Layer>;
template <class Layer>
inline constexpr bool is_saving = Layer::save;

template <class List>
struct Plan;

template <class... Layers>
struct Plan<LayerList<Layers...>> {
  static constexpr int layer_count = sizeof...(Layers);
  static constexpr int slot_count = std::max({slot_of<Layers>()...}) + 1;
  static constexpr int place_count = first_slot + slot_count;

  /// A custom layer that is not pointwise takes Views and its sample's index, which a tile lacks.
  static constexpr bool runs_on_tiles =
      ((is_built_in<Layers> || is_pointwise_layer_v<Layers>)&&...);

  /// The step that has this layer. The features go back and forth between the two temporaries.
  static constexpr Step step_of(int layer) {
    constexpr std::array dense{is_dense_layer_v<Layers>...};
    constexpr std::array pointwise{is_pointwise_layer_v<Layers>...};
    constexpr std::array in_place{works_in_place<Layers>...};
    constexpr std::array saves{is_saving<Layers>...};
    constexpr std::array slots{slot_of<Layers>()...};
    int held = input_place;
    for (int first = 0;;) {
      Step step{first, first + 1, held, held};
      while (dense[first] && step.end < layer_count && pointwise[step.end]) ++step.end;
      if (step.end == layer_count) {
        step.to = output_place;
      } else if (saves[first]) {
        step.to = first_slot + slots[first];
      } else if (held == input_place || !in_place[first]) {
        held = step.to = held == first_temporary ? second_temporary : first_temporary;
      }
      if (layer < step.end) return step;
      first = step.end;
    }
  }

  /// The same as plain numbers, which device code can use.
  template <int layer>
  struct StepOf {
    static constexpr int end = step_of(layer).end;
    static constexpr int from = step_of(layer).from;
    static constexpr int to = step_of(layer).to;
  };

  static constexpr Step last_step = step_of(layer_count - 1);

  /// False if the last step would overwrite inputs that it has yet to read.
  static constexpr bool output_may_be_input =
      last_step.from != input_place || std::array{works_in_place<Layers>...}[last_step.first];

  /// The most features that each place must hold.
  using Widths = std::array<int, place_count>;
  static Widths widths_of(const LayerList<Layers...>& layers) {
    Widths widths{get<0>(layers).get_num_inputs()};
    layers.for_each([&](const auto& layer, int position) {
      int& width = widths[step_of(position).to];
      width = std::max<int>(width, layer.get_num_outputs());
    });
    return widths;
  }
};

/// The check of sizes for a kernel, which cannot throw or say which layer is wrong.
template <int position = 1, class List>
TENON_INLINE bool sizes_fit([[maybe_unused]] const List& layers) {
  if constexpr (position == Plan<List>::layer_count) {
    return true;
  } else {
    const auto& before = get<position - 1>(layers);
    const auto& layer = get<position>(layers);
    return before.get_num_outputs(before.params) == layer.get_num_inputs(layer.params) &&
           sizes_fit<position + 1>(layers);
  }
}

/// Throws unless each layer fits the one before it and the slot that it reads. `thoroughly` adds
/// each layer's own checks.
template <class List>
void check_layers(const List& layers, bool thoroughly) {
  std::array<int, Plan<List>::slot_count> slots{};
  int features = 0;
  layers.for_each([&](const auto& layer, int position) {
    using Layer = std::decay_t<decltype(layer)>;
    const int inputs = layer.get_num_inputs();
    try {
      if (inputs <= 0 || layer.get_num_outputs() <= 0) refuse("it has no inputs, or no outputs");
      if (position > 0 && inputs != features) {
        refuse("it takes ", inputs, " features, but layer ", position, " gives ", features);
      }
      features = layer.get_num_outputs();
      if constexpr (Layer::binop) {
        const int saved = slots[Layer::index];
        if (saved == 0) refuse("no layer before it saves to slot ", int{Layer::index});
        if constexpr (has<ValidateSaved, Layer>) layer.validate(saved);
      } else if constexpr (has<Validate, Layer>) {
        if (thoroughly) layer.validate();
      }
      if constexpr (Layer::save) slots[Layer::index] = features;
    } catch (const std::invalid_argument& error) {
      refuse("layer ", position + 1, " of ", Plan<List>::layer_count, " (", label_of(layer),
             "): ", error.what());
    }
  });
}

}  // namespace tenon::layers::internal
