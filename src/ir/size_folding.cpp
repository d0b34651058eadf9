#include "ir/size_folding.hpp"

#include <algorithm>

#include "ir/interpreter.hpp"
#include "tensor/strided.hpp"

namespace tenon::ir {
namespace {

using SizeList = std::vector<Size>;

// Each type holds all whole numbers up to this magnitude.
constexpr int64_t int32_limit = INT32_MAX;
constexpr int64_t float32_limit = int64_t{1} << 24;
constexpr int64_t float64_limit = int64_t{1} << 53;

bool is_small(const Shape& shape) {
  return is_static(shape) && product(shape).constant_term() <= most_sizes;
}

bool is_size_type(ElementType type) {
  return type == ElementType::int64 || type == ElementType::int32 || type == ElementType::boolean;
}

/// Whether its constant and its coefficients are below `limit` in magnitude.
bool has_numbers_below(const Size& size, int64_t limit) {
  const auto is_below = [&](int64_t number) { return -limit < number && number < limit; };
  return is_below(size.constant_term()) &&
         std::ranges::all_of(size.summands(), is_below, &std::pair<int64_t, Size>::first);
}

/// A size as an element of `type`. Empty if it would wrap or round in a way that no size expresses.
std::optional<Size> held_in(ElementType type, const Size& size, Facts& facts) {
  if (type == ElementType::int64 || type == ElementType::boolean) return size;
  if (type == ElementType::int32 && size.is_constant())
    return static_cast<std::int32_t>(size.constant_term());
  const int64_t limit = type == ElementType::int32     ? int32_limit
                        : type == ElementType::float32 ? float32_limit
                                                       : float64_limit;
  const bool fits = facts.require(at_most(size, limit)) && facts.require(at_most(-limit, size));
  return fits ? std::optional(size) : std::nullopt;
}

/// Arithmetic on sizes cannot wrap as an int64 tensor's does, so large numbers are left to the
/// interpreter. They may still be selected or compared, as with a Slice's INT64_MAX for "to the
/// end".
bool may_overflow(Function function, const Size& size) {
  const bool only_chooses = function == Function::select || function == Function::minimum ||
                            function == Function::maximum ||
                            info(function).family == Family::comparison;
  if (!only_chooses) return !has_numbers_below(size, int64_t{1} << 31);
  return function != Function::select && size.constant_term() < -(int64_t{1} << 62);
}

std::optional<Size> apply_to_sizes(Function function, std::span<const Size> x, Facts& facts) {
  // clang-format off
  switch (function) {
    case Function::add: return x[0] + x[1];
    case Function::subtract: return x[0] - x[1];
    case Function::multiply: return x[0] * x[1];
    case Function::negate: return -x[0];
    case Function::minimum: return minimum(x[0], x[1]);
    case Function::maximum: return maximum(x[0], x[1]);
    case Function::absolute: return maximum(x[0], -x[0]);
    case Function::select: return facts.decide(equal(x[0], 0), false) ? x[2] : x[1];
    case Function::equal: return facts.decide(equal(x[0], x[1]), false) ? 1 : 0;
    case Function::less: return facts.decide(less(x[0], x[1])) ? 1 : 0;
    case Function::less_equal: return facts.decide(at_most(x[0], x[1])) ? 1 : 0;
    case Function::divide: case Function::modulo: break;
    default: return std::nullopt;
  }
  // clang-format on
  // Tensors divide towards zero, which is the floor when neither side is negative.
  if (!facts.decide(at_most(0, x[0]), true) || !facts.decide(less(0, x[1]), true))
    return std::nullopt;
  const Size quotient = floor_divide(x[0], x[1]);
  return function == Function::divide ? quotient : x[0] - quotient * x[1];
}

std::optional<Size> fold_function(Function function, ElementType type, std::span<const Size> x,
                                  Facts& facts) {
  const auto is_large = [&](const Size& size) { return may_overflow(function, size); };
  if (std::ranges::any_of(x, is_large)) return std::nullopt;
  const std::optional<Size> result = apply_to_sizes(function, x, facts);
  if (!result || (!result->is_constant() && is_large(*result))) return std::nullopt;
  return held_in(type, *result, facts);
}

std::optional<Size> fold_expression(const Expression& expression, const SizeList& operands,
                                    Facts& facts) {
  SizeList results;
  for (const Instruction& instruction : expression.instructions) {
    const auto& [function, type, positions, literal] = instruction;
    SizeList arguments;
    for (const int position : instruction.used_arguments()) arguments.push_back(results[position]);
    // Some exporters carry sizes in floats. Moves and casts of those fold, but not arithmetic.
    const bool carries =
        is_size_type(type) || type == ElementType::float32 || type == ElementType::float64;
    std::optional<Size> result;
    if (function == Function::operand) {
      result = operands[positions[0]];
    } else if (function == Function::cast && type == ElementType::boolean) {
      result = facts.decide(equal(arguments[0], 0), false) ? 0 : 1;
    } else if (function == Function::cast && carries) {
      result = held_in(type, arguments[0], facts);
    } else if (is_size_type(type)) {
      result = function == Function::literal ? literal.integer()
                                             : fold_function(function, type, arguments, facts);
    }
    if (!result) return std::nullopt;
    results.push_back(*result);
  }
  return results.back();
}

std::optional<SizeList> fold_map(const Map& map, const Values& operands,
                                 const std::vector<SizeList>& contents, const Dims& shape) {
  SizeList results;
  for (int64_t position = 0; position < element_count(shape); ++position) {
    SizeList elements;
    for (size_t i = 0; i < operands.size(); ++i) {
      const Dims own = evaluate(operands[i].shape());
      elements.push_back(
          contents[i][offset_at(shape, broadcast_strides(own, row_major_strides(own)), position)]);
    }
    const auto result = fold_expression(map.expression, elements, operands[0].facts());
    if (!result) return std::nullopt;
    results.push_back(*result);
  }
  return results;
}

/// Folds a primitive that only moves elements. The operands' sizes go into one list, and the
/// interpreter runs the primitive on their positions in that list.
std::optional<SizeList> fold_movement(const Primitive& primitive, const Values& operands,
                                      const std::vector<SizeList>& contents, const Dims& shape) {
  const Node node{.primitive = primitive};
  const bool is_indexed = node.is<Gather>() || node.is<Scatter>();
  if (is_indexed && !is_static(contents[1])) return std::nullopt;
  SizeList pool;
  std::vector<Tensor> tensors;
  std::vector<TensorView> views;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Tensor& tensor = tensors.emplace_back(ElementType::int64, evaluate(operands[i].shape()));
    for (size_t k = 0; k < contents[i].size(); ++k) {
      tensor.values<int64_t>()[k] =
          is_indexed && i == 1 ? contents[i][k].constant_term() : std::ssize(pool);
      pool.push_back(contents[i][k]);
    }
    views.push_back(tensor.view());
  }
  const Tensor moved(ElementType::int64, shape);
  evaluate(node, {}, views, moved.view());
  SizeList results;
  for (const int64_t position : moved.values<int64_t>()) results.push_back(pool[position]);
  return results;
}

bool only_moves(const Primitive& primitive) {
  return match(
      primitive, [](const View& view) { return is_static(view.start); },
      [](const Scatter& scatter) { return !scatter.combine; },
      [](const AnyOf<Reshape, Concat, Gather> auto&) { return true; },
      [](const AnyOf<Map, Reduce, MatMul, GatherElements, PrefixScan, Sort, Loop, Result> auto&) {
        return false;
      },
      [](const AnySource auto&) { return false; }, [](const AnyComposite auto&) { return false; });
}

}  // namespace

std::optional<SizeList> as_sizes(const Value& value) {
  if (const auto* sizes = value.node().as<Sizes>()) return sizes->values;
  if (!value.is_constant() || !is_size_type(value.type()) || !is_small(value.shape())) {
    return std::nullopt;
  }
  const std::vector<int64_t> numbers = to_integers(evaluate_now(value));
  return SizeList(numbers.begin(), numbers.end());
}

std::optional<SizeList> fold_sizes(const Primitive& primitive, const Values& operands,
                                   const TensorType& type) {
  const auto is_sizes = [](const Value& value) { return value.node().is<Sizes>(); };
  if (std::ranges::none_of(operands, is_sizes) || !is_small(type.shape)) return std::nullopt;
  std::vector<SizeList> contents;
  for (const Value& operand : operands) {
    auto sizes = as_sizes(operand);
    if (!sizes) return std::nullopt;
    contents.push_back(std::move(*sizes));
  }
  const Dims shape = evaluate(type.shape);
  if (only_moves(primitive)) return fold_movement(primitive, operands, contents, shape);
  // The interpreter has the exact meaning for constants, wrapping included.
  if (std::ranges::all_of(contents, is_static)) return std::nullopt;
  if (const auto* map = std::get_if<Map>(&primitive))
    return fold_map(*map, operands, contents, shape);
  const auto* reduce = std::get_if<Reduce>(&primitive);
  if (reduce != nullptr && reduce->kind <= Reduction::minimum && element_count(shape) == 1 &&
      is_size_type(type.element)) {
    std::optional<Size> total = contents[0][0];
    for (size_t i = 1; total && i < contents[0].size(); ++i) {
      total = fold_function(combiner(reduce->kind), type.element, SizeList{*total, contents[0][i]},
                            operands[0].facts());
    }
    if (total) return SizeList{*total};
  }
  return std::nullopt;
}

bool is_range_guard(const Condition& guard) {
  const int64_t limit = guard.value.constant_term();
  return guard.test == Condition::Test::nonnegative &&
         (limit == int32_limit || limit == float32_limit || limit == float64_limit);
}

void mark_symbols(const SizeList& sizes, std::vector<bool>& marks) {
  for (const Size& size : sizes) {
    for (int number = 0; !size.is_constant() && number < std::ssize(marks); ++number) {
      if (size.depends_on(number)) marks[number] = true;
    }
  }
}

void mark_symbols(const Graph& graph, NodeId id, std::vector<bool>& marks,
                  const KnownValues& known) {
  if (graph[id].is_constant()) return;
  for (const NodeId ancestor : ancestors(graph, {&id, 1}, known)) {
    const Node& node = graph[ancestor];
    mark_symbols(node.type.shape, marks);
    mark_symbols(sizes_in(node.primitive), marks);
  }
}

Tensor evaluate_now(const Value& value) {
  const Graph& graph = value.builder().graph();
  KnownValues& known = value.builder().evaluated();
  Facts& facts = value.facts();
  std::vector<bool> is_needed(facts.symbol_count());
  mark_symbols(graph, value.id(), is_needed, known);
  std::vector<int64_t> symbols(is_needed.size());
  for (int number = 0; number < facts.symbol_count(); ++number) {
    if (is_needed[number]) symbols[number] = facts.specialise(Size::symbol(number));
  }
  Tensor result = evaluate_constant(graph, value.id(), symbols, known);
  if (result.view().size() <= most_sizes) known[value.id()] = result;
  return result;
}

}  // namespace tenon::ir
