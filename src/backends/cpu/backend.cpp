#include "backends/cpu/backend.hpp"

#include <chrono>

#include "backends/cpu/fused/region.hpp"
#include "backends/cpu/table.hpp"

namespace tenon::cpu {
namespace {

// Storing a potential's filters for its forces saves 15% of the time at 0.4 MB each, and 4% at 11
// MB.
constexpr int64_t cached_bytes = 2 << 20;

/// The composites that one of the kernels takes.
bool keeps(const ir::Graph& graph, const ir::Node& node) {
  using namespace ir;
  const bool has_floats = is_float(node.type.element);
  const auto is_flat = [](const std::vector<Window>& windows) {
    return !windows.empty() && windows.size() <= 2;
  };
  return match(
      node.primitive, [&](const Pool& pool) { return has_floats && is_flat(pool.windows); },
      [&](const BytePool& pool) { return is_flat(pool.windows); },
      [&](const IntegerConv&) { return has_integer_kernel(graph, node); },
      [&](const Dequantise&) { return !node.type.shape.empty(); },
      [&](const Forest& forest) {
        return has_floats && forest.combine != Reduction::product &&
               graph[node.operands[2]].is_constant();
      },
      [&](const Conv& conv) {
        const Node& weights = graph[node.operands[1]];
        return has_floats && weights.is_constant() && product(weights.type.shape) != 0 &&
               !conv.windows.empty();
      },
      [&](const Lookup&) { return graph[node.operands[1]].is_constant(); },
      [&](const AnyOf<Recurrent, RecurrentSweep> auto&) {
        return has_floats && graph[node.operands[2]].is_constant() && node.type.shape[2] != 0;
      },
      [&](const Region& region) { return has_floats && has_region_kernel(region); },
      [&](const AnyOf<Softmax, LayerNorm, Attention, Resample> auto&) { return has_floats; },
      [](const AnyOf<Append, Segments, Translate> auto&) { return true; },
      [](const NoComposite auto&) { return true; });
}

class Backend final : public plan::Backend {
 public:
  Backend(const Isa& isa, const std::string& precision, plan::Launched* launched)
      : isa_(isa), allows_winograd_(precision == "fast"), launched_(launched) {}

  std::string description() const override { return isa_.name; }

  std::unique_ptr<plan::Kernel> fuse(plan::FusionRequest request) const override {
    const bool is_float64 = request.scalar == ElementType::float64;
    auto kernel = choose_fused(isa_, std::move(request));
    if (kernel) note(*kernel);
    if (kernel && is_float64 && launched_ != nullptr) launched_->insert("fused_float64");
    return kernel;
  }

  passes::Target target() const override {
    return {.keeps = keeps,
            .fuses_epilogues = true,
            .has_regions = true,
            .joins_sums = true,
            .cached_bytes = cached_bytes,
            .activations = passes::Target::Activations::bytes,
            .decoders = passes::Target::Decoders::products};
  }

  Choice choose(const ir::Graph& graph, ir::NodeId id, prepare::Store& store) const override {
    Choice choice = choose_kernel({isa_, graph, graph[id], store, allows_winograd_});
    note(*choice.kernel);
    return choice;
  }

  std::unique_ptr<plan::Kernel> copy() const override {
    auto kernel = choose_copy(isa_);
    note(*kernel);
    return kernel;
  }

 private:
  void note(const plan::Kernel& kernel) const {
    if (launched_ != nullptr) launched_->insert(kernel.name());
  }

  const Isa& isa_;
  bool allows_winograd_;
  plan::Launched* launched_;  // Null unless a census is being taken.
};

const Isa& find_isa(const std::string& name) {
  for (const Isa& isa : usable_isas()) {
    if (name.empty() || isa.name == name) return isa;
  }
  fail_input("the instruction set {} is not available here; those that are: {}", in_quotes(name),
             joined(available_isas()));
}

/// The best rate of a few rounds, in which each worker does `work` and returns its amount.
double best_rate(Workers& workers, FunctionRef<double(int64_t share)> work) {
  double best = 0;
  for (int round = 0; round < 8; ++round) {
    std::vector<double> amounts(workers.count());
    const auto start = std::chrono::steady_clock::now();
    workers.parallel_for(workers.count(),
                         [&](int64_t share, int /*worker*/) { amounts[share] = work(share); });
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    best = std::max(best, amounts[0] * workers.count() / elapsed.count());
  }
  return best;
}

}  // namespace

std::vector<std::string> available_isas() {
  std::vector<std::string> names;
  for (const Isa& isa : usable_isas()) names.push_back(isa.name);
  return names;
}

std::unique_ptr<plan::Backend> make_backend(const std::string& isa, const std::string& precision) {
  return std::make_unique<Backend>(find_isa(isa), precision, nullptr);
}

std::unique_ptr<plan::Backend> make_census_backend(const Options& options,
                                                   const std::string& /*architecture*/,
                                                   plan::Launched& launched) {
  return std::make_unique<Backend>(find_isa(options.isa), options.precision, &launched);
}

MachineLimits measure_limits(const Options& options) {
  Workers workers(options.threads, options.executor);
  const GraphRoutines& routines = find_isa(options.isa).graph;
  const double operations =
      best_rate(workers, [&](int64_t /*share*/) { return routines.saturate(2'000'000); });
  const int64_t bytes = (int64_t{64} << 20) / workers.count();
  const std::vector<char> source(bytes * workers.count(), 1);
  std::vector<char> target(source.size());
  const double copied = best_rate(workers, [&](int64_t share) {
    std::copy_n(source.begin() + share * bytes, bytes, target.begin() + share * bytes);
    return 2.0 * static_cast<double>(bytes * target[share * bytes]);
  });
  return {operations, copied};
}

}  // namespace tenon::cpu
