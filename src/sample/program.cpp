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
  if (terms.empty() || access.offset != 0) terms.push_back(std::to_string(access.offset));
  return formatted("b{}[{}]", access.buffer, joined(terms, "+"));
}

}  // namespace

std::string to_string(const Program& program) {
  std::string text;
  for (const Statement& statement : program.statements) {
    std::vector<std::string> sources;
    for (const Access& source : statement.sources) sources.push_back(text_of(source));
    std::string operation = "contract";
    if (const auto* assign = std::get_if<Assign>(&statement.operation))
      operation = to_string(assign->expression);
    if (const auto* fold = std::get_if<Fold>(&statement.operation)) operation = name_of(fold->kind);
    text += formatted("for {}: {} = {} of {}\n", statement.extents, text_of(statement.target),
                      operation, joined(sources));
  }
  return text;
}

}  // namespace tenon::sample
