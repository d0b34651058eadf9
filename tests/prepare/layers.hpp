// A plan with no back end: layers of numbered weights, whose packing reverses them.
#pragma once

#include <numeric>

#include "ir/builder.hpp"
#include "prepare/store.hpp"

namespace tenon::prepare {

/// `count` different floats, as bytes.
inline std::string numbered(int64_t count, float first = 0) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), first);
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

inline Stats stats_of(const Store& store) {
  Stats stats;
  store.report(stats);
  return stats;
}

class Layers {
 public:
  struct Shape {
    int count = 6;
    int64_t length = 70'000;
    int first = 0;  ///< Layers of one number are one object.
    std::string layout = "reversed";
    std::string isa = "some";
    std::function<void()> before_packing = [] {};

    size_t layer_bytes() const { return length * sizeof(float); }
  };

  Layers(Store& store, const std::shared_ptr<const ByteSource>& source, Shape shape)
      : shape_(std::move(shape)) {
    const auto reverse = [before = shape_.before_packing](std::span<const TensorView> values,
                                                          const TensorView& packed) {
      before();
      const float* weights = values[0].as<float>();
      std::reverse_copy(weights, weights + packed.size(), packed.as<float>());
    };
    ir::Facts facts;
    ir::Builder builder(facts);
    itinerary_ = store.plan([&] {
      for (int i = shape_.first; i < shape_.first + shape_.count; ++i) {
        const std::string name = "layer " + std::to_string(i);
        builder.set_name(name);
        const ir::NodeId id = builder.stored(tensor(source, i)).id();
        objects_.push_back(store.declare(
            builder.graph(), {&id, 1},
            {shape_.layout, ElementType::float32, {shape_.length}, reverse, shape_.isa}));
        steps_.push_back(store.add_step(name, store.take_declared()));
      }
    });
  }

  Source tensor(const std::shared_ptr<const ByteSource>& source, int layer) const {
    return std::make_shared<StoredTensor>(ElementType::float32, Dims{shape_.length}, source,
                                          layer * shape_.layer_bytes(), std::to_string(layer));
  }

  const StepWeights* step(int layer) const { return steps_[layer]; }

  /// Whether a layer's weights are those of `numbered(…, start)`.
  bool run_step(int layer, float start = 0) const {
    const Hold hold(steps_[layer]);
    const float* packed = objects_[layer]->view().as<float>();
    const float last = start + static_cast<float>((shape_.first + layer + 1) * shape_.length - 1);
    for (int64_t i = 0; i < shape_.length; ++i) {
      if (packed[i] != last - static_cast<float>(i)) return false;
    }
    return true;
  }

  bool run(float start = 0) const {
    for (int layer = 0; layer < shape_.count; ++layer) {
      if (!run_step(layer, start)) return false;
    }
    return true;
  }

 private:
  Shape shape_;
  std::shared_ptr<PlanWeights> itinerary_;
  std::vector<Object> objects_;
  std::vector<const StepWeights*> steps_;
};

/// Calls a function before each read.
class Watched final : public ByteSource {
 public:
  Watched(std::shared_ptr<const ByteSource> source, std::function<void(std::uint64_t)> on_read)
      : source_(std::move(source)), on_read_(std::move(on_read)) {}

  std::uint64_t size() const override { return source_->size(); }
  std::shared_ptr<const char> map() const override { return source_->map(); }
  void read(std::uint64_t offset, std::size_t length, void* target) const override {
    on_read_(offset);
    source_->read(offset, length, target);
  }

 private:
  std::shared_ptr<const ByteSource> source_;
  std::function<void(std::uint64_t)> on_read_;
};

/// Even the smallest plan is prepared in the background.
inline Settings in_background(std::optional<size_t> budget = {},
                              std::optional<std::string> cache_dir = {}) {
  return {budget, std::move(cache_dir), true, false, Tuning({{"inline_bytes", 0}})};
}

}  // namespace tenon::prepare
