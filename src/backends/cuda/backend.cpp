#include "backends/cuda/backend.hpp"

#include "backends/cuda/fused/kernel.hpp"
#include "backends/cuda/kernels.hpp"
#include "backends/cuda/products/multiplier.hpp"
#include "backends/cuda/products/products.hpp"
#include "backends/cuda/regions/region.hpp"
#include "backends/cuda/runtime/offline.hpp"
#include "backends/cuda/runtime/queue.hpp"
#include "ir/printer.hpp"
#include "system/environment.hpp"

namespace tenon::cuda {
namespace {

/// Nothing if no kernel takes the node.
std::optional<Choice> choose_kernel(const Request& request) {
  using namespace ir;
  return match(
      request.node.primitive, [&](const Map&) { return choose_map(request); },
      [&](const AnyOf<Sizes, Iota> auto&) { return choose_sequence(request); },
      [&](const MatMul&) {
        auto tuned = choose_matmul(request);
        if (!tuned) tuned = choose_double_product(request);
        return tuned ? std::move(tuned) : choose_plain_product(request);
      },
      [&](const Reduce&) { return choose_reduce(request); },
      [&](const AnyOf<Gather, GatherElements> auto&) { return choose_gather(request); },
      [&](const Scatter&) { return choose_scatter(request); },
      [&](const PrefixScan&) { return choose_scan(request); },
      [&](const Sort&) { return choose_sort(request); },
      [&](const Conv&) { return choose_conv(request); },
      [&](const Pool&) { return choose_pool(request); },
      [&](const AnyOf<Softmax, LayerNorm> auto&) { return choose_softmax_or_norm(request); },
      [&](const Attention&) { return choose_attention(request); },
      [&](const Append&) { return choose_append(request); },
      [&](const Resample&) { return choose_resample(request); },
      [&](const Forest&) { return choose_forest(request); },
      [&](const Recurrent&) { return choose_recurrent(request); },
      [&](const Segments&) { return choose_segments(request); },
      [&](const Region&) { return choose_region(request); },
      [](const AnyOf<Input, Stored, Lookup, RecurrentSweep, Dequantise, IntegerConv, Translate,
                     BytePool> auto&) { return std::optional<Choice>(); },
      [](const AnyStructure auto&) { return std::optional<Choice>(); });
}

/// The composites that one of the kernels takes.
template <bool has_tensor_cores>
bool keeps(const ir::Graph& graph, const ir::Node& node) {
  using namespace ir;
  const bool is_float32 = node.type.element == ElementType::float32;
  return match(
      node.primitive, [&](const Conv&) { return has_conv_kernel(node); },
      [&](const Attention&) { return has_attention_kernel(graph, node, has_tensor_cores); },
      [&](const Pool& pool) { return is_float32 && pool.windows.size() <= 3; },
      [&](const AnyOf<Resample, Forest> auto&) { return is_float32; },
      [&](const Recurrent&) { return has_recurrent_kernel(graph, node); },
      [](const Region& region) { return has_region_kernel(region, has_tensor_cores); },
      [](const AnyOf<Lookup, RecurrentSweep, Dequantise, IntegerConv, Translate, BytePool> auto&) {
        return false;
      },
      [](const AnyOf<Softmax, LayerNorm, Append, Segments> auto&) { return true; },
      [](const NoComposite auto&) { return true; });
}

class Backend final : public plan::Backend {
 public:
  Backend(Device device, TakeLaunches take) : device_(std::move(device)), take_(std::move(take)) {}

  std::string description() const override {
    const std::string architecture = device_.architecture.name();
    return take_ ? architecture : formatted("{}, {}", device_.gpu->name(), architecture);
  }

  std::unique_ptr<plan::Kernel> fuse(plan::FusionRequest request) const override {
    return fuse_samples(device_, std::move(request));
  }

  passes::Target target() const override {
    return {.keeps = device_.architecture.version >= 80 ? keeps<true> : keeps<false>,
            .fuses_epilogues = true,
            .has_regions = true,
            .spares_totals = arithmetic_of(device_) == Arithmetic::split_tf32,
            .activations = passes::Target::Activations::floats,
            .decoders = passes::Target::Decoders::products,
            .has_half_kernels = device_.architecture.version >= 80,
            .accepted_half = device_.accepted_half()};
  }

  Choice choose(const ir::Graph& graph, ir::NodeId id, prepare::Store& store) const override {
    if (auto choice = choose_kernel({device_, graph, graph[id], store})) return std::move(*choice);
    fail_unsupported("node {}: CUDA has no kernel for {}", in_quotes(graph[id].name),
                     to_string(graph[id].primitive));
  }

  std::unique_ptr<plan::Kernel> copy() const override { return make_copy(); }

  prepare::Object constant(const ir::Graph& graph, ir::NodeId id,
                           prepare::Store& store) const override {
    return device_constant(device_, store, graph, id);
  }

  std::unique_ptr<plan::Queue> make_queue() const override {
    if (take_) return make_offline_queue(device_, take_);
    return std::make_unique<GpuQueue>(device_, make_copy());
  }

 private:
  Device device_;
  TakeLaunches take_;  // Null unless kernels are only compiled, or listed.
};

Precision precision_named(const std::string& name) {
  return name == "tf32"   ? Precision::tf32
         : name == "fp16" ? Precision::fp16
         : name == "bf16" ? Precision::bf16
                          : Precision::model;
}

Architecture architecture_for(const Gpu& gpu) {
  const Architecture own = gpu.architecture();
  const std::string name = environment_text("TENON_CUDA_ARCH");
  if (name.empty()) return own;
  Architecture older = Architecture::named(name);
  if (older.version == own.version) return own;
  // Hopper's matrix instructions exist on no later card.
  if (older.version > own.version || older.version == 90)
    fail_input("TENON_CUDA_ARCH is {}, whose code cannot run on this {} card", name, own.name());
  older.is_virtual = true;
  older.shared_bytes = std::min(older.shared_bytes, own.shared_bytes);
  return older;
}

Device open_device(const Options& options) {
  Gpu& gpu = Gpu::get(plan::device_number(options.device).value_or(0));
  int version = 0;
  driver().version(&version);
  const Architecture architecture = architecture_for(gpu);
  return {&gpu, architecture, precision_named(options.precision),
          KernelCache(Nvrtc::get(version / 1000, architecture), architecture, options.cache_dir)};
}

Device offline_device(const Options& options, const Architecture& architecture) {
  return {nullptr, architecture, precision_named(options.precision),
          KernelCache(Nvrtc::get(INT32_MAX, architecture), architecture, options.cache_dir)};
}

}  // namespace

std::unique_ptr<plan::Backend> make_backend(const Options& options) {
  return std::make_unique<Backend>(open_device(options), nullptr);
}

std::unique_ptr<plan::Backend> make_offline_backend(const Options& options,
                                                    const std::string& architecture,
                                                    plan::KernelTally& tally) {
  Device device = architecture.empty() ? open_device(options)
                                       : offline_device(options, Architecture::named(architecture));
  device.gpu = nullptr;
  tally.report.architecture = device.architecture.name();
  tally.report.folder = device.cache->folder();
  const auto count = [&tally](const Digest& key, const KernelCache::Entry& entry) {
    if (!entry.write_error.empty()) fail_system("{}", entry.write_error);
    if (tally.counted.insert(key).second) ++tally.report.total;
    if (entry.was_compiled) ++tally.report.compiled;
  };
  const auto compile = [count](const Device& target, Commands& commands) {
    commands.compile(target, count);
  };
  return std::make_unique<Backend>(std::move(device), compile);
}

std::unique_ptr<plan::Backend> make_census_backend(const Options& options,
                                                   const std::string& architecture,
                                                   plan::Launched& launched) {
  const auto list = [&launched](const Device& /*target*/, const Commands& commands) {
    commands.list(launched);
  };
  return std::make_unique<Backend>(
      Device{nullptr, Architecture::named(architecture), precision_named(options.precision)}, list);
}

int count_gpus() { return Gpu::count(); }

void order_streams(int ordinal, void* first, void* second) {
  const Gpu& gpu = Gpu::get(ordinal);
  const Gpu::Scope scope(gpu);
  const auto event = gpu.make_event();
  driver().record_event(event.get(), static_cast<StreamHandle>(first));
  driver().order_after_event(static_cast<StreamHandle>(second), event.get(), 0);
}

MachineLimits measure_limits(const Options& options) {
  constexpr int chains = 8;
  constexpr int trips = 4096;
  constexpr int64_t threads = int64_t{1} << 20;
  const Device device = open_device(options);
  GpuQueue queue(device, make_copy());
  const plan::QueueScope scope(&queue, std::nullopt);
  Scratch source(&queue);
  Scratch target(&queue);
  const Dims shape{int64_t{64} << 20};
  const TensorView from = source.tensor(ElementType::float32, shape);
  const TensorView to = target.tensor(ElementType::float32, shape);
  Workers workers(1);
  const Launch launch{{&from, 1}, {&to, 1}, {}, workers, source, &queue};
  const auto shortest = [&](FunctionRef<void()> work) {
    double best = queue.seconds_for(work);
    for (int round = 0; round < 8; ++round) best = std::min(best, queue.seconds_for(work));
    return best;
  };
  const Routine saturate("saturate");
  const double arithmetic = shortest([&] {
    saturate.launch(launch, {{"chains", chains}, {"trips", trips}}, grid_for(threads), from.data);
  });
  const auto copy = make_copy();
  const double copying = shortest([&] { copy->run(launch); });
  return {2.0 * chains * trips * threads / arithmetic,
          2.0 * static_cast<double>(byte_count(from.type, shape)) / copying};
}

}  // namespace tenon::cuda
