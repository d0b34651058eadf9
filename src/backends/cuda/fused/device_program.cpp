#include "backends/cuda/fused/device_program.hpp"

#include "ir/interpreter.hpp"
#include "tenon/embed/tile_packing.hpp"

namespace tenon::cuda {
namespace {

using sample::Buffer;

embed::Precision tile_precision(ElementType scalar, Precision precision) {
  if (scalar == ElementType::float64) return embed::Precision::float64;
  return precision == Precision::tf32   ? embed::Precision::tf32
         : precision == Precision::fp16 ? embed::Precision::fp16
         : precision == Precision::bf16 ? embed::Precision::bf16
                                        : embed::Precision::float32;
}

/// All of a program's parameters, each at its offset.
template <class T>
std::vector<T> parameters_of(const sample::Program& program, const ir::Graph& graph) {
  std::vector<T> all;
  for (const Buffer& buffer : program.buffers) {
    if (!buffer.is_stored()) continue;
    const std::vector<double> values = to_doubles(evaluate_constant(graph, buffer.source));
    all.insert(all.end(), values.begin(), values.end());
  }
  return all;
}

template <class T>
Tensor tensor_of(const std::vector<T>& values) {
  Tensor tensor(element_type_of<T>(), {std::ssize(values)});
  std::ranges::copy(values, static_cast<T*>(tensor.data()));
  return tensor;
}

}  // namespace

DeviceProgram::DeviceProgram(const Device& device, const ir::Graph& graph, sample::Program program,
                             const FusedSource& source, prepare::Store& store)
    : routine_("fused", source.text),
      program_(std::move(program)),
      work_(sample::work_of(program_)),
      architecture_(device.architecture),
      precision_(tile_precision(graph[graph.inputs[0]].type.element, device.precision)) {
  if (source.tiles)
    shape_ = block_shape(source.tiles->footprint, precision_,
                         {architecture_.shared_bytes, architecture_.version == 90});

  // The store identifies these weights by one node, so a digest of all the others goes into the
  // layout's name.
  const auto first = std::ranges::find_if(program_.buffers, &Buffer::is_stored);
  if (first == program_.buffers.end()) return;
  std::string recipes = to_string(program_);
  for (const Buffer& buffer : program_.buffers) {
    if (buffer.is_stored()) recipes += to_string(graph[buffer.source].digest);
  }
  const auto upload = [&](const std::string& kind, FunctionRef<Tensor()> make) {
    return device_weights(device, store, graph, first->source,
                          formatted("fused {} {}", kind, digest_of(recipes)),
                          [&](const Tensor& /*first*/) { return make(); });
  };
  const bool is_single = precision_ != embed::Precision::float64;
  parameters_ = upload(is_single ? "float32" : "float64", [&] {
    return is_single ? tensor_of(parameters_of<float>(program_, graph))
                     : tensor_of(parameters_of<double>(program_, graph));
  });
  if (!source.tiles) return;
  const int team = shape_->team;
  const auto pack = [&](const auto& parameters) {
    return tensor_of(embed::pack_layers(precision_, team, source.tiles->layers, parameters.data()));
  };
  packed_ =
      upload(formatted("squares {} for teams of {}", static_cast<int>(precision_), team), [&] {
        return is_single ? pack(parameters_of<float>(program_, graph))
                         : pack(parameters_of<double>(program_, graph));
      });
}

std::string DeviceProgram::description() const {
  const size_t statements = program_.statements.size();
  if (!shape_) return formatted("{} statements, a sample for each thread", statements);
  constexpr std::array products{"split TF32", "TF32", "float16", "bfloat16", "float64"};
  return formatted("{} statements, on tensor cores in {}, {} samples a {}, weights {}", statements,
                   products[static_cast<int>(precision_)], shape_->team_samples(),
                   shape_->team > 1 ? "warpgroup" : "warp",
                   shape_->windows > 1 ? "streamed" : "in shared memory");
}

double DeviceProgram::operations(const plan::Launch& launch) const {
  return (work_.all + work_.in_layers) *
         static_cast<double>(program_.samples.evaluate(launch.symbols));
}

void DeviceProgram::launch(const plan::Launch& launch, int64_t samples, PortWords ports,
                           bool is_contiguous) const {
  ports.count = 0;
  ports.add(parameters_ ? parameters_->data() : nullptr, packed_ ? packed_->data() : nullptr,
            samples);
  const int processors = architecture_.processors;
  const Grid grid =
      shape_ ? Grid{shape_->blocks_for(samples, processors), shape_->warps * embed::warp_size,
                    shape_->shared_bytes()}
             : Grid{embed::plain_blocks_for(samples, processors), embed::plain_block_threads};
  routine_.launch(launch,
                  {{"is_contiguous", is_contiguous},
                   {"precision", precision_},
                   {"shared_limit", architecture_.shared_bytes},
                   {"has_warpgroups", shape_ && shape_->team > 1},
                   {"most_threads", grid.threads},
                   {"quad_rows", shape_ ? shape_->rows : 0}},
                  grid, ports.arguments);
}

}  // namespace tenon::cuda
