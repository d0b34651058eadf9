// What stands behind an Engine and a Context.
#pragma once

#include "engine/caller_pool.hpp"
#include "engine/entries.hpp"
#include "engine/feedback.hpp"
#include "engine/overlap.hpp"
#include "engine/random_keys.hpp"
#include "engine/runner.hpp"
#include "engine/startup.hpp"
#include "plan/device.hpp"

namespace tenon {

namespace engine {

/// One caller's working state.
class Caller {
 public:
  explicit Caller(Engine::State& engine);
  /// For another program of the same model.
  Caller(Engine::State& engine, Entry& entry);

  /// Without `place_output` it owns the results, until its next run.
  std::span<const TensorView> run(std::span<const ConstTensorView> inputs,
                                  const Runner::PlaceOutput* place_output, Stream stream = {});
  void run_into(std::span<const ConstTensorView> inputs, std::span<const TensorView> outputs,
                Stream stream);
  std::vector<Tensor> run_to_tensors(std::span<const ConstTensorView> inputs, Stream stream);
  std::vector<AnyValue> run_values(std::span<const AnyValue> inputs, Stream stream);
  std::vector<StepProfile> profile(std::span<const ConstTensorView> inputs);
  Tensor copy_to(Location location, const ConstTensorView& source, Stream stream);
  void synchronize();
  void bind(std::string_view output, std::string_view input);
  void drop_last(int64_t positions);
  /// The most bytes of the host's working memory that a run has used since the last such call.
  size_t take_working_bytes();

 private:
  /// The Caller's state for the calls that give one particular set of optional inputs.
  struct Route {
    Route(const Entry& entry, plan::Resources& resources, Heap& heap)
        : interface(entry.interface), runner(*entry.program, resources, heap) {}

    Overridden overridden;
    std::shared_ptr<Entry> owner;
    const Interface& interface;
    Runner runner;
  };

  /// `written` is memory that the run may write, and that an input may lie in.
  std::span<const TensorView> run_over(std::span<const ConstTensorView> inputs,
                                       std::span<const TensorView> written,
                                       const Runner::PlaceOutput* place_output, Stream stream);
  /// The route for a call. It also removes from `inputs` the optional inputs that were left out.
  Route& route_for(std::span<const ConstTensorView>& inputs);
  /// Runs a call that is like the last, and returns false for any other.
  bool repeats(std::span<const ConstTensorView> inputs, std::span<const TensorView> outputs);
  /// The stream for a call, which is refused if it needs a GPU that the Engine lacks.
  std::optional<void*> stream_for(Stream given, bool has_device_tensor) const;

  Engine::State& engine_;
  const Interface& interface_;
  std::unique_ptr<plan::Queue> queue_;
  plan::Resources resources_;
  Heap heap_;
  bool has_values_ = false;  // Whether `run_values` is at work, and has filled the heap.
  // A run on WebGPU is begun again until it ends, so a key is kept until then.
  std::optional<RandomKeys::Key> key_;
  Route plain_;
  std::vector<std::unique_ptr<Route>> overriding_;
  Route* last_route_ = nullptr;
  std::vector<ConstTensorView> given_;
  Overridden overridden_;
  Feedback feedback_;
  InputCopies input_copies_;
  std::vector<TensorView> own_results_;  // Of the last run, but for the bound ones.
};

template <class View>
bool any_on_device(std::span<const View> tensors) {
  return std::ranges::count(tensors, Location::device, &View::location) > 0;
}

/// Throws if a value makes no sense.
void check_options(const Options& options);

/// `name` is what errors call the model.
std::shared_ptr<Engine::State> load(const std::string& name, const Options& options,
                                    FunctionRef<onnx::Model()> read_model);

/// Rethrows the current exception with the model's name in front, and turns a failed allocation
/// into an Error. Call it in a catch block.
[[noreturn]] void rethrow_for(const std::string& model_name);

}  // namespace engine

struct Engine::State {
  State(std::string model_name, const engine::OpenedModel& opened, const Options& given,
        std::unique_ptr<plan::Backend> backend);
  /// Completes the cache's entries before the plans, which list the objects, are destroyed.
  ~State() { compiler.store.close(); }

  std::string name;
  Options options;
  const plan::DeviceKind& device;
  engine::Startup startup;
  Workers workers;
  engine::Compiler compiler;
  engine::Entry entry;  ///< For calls that give no optional input.
  engine::OverridingEntries overriding;
  /// The variant compiled at loading, from the model's declarations. Null if those were not enough,
  /// and `pending` then says what is missing.
  std::shared_ptr<const engine::Variant> first;
  std::string pending;
  std::optional<engine::RandomKeys> keys;  ///< If the model draws.

  engine::CallerPool callers;
};

struct Context::State {
  explicit State(std::shared_ptr<Engine::State> owner)
      : engine(std::move(owner)), caller(*engine) {}

  std::shared_ptr<Engine::State> engine;
  engine::Caller caller;
  std::vector<ConstTensorView> outputs;
};

}  // namespace tenon
