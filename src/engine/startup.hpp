// The account of an Engine's start: its milestones, and what became of each of the model's weights.
#pragma once

#include "engine/program.hpp"
#include "lowering/liveness.hpp"
#include "system/usage.hpp"
#include "tenon/tenon.hpp"

namespace tenon::engine {

/// A model with the inputs and outputs that the options ask for, and the time and the resource
/// usage just before it was opened.
struct OpenedModel {
  OpenedModel(const Options& options, FunctionRef<onnx::Model()> read);

  prepare::Settings settings(const Options& options) const;

  prepare::Clock::time_point start = prepare::Clock::now();
  Usage usage = usage_so_far();
  std::shared_ptr<const onnx::Model> model;
  std::shared_ptr<const derive::Request> derivative;  ///< Null without the option `derive`.
  std::vector<std::string> obstacles;  ///< The obstacles that are found without lowering.
  lowering::TensorSet used;            ///< The tensors that any output reads, requested or not.
};

/// Options for an Engine that is only inspected, so that it neither reads nor caches large weights.
Options without_reading(Options options);

class Startup {
 public:
  explicit Startup(OpenedModel opened) : opened_(std::move(opened)) {}

  /// Records why each weight may stay unread, judging by the variant `first`, which may be null.
  /// Returns the weights that a plan compiled later may need.
  std::vector<prepare::Source> classify_weights(const Variant* first, const prepare::Store& store);

  void note_loaded() { loaded_seconds_ = seconds(); }
  void note_result() {
    if (result_seconds_.load(std::memory_order_relaxed) == 0) [[unlikely]]
      result_seconds_ = seconds();
  }

  Stats stats(const prepare::Store& store) const;

 private:
  double seconds() const;

  OpenedModel opened_;
  /// For each of the model's unread tensors, the reason to report while no plan uses it: "unused",
  /// "constant_branch" and so on.
  std::vector<const char*> reasons_;
  double loaded_seconds_ = 0;
  std::atomic<double> result_seconds_ = 0;
};

}  // namespace tenon::engine
