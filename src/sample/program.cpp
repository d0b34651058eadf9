#include "sample/program.hpp"

#include "ir/printer.hpp"

namespace tenon::sample {
namespace {

std::string text_of(const Access& access) {
  std::vector<std::string> terms;
  for (size_t loop = 0; loop < access.strides.size(); ++loop) {
    const int64_t stride = access.strides[loop];
    if (stride != 0)
      terms.push_back(stride == 1 ? formatted("i{}", loop) : formatted("{}*i{}", stride, loop));
  }
  for (size_t level = 0; level < access.steps.size(); ++level) {
    if (access.steps[level] != 0) terms.push_back(formatted("{}*t{}", access.steps[level], level));
  }
  if (terms.empty() || access.offset != 0) terms.push_back(std::to_string(access.offset));
  return formatted("b{}[{}]", access.buffer, joined(terms, "+"));
}

std::string text_of(const IndexedAxis& line) { return formatted("{} by {}", line.size, line.step); }

std::string operation_of(const Statement& statement) {
  using Text = std::string;
  return match(
      statement.operation, [](const Assign& assign) { return to_string(assign.expression); },
      [](const Contract& contract) -> Text { return contract.continues ? "continue" : "contract"; },
      [](const Fold& fold) -> Text { return name_of(fold.kind); },
      [](const Pick& pick) { return formatted("pick{{{}}}", text_of(pick.line)); },
      [](const Put& put) {
        return formatted("put{{{}, {}}}", text_of(put.line),
                         put.combine ? name_of(*put.combine) : "replace");
      },
      [](const ArgSort& order) {
        return formatted("order{{{}, {}, by {}}}", text_of(order.line),
                         order.descending ? "down" : "up", order.target_step);
      },
      [](const TreeWalk& walk) {
        return formatted("{} over {}", ir::Primitive(walk.forest), text_of(walk.features));
      },
      [](const Repeat& repeat) { return formatted("repeat {}", repeat.trips); });
}

void print(const std::vector<Statement>& statements, const std::string& indent, std::string& text) {
  for (const Statement& statement : statements) {
    if (const auto* repeat = statement.as<Repeat>()) {
      text += formatted("{}{}:\n", indent, operation_of(statement));
      print(repeat->body, indent + "  ", text);
      continue;
    }
    std::vector<std::string> sources;
    for (const Access& source : statement.sources) sources.push_back(text_of(source));
    text += formatted("{}for {}: {} = {} of {}\n", indent, statement.extents,
                      text_of(statement.target), operation_of(statement), joined(sources));
  }
}

}  // namespace

Statement copy_statement(ElementType type, const Dims& extents, const Access& source,
                         const Access& target, const std::string& name) {
  return {Assign{{{{ir::Function::operand, type}}}}, extents, 0, target, {source}, name};
}

std::string to_string(const Program& program) {
  std::string text;
  print(program.statements, "", text);
  return text;
}

}  // namespace tenon::sample
