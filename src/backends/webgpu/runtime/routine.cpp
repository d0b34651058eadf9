#include "backends/webgpu/runtime/routine.hpp"

#include "tensor/strided.hpp"

namespace tenon::webgpu {
namespace {

// A shader counts its threads in 32 bits, with room to round up.
constexpr int64_t most_items = int64_t{1} << 30;

Reach reach_of(const Heap& heap, const Operand& tensor, const Dims& first, const Dims& shape) {
  Operand whole = tensor;
  Address start = tensor.data != nullptr ? heap.find(tensor.data) : Address();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    start.word += first[axis] * tensor.strides[axis];
    whole.reaching(shape[axis], tensor.strides[axis]);
  }
  return tensor.data != nullptr ? Reach{start, whole.low, whole.high} : Reach{start};
}

/// The axis along which some tensor goes furthest.
size_t widest_axis(const Work& work, const Dims& shape) {
  Dims spans = Dims::filled(shape.size(), 0);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (const Operand& tensor : work.tensors) {
      const int64_t step = std::max<int64_t>(std::abs(tensor.strides[axis]), 1);
      spans[axis] = std::max(spans[axis], step * (shape[axis] - 1));
    }
  }
  return std::ranges::max_element(spans) - spans.begin();
}

}  // namespace

void simplify(Work& work, size_t own_axes) {
  const size_t loops = work.shape.size() - own_axes;
  const auto with_own = [&](Dims front, const Dims& old) {
    for (size_t axis = loops; axis < old.size(); ++axis) front.push_back(old[axis]);
    return front;
  };
  Dims shape = axes_of(work.shape, 0, loops);
  std::vector<Dims> strides;
  for (const Operand& tensor : work.tensors) strides.push_back(axes_of(tensor.strides, 0, loops));
  simplify_loops(shape, strides, 0);
  work.shape = with_own(shape, work.shape);
  for (size_t i = 0; i < strides.size(); ++i)
    work.tensors[i].strides = with_own(strides[i], work.tensors[i].strides);
}

Routine::Routine(std::string_view shader, Preamble preamble, std::string node)
    : shader_(shader_named(shader)),
      preamble_(std::move(preamble)),
      node_(std::move(node)),
      own_axes_(plan::parameters_in(shader_.axes).size()) {}

void Routine::launch(const plan::Launch& launch, Work work, GroupCount count_groups) const {
  if (element_count(work.shape) == 0) return;
  simplify(work, own_axes_);
  queue_of(launch).note_launch(shader_.name);
  launch_part(queue_of(launch), work, count_groups, Dims::filled(work.shape.size(), 0), work.shape);
}

void Routine::launch(const plan::Launch& launch, Work work, int64_t lanes) const {
  const int threads = work.threads;
  this->launch(launch, std::move(work), [&](const Dims& shape) {
    return ceil_divide(checked_multiply(element_count(shape), lanes), threads);
  });
}

void Routine::launch_part(Queue& queue, const Work& work, GroupCount count_groups,
                          const Dims& first, const Dims& shape) const {
  const Heap& heap = queue.heap();
  std::vector<Reach> tensors;
  for (size_t i = 0; i < work.tensors.size(); ++i) {
    tensors.push_back(reach_of(heap, work.tensors[i], first, shape));
    tensors.back().is_written = preamble_.tensors[i].is_written;
  }
  const int64_t groups = count_groups(shape);
  const int most_buffers = heap.limits().storage_buffers - 1;  // One is the alarm.
  if (std::max(groups * work.threads, element_count(shape)) <= most_items) {
    if (const auto bindings = webgpu::bind(std::move(tensors), most_buffers, heap, queue.spare())) {
      const Variant variant{shader_, preamble_, work, *bindings,
                            static_cast<int>(shape.size() - own_axes_)};
      return dispatch(queue, variant, variant.uniform(first, shape, queue.number_of(node_)),
                      groups);
    }
  }
  if (element_count(shape) == 1) {
    fail_unsupported(
        "one of its results needs more than the {} buffers of {} bytes that a WebGPU "
        "shader can use here",
        most_buffers, heap.page_words() * word_bytes);
  }
  const size_t axis = widest_axis(work, shape);
  const int64_t half = ceil_divide(shape[axis], 2);
  launch_part(queue, work, count_groups, first, with_axis(shape, axis, half));
  launch_part(queue, work, count_groups, with_axis(first, axis, first[axis] + half),
              with_axis(shape, axis, shape[axis] - half));
}

void Routine::dispatch(Queue& queue, const Variant& variant, std::vector<Word> uniform,
                       int64_t groups) const {
  const Heap& heap = queue.heap();
  const int shader = compiled(heap, variant, static_cast<int>(uniform.size()));
  std::vector<int> buffers = variant.bindings.buffers;
  buffers.insert(buffers.begin(), queue.alarm_buffer());
  const int64_t most = heap.limits().workgroups;
  const auto copy = [&](const std::vector<Bindings::Copy>& copies) {
    for (const auto& [source, target, words] : copies) heap.gpu().copy(source, target, words);
  };
  copy(variant.bindings.copies_in);
  for (int64_t first = 0; first < groups; first += most) {
    uniform[Variant::first_group_word] = static_cast<Word>(first);
    heap.gpu().dispatch(shader, static_cast<int>(std::min(most, groups - first)),
                        queue.add_arguments(uniform), buffers);
  }
  copy(variant.bindings.copies_back);
}

int Routine::compiled(const Heap& heap, const Variant& variant, int argument_words) const {
  const std::lock_guard lock(mutex_);
  std::vector<int64_t> key = variant.key();
  if (const auto found = variants_.find(key); found != variants_.end()) return found->second;

  std::vector<std::string> names;
  for (const Preamble::Tensor& tensor : preamble_.tensors) {
    if (tensor.is_listed) names.push_back(tensor.name);
  }
  for (const auto* list : {&variant.work.arguments, &variant.work.settings}) {
    for (const Parameter& parameter : *list) names.emplace_back(parameter.name);
  }
  plan::check_launch(census(), shader_.name, names);
  std::vector<int> is_written = variant.bindings.is_written;
  is_written.insert(is_written.begin(), 1);
  const int number =
      heap.gpu().add_shader(variant.source(heap.page_words()), argument_words, is_written);
  return variants_[std::move(key)] = number;
}

}  // namespace tenon::webgpu
