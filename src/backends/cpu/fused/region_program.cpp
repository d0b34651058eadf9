#include "backends/cpu/fused/region_program.hpp"

#include "sample/uses.hpp"
#include "tenon/embed/summation.hpp"
#include "tensor/strided.hpp"

namespace tenon::cpu {
namespace {

using sample::Access;
using sample::Buffer;
using sample::Program;
using sample::Statement;

/// Whether the statement is function(sources...) and no more. `operand` stands for a copy.
bool assigns(const Statement& statement, ir::Function function, size_t sources) {
  const auto* assign = statement.as<sample::Assign>();
  if (assign == nullptr || statement.sources.size() != sources) return false;
  const size_t calls = function == ir::Function::operand ? 0 : 1;
  const auto is_operand = [](const ir::Instruction& x) {
    return x.function == ir::Function::operand;
  };
  const std::vector<ir::Instruction>& instructions = assign->expression.instructions;
  return instructions.size() == sources + calls && instructions.back().function == function &&
         std::ranges::all_of(std::span(instructions).first(sources), is_operand) &&
         (calls == 0 || instructions.back().arguments[0] != instructions.back().arguments[1]);
}

/// Whether the statement goes through all of the buffer, in order.
bool covers(const Program& program, const Statement& statement, const Access& access) {
  const Buffer& buffer = program.buffers[access.buffer];
  return buffer.role == Buffer::Role::local && access.offset == 0 &&
         element_count(statement.extents) == buffer.size() &&
         access.strides == row_major_strides(statement.extents);
}

/// `factor` as `sum` would read it in place of the product, if that takes only strides.
std::optional<Access> read_by(const Statement& sum, const Statement& product,
                              const Access& factor) {
  const auto place_of = [&](int64_t element) {
    return factor.offset + offset_at(product.extents, factor.strides, element);
  };
  const Access& terms = sum.sources[0];
  Access result{factor.buffer, place_of(terms.offset), terms.strides};
  for (int64_t& stride : result.strides) stride = place_of(terms.offset + stride) - result.offset;
  for (int64_t i = 0; i < element_count(sum.extents); ++i) {
    if (result.offset + offset_at(sum.extents, result.strides, i) !=
        place_of(terms.offset + offset_at(sum.extents, terms.strides, i)))
      return std::nullopt;
  }
  return result;
}

void erase_statements(Program& program, const std::vector<int>& ascending) {
  for (auto last = ascending.rbegin(); last != ascending.rend(); ++last)
    program.statements.erase(program.statements.begin() + *last);
}

}  // namespace

Program without_copies(Program program) {
  std::vector<int> copies;
  for (int i = 0; i < std::ssize(program.statements); ++i) {
    const Statement copy = program.statements[i];
    if (!assigns(copy, ir::Function::operand, 1) || !covers(program, copy, copy.sources[0]) ||
        copy.target.strides != copy.sources[0].strides)
      continue;
    for (Statement& statement : program.statements) {
      for_each_access(statement, [&](Access& access, bool /*is_target*/) {
        if (access.buffer != copy.sources[0].buffer) return;
        access.buffer = copy.target.buffer;
        access.offset += copy.target.offset;
      });
    }
    copies.push_back(i);
  }
  erase_statements(program, copies);
  return program;
}

Program with_sums_of_chains(Program program) {
  const std::vector<sample::Uses> uses = sample::find_uses(program);
  const auto is_parameter = [&](const Access& access) {
    return program.buffers[access.buffer].role == Buffer::Role::parameter;
  };
  std::vector<int> products;
  for (int i = 0; i < std::ssize(program.statements); ++i) {
    const Statement& product = program.statements[i];
    const std::vector<int>& readers = uses[product.target.buffer].readers;
    if (!assigns(product, ir::Function::chain, 2) || !covers(program, product, product.target) ||
        readers.size() != 1 || std::ranges::any_of(product.sources, is_parameter))
      continue;
    Statement& sum = program.statements[readers[0]];
    const auto* fold = sum.as<sample::Fold>();
    if (fold == nullptr || fold->kind != ir::Reduction::sum || sum.reduced != 1 ||
        sum.extents.back() > embed::span_terms)
      continue;
    const std::optional<Access> first = read_by(sum, product, product.sources[0]);
    const std::optional<Access> second = read_by(sum, product, product.sources[1]);
    if (!first || !second) continue;
    sum.sources = {*first, *second};
    products.push_back(i);
  }
  erase_statements(program, products);
  return program;
}

}  // namespace tenon::cpu
