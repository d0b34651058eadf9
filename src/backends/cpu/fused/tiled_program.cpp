#include "backends/cpu/fused/tiled_program.hpp"

#include "sample/storage.hpp"

namespace tenon::cpu {
namespace {

using sample::Buffer;

// A tile takes about half of a 32 KiB first-level cache, and the weights stream through the rest.
constexpr int64_t tile_bytes = 16 * 1024;
constexpr int64_t most_tile_samples = 384;
// With a sample in each lane, a layer's inputs must stay in the first-level cache and all weights
// in the second. Larger networks lose nothing by having their neurons in the lanes.
constexpr int64_t largest_group_bytes = 28 * 1024;
constexpr int64_t most_lane_weight_bytes = 448 * 1024;
// Sums and broadcasts within a sample are much quicker across samples, which outweighs a deep layer
// if they take most of the time. One of their elements costs about as much as this many terms.
constexpr int64_t terms_an_element = 8;
// Tiles of rows are taller when the weights have to come from beyond the second-level cache.
constexpr int64_t row_tile = 8 * product_rows;
constexpr int64_t tall_row_tile = 24 * product_rows;
// A larger sample is an image or a sequence, whose own axes give the kernels for single nodes
// enough work.
constexpr int64_t largest_workspace = 32 * 1024;

/// How many elements of a sample's workspace are not padding. With a sample in each lane, the
/// padding is never touched.
int64_t elements_in_use(const sample::Program& program, int64_t workspace) {
  std::vector<bool> is_used(workspace);
  for (const Buffer& buffer : program.buffers) {
    if (buffer.role != Buffer::Role::parameter)
      std::fill_n(is_used.begin() + buffer.offset, buffer.size(), true);
  }
  return std::count(is_used.begin(), is_used.end(), true);
}

/// What one sample takes.
struct Totals {
  explicit Totals(const sample::Program& program) {
    for (const sample::Statement& statement : program.statements) {
      if (const auto layer = as_packed_layer(program, statement)) {
        weights += layer->depth.extent * layer->neurons.extent;
        deepest = std::max(deepest, layer->depth.extent);
      } else {
        const int64_t passes = statement.as<sample::Fold>() ? std::ssize(statement.sources) : 1;
        other_elements += element_count(statement.extents) * passes;
      }
    }
  }

  int64_t weights = 0;
  int64_t deepest = 0;  ///< The most inputs of a layer.
  int64_t other_elements = 0;
};

}  // namespace

bool suits_lanes_of_samples(const sample::Program& program, int64_t group, int64_t element_bytes) {
  // Maps along long rows gain nothing from the transposes.
  const auto maps_a_long_row = [&](const sample::Statement& statement) {
    return statement.as<sample::Assign>() != nullptr && statement.extents.size() == 1 &&
           statement.extents[0] >= group;
  };
  if (std::ranges::all_of(program.statements, maps_a_long_row)) return false;
  const Totals totals(program);
  return program.samples != 1 && totals.weights * element_bytes <= most_lane_weight_bytes &&
         (totals.deepest * group * element_bytes <= largest_group_bytes ||
          totals.other_elements * terms_an_element > totals.weights);
}

bool fits_tiles(sample::Program program, const ir::Graph& graph, ElementType scalar) {
  const auto runs = [&](const sample::Statement& statement) {
    return can_run(program, statement, scalar);
  };
  // A gather at many fixed positions is one statement each.
  const bool is_long = program.statements.size() > 4 * graph.nodes.size() + 64;
  return !is_long && std::ranges::all_of(program.statements, runs) &&
         sample::plan_storage(program, {.holds_ports = true}) <= largest_workspace;
}

template <class T>
TiledProgram<T>::TiledProgram(sample::Program program, const ir::Graph& graph, const Isa& isa,
                              prepare::Store& store)
    : routines_(isa.dense<T>()),
      program_(std::move(program)),
      workspace_(
          sample::plan_storage(program_, {.holds_ports = true, .alignment = routines_.lanes})),
      is_read_in_place_(program_.buffers.size(), true) {
  for (const sample::Statement& statement : program_.statements) {
    const auto layer = as_packed_layer(program_, statement);
    operations_per_sample_ +=
        static_cast<double>(element_count(statement.extents)) * (layer ? 2 : 1);
    // A layer reads exactly its features, where other statements may read a buffer's padding.
    for (const sample::Access& source : statement.sources) {
      if (!layer) is_read_in_place_[source.buffer] = false;
    }
    if (!layer) continue;
    ++layers_;
    lookahead_steps_ += element_count(layer->outer.extents) * (layer->depth.extent / 2) *
                        ceil_divide(layer->neurons.extent, routines_.neuron_block);
  }
  constexpr auto bytes = static_cast<int64_t>(sizeof(T));
  const int64_t group = routines_.sample_group;
  if (suits_lanes_of_samples(program_, group, bytes)) {
    const int64_t group_bytes = elements_in_use(program_, workspace_) * group * bytes;
    lane_tile_ = group * std::clamp<int64_t>(tile_bytes / std::max<int64_t>(group_bytes, 1), 1,
                                             most_tile_samples / group);
  }
  row_tile_ = Totals(program_).weights * bytes <= most_lane_weight_bytes ? row_tile : tall_row_tile;
  operations_ = compile_operations<T>(program_, graph, isa, store, lane_tile_ > 0);
}

template <class T>
std::string TiledProgram<T>::description() const {
  return formatted("{} dense layers in {} statements, {} bytes a sample, {} in the lanes", layers_,
                   program_.statements.size(), workspace_ * sizeof(T),
                   lane_tile_ > 0 ? "samples" : "neurons");
}

template <class T>
typename TiledProgram<T>::Tiling TiledProgram<T>::tiling_for(int64_t samples) const {
  const int64_t group = routines_.sample_group;
  if (lane_tile_ > 0 && 2 * samples > group)
    return {Lanes::samples, block_size(samples, lane_tile_, group), group};
  const int64_t unit = std::min<int64_t>(product_rows, samples);
  return {Lanes::elements, block_size(samples, row_tile_, unit), unit};
}

template <class T>
int64_t TiledProgram<T>::bytes_for(const Tiling& tiling) const {
  return table_bytes() +
         round_up(tiling.capacity * workspace_ * static_cast<int64_t>(sizeof(T)), memory_alignment);
}

template <class T>
Rows<T>* TiledProgram<T>::lay_out(const Tiling& tiling, std::byte* memory) const {
  auto* buffers = reinterpret_cast<Rows<T>*>(memory);
  T* workspace = reinterpret_cast<T*>(memory + table_bytes());
  for (size_t i = 0; i < program_.buffers.size(); ++i) {
    const Buffer& buffer = program_.buffers[i];
    if (buffer.role == Buffer::Role::parameter) continue;
    buffers[i] = {workspace + buffer.offset * tiling.capacity,
                  tiling.lanes == Lanes::samples
                      ? tiling.capacity
                      : (buffer.size() + routines_.lanes - 1) & -routines_.lanes};
  }
  return buffers;
}

template class TiledProgram<float>;
template class TiledProgram<double>;

}  // namespace tenon::cpu
