// Tenon's C++ interface: load an ONNX model into an Engine, and run it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "tenon/error.hpp"
#include "tenon/limits.hpp"
#include "tenon/stats.hpp"
#include "tenon/tensor.hpp"

namespace tenon {

/// "major.minor.patch"
const char* version();

/// The instruction sets that this build can use on this processor, best first.
std::vector<std::string> available_isas();

/// Runs `work(0)` to `work(count - 1)`, on any threads, and returns when all have ended.
using Executor = std::function<void(int count, const std::function<void(int)>& work)>;

struct Options {
  /// "cpu"; "cuda" or "cuda:N" for a GPU; or "reference", the slow interpreter that the kernels
  /// are tested against.
  std::string device = "cpu";
  /// Inference threads, the caller's included. 0 means every core that the process may use.
  int threads = 1;
  /// "model", "fast", "tf32", "fp16" or "bf16": the least precision that the caller accepts. On a
  /// CPU only "fast" differs from "model": it allows Winograd's convolution.
  std::string precision = "model";
  /// One of `available_isas()`. Empty picks the best.
  std::string isa;
  /// Fixes dimensions by the names that the model gives them.
  std::map<std::string, std::int64_t> dims;
  /// Where packed weights and compiled kernels are kept, for the next start.
  std::optional<std::filesystem::path> cache_dir;
  /// The most bytes that prepared weights, and the work of making them, may take. What does not
  /// fit is evicted and loaded again. A budget too small for one step is refused.
  std::optional<std::size_t> memory_budget;
  /// Ends the loading, and each run, with an error after this many seconds.
  std::optional<double> timeout;
  /// Optimisation passes to leave out, to find a fault.
  std::vector<std::string> disabled_passes;
  /// Replaces Tenon's thread pool, with an OpenMP team for instance.
  Executor executor;
  /// The outputs to compute, in this order. Empty means all. Weights that only other outputs need
  /// are never read.
  std::vector<std::string> outputs;
  /// Whether weights may be read and packed on other threads, while the first run goes on.
  bool background = true;
  /// Records each task and step, for `Engine::trace`.
  bool trace = false;
  /// Changes the thresholds of preparation, by their names in `Stats::tuning`.
  std::map<std::string, std::int64_t> tuning;
  /// A model that exceeds one of these limits is refused.
  Limits limits;
  /// Optional inputs that every call will give. They join `inputs()`, after the others and in this
  /// order, and their stored values are never read.
  std::vector<std::string> overrides;
  /// Steps such as "gradient:x", each of which adds the inputs and outputs of a derivative. See
  /// docs/derivatives.md.
  std::vector<std::string> derive;
  /// Fixes what the random operators draw in the Engine's first run, its second, and so on.
  std::optional<std::uint64_t> seed;
};

/// The caller's CUDA stream, for a run on a GPU. Without one, a run that has a tensor on the device
/// uses the default stream, and any other a stream of its own.
struct Stream {
  Stream() = default;
  /// A cudaStream_t or a CUstream.
  explicit Stream(void* stream) : handle(stream) {}

  std::optional<void*> handle;
};

/// An axis as the model declares it.
struct Dimension {
  std::optional<std::int64_t> size;  ///< Empty if each call chooses it.
  std::string name;                  ///< May be empty.
};

enum class Container { tensor, sequence, map };

/// For a sequence or a map, `type` and `shape` are those of its items or values.
struct TensorInfo {
  std::string name;
  ElementType type = ElementType::undefined;
  std::optional<std::vector<Dimension>> shape;  ///< Empty if not even the rank is declared.
  /// For an output of class labels, all that it can give: `Engine::run` returns a Tensor whose
  /// `strings()` are among these. A view cannot hold strings, so an output buffer and a Context's
  /// results have int64 positions in this list. For a ZipMap's scores, the class of each column.
  std::vector<std::string> classes;
  /// Of a map. For a ZipMap's scores: text, or int64 if `classes` are numbers written out.
  ElementType key_type = ElementType::undefined;
  Container container = Container::tensor;
  bool is_optional = false;  ///< ONNX's optional type: it may have no value at all.

  /// Whether only `run_values` can take or give it.
  bool needs_values() const {
    return container != Container::tensor || is_optional || is_narrow(type) ||
           (type == ElementType::text && classes.empty());
  }
};

/// A map, as two vectors of one length.
struct TensorMap {
  Tensor keys;
  Tensor values;
};

/// Any input or output: nothing, a tensor, a sequence or a map. A tensor may hold strings.
using AnyValue = std::variant<std::monostate, Tensor, std::vector<Tensor>, TensorMap>;

/// "float32[batch, 4]"
std::string to_string(const TensorInfo& info);

struct Metadata {
  std::int64_t ir_version = 0;
  std::int64_t model_version = 0;
  std::string producer_name;
  std::string producer_version;
  std::string graph_name;
  std::string domain;
  std::string description;
  std::map<std::string, std::int64_t> opsets;     ///< By domain; "" is the standard one.
  std::map<std::string, std::string> properties;  ///< The author's own `metadata_props`.
  std::map<std::string, std::int64_t> operators;  ///< How many nodes use each operator.
};

/// One step of a plan, as it ran.
struct StepProfile {
  std::string kernel;  ///< "fused", "gemm", "map", ...
  std::string detail;  ///< The model's node, and the shapes.
  double seconds = 0;
  double operations = 0;  ///< Arithmetic operations; a multiply-add counts as two.
  double bytes = 0;       ///< Of the operands and the results.
};

/// A node of the optimised graph.
struct NodeSummary {
  std::string name;       ///< Of the model's node, input or output that it came from.
  std::string operation;  ///< "conv", "map", "output", ...
  std::string text;       ///< The operation with its settings.
  std::string type;
  std::string formula;     ///< What it applies to each element; may be empty.
  bool is_fusion = false;  ///< The formula would otherwise have taken more passes over memory.
  std::vector<std::size_t> operands;  ///< Earlier nodes.
};

/// Where the samples lie, in a model that is proven to treat each by itself. Any slice of a batch
/// then gives the same slice of the outputs.
struct SampleAxes {
  std::vector<std::size_t> inputs;
  std::vector<std::size_t> outputs;
  std::int64_t bytes = 0;  ///< Of one sample's inputs and outputs.
};

/// What an Engine has compiled, as far as that is known without a call.
struct PlanSummary {
  bool fused = false;              ///< The whole model is one per-sample program.
  std::vector<std::string> steps;  ///< One line each.
  std::string graph;               ///< The optimised IR, printed.
  std::string pending;             ///< What only a call can settle; empty if nothing.
  std::optional<SampleAxes> samples;
  /// Each node that runs on the host, or may, whatever the device. A GPU is waited for before each.
  std::vector<std::string> host_steps;
};

class Context;

/// A compiled model. It is immutable and cheap to copy, and any number of threads may run it.
class Engine {
 public:
  explicit Engine(const std::filesystem::path& model, const Options& options = {});
  /// From a serialised model, which is copied. It cannot have external data.
  static Engine from_bytes(std::span<const std::byte> model, const Options& options = {});

  /// The inputs that a call must give.
  const std::vector<TensorInfo>& inputs() const;
  /// The inputs that have an initializer, which is compiled in as a weight. A call that gives
  /// another value gets a plan of its own, which `plan()` does not describe; see
  /// `Options::overrides`.
  const std::vector<TensorInfo>& optional_inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  const Metadata& metadata() const;
  /// For people: "cpu (avx2, 2 threads)".
  std::string device() const;
  PlanSummary plan() const;
  /// The nodes of `plan().graph` that are not constants, and then the outputs.
  std::vector<NodeSummary> graph() const;

  /// Returns when the weights are packed, the cache is written, the background threads have ended
  /// and the model's files are needed no more. A run need not wait for this.
  void wait_until_prepared() const;
  Stats stats() const;
  /// JSON for Perfetto. It needs `Options::trace`.
  std::string trace() const;

  /// The position of an input in `inputs()` and then `optional_inputs()`. Throws if the model has
  /// none of that name.
  std::size_t input_index(std::string_view name) const;

  /// Inputs and outputs are in the order of `inputs()` and `outputs()`. Optional inputs may follow,
  /// with an empty view for one that keeps its stored value. If an input is on the device then so
  /// are the outputs, and the call returns once the work is in the stream.
  std::vector<Tensor> run(std::span<const ConstTensorView> inputs, Stream stream = {}) const;
  std::map<std::string, Tensor> run(const std::map<std::string, ConstTensorView>& inputs,
                                    Stream stream = {}) const;
  /// Writes into the caller's buffers, which must have the results' types and shapes. They may
  /// overlap the inputs, which costs a copy of those, but not each other.
  void run(std::span<const ConstTensorView> inputs, std::span<const TensorView> outputs,
           Stream stream = {}) const;

  /// As `run`, for any model: also one with strings, sequences, optionals, maps or narrow types.
  /// Strings, sequences and maps are on the host.
  std::vector<AnyValue> run_values(std::span<const AnyValue> inputs, Stream stream = {}) const;

  /// The outputs' derivatives by the inputs, which are on the host. Each side is flattened and
  /// packed in order. If the call is a batch of independent samples the result is [samples,
  /// outputs, inputs], and otherwise [outputs, inputs]. It takes the cheaper direction.
  Tensor jacobian(std::span<const ConstTensorView> inputs) const;

  /// A contiguous copy, on the host or on this Engine's GPU.
  Tensor copy_to(Location location, const ConstTensorView& source, Stream stream = {}) const;
  /// Waits for the runs that returned before their work was done, and throws if one failed.
  void synchronize() const;

  Context context() const;

  /// For Tenon's own bindings.
  struct State;
  explicit Engine(std::shared_ptr<State> state) : state_(std::move(state)) {}

 private:
  std::shared_ptr<State> state_;
};

/// One caller's working memory. After its first run at a shape it allocates nothing. One thread
/// uses it at a time; it keeps its Engine alive.
class Context {
 public:
  Context(Context&& other) noexcept;
  Context& operator=(Context&& other) noexcept;
  ~Context();

  /// Writes into the caller's buffers, as `Engine::run` does.
  void run(std::span<const ConstTensorView> inputs, std::span<const TensorView> outputs,
           Stream stream = {});
  /// The results belong to the Context, and last until its next run, which may take them as inputs.
  std::span<const ConstTensorView> run(std::span<const ConstTensorView> inputs, Stream stream = {});
  /// The same, but the results are the caller's. One that is bound is an empty Tensor.
  std::vector<Tensor> run_to_tensors(std::span<const ConstTensorView> inputs, Stream stream = {});
  /// As `Engine::run_values`. A bound input or output is nothing.
  std::vector<AnyValue> run_values(std::span<const AnyValue> inputs, Stream stream = {});
  /// From now on the Context keeps this output, on its GPU if it has one, as that input of its next
  /// run. Give the input on the first run, and then an empty view; give an empty view as the
  /// output's buffer.
  void bind(std::string_view output, std::string_view input);
  /// Takes the last positions off every bound state, as if they had not been appended. It is for
  /// states that grow, such as a decoder's cache, and throws if there is any other.
  void drop_last(std::int64_t positions);
  /// Runs once, and times each step.
  std::vector<StepProfile> profile(std::span<const ConstTensorView> inputs);
  /// As `Engine::synchronize`, for its own runs.
  void synchronize();

  struct State;

 private:
  friend class Engine;
  explicit Context(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

/// What can be known of a model without running it, one line for each finding.
struct Validation {
  /// Why an Engine would refuse the model, or a run that reaches that part of it.
  std::vector<std::string> obstacles;
  /// The parts that only a call can check, and what each needs.
  std::vector<std::string> unchecked;
};

/// Throws only if the file is not a readable ONNX model at all, or an option is wrong.
Validation examine(const std::filesystem::path& model, const Options& options = {});
/// The obstacles that `examine` finds.
std::vector<std::string> validate(const std::filesystem::path& model, const Options& options = {});

struct PreparedKernels {
  std::string architecture;  ///< "sm_90"
  std::filesystem::path folder;
  int total = 0;
  int compiled = 0;  ///< The others were in the cache already.
};

/// Compiles a model's CUDA kernels into the cache. With an `architecture` such as "sm_90" it needs
/// no GPU. `options.dims` gives the sizes to expect; it picks usable ones for the rest.
PreparedKernels prepare_kernels(const std::filesystem::path& model, const Options& options,
                                const std::string& architecture = "");

/// What this machine can do at best, measured over a fraction of a second.
struct MachineLimits {
  double operations_per_second = 0;  ///< float32 multiply-adds, counted as two.
  double bytes_per_second = 0;       ///< Read plus written, by a copy larger than the caches.
};
MachineLimits measure_machine(const Options& options = {});

}  // namespace tenon
