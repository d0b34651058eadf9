// A model's entry points. Initializers are compiled in as weights, so a call that gives some of the
// optional inputs runs another program, in which those inputs are ordinary ones.
#pragma once

#include "engine/interface.hpp"
#include "engine/program.hpp"

namespace tenon::engine {

struct Entry {
  /// The request is null for a model that is not differentiated.
  Entry(std::shared_ptr<const onnx::Model> source, std::shared_ptr<const derive::Request> request,
        const Options& options, Compiler& compiler);

  /// The entry that takes the same inputs, and whose one output is `Engine::jacobian`.
  Entry& for_jacobian(const Options& options, Compiler& compiler);

  std::shared_ptr<const onnx::Model> model;
  std::shared_ptr<const derive::Request> derivative;
  Interface interface;
  std::unique_ptr<Program> program;

 private:
  std::once_flag jacobian_made_;
  std::unique_ptr<Entry> jacobian_;
};

/// Positions in `Interface::optional_inputs`, in order.
using Overridden = std::vector<size_t>;

/// Puts the inputs that a call gives in `given`, and says which of them are optional.
void sort_inputs(const Interface& interface, std::span<const ConstTensorView> inputs,
                 std::vector<ConstTensorView>& given, Overridden& overridden);

class OverridingEntries {
 public:
  OverridingEntries(const Entry& plain, const Options& options, Compiler& compiler)
      : plain_(plain), options_(options), compiler_(compiler) {}

  /// Any number of threads may ask. The newest `most_variants` are kept.
  std::shared_ptr<Entry> entry_for(const Overridden& overridden);

 private:
  const Entry& plain_;
  const Options& options_;
  Compiler& compiler_;
  std::mutex mutex_;
  std::deque<std::pair<Overridden, std::shared_ptr<Entry>>> entries_;
};

}  // namespace tenon::engine
