// A model's entry points. Initializers are compiled in as weights, so a call that gives some of the
// optional inputs runs another program, in which those inputs are ordinary ones.
#pragma once

#include "engine/interface.hpp"
#include "engine/program.hpp"

namespace tenon::engine {

struct Entry {
  Entry(const std::shared_ptr<const onnx::Model>& model, const Options& options,
        Compiler& compiler);
  Entry(Interface declared, std::unique_ptr<Program> compiled)
      : interface(std::move(declared)), program(std::move(compiled)) {}

  /// The entry for forward-mode derivatives. See `Program::differentiated`.
  Entry& differentiated();

  Interface interface;
  std::unique_ptr<Program> program;

 private:
  std::once_flag derivative_made_;
  std::unique_ptr<Entry> derivative_;
};

/// Positions in `Interface::optional_inputs`, in order.
using Overridden = std::vector<size_t>;

/// Puts the inputs that a call gives in `given`, and says which of them are optional.
void sort_inputs(const Interface& interface, std::span<const ConstTensorView> inputs,
                 std::vector<ConstTensorView>& given, Overridden& overridden);

class OverridingEntries {
 public:
  OverridingEntries(std::shared_ptr<const onnx::Model> model, const Options& options,
                    Compiler& compiler)
      : model_(std::move(model)), options_(options), compiler_(compiler) {}

  /// Any number of threads may ask. The newest `most_variants` are kept.
  std::shared_ptr<Entry> entry_for(const Overridden& overridden);

 private:
  std::shared_ptr<const onnx::Model> model_;
  const Options& options_;
  Compiler& compiler_;
  std::mutex mutex_;
  std::deque<std::pair<Overridden, std::shared_ptr<Entry>>> entries_;
};

}  // namespace tenon::engine
