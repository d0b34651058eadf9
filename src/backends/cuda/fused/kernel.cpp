#include "backends/cuda/fused/kernel.hpp"

#include <numeric>

#include "backends/cuda/fused/fused_arguments.cuh"
#include "backends/cuda/fused/source.hpp"
#include "backends/cuda/runtime/routine.hpp"
#include "backends/cuda/weights.hpp"
#include "ir/interpreter.hpp"
#include "tenon/embed/tile_packing.hpp"
#include "tensor/strided.hpp"

namespace tenon::cuda {
namespace {

using sample::Buffer;

embed::Precision tile_precision(Precision precision) {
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

/// Whether the samples follow one another with no gap, at an address that suits the widest loads.
bool is_contiguous(const PortLoops& loops, const TensorView& tensor, int64_t samples) {
  const int64_t size = element_count(loops.extents);
  const int64_t alignment = std::gcd(byte_count(tensor.type, {size}), int64_t{16});
  return is_row_major(loops.extents, loops.steps) && (samples == 1 || loops.sample_step == size) &&
         reinterpret_cast<std::intptr_t>(tensor.data) % alignment == 0;
}

class FusedKernel final : public plan::Kernel {
 public:
  FusedKernel(const Device& device, const ir::Graph& graph, sample::Program program,
              const FusedSource& source, prepare::Store& store)
      : routine_("fused", source.text),
        program_(std::move(program)),
        work_(sample::work_of(program_)),
        architecture_(device.architecture),
        precision_(tile_precision(device.precision)) {
    if (source.tiles)
      shape_ = block_shape(source.tiles->footprint, precision_, architecture_.shared_bytes);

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
    const bool is_single = graph[graph.inputs[0]].type.element == ElementType::float32;
    parameters_ = upload(is_single ? "float32" : "float64", [&] {
      return is_single ? tensor_of(parameters_of<float>(program_, graph))
                       : tensor_of(parameters_of<double>(program_, graph));
    });
    if (!source.tiles) return;
    packed_ = upload(formatted("strips and biases {}", static_cast<int>(precision_)), [&] {
      return tensor_of(embed::pack_layers(precision_, source.tiles->layers,
                                          parameters_of<float>(program_, graph).data()));
    });
  }

  std::string name() const override { return "fused"; }
  std::string settings() const override {
    const size_t statements = program_.statements.size();
    if (!shape_) return formatted("{} statements, a sample for each thread", statements);
    constexpr std::array products{"split TF32", "TF32", "float16", "bfloat16"};
    return formatted("{} statements, on tensor cores in {}, {} samples a warp, weights {}",
                     statements, products[static_cast<int>(precision_)], shape_->warp_samples(),
                     shape_->windows > 1 ? "streamed" : "in shared memory");
  }
  double operations(const plan::Launch& launch) const override {
    return (work_.all + work_.in_layers) *
           static_cast<double>(program_.samples.evaluate(launch.symbols));
  }

  void run(const plan::Launch& launch) const override {
    const int64_t samples = program_.samples.evaluate(launch.symbols);
    if (samples == 0) return;
    const auto each_port = [&](FunctionRef<void(const PortLoops&, const TensorView&)> visit) {
      const size_t inputs = program_.inputs.size();
      for (size_t i = 0; i < inputs + program_.outputs.size(); ++i) {
        const sample::Port& port = i < inputs ? program_.inputs[i] : program_.outputs[i - inputs];
        const TensorView& tensor = i < inputs ? launch.operands[i] : launch.results[i - inputs];
        visit(loops_of(program_, port, tensor.strides, samples), tensor);
      }
    };
    bool all_contiguous = true;
    each_port([&](const PortLoops& loops, const TensorView& tensor) {
      all_contiguous &= is_contiguous(loops, tensor, samples);
    });

    FusedArguments arguments{{address_of(parameters_), address_of(packed_), samples}};
    int64_t* word = arguments.words + 3;
    each_port([&](const PortLoops& loops, const TensorView& tensor) {
      *word++ = reinterpret_cast<std::intptr_t>(tensor.data);
      if (all_contiguous) return;
      *word++ = loops.sample_step;
      word = std::ranges::copy(loops.steps, word).out;
    });
    const int most_threads = shape_ ? shape_->warps * embed::warp_size : embed::plain_block_threads;
    routine_.launch(launch,
                    {{"is_contiguous", all_contiguous},
                     {"precision", precision_},
                     {"shared_limit", architecture_.shared_bytes},
                     {"most_threads", most_threads}},
                    grid_of(samples), arguments);
  }

 private:
  static int64_t address_of(const prepare::Object& object) {
    return object ? reinterpret_cast<std::intptr_t>(object->data()) : 0;
  }

  Grid grid_of(int64_t samples) const {
    const int processors = architecture_.processors;
    if (!shape_) return {embed::plain_blocks_for(samples, processors), embed::plain_block_threads};
    return {shape_->blocks_for(samples, processors), shape_->warps * embed::warp_size,
            shape_->shared_bytes()};
  }

  Routine routine_;
  sample::Program program_;
  sample::Work work_;
  Architecture architecture_;
  embed::Precision precision_;
  std::optional<embed::BlockShape> shape_;  // For tensor cores.
  prepare::Object parameters_;
  prepare::Object packed_;
};

}  // namespace

std::unique_ptr<plan::Kernel> fuse_samples(const Device& device, plan::FusionRequest request) {
  const auto source = print_fused(request.program, request.scalar,
                                  device.architecture.version >= embed::first_tile_architecture);
  if (!source) return nullptr;
  return std::make_unique<FusedKernel>(device, request.graph, std::move(request.program), *source,
                                       request.store);
}

}  // namespace tenon::cuda
