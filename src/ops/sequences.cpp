// Sequences of tensors. A sequence is only a list kept by lowering, so a plan fixes its length.
#include "ops/table.hpp"

namespace tenon::ops {
namespace {

constexpr int64_t longest_sequence = 4096;

/// An input as a position from the front. For an insertion, the position may be the end.
int64_t position_in(const Node& node, int input, bool may_be_end = false) {
  const int64_t count = node.sequence(0).length;
  const int64_t last = may_be_end ? count : count - 1;
  const int64_t given = node.has_input(input) ? node.integer(input) : last;
  if (given < -count || given > last || last < 0)
    fail_invalid("position {} is out of range for a sequence of {}", given, count);
  return given < 0 ? given + count : given;
}

Results sequence_empty(Node& /*node*/) { return Sequence{}; }
Results sequence_construct(Node& node) { return Sequence{node.inputs()}; }
Results sequence_length(Node& node) { return node.builder().size(node.sequence(0).length); }
Results sequence_at(Node& node) { return node.sequence(0).at(position_in(node, 1)); }
Results sequence_erase(Node& node) { return SequenceEdit{position_in(node, 1), {}}; }

Results sequence_insert(Node& node) {
  return SequenceEdit{position_in(node, 2, true), node.input(1)};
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

Results concat_from_sequence(Node& node) {
  Values items;
  for (int64_t i = 0; i < node.sequence(0).length; ++i) items.push_back(node.sequence(0).at(i));
  if (items.empty()) fail_invalid("its sequence is empty");
  const bool stacks = node.flag("new_axis");
  const int axis = node.axis(0, items[0].rank() + (stacks ? 1 : 0));
  for (Value& item : items) item = stacks ? unsqueeze(item, axis) : item;
  return concat(items, axis);
}

}  // namespace

Operators sequence_operators() {
  constexpr const char* local = "The sequence stays within its graph";
  return {
      taking(Kind::sequence, {"ConcatFromSequence", 11, concat_from_sequence, local}),
      taking(Kind::sequence, {"SequenceAt", 11, sequence_at, local}),
      {"SequenceConstruct", 11, sequence_construct, local},
      {"SequenceEmpty", 11, sequence_empty, local},
      taking(Kind::sequence, {"SequenceErase", 11, sequence_erase, local}),
      taking(Kind::sequence, {"SequenceInsert", 11, sequence_insert, local}),
      taking(Kind::sequence, {"SequenceLength", 11, sequence_length, local}),
      {"SplitToSequence", 11, split_to_sequence, local},
  };
}

}  // namespace tenon::ops
