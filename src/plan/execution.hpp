// Runs a plan for one caller, and keeps what makes the next run cheap.
#pragma once

#include "plan/arena.hpp"

namespace tenon::plan {

struct StepTiming {
  const Kernel* kernel;
  std::string family;
  std::string detail;
  double seconds = 0;
  double operations = 0;
  double bytes = 0;
};

/// What all the plans of one caller share.
struct Resources {
  Workers& workers;
  Queue* queue = nullptr;  ///< Null on the CPU.
  Scratch scratch{queue};
  std::vector<StepTiming>* timings = nullptr;
};

/// For tensors on the host, or on either side if there is a queue.
std::unique_ptr<Runnable> make_runnable(const Plan& plan, Queue* queue);

/// Calls `visit(symbols, inputs, outputs)` for each slice of a batch.
class Slicer {
 public:
  using Visit =
      FunctionRef<void(ir::Symbols, std::span<const TensorView>, std::span<const TensorView>)>;

  void for_each(const Slicing& slicing, int64_t most_samples, ir::Symbols symbols,
                std::span<const TensorView> inputs, std::span<const TensorView> outputs,
                Visit visit);

 private:
  std::vector<int64_t> symbols_;
  std::vector<TensorView> slices_;
};

/// Runs each step's kernel in turn. All its tensors are where the kernels can reach them.
class Execution final : public Runnable {
 public:
  explicit Execution(const Plan& plan, Memory* memory = nullptr);

  void run(ir::Symbols symbols, std::span<const TensorView> inputs,
           std::span<const TensorView> outputs, Scratch& arena, Resources& resources) override;

  // The three parts of a run, for a plan of steps that is not to be sliced.
  void start(ir::Symbols symbols, std::span<const TensorView> inputs,
             std::span<const TensorView> outputs, Scratch& arena, Resources& resources);
  void run_steps(size_t first, size_t last, Resources& resources);
  void finish(std::span<const TensorView> outputs, Resources& resources) const;

  /// After `start`: the symbols, with those of the states' rooms, and each buffer's address.
  ir::Symbols symbols() const { return symbols_; }
  std::span<std::byte* const> addresses() const { return addresses_; }

 private:
  /// A step's operands and then its results, for the current symbols.
  struct BoundStep {
    std::vector<TensorView> views;
    std::vector<int64_t> byte_offsets;
    bool is_empty = false;
    int64_t version = -1;  ///< Of the symbols that it is bound for.
    std::unique_ptr<Execution> body;
    std::vector<TensorView> body_views;  ///< Those of the current trip.
  };

  void run_slices(const Slicing& slicing, ir::Symbols symbols, std::span<const TensorView> inputs,
                  std::span<const TensorView> outputs, Scratch& arena, Resources& resources);
  void run_whole(ir::Symbols symbols, std::span<const TensorView> inputs,
                 std::span<const TensorView> outputs, Scratch& arena, Resources& resources);
  void set_symbols(ir::Symbols symbols);
  void bind(const Step& step, BoundStep& bound) const;
  void locate_buffers(std::span<const TensorView> inputs, std::span<const TensorView> outputs,
                      Scratch& arena, Resources& resources);
  void copy(const TensorView& source, const TensorView& target, Resources& resources) const;
  template <class Work>
  void with_weights(const prepare::StepWeights* weights, Resources& resources, Work work) const;
  void run_step(const Step& step, BoundStep& bound, Resources& resources);
  void run_loop(const Step& step, BoundStep& bound, Resources& resources);

  const Plan& plan_;
  ArenaLayout layout_;
  bool is_arranged_ = false;
  std::vector<int64_t> symbols_;
  std::vector<int64_t> next_symbols_;
  int64_t version_ = 0;         // Counts the changes of the symbols.
  int64_t steady_version_ = 0;  // The last change that was not just of the states' lengths.
  std::vector<BoundStep> steps_;
  std::vector<std::byte*> addresses_;
  std::vector<Scratch> staging_;  // For inputs and outputs that are not contiguous.
  Scratch body_arena_;
  int64_t bytes_a_sample_ = 0;
  Slicer slicer_;
};

}  // namespace tenon::plan
