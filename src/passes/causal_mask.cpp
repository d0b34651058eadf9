// Each exporter spells a mask in its own way, so no pattern is matched. The mask is read as a
// formula of a few conditions, such as "key <= query + past" and "the key is no padding". It is a
// causal mask if the formula's truth table is zero in one row, and hides the key in all the others.
#include "passes/causal_mask.hpp"

#include <algorithm>

#include "ir/scalar_evaluation.hpp"
#include "ir/size_folding.hpp"
#include "passes/rewrite.hpp"

namespace tenon::passes {
namespace {

constexpr size_t most_conditions = 6;
constexpr int most_visits = 200;

// Every value here has the mask's whole shape, as a View where the graph has less.

Value base_of(const Value& x) { return x.node().is<View>() ? x.operand(0) : x; }

View view_of(const Value& x) {
  return x.node().is<View>() ? *x.node().as<View>() : identity_view(x.rank());
}

/// An operand of the Map that x is a view of, in the same view.
Value seen_as(const Value& x, const Value& operand) {
  const Value whole = broadcast_to(operand, base_of(x).shape());
  return x.builder().add(view_of(x), {whole}, {whole.type(), x.shape()});
}

bool varies_with_query(const Value& x) {
  return view_of(x).axes[x.rank() - 2].source != View::no_source;
}

/// x[..., i, j] = offset + per_query * i + per_key * j
struct Ramp {
  Size offset;
  Size per_query;
  Size per_key;

  Ramp plus(const Ramp& other, int64_t factor) const {
    return {offset + other.offset * factor, per_query + other.per_query * factor,
            per_key + other.per_key * factor};
  }
};

/// Where key - query < limit, the condition is `is_true_before`, and elsewhere the opposite.
struct Diagonal {
  Size limit;
  bool is_true_before;
};

class MaskFormula {
 public:
  std::optional<CausalMask> read(const Value& mask) {
    const std::optional<int> result = append(mask);
    if (!result || conditions_.size() > most_conditions) return std::nullopt;
    const std::vector<double> table = truth_table(formula_.part(*result, {}));
    const auto shown = std::ranges::find(table, 0.0) - table.begin();
    const double hidden = table[shown == 0 ? table.size() - 1 : 0];
    if (shown == std::ssize(table) || !(hidden <= -hiding_mask) ||
        std::ranges::count(table, hidden) + 1 != std::ssize(table))
      return std::nullopt;
    return structure(shown, hidden);
  }

 private:
  /// It is a diagonal, or else the same for every query.
  struct Condition {
    Value value;
    std::optional<Diagonal> diagonal;
  };

  /// Adds x to the formula, and gives its instruction.
  std::optional<int> append(const Value& x) {
    if (++visits_ > most_visits) return std::nullopt;
    const Value base = base_of(x);
    if (base.is_constant() && product(base.shape()) == 1) {
      const Scalar number = load(evaluate_now(base).view(), 0);
      return formula_.append({.function = Function::literal, .type = x.type(), .literal = number});
    }
    if (x.type() == ElementType::boolean && !varies_with_query(x)) return append({x, {}});
    if (!base.node().is<Map>()) return std::nullopt;
    if (const std::optional<Diagonal> diagonal = as_diagonal(x)) return append({x, diagonal});

    std::vector<int> arguments;
    for (size_t i = 0; i < base.node().operands.size(); ++i) {
      const std::optional<int> instruction = append(seen_as(x, base.operand(i)));
      if (!instruction) return std::nullopt;
      arguments.push_back(*instruction);
    }
    const Expression& expression = base.node().as<Map>()->expression;
    // Dividing integers could fail, in a row of the table that no call has.
    const auto may_fail = [](const Instruction& each) {
      return !is_float(each.type) &&
             (each.function == Function::divide || each.function == Function::modulo ||
              each.function == Function::power);
    };
    if (std::ranges::any_of(expression.instructions, may_fail) ||
        formula_.instructions.size() + expression.instructions.size() >
            Expression::most_instructions)
      return std::nullopt;
    return formula_.append(expression, arguments);
  }

  int append(const Condition& condition) {
    const auto is_same = [&](const Condition& other) { return other.value.is(condition.value); };
    const auto position = std::ranges::find_if(conditions_, is_same) - conditions_.begin();
    if (position == std::ssize(conditions_)) conditions_.push_back(condition);
    return formula_.append_operand(static_cast<int>(position), ElementType::boolean);
  }

  /// If x is one call of `function` on two ramps.
  std::optional<std::pair<Ramp, Ramp>> ramps_in(const Value& x, Function function) {
    std::vector<Ramp> ramps;
    for (const Value& operand : arguments_of(base_of(x), function)) {
      const std::optional<Ramp> ramp = as_ramp(seen_as(x, operand));
      if (!ramp) return std::nullopt;
      ramps.push_back(*ramp);
    }
    return ramps.empty() ? std::nullopt : std::optional(std::pair(ramps[0], ramps[1]));
  }

  std::optional<Ramp> as_ramp(const Value& x) {
    if (++visits_ > most_visits || x.type() != ElementType::int64) return std::nullopt;
    const Value base = base_of(x);
    if (product(base.shape()) == 1) {
      const std::optional<std::vector<Size>> sizes = as_sizes(base);
      if (!sizes || std::abs(static_cast<double>(sizes->front().constant_term())) > INT32_MAX)
        return std::nullopt;
      return Ramp{sizes->front(), 0, 0};
    }
    if (base.node().is<Iota>()) {
      View view = view_of(x);
      const auto take_step = [&] {
        const View::Axis axis = view.axes.back();
        view.axes.pop_back();
        return axis.source == View::no_source ? 0 : axis.step;
      };
      const int64_t per_key = take_step();
      const int64_t per_query = take_step();
      while (!view.axes.empty()) {
        if (take_step() != 0) return std::nullopt;
      }
      return Ramp{view.start[0], per_query, per_key};
    }
    if (const auto terms = ramps_in(x, Function::add)) return terms->first.plus(terms->second, 1);
    if (const auto terms = ramps_in(x, Function::subtract))
      return terms->first.plus(terms->second, -1);
    return std::nullopt;
  }

  std::optional<Diagonal> as_diagonal(const Value& x) {
    for (const Function comparison : {Function::less, Function::less_equal}) {
      const auto sides = ramps_in(x, comparison);
      if (!sides) continue;
      // The condition is that this is negative.
      Ramp gap = sides->first.plus(sides->second, -1);
      if (comparison == Function::less_equal) gap.offset = gap.offset - 1;
      if (gap.per_key == 1 && gap.per_query == -1) return Diagonal{-gap.offset, true};
      if (gap.per_key == -1 && gap.per_query == 1) return Diagonal{gap.offset + 1, false};
    }
    return std::nullopt;
  }

  /// Bit i of a row's number is condition i.
  std::vector<double> truth_table(const Expression& formula) const {
    const int64_t rows = int64_t{1} << conditions_.size();
    std::vector<Tensor> columns;
    std::vector<TensorView> views;
    for (size_t i = 0; i < conditions_.size(); ++i) {
      const TensorView column = columns.emplace_back(ElementType::boolean, Dims{rows}).view();
      for (int64_t row = 0; row < rows; ++row) column.as<bool>()[row] = (row >> i & 1) != 0;
      views.push_back(column);
    }
    const Tensor table(formula.result().type, {rows});
    evaluate(formula, views, table.view());
    return to_doubles(table);
  }

  /// From the row of the truth table in which a key is seen.
  std::optional<CausalMask> structure(int64_t row, double hidden) const {
    Shape starts;
    Shape ends;
    Value is_unpadded;
    for (size_t i = 0; i < conditions_.size(); ++i) {
      const auto& [value, diagonal] = conditions_[i];
      const bool holds = (row >> i & 1) != 0;
      if (diagonal) {
        (holds == diagonal->is_true_before ? ends : starts).push_back(diagonal->limit);
        continue;
      }
      TensorType one_query = value.node().type;
      one_query.shape[value.rank() - 2] = 1;
      const Value keys = value.builder().add(view_of(value), {base_of(value)}, one_query);
      const Value term = holds ? keys : logical_not(keys);
      is_unpadded = is_unpadded ? logical_and(is_unpadded, term) : term;
    }
    if (ends.size() != 1 || starts.size() > 1) return std::nullopt;

    const Size window = starts.empty() ? 0 : ends[0] - starts[0];
    const Value& any = conditions_[0].value;
    const bool fits = window.is_constant() && (starts.empty() || window.constant_term() > 0) &&
                      any.facts().is_known(at_most(1, ends[0])) &&
                      any.facts().is_known(at_most(ends[0] + any.size(-2) - 1, any.size(-1)));
    if (!fits) return std::nullopt;
    return CausalMask{ends[0], window.constant_term(), is_unpadded, hidden};
  }

  Expression formula_;  // Its operands are the conditions.
  std::vector<Condition> conditions_;
  int visits_ = 0;
};

}  // namespace

std::optional<CausalMask> as_causal_mask(const Value& mask) {
  if (mask.rank() < 2 || mask.size(-2) == 1 || mask.size(-1) == 1) return std::nullopt;
  return MaskFormula().read(mask);
}

}  // namespace tenon::passes
