#include "backends/cuda/weights.hpp"

#include "backends/cuda/kernels.hpp"
#include "backends/cuda/runtime/offline.hpp"
#include "backends/cuda/runtime/queue.hpp"
#include "tensor/strided.hpp"

namespace tenon::cuda {
namespace {

// Raise it when a kernel changes what a layout's name means, within one release.
constexpr int kernel_abi = 1;

Tensor new_on_device(const Device& device, ElementType type, const Dims& shape) {
  return {type, shape, device.gpu->allocate(byte_count(type, shape)), Location::device};
}

/// From the lowest element that a view reaches to its highest.
TensorView span_of(const TensorView& view) {
  int64_t low = 0;
  int64_t high = 0;
  for (size_t axis = 0; axis < view.rank(); ++axis)
    (view.strides[axis] < 0 ? low : high) += (view.shape[axis] - 1) * view.strides[axis];
  return {advanced(view, low).data, view.type, {high - low + 1}};
}

prepare::Object placeholder_object(const Device& device, prepare::Store& store) {
  return store.adopt(uploaded(device, Tensor(ElementType::uint8, {0})));
}

}  // namespace

/// One Engine's stream for weights. A call returns, or throws, only when the device is done with
/// all the memory that it was given.
class Uploader {
 public:
  Tensor copy(const Device& device, const TensorView& source) {
    Tensor target = new_on_device(device, source.type, source.shape);
    if (target.size() > 0) run(device, [&](GpuQueue& queue) { start_copy(source, target, queue); });
    return target;
  }

  /// The elements of `source` in row-major order, as `shape`.
  Tensor rearrange(const Device& device, const TensorView& source, const Dims& shape) {
    if (source.is_contiguous()) return copy(device, {source.data, source.type, shape});
    const TensorView span = span_of(source);
    const Tensor raw = new_on_device(device, span.type, span.shape);
    Tensor packed = new_on_device(device, source.type, shape);
    const TensorView from(raw.view().as<char>() + (source.as<char>() - span.as<char>()),
                          source.type, source.shape, source.strides);
    const TensorView to(packed.data(), source.type, source.shape);
    run(device, [&](GpuQueue& queue) {
      start_copy(span, raw, queue);
      Workers alone(1);
      Scratch unused;
      kernel_->run({{&from, 1}, {&to, 1}, {}, alone, unused, &queue});
      queue.flush();
    });
    return packed;
  }

 private:
  static void start_copy(const TensorView& source, const Tensor& target, const GpuQueue& queue) {
    driver().copy(target.data(), source.data, target.byte_size(), queue.stream());
  }

  void run(const Device& device, FunctionRef<void(GpuQueue&)> work) {
    const std::lock_guard lock(mutex_);
    if (!queue_) {
      done_ = device.gpu->make_event();
      kernel_ = make_copy();
      queue_ = std::make_unique<GpuQueue>(device, nullptr);
    }
    const plan::QueueScope scope(queue_.get(), std::nullopt);
    try {
      work(*queue_);
      driver().record_event(done_.get(), queue_->stream());
      driver().wait_for_event(done_.get());
    } catch (...) {
      driver().wait_for_stream.unchecked(queue_->stream());
      throw;
    }
  }

  std::mutex mutex_;
  std::shared_ptr<OpaqueEvent> done_;
  std::unique_ptr<plan::Kernel> kernel_;
  std::unique_ptr<GpuQueue> queue_;
};

std::shared_ptr<Uploader> make_uploader() { return std::make_shared<Uploader>(); }

prepare::Object device_constant(const Device& device, prepare::Store& store, const ir::Graph& graph,
                                ir::NodeId id) {
  const ir::TensorType& type = graph[id].type;
  return device_weights(device, store, graph, {&id, 1},
                        {.type = type.element, .shape = ir::evaluate(type.shape)},
                        [](const TensorView& value) { return value; });
}

prepare::Object device_weights(const Device& device, prepare::Store& store, const ir::Graph& graph,
                               std::span<const ir::NodeId> ids, prepare::Packing packing,
                               const Rearrangement& rearrangement) {
  if (device.gpu == nullptr) return placeholder_object(device, store);
  using Values = std::span<const TensorView>;
  prepare::Placement& placement = packing.placement.emplace();
  placement.device = formatted("cuda:{}", device.gpu->ordinal());
  placement.copy = [&device](const Tensor& packed) { return uploaded(device, packed); };
  if (rearrangement) {
    placement.pack = [&device, rearrangement, shape = packing.shape](Values values) {
      return device.uploader->rearrange(device, rearrangement(values[0]), shape);
    };
  }
  if (!packing.layout.empty()) {
    packing.isa = formatted("{} abi {}", device.architecture.name(), kernel_abi);
  }
  if (!packing.layout.empty() && !packing.pack && rearrangement) {
    packing.takes_strides = true;
    packing.pack = [rearrangement](Values values, const TensorView& packed) {
      const TensorView ordered = rearrangement(values[0]);
      copy_elements(ordered, {packed.data, packed.type, ordered.shape});
    };
  }
  return store.declare(graph, ids, std::move(packing));
}

prepare::Object device_weights(const Device& device, prepare::Store& store, const ir::Graph& graph,
                               ir::NodeId id, const std::string& layout,
                               FunctionRef<Tensor(const Tensor&)> pack) {
  if (device.gpu == nullptr) return placeholder_object(device, store);
  return store.packed(graph, id, formatted("cuda {} {}", device.architecture.name(), layout),
                      [&](const Tensor& value) { return uploaded(device, pack(value)); });
}

Tensor uploaded(const Device& device, const Tensor& tensor) {
  if (device.gpu == nullptr)
    return {tensor.type(), tensor.shape(), placeholder_memory(), Location::device};
  return device.uploader->copy(device, tensor.view());
}

}  // namespace tenon::cuda
