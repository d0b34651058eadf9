#include "engine/values.hpp"

#include "base/match.hpp"
#include "base/text.hpp"
#include "tensor/scalar.hpp"

namespace tenon::engine {
namespace {

/// The same elements under another name for their type.
Tensor relabelled(const Tensor& tensor, ElementType type) {
  return {
      type, tensor.shape(), {std::make_shared<Tensor>(tensor), tensor.data()}, tensor.location()};
}

Tensor numbers_of(const Tensor& tensor, Heap& heap) {
  if (is_narrow(tensor.type())) return relabelled(tensor, carrier_of(tensor.type()));
  if (tensor.type() != ElementType::text) return tensor;
  std::vector<int64_t> positions;
  for (const std::string& text : tensor.strings()) positions.push_back(heap.add(text));
  return tensor_of_integers(ElementType::int64, tensor.shape(), positions);
}

Tensor tensor_from(ElementType type, const Tensor& numbers, const Heap& heap) {
  if (is_narrow(type)) return relabelled(numbers, type);
  if (type != ElementType::text) return numbers;
  // Each string is copied once, however many elements hold it.
  std::unordered_map<int64_t, int64_t> known;
  const auto classes = std::make_shared<std::vector<std::string>>();
  std::vector<int64_t> positions = to_integers(numbers);
  for (int64_t& position : positions) {
    const auto [entry, is_new] = known.try_emplace(position, classes->size());
    if (is_new) classes->push_back(heap.text(position));
    position = entry->second;
  }
  return Tensor::of_strings(tensor_of_integers(ElementType::int64, numbers.shape(), positions),
                            classes);
}

}  // namespace

Tensor numbers_for(const TensorInfo& input, const AnyValue& value, Heap& heap) {
  const auto expect = [&](Container container, const char* given) {
    if (input.container == container) return;
    fail_input("input {} is {}, but the model takes {}", in_quotes(input.name), given, input);
  };
  const auto handle_of = [&](const std::vector<Tensor>& items) {
    std::vector<Tensor> numbers;
    for (const Tensor& item : items) {
      if (item.location() != Location::host)
        fail_input("input {} ({}) must be on the host", in_quotes(input.name), input);
      numbers.push_back(numbers_of(item, heap));
    }
    return tensor_of(heap.add(std::move(numbers)));
  };
  return match(
      value, [&](std::monostate) { return input.is_optional ? tensor_of(Heap::none) : Tensor(); },
      [&](const Tensor& tensor) {
        expect(Container::tensor, "a tensor");
        check_input(input, tensor.type(), tensor.shape());
        return input.is_optional ? handle_of({tensor}) : numbers_of(tensor, heap);
      },
      [&](const std::vector<Tensor>& items) {
        expect(Container::sequence, "a sequence");
        for (const Tensor& item : items) check_input(input, item.type(), item.shape());
        return handle_of(items);
      },
      [&](const TensorMap& map) {
        expect(Container::map, "a map");
        check_input(input, map.values.type(), map.values.shape());
        if (map.keys.type() != input.key_type || map.keys.shape() != Dims{map.values.size()}) {
          fail_input("input {} has the keys {}{} for {} values, but the model takes {}",
                     in_quotes(input.name), map.keys.type(), map.keys.shape(), map.values.size(),
                     input);
        }
        return handle_of({map.keys, map.values});
      });
}

AnyValue value_from(const TensorInfo& output, const Tensor& numbers, const Heap& heap) {
  if (output.container == Container::tensor && !output.is_optional)
    return tensor_from(output.type, numbers, heap);
  const Heap::Handle handle = handle_in(numbers);
  if (handle == Heap::none) return {};
  const auto item = [&](ElementType type, int64_t position) {
    // An item may be the caller's own input, or stand in a sequence twice.
    Tensor found = tensor_from(type, Tensor::copy_of(heap.item(handle, position)), heap);
    if (type != ElementType::undefined && found.type() != type) {
      fail_invalid("the output {} is declared as {}, but its nodes give {}", in_quotes(output.name),
                   output, found.type());
    }
    return found;
  };
  if (output.container == Container::tensor) return item(output.type, 0);
  if (output.container == Container::map)
    return TensorMap{item(output.key_type, 0), item(output.type, 1)};
  std::vector<Tensor> items;
  for (int64_t i = 0; i < heap.length(handle); ++i) items.push_back(item(output.type, i));
  return items;
}

}  // namespace tenon::engine
