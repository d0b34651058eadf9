#include "backends/webgpu/runtime/words.hpp"

#include "tensor/strided.hpp"

namespace tenon::webgpu {
namespace {

std::span<Word> words_of(const TensorView& tensor) {
  return {tensor.as<Word>(), static_cast<size_t>(tensor.size())};
}

/// Both are contiguous.
void convert_elements(const TensorView& source, const TensorView& target) {
  std::array<Scalar, 256> values;
  const int64_t size = source.size();
  for (int64_t first = 0; first < size; first += std::ssize(values)) {
    const int64_t count = std::min<int64_t>(std::ssize(values), size - first);
    load(source.type, source.data, first, 1, count, values.data());
    for (int64_t i = 0; i < count; ++i) check_fits(values[i], source.type);
    store(target.type, target.data, first, 1, count, values.data());
  }
}

bool is_word(ElementType type) { return byte_width(type) == sizeof(Word); }

}  // namespace

ElementType word_type(ElementType type) {
  return is_float(type) ? ElementType::float32 : ElementType::int32;
}

void check_fits(Scalar value, ElementType type) {
  if (type != ElementType::int64 && type != ElementType::uint64) return;
  const int64_t number = value.integer();
  if (number <= INT32_MAX && number >= (is_signed(type) ? INT32_MIN : 0)) return;
  fail_unsupported("WebGPU holds an {} in a signed word of 32 bits, and {} does not fit", type,
                   is_signed(type) ? std::to_string(number)
                                   : std::to_string(static_cast<std::uint64_t>(number)));
}

void upload(const Heap& heap, const ConstTensorView& source, const void* target) {
  if (!source.is_contiguous()) return upload(heap, Tensor::copy_of(source), target);
  if (is_word(source.type)) return heap.write(target, words_of(as_mutable(source)));
  const Tensor words(word_type(source.type), source.shape);
  convert_elements(as_mutable(source), words.view());
  heap.write(target, words_of(words.view()));
}

Tensor uploaded(Heap& heap, const ConstTensorView& source) {
  const ElementType type = word_type(source.type);
  Tensor tensor(type, source.shape, heap.allocate(byte_count(type, source.shape)),
                Location::device);
  upload(heap, source, tensor.data());
  return tensor;
}

void download(const TensorView& target, FunctionRef<void(std::span<Word>)> take) {
  if (!target.is_contiguous()) {
    const Tensor ordered(target.type, target.shape);
    download(ordered.view(), take);
    return copy_elements(ordered, target);
  }
  if (is_word(target.type)) return take(words_of(target));
  const Tensor words(word_type(target.type), target.shape);
  take(words_of(words.view()));
  convert_elements(words.view(), target);
}

prepare::Object device_weights(Heap& heap, prepare::Store& store, const ir::Graph& graph,
                               std::span<const ir::NodeId> ids, prepare::Packing packing) {
  const auto copy = [&heap, name = graph[ids[0]].name](const Tensor& packed) {
    try {
      return uploaded(heap, packed);
    } catch (const Error& error) {
      throw error.at("the constant " + in_quotes(name));
    }
  };
  packing.placement = {"webgpu", copy};
  return store.declare(graph, ids, std::move(packing));
}

}  // namespace tenon::webgpu
