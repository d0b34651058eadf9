// Sequences of tensors. Within a graph a sequence is only a list kept by lowering, so a plan fixes
// its length. One that is an input, or has met a loop, is a handle, and its operators run on the
// host.
#include "ops/table.hpp"
#include "tensor/strided.hpp"

namespace tenon::ops {
namespace {

constexpr int64_t longest_sequence = 4096;

/// A position from the front. For an insertion, it may be the end. None means the last.
int64_t from_front(std::optional<int64_t> position, int64_t count, bool may_be_end) {
  const int64_t last = may_be_end ? count : count - 1;
  const int64_t given = position.value_or(last);
  if (given < -count || given > last || last < 0)
    fail_invalid("position {} is out of range for a sequence of {}", given, count);
  return given < 0 ? given + count : given;
}

int64_t position_in(const Node& node, int input, bool may_be_end = false) {
  return from_front(node.has_input(input) ? std::optional(node.integer(input)) : std::nullopt,
                    node.items(0)->length, may_be_end);
}

/// The same on the host, where the handle is the first operand and the position the last.
int64_t position_in(HostOperands in, const Heap& heap, bool may_be_end = false) try {
  const TensorView& given = in.back();
  const bool is_given = given.type != ElementType::undefined;
  if (is_given && (given.size() != 1 || is_float(given.type)))
    fail_invalid("its position is {}{}, not one integer", given.type, given.shape);
  return from_front(is_given ? std::optional(load(given, 0).integer()) : std::nullopt,
                    heap.length(handle_in(in[0])), may_be_end);
} catch (const Error& error) {
  fail_input("{}", error.what());
}

Results sequence_empty(Node& /*node*/) { return Sequence{}; }
Results sequence_construct(Node& node) { return Sequence{node.inputs()}; }

Results sequence_length(Node& node) {
  if (const SequenceOperand* list = node.items(0)) return node.builder().size(list->length);
  return discrete_call({node.input(0)}, [](HostOperands in, const Host& host) {
    const int64_t length = host.heap.length(handle_in(in[0]));
    return Tensors{Tensor::copy_of({&length, {}})};
  });
}

Results sequence_at(Node& node) {
  if (const SequenceOperand* list = node.items(0)) return list->at(position_in(node, 1));
  return HostCall{{node.input(0), node.input(1)}, [](HostOperands in, const Host& host) {
                    return Tensors{host.heap.item(handle_in(in[0]), position_in(in, host.heap))};
                  }};
}

Results sequence_erase(Node& node) {
  if (node.items(0) != nullptr) return SequenceEdit{position_in(node, 1), {}};
  return HostCall{{node.input(0), node.optional_input(1)}, [](HostOperands in, const Host& host) {
                    const int64_t position = position_in(in, host.heap);
                    return Tensors{tensor_of(host.heap.erased(handle_in(in[0]), position))};
                  }};
}

Results sequence_insert(Node& node) {
  if (node.items(0) != nullptr) return SequenceEdit{position_in(node, 2, true), node.input(1)};
  const auto insert = [](HostOperands in, const Host& host) {
    const int64_t position = position_in(in, host.heap, true);
    return Tensors{
        tensor_of(host.heap.inserted(handle_in(in[0]), position, Tensor::copy_of(in[1])))};
  };
  return HostCall{{node.input(0), node.input(1), node.optional_input(2)}, insert};
}

/// Parts of one size, of which the last may be shorter.
Shape even_parts(Facts& facts, const Size& total, const Size& each) {
  if (!facts.require(less(0, each))) fail_invalid("split is {}", facts.describe(each));
  const int64_t count = facts.specialise(ceil_divide(total, each));
  if (count > longest_sequence) fail_unsupported("a sequence of {} tensors is unsupported", count);
  Shape lengths(count, each);
  if (count > 0) lengths.back() = total - each * (count - 1);
  return lengths;
}

Results split_to_sequence(Node& node) {
  const Value x = node.input(0);
  const int axis = node.axis(0, x.rank());
  const bool has_split = node.has_input(1);
  const Shape lengths = has_split && node.input(1).rank() > 0
                            ? node.sizes(1)
                            : even_parts(node.facts(), x.size(axis), has_split ? node.size(1) : 1);
  Values parts = split(x, axis, lengths);
  if (!has_split && !node.flag("keepdims", true)) {
    for (Value& part : parts) part = squeeze(part, axis);
  }
  return Sequence{parts};
}

Tensor join_items(const Heap& heap, Heap::Handle sequence, int64_t given_axis, bool stacks) {
  const int64_t count = heap.length(sequence);
  if (count == 0) fail_input("its sequence is empty");
  const Tensor& first = heap.item(sequence, 0);
  const int axis =
      normalise_axis(given_axis, static_cast<int>(first.shape().size()) + (stacks ? 1 : 0));
  std::vector<ConstTensorView> parts;
  int64_t total = 0;
  for (int64_t i = 0; i < count; ++i) {
    const Tensor& item = heap.item(sequence, i);
    Dims shape = item.shape();
    const bool has_rank = shape.size() == first.shape().size();
    if (stacks && has_rank) {
      shape.push_back(1);
      std::rotate(shape.begin() + axis, shape.end() - 1, shape.end());
    }
    parts.emplace_back(item.data(), item.type(), shape);
    if (!has_rank || item.type() != first.type() ||
        without_axis(shape, axis) != without_axis(parts[0].shape, axis)) {
      fail_input("its sequence has {}{} and {}{}, which make no one tensor", first.type(),
                 first.shape(), item.type(), item.shape());
    }
    total += shape[axis];
  }
  Tensor result(first.type(), with_axis(parts[0].shape, axis, total));
  int64_t start = 0;
  for (const ConstTensorView& part : parts) {
    copy_elements(part, narrowed(result.view(), axis, start, part.shape[axis]));
    start += part.shape[axis];
  }
  return result;
}

Results concat_from_sequence(Node& node) {
  const bool stacks = node.flag("new_axis");
  const SequenceOperand* list = node.items(0);
  if (list == nullptr) {
    return HostCall{{node.input(0)},
                    [stacks, axis = node.attribute("axis", 0)](HostOperands in, const Host& host) {
                      return Tensors{join_items(host.heap, handle_in(in[0]), axis, stacks)};
                    }};
  }
  Values items;
  for (int64_t i = 0; i < list->length; ++i) items.push_back(list->at(i));
  if (items.empty()) fail_invalid("its sequence is empty");
  const int axis = node.axis(0, items[0].rank() + (stacks ? 1 : 0));
  for (Value& item : items) item = stacks ? unsqueeze(item, axis) : item;
  return concat(items, axis);
}

Results sequence_map(Node& node) {
  const onnx::Graph& body = node.graph("body");
  const Values operands = node.inputs();
  const bool draws = node.draw_number() > 0;
  if (body.inputs.size() != operands.size() + (draws ? 1 : 0))
    fail_invalid("its body has {} inputs, but needs {}", body.inputs.size(), operands.size());
  std::vector<bool> is_sequence;
  for (int i = 0; i < node.input_count(); ++i)
    is_sequence.push_back(node.stated_input(i).kind == "sequence");
  const auto run = [is_sequence, draws, outputs = body.outputs.size()](HostOperands in,
                                                                       const Host& host) {
    const int64_t count = host.heap.length(handle_in(in[0]));
    for (size_t i = 0; i < in.size(); ++i) {
      if (is_sequence[i] && host.heap.length(handle_in(in[i])) != count)
        fail_input("its sequences have {} and {} items", count, host.heap.length(handle_in(in[i])));
    }
    std::vector<Tensors> lists(outputs);
    std::vector<TensorView> arguments(in.begin(), in.end());
    int64_t position = 0;
    if (draws) arguments.emplace_back(&position, Dims());
    for (; position < count; ++position) {
      for (size_t i = 0; i < in.size(); ++i) {
        if (is_sequence[i]) arguments[i] = host.heap.item(handle_in(in[i]), position).view();
      }
      const std::span<const TensorView> results = host.run_body(arguments);
      for (size_t i = 0; i < outputs; ++i) lists[i].push_back(Tensor::copy_of(results[i]));
    }
    Tensors handles;
    for (Tensors& list : lists) handles.push_back(tensor_of(host.heap.add(std::move(list))));
    return handles;
  };
  return HostCall{operands, run, &body};
}

// The rules. The strings in a sequence are those of the open list.

const Contents* sequence_of(RuleSite& site, const Contents* item) {
  return site.make({.kind = Kind::sequence, .item = site.opened(item)});
}

ContentsList empty_rule(RuleSite& site) {
  return {sequence_of(site, site.make_tensor(type_named_by(site.node(), "dtype")))};
}
ContentsList construct_rule(RuleSite& site) {
  return {sequence_of(site, site.take_tensors(0, SIZE_MAX))};
}
ContentsList split_rule(RuleSite& site) { return {sequence_of(site, site.take_tensors(0, 1))}; }
ContentsList erase_rule(RuleSite& site) { return {site.require(0, Kind::sequence)}; }
ContentsList item_rule(RuleSite& site) { return {site.require(0, Kind::sequence)->item}; }

ContentsList length_rule(RuleSite& site) {
  site.require(0, Kind::sequence);
  return {};
}

ContentsList insert_rule(RuleSite& site) {
  const Contents* sequence = site.require(0, Kind::sequence);
  site.join(sequence->item, site.take_tensors(1, 2));
  return {sequence};
}

ContentsList map_rule(RuleSite& site) {
  ContentsList inputs{site.require(0, Kind::sequence)->item};
  for (size_t i = 1; i < site.node().inputs.size(); ++i) {
    const bool is_sequence =
        site.node().stated_inputs.size() > i && site.node().stated_inputs[i].kind == "sequence";
    inputs.push_back(is_sequence ? site.require(i, Kind::sequence)->item
                                 : site.take_tensors(i, i + 1));
  }
  ContentsList results = site.walk("body", inputs);
  for (const Contents*& result : results) {
    if (result != nullptr && result->kind > Kind::narrow)
      site.refuse(formatted("invalid types: {} collects what is no tensor", describe(site.node())));
    result = sequence_of(site, result);
  }
  return results;
}

consteval Operator of_sequences(Rule rule, const Operator& row) {
  return with_way_out("collect the items in a tensor",
                      rarely_on_host(taking(Kind::sequence, always_with_rule(rule, row))));
}

}  // namespace

Operators sequence_operators() {
  return {
      of_sequences(item_rule, {"ConcatFromSequence", 11, concat_from_sequence}),
      of_sequences(item_rule, {"SequenceAt", 11, sequence_at}),
      of_sequences(construct_rule, {"SequenceConstruct", 11, sequence_construct}),
      of_sequences(empty_rule, {"SequenceEmpty", 11, sequence_empty}),
      of_sequences(erase_rule, {"SequenceErase", 11, sequence_erase}),
      of_sequences(insert_rule, {"SequenceInsert", 11, sequence_insert}),
      of_sequences(length_rule, {"SequenceLength", 11, sequence_length}),
      repeating(false, on_host(always_with_rule(map_rule, {"SequenceMap", 17, sequence_map}))),
      of_sequences(split_rule, {"SplitToSequence", 11, split_to_sequence, "At most 4,096 items"}),
  };
}

}  // namespace tenon::ops
