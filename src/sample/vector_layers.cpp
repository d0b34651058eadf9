#include "sample/vector_layers.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"
#include "sample/dense_layer.hpp"
#include "sample/uses.hpp"

namespace tenon::sample {
namespace {

// Costs in a thread's instructions. Three tensor-core products take about half as long as the
// multiply-adds that they replace, but each input must be split first.
constexpr double tile_product_cost = 0.6;
constexpr double split_cost = 5;
constexpr double tile_overhead = 60;
// A thread with a sample of its own finds only a tiny program's weights in shared memory, and its
// inputs and outputs are not beside the next lane's. Fitted to narrow networks on an H200.
constexpr double tiny_product_cost = 1.25;
constexpr double plain_product_cost = 3;
constexpr double plain_port_cost = 10;
// Wider layers would keep most of their values in memory.
constexpr int most_neurons = 1024;

double operations_of(const Statement& statement) {
  const auto* repeat = statement.as<Repeat>();
  if (repeat == nullptr) return static_cast<double>(element_count(statement.extents));
  double body = 0;
  for (const Statement& inner : repeat->body) body += operations_of(inner);
  return static_cast<double>(repeat->trips) * body;
}

}  // namespace

std::optional<VectorLayer> as_vector_layer(const Program& program, const Statement& statement) {
  const auto buffer_of = [&](const Access& access) -> const Buffer& {
    return program.buffers[access.buffer];
  };
  const std::optional<DenseLayer> dense = as_dense_layer(program, statement);
  if (!dense || !dense->outer.extents.empty() || dense->neurons.target != 1 ||
      reads_its_target(statement) || element_count(statement.extents) == 0) {
    return std::nullopt;
  }
  const Access& x = statement.sources[dense->features];
  const Access& bias = statement.sources[DenseLayer::bias];
  if (buffer_of(x).role == Buffer::Role::parameter) return std::nullopt;
  const auto start = [&](const Access& access) {
    return static_cast<int>(buffer_of(access).offset + access.offset);
  };
  const auto step = [](const TakenLoop& loop, size_t source) {
    return loop.extent == 1 ? 0 : static_cast<int>(loop.sources[source]);
  };
  const bool has_bias = buffer_of(bias).is_stored();
  const int bias_step = step(dense->neurons, DenseLayer::bias);
  VectorLayer found{{static_cast<int>(dense->neurons.extent), static_cast<int>(dense->depth.extent),
                     start(statement.sources[dense->weights]), step(dense->depth, dense->weights),
                     step(dense->neurons, dense->weights), has_bias ? start(bias) : -1, bias_step},
                    {x.buffer, x.offset, {dense->depth.sources[dense->features]}}};
  if (!has_bias && buffer_of(bias).literal != 0.0)
    found.addend = Access{bias.buffer, bias.offset, {bias_step}};
  return found;
}

Work work_of(const Program& program) {
  Work work;
  for (const Statement& statement : program.statements) {
    work.all += operations_of(statement);
    if (as_vector_layer(program, statement)) work.in_layers += operations_of(statement);
  }
  return work;
}

bool suits_tensor_cores(const Program& program) {
  double tile_cost = tile_overhead;
  for (const Statement& statement : program.statements) {
    const auto found = as_vector_layer(program, statement);
    if (!found) continue;
    const int64_t neurons = found->layer.neurons;
    const int64_t depth = found->layer.depth;
    if (neurons > most_neurons) return false;
    tile_cost += static_cast<double>(round_up(depth, 8)) *
                 (split_cost + tile_product_cost * static_cast<double>(round_up(neurons, 8)));
  }
  const Work work = work_of(program);
  const bool is_tiny = work.in_layers <= embed::most_tiny_parameters;
  double plain_cost = (is_tiny ? tiny_product_cost : plain_product_cost) * work.in_layers;
  for (const Buffer& buffer : program.buffers) {
    if (buffer.role == Buffer::Role::input || buffer.role == Buffer::Role::output)
      plain_cost += plain_port_cost * static_cast<double>(buffer.size());
  }
  return work.is_mostly_layers() && tile_cost < plain_cost;
}

embed::TileFootprint tile_footprint(const Program& program) {
  const std::vector<Uses> uses = find_uses(program);
  embed::TileFootprint footprint{};
  for (int i = 0; i < std::ssize(program.statements); ++i) {
    const auto found = as_vector_layer(program, program.statements[i]);
    if (!found) continue;
    const int groups = embed::group_count(found->layer.neurons);
    footprint.squares += groups * embed::group_count(found->layer.depth);
    footprint.neuron_groups += groups;
    footprint.widest_layer = std::max(footprint.widest_layer, groups);
    int64_t live = found->layer.neurons;
    for (size_t buffer = 0; buffer < uses.size(); ++buffer) {
      const auto& [writers, readers] = uses[buffer];
      if (writers.empty() || readers.empty() || writers.front() >= i || readers.back() < i)
        continue;
      live += program.buffers[buffer].size();
    }
    footprint.live_values = std::max(footprint.live_values, static_cast<int>(live));
  }
  return footprint;
}

}  // namespace tenon::sample
