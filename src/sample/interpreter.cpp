#include "sample/interpreter.hpp"

#include <cmath>
#include <numeric>

#include "ir/interpreter.hpp"
#include "ir/scalar_evaluation.hpp"
#include "tensor/strided.hpp"

namespace tenon::sample {
namespace {

using namespace ir;

/// NaN is largest.
bool precedes(double a, double b) { return a < b || (std::isnan(b) && !std::isnan(a)); }

/// One `operator()` for each kind of statement, which runs one trip of the loops that it keeps.
class Execution {
 public:
  Execution(const Program& program, Memory& memory) : program_(program), memory_(memory) {}

  void run(const std::vector<Statement>& statements) {
    for (const Statement& statement : statements) {
      const Dims kept = axes_of(statement.extents, 0, statement.extents.size() - statement.reduced);
      for (int64_t position = 0; position < element_count(kept); ++position) {
        statement_ = &statement;
        starts_.clear();
        for (const Access& source : statement.sources)
          starts_.push_back(start_of(source, kept, position));
        target_start_ = start_of(statement.target, kept, position);
        std::visit(*this, statement.operation);
      }
    }
  }

  void operator()(const Repeat& repeat) {
    trips_.push_back(0);
    for (; trips_.back() < repeat.trips; ++trips_.back()) run(repeat.body);
    trips_.pop_back();
  }

  void operator()(const Assign& assign) {
    const std::vector<Instruction>& all = assign.expression.instructions;
    std::array<Scalar, Expression::most_instructions> results{};
    for (size_t i = 0; i < all.size(); ++i) {
      const auto& [function, type, arguments, literal] = all[i];
      if (function == Function::literal || function == Function::operand) {
        results[i] =
            function == Function::literal ? literal : to_scalar(source(arguments[0]), type);
        continue;
      }
      const ElementType from = all[all[i].used_arguments().back()].type;
      if (function == Function::cast) {
        results[i] = convert(results[arguments[0]], from, type);
      } else {
        evaluate(function, from,
                 {&results[arguments[0]], &results[arguments[1]], &results[arguments[2]]}, 1,
                 &results[i]);
        narrow(type, &results[i], 1);
      }
    }
    target() = to_double(results[all.size() - 1], all.back().type);
  }

  void operator()(const Contract& /*contract*/) {
    const Dims a = reduced(statement_->sources[0].strides);
    const Dims b = reduced(statement_->sources[1].strides);
    double total = source(2);
    for_each_index<2>(reduced(statement_->extents), {&a, &b},
                      [&](const auto& at) { total += source(0, at[0]) * source(1, at[1]); });
    target() =
        to_double(to_scalar(total, type_of(statement_->target)), type_of(statement_->target));
  }

  void operator()(const Fold& fold) {
    const ElementType type = type_of(statement_->sources[0]);
    const Dims strides = reduced(statement_->sources[0].strides);
    double total = to_double(identity_of(fold.kind, type), type);
    int64_t position = 0;
    int64_t best = 0;
    for_each_index<1>(reduced(statement_->extents), {&strides}, [&](const auto& at) {
      const double next =
          position == 0 ? source(0, at[0]) : combine(fold.kind, type, total, source(0, at[0]));
      if (precedes(total, next) || precedes(next, total)) best = position;
      total = next;
      ++position;
    });
    target() = fold.kind >= Reduction::arg_maximum ? static_cast<double>(best) : total;
  }

  void operator()(const Pick& pick) { target() = source(0, indexed(pick.line)); }

  void operator()(const Put& put) {
    double& element = target(indexed(put.line));
    element = put.combine ? combine(*put.combine, type_of(statement_->target), element, source(0))
                          : source(0);
  }

  void operator()(const ArgSort& order) {
    std::vector<int64_t> positions(order.line.size);
    std::iota(positions.begin(), positions.end(), 0);
    std::ranges::stable_sort(positions, [&](int64_t i, int64_t j) {
      if (order.descending) std::swap(i, j);
      return precedes(source(0, i * order.line.step), source(0, j * order.line.step));
    });
    for (int64_t i = 0; i < order.line.size; ++i)
      target(i * order.target_step) = static_cast<double>(positions[i]);
  }

  void operator()(const TreeWalk& walk) {
    const Reduction kind = walk.forest.combine;
    const ElementType type = type_of(statement_->target);
    const auto entry = [&](size_t table, int64_t at) {
      return static_cast<int64_t>(source(table, at));
    };
    for (int64_t i = 0; i < walk.targets; ++i) target(i) = to_double(identity_of(kind, type), type);
    for (int64_t tree = 0; tree < walk.trees; ++tree) {
      int64_t row = entry(1, tree);
      for (int level = 0; level < walk.forest.depth; ++level) {
        const double feature = source(0, entry(2, 4 * row) * walk.features.step);
        row = entry(2, 4 * row + (feature <= source(3, row)  ? 1
                                  : feature > source(3, row) ? 2
                                                             : 3));
      }
      for (int64_t i = 0; i < walk.targets; ++i)
        target(i) = combine(kind, type, target(i), source(4, row * walk.targets + i));
    }
  }

 private:
  static double combine(Reduction kind, ElementType type, double a, double b) {
    Scalar result = evaluate(combiner(kind), type, to_scalar(a, type), to_scalar(b, type));
    narrow(type, &result, 1);
    return to_double(result, type);
  }

  ElementType type_of(const Access& access) const { return program_.buffers[access.buffer].type; }
  Dims reduced(const Dims& all) const {
    return axes_of(all, all.size() - statement_->reduced, all.size());
  }
  int64_t indexed(const IndexedAxis& line) {
    return checked_index(static_cast<int64_t>(source(1)), line.size) * line.step;
  }

  int64_t start_of(const Access& access, const Dims& kept, int64_t position) const {
    int64_t start = access.offset + offset_at(kept, access.strides, position);
    for (size_t level = 0; level < access.steps.size(); ++level)
      start += trips_[level] * access.steps[level];
    return start;
  }

  double& element(const Buffer& buffer, int64_t position) {
    if (position < 0 || position >= buffer.size()) {
      fail_unsupported("node {} reaches outside {}, which is a fault in Tenon",
                       in_quotes(statement_->name), in_quotes(buffer.name));
    }
    std::vector<double>& array = buffer.role == Buffer::Role::input    ? memory_.inputs
                                 : buffer.role == Buffer::Role::output ? memory_.outputs
                                 : buffer.role == Buffer::Role::local  ? memory_.workspace
                                                                       : memory_.parameters;
    return array.at(buffer.offset + position);
  }

  double source(size_t which, int64_t shift = 0) {
    const Buffer& buffer = program_.buffers[statement_->sources[which].buffer];
    return buffer.literal ? *buffer.literal : element(buffer, starts_[which] + shift);
  }
  double& target(int64_t shift = 0) {
    return element(program_.buffers[statement_->target.buffer], target_start_ + shift);
  }

  const Program& program_;
  Memory& memory_;
  Dims trips_;
  const Statement* statement_ = nullptr;
  std::vector<int64_t> starts_;
  int64_t target_start_ = 0;
};

}  // namespace

void interpret(const Program& program, Memory& memory) {
  Execution(program, memory).run(program.statements);
}

}  // namespace tenon::sample
