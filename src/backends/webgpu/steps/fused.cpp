// A whole per-sample program as one shader.
#include "backends/webgpu/kernels.hpp"
#include "backends/webgpu/runtime/words.hpp"
#include "emit/workgroup_printer.hpp"
#include "sample/lowering.hpp"
#include "sample/storage.hpp"
#include "sample/vector_layers.hpp"

namespace tenon::webgpu {
namespace {

using sample::Buffer;

// One workgroup does all of a sample's work, so beyond this a small batch waits too long.
constexpr double most_operations = 1'000'000;
// Compiling a longer program takes more time than it saves.
constexpr size_t most_statements = 256;
constexpr size_t most_ports = 256;
// A thread of a dense layer takes four samples.
constexpr int64_t smallest_tile = 4;
constexpr int most_threads = 128;
// With fewer samples in a tile, large layers read their weights so often that products by tiles
// win.
constexpr int64_t smallest_tile_of_large_layers = 16;
constexpr double large_layers = 20'000;
// Where it can, a tile keeps to this, so that several workgroups share a processor.
constexpr int64_t tile_bytes = 16384;

/// A sample's elements that lie together, in an input or an output that is contiguous.
int64_t inner_size(const sample::Program& program, const sample::Port& port) {
  const Buffer& buffer = program.buffers[port.buffer];
  if (port.batch.axis == sample::BatchAxis::none) return buffer.size();
  return port.batch.inner *
         element_count(axes_of(buffer.shape, port.batch.axis + 1, buffer.shape.size()));
}

Preamble preamble_of(const sample::Program& program) {
  Preamble preamble;
  preamble.operand("parameters", ElementType::float32);
  emit::Source out(0);
  const auto move = [&](const std::vector<sample::Port>& ports, bool are_outputs) {
    for (const sample::Port& port : ports) {
      const Buffer& buffer = program.buffers[port.buffer];
      const std::string name = formatted("port{}", preamble.tensors.size());
      preamble.tensors.push_back({name, ElementType::float32, are_outputs, false});
      out.open(
          formatted("for (var item = thread; item < {} * count; item += threads)", buffer.size()));
      out.line(
          are_outputs
              ? "store_{0}(at.{0} + in_port(item, {1}, {2}), space[in_space(item, {1}, {3})]);"
              : "space[in_space(item, {1}, {3})] = load_{0}(at.{0} + in_port(item, {1}, {2}));",
          name, buffer.size(), inner_size(program, port), buffer.offset);
      out.close();
    }
  };
  out.open("fn evaluate(thread: i32, at: Places, count: i32)");
  move(program.inputs, false);
  out.line("workgroupBarrier();");
  emit::print_for_workgroup(program, out);
  move(program.outputs, true);
  out.close();
  return preamble.append(out.text());
}

void join_as_floats(std::span<const TensorView> values, const TensorView& packed) {
  auto* next = packed.as<float>();
  for (const TensorView& value : values) {
    for (const double number : to_doubles(value)) *next++ = static_cast<float>(number);
  }
}

/// Gives the parameters their offsets in one object. It is null if there are none.
prepare::Object place_parameters(sample::Program& program, const ir::Graph& graph, Heap& heap,
                                 prepare::Store& store) {
  std::vector<ir::NodeId> ids;
  int64_t size = 0;
  for (Buffer& buffer : program.buffers) {
    if (!buffer.is_stored()) continue;
    ids.push_back(buffer.source);
    buffer.offset = size;
    size += buffer.size();
  }
  if (ids.empty()) return nullptr;
  return device_weights(heap, store, graph, ids,
                        {"joined as floats", ElementType::float32, {size}, join_as_floats});
}

class FusedKernel final : public plan::Kernel {
 public:
  FusedKernel(sample::Program program, int64_t workspace, prepare::Object parameters,
              const Limits& limits)
      : program_(std::move(program)),
        routine_("fused", preamble_of(program_)),
        parameters_(std::move(parameters)),
        workspace_(workspace),
        threads_(workgroup_threads(limits, most_threads)) {
    const int64_t bytes = std::min<int64_t>(tile_bytes, limits.workgroup_bytes);
    const bool is_fixed = program_.samples.is_constant();
    const int64_t samples = is_fixed ? program_.samples.constant_term() : most_threads;
    while (tile_ < std::min<int64_t>(samples, threads_) &&
           2 * tile_ * workspace_ * word_bytes <= bytes)
      tile_ *= 2;
  }

  std::string name() const override { return "fused"; }
  std::string settings() const override {
    return formatted("{} statements, {} samples a workgroup", program_.statements.size(), tile_);
  }

  /// The queue makes every input and output contiguous.
  void run(const Launch& launch) const override {
    const int64_t samples = program_.samples.evaluate(launch.symbols);
    Work work{{samples},
              {},
              threads_,
              {{"batch", samples}},
              {{"tile", tile_}, {"workspace", workspace_}}};
    const TensorView parameters = parameters_ ? parameters_->view() : TensorView();
    work.tensors.push_back(Operand(parameters, {0}).reaching(parameters.size(), 1));
    const auto add = [&](const std::vector<sample::Port>& ports,
                         std::span<const TensorView> tensors) {
      for (size_t i = 0; i < ports.size(); ++i) {
        const int64_t inner = inner_size(program_, ports[i]);
        const int64_t outer = program_.buffers[ports[i].buffer].size() / inner;
        work.tensors.push_back(
            Operand(tensors[i], {inner}).reaching(inner, 1).reaching(outer, samples * inner));
      }
    };
    add(program_.inputs, launch.operands);
    add(program_.outputs, launch.results);
    routine_.launch(launch, std::move(work),
                    [&](const Dims& shape) { return ceil_divide(shape[0], tile_); });
  }

 private:
  sample::Program program_;
  Routine routine_;
  prepare::Object parameters_;
  int64_t workspace_;
  int threads_;
  int64_t tile_ = smallest_tile;
};

/// Whether one buffer has room for the parameters and a sample, so that any batch can be split.
bool can_bind(const sample::Program& program, const Heap& heap) {
  int64_t words = 0;
  for (const Buffer& buffer : program.buffers) {
    if (buffer.role != Buffer::Role::local) words += buffer.size();
  }
  return words <= heap.page_words();
}

}  // namespace

std::unique_ptr<plan::Kernel> fuse_samples(Heap& heap, plan::FusionRequest request) {
  sample::Program& program = request.program;
  if (program.statements.size() > most_statements ||
      program.inputs.size() + program.outputs.size() > most_ports ||
      sample::work_of(program).all > most_operations || !has_only(program, ElementType::float32) ||
      !can_bind(program, heap)) {
    return nullptr;
  }
  const int64_t workspace = sample::plan_storage(program, {.holds_ports = true});
  if (smallest_tile * workspace * word_bytes > heap.limits().workgroup_bytes) return nullptr;
  if (smallest_tile_of_large_layers * workspace * word_bytes > tile_bytes &&
      sample::work_of(program).in_layers > large_layers)
    return nullptr;
  prepare::Object parameters = place_parameters(program, request.graph, heap, request.store);
  return std::make_unique<FusedKernel>(std::move(program), workspace, std::move(parameters),
                                       heap.limits());
}

}  // namespace tenon::webgpu
