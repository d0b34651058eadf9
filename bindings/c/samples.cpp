#include "samples.hpp"

#include "system/float_environment.hpp"
#include "tenon/embed/overlap.hpp"
#include "tensor/strided.hpp"

namespace tenon::c {
namespace {

/// A staged block of float32 stays within half of a 512 KiB L2 cache.
constexpr int64_t elements_in_a_block = int64_t{1} << 16;
/// Shorter rows are gathered into blocks, since they would leave lanes of the kernel's tile idle.
constexpr int64_t shortest_row_in_place = 32;

bool is_real(ElementType type) {
  return type == ElementType::float32 || type == ElementType::float64;
}

template <class From, class To>
void convert(const TensorView& source, const TensorView& target) {
  Dims shape = source.shape;
  std::array strides{source.strides, target.strides};
  simplify_loops(shape, strides, 1);
  const int64_t length = shape.back();
  const int64_t from_step = strides[0].back();
  const int64_t to_step = strides[1].back();
  shape.pop_back();
  const DefaultFloatEnvironment environment;
  for_each_index<2>(shape, {&strides[0], &strides[1]}, [&](const auto& offsets) {
    const From* from = source.as<From>() + offsets[0];
    To* to = target.as<To>() + offsets[1];
    for (int64_t i = 0; i < length; ++i) to[i * to_step] = static_cast<To>(from[i * from_step]);
  });
}

void copy_converting(const TensorView& source, const TensorView& target) {
  if (source.type == target.type) return copy_elements(source, target);
  if (source.type == ElementType::float64) return convert<double, float>(source, target);
  convert<float, double>(source, target);
}

embed::StridedMemory memory_of(const tenon_tensor& tensor) {
  const auto width = static_cast<int64_t>(byte_width(static_cast<ElementType>(tensor.type)));
  return {tensor.data, width, static_cast<size_t>(tensor.rank), tensor.shape, tensor.strides};
}

[[noreturn]] void refuse_features(const SampleLayout& layout, const SamplePort& port,
                                  const tenon_tensor& tensor) {
  Dims features;
  for (const int64_t axis : port.feature_axes) features.push_back(port.shape[axis]);
  fail_input("{}: {} has the shape {}, {} first, but {} has the shape {}", layout.model_name,
             port.title, Dims(tensor.shape, tensor.shape + tensor.rank),
             port.is_shared ? "slowest axis" : "samples",
             port.is_shared ? "the model's" : "one sample", features);
}

}  // namespace

SampleRunner::SampleRunner(const Engine& engine, const SampleLayout& layout)
    : layout_(layout), context_(engine.context()) {
  int64_t elements = 1;
  for (const SamplePort& port : layout.ports) {
    const TensorView view(nullptr, port.type, port.shape);
    arrays_.push_back({view});
    if (inputs_.size() < layout.input_count) {
      inputs_.emplace_back(view);
    } else {
      outputs_.push_back(view);
    }
    elements += element_count(port.shape);
  }
  if (layout.takes_batch) block_ = std::max(elements_in_a_block / elements, shortest_row_in_place);
}

void SampleRunner::take(size_t number, const tenon_tensor& tensor, bool sets_samples) {
  const SamplePort& port = layout_.ports[number];
  Array& array = arrays_[number];
  check(tensor);
  const auto type = static_cast<ElementType>(tensor.type);
  if (type != port.type && !(is_real(type) && is_real(port.type))) {
    fail_input("{}: {} has the type {}, but the model's is {}", layout_.model_name, port.title,
               type, port.type);
  }
  if (tensor.location != TENON_HOST)
    fail_input("{}: {} is on a GPU, so pass whole tensors", layout_.model_name, port.title);
  array.view.data = tensor.data;
  array.view.type = type;

  int rank = tensor.rank;
  for (size_t i = port.feature_axes.size(); i-- > 0;) {
    const int64_t axis = port.feature_axes[i];
    while (rank > 0 && tensor.shape[rank - 1] == 1) --rank;
    if (rank == 0 || tensor.shape[--rank] != port.shape[axis])
      refuse_features(layout_, port, tensor);
    array.view.strides[axis] = tensor.strides[rank];
  }
  while (!array.sample_strides.empty()) array.sample_strides.pop_back();
  bool agrees = true;
  bool is_empty = false;
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t size = tensor.shape[axis];
    if (size == 1) continue;
    if (size < 0 || port.is_shared) refuse_features(layout_, port, tensor);
    if (sets_samples) sample_shape_.push_back(size);
    const size_t position = array.sample_strides.size();
    agrees = agrees && position < sample_shape_.size() && sample_shape_[position] == size;
    is_empty |= size == 0;
    array.sample_strides.push_back(tensor.strides[axis]);
  }
  if (!port.is_shared && (!agrees || array.sample_strides.size() != sample_shape_.size())) {
    fail_input("{}: {} has the sample axes {}, but the arrays before it have {}",
               layout_.model_name, port.title, Dims(tensor.shape, tensor.shape + rank),
               sample_shape_);
  }
  if (tensor.data == nullptr && !is_empty)
    fail_input("{}: {} has no data", layout_.model_name, port.title);
}

void SampleRunner::protect_input(size_t port, const tenon_tensor& input,
                                 std::span<const tenon_tensor> outputs) {
  const auto overlaps = [&](const tenon_tensor& output) {
    return may_overlap(memory_of(input), memory_of(output));
  };
  if (std::ranges::none_of(outputs, overlaps)) return;
  const ConstTensorView whole(input.data, static_cast<ElementType>(input.type),
                              Dims(input.shape, input.shape + input.rank),
                              Dims(input.strides, input.strides + input.rank));
  const TensorView copy = arrays_[port].copy.tensor(whole.type, whole.shape);
  copy_elements(whole, copy);
  take(port, to_c(copy), false);
}

/// Puts column-major axes slowest first, and merges neighbouring axes that have one constant stride
/// in every array.
void SampleRunner::merge_sample_axes() {
  const Dims& steps = arrays_.back().sample_strides;
  if (steps.size() > 1 && std::abs(steps[0]) < std::abs(steps.back())) {
    std::ranges::reverse(sample_shape_);
    for (Array& array : arrays_) std::ranges::reverse(array.sample_strides);
  }
  for (size_t inner = sample_shape_.size(); inner-- > 1;) {
    const auto is_even = [&](const Array& array) {
      const Dims& strides = array.sample_strides;
      return strides.empty() || strides[inner - 1] == strides[inner] * sample_shape_[inner];
    };
    if (!std::ranges::all_of(arrays_, is_even)) continue;
    sample_shape_[inner] *= sample_shape_[inner - 1];
    sample_shape_ = without_axis(sample_shape_, inner - 1);
    for (Array& array : arrays_)
      array.sample_strides = without_axis(array.sample_strides, inner - 1);
  }
}

void SampleRunner::run(std::span<const tenon_tensor> inputs,
                       std::span<const tenon_tensor> outputs) {
  if (inputs.size() != inputs_.size() || outputs.size() != outputs_.size()) {
    fail_input("{}: got {} inputs and {} outputs, but the model has {} and {}", layout_.model_name,
               inputs.size(), outputs.size(), inputs_.size(), outputs_.size());
  }
  while (!sample_shape_.empty()) sample_shape_.pop_back();
  bool knows_samples = false;
  bool converts = false;
  for (size_t i = 0; i < arrays_.size(); ++i) {
    take(i, i < inputs.size() ? inputs[i] : outputs[i - inputs.size()], !knows_samples);
    knows_samples |= !layout_.ports[i].is_shared;
    converts |= arrays_[i].view.type != layout_.ports[i].type;
  }
  const int64_t samples = sample_shape_.empty() ? 1 : element_count(sample_shape_);
  if (samples == 0) return;
  if (samples > 1) {
    for (size_t i = 0; i < inputs.size(); ++i) protect_input(i, inputs[i], outputs);
    merge_sample_axes();
  }

  const bool has_long_rows = sample_shape_.size() <= 1 || !layout_.takes_batch ||
                             (layout_.may_split && sample_shape_.back() >= shortest_row_in_place);
  if (!converts && has_long_rows) return run_in_place(samples);
  const int64_t block = layout_.may_split ? block_ : samples;
  for (int64_t first = 0; first < samples; first += block)
    run_staged(first, std::min(block, samples - first));
}

void SampleRunner::run_in_place(int64_t samples) {
  const int64_t row = layout_.takes_batch && samples > 1 ? sample_shape_.back() : 1;
  for (int64_t first = 0; first < samples; first += row) {
    const auto point = [&](auto& view, size_t port) {
      const Array& array = arrays_[port];
      const bool has_samples = !array.sample_strides.empty();
      // Copying a whole view would take a tenth of a small network's time.
      view.data =
          first > 0 && has_samples
              ? advanced(array.view, offset_at(sample_shape_, array.sample_strides, first)).data
              : array.view.data;
      for (size_t axis = 0; axis < view.rank(); ++axis) {
        view.shape[axis] = array.view.shape[axis];
        view.strides[axis] = array.view.strides[axis];
      }
      if (const auto& axis = layout_.ports[port].batch_axis; axis && has_samples) {
        view.shape[*axis] = row;
        view.strides[*axis] = array.sample_strides.back();
      }
    };
    for (size_t i = 0; i < inputs_.size(); ++i) point(inputs_[i], i);
    for (size_t i = 0; i < outputs_.size(); ++i) point(outputs_[i], inputs_.size() + i);
    context_.run(inputs_, outputs_);
  }
}

TensorView SampleRunner::staging_for(size_t number, int64_t count) {
  const SamplePort& port = layout_.ports[number];
  Array& array = arrays_[number];
  const Dims shape = port.batch_axis ? with_axis(port.shape, *port.batch_axis, count) : port.shape;
  if (array.staging.data() == nullptr || array.staging.size() < element_count(shape))
    array.staging = Tensor(port.type, shape);
  TensorView view(array.staging.data(), port.type, shape);
  // Samples that lie side by side stay so, which avoids a transposition.
  if (port.batch_axis && !array.sample_strides.empty() && array.sample_strides.back() == 1) {
    view.strides = row_major_strides(port.shape);
    for (int64_t& stride : view.strides) stride *= count;
    view.strides[*port.batch_axis] = 1;
  }
  return view;
}

void SampleRunner::exchange(size_t port, const TensorView& staged, int64_t first,
                            int64_t count) const {
  const auto copy = [&](const TensorView& own, const TensorView& part) {
    port < inputs_.size() ? copy_converting(own, part) : copy_converting(part, own);
  };
  const Array& array = arrays_[port];
  if (array.sample_strides.empty()) return copy(array.view, staged);
  const std::optional<size_t>& axis = layout_.ports[port].batch_axis;
  const int64_t row = sample_shape_.back();
  for (int64_t done = 0; done < count;) {
    const int64_t length = std::min(count - done, row - (first + done) % row);
    TensorView own =
        advanced(array.view, offset_at(sample_shape_, array.sample_strides, first + done));
    if (axis) {
      own.shape[*axis] = length;
      own.strides[*axis] = array.sample_strides.back();
    }
    copy(own, axis ? narrowed(staged, *axis, done, length) : staged);
    done += length;
  }
}

void SampleRunner::run_staged(int64_t first, int64_t count) {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const TensorView staged = staging_for(i, count);
    exchange(i, staged, first, count);
    inputs_[i] = staged;
  }
  for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i] = staging_for(inputs_.size() + i, count);
  context_.run(inputs_, outputs_);
  for (size_t i = 0; i < outputs_.size(); ++i)
    exchange(inputs_.size() + i, outputs_[i], first, count);
}

}  // namespace tenon::c
