#include "sample/streaming.hpp"

#include <algorithm>
#include <bit>

#include "sample/uses.hpp"
#include "tenon/embed/summation.hpp"
#include "tensor/strided.hpp"

namespace tenon::sample {
namespace {

/// The second layer reloads its totals once a block, which costs little from 8 neurons up.
int64_t block_for(int64_t hidden) {
  return std::clamp<int64_t>(static_cast<int64_t>(std::bit_floor(static_cast<size_t>(hidden / 4))),
                             4, 32);
}

bool is_product(const Statement& statement) {
  return statement.as<Contract>() != nullptr && statement.reduced == 1;
}

/// The loops of a product that move its target.
Dims results_of(const Statement& product) {
  return axes_of(product.extents, 0, product.extents.size() - 1);
}

/// Whether `loop` alone walks the whole of `buffer` in order, wherever the statement reads it.
bool reads_in_order(const Statement& statement, int buffer, size_t loop) {
  Dims strides = Dims::filled(statement.extents.size(), 0);
  strides[loop] = 1;
  return std::ranges::all_of(statement.sources, [&](const Access& source) {
    return source.buffer != buffer || (source.offset == 0 && source.strides == strides);
  });
}

/// The statements from `first` to the product that takes its result; empty if there is none.
std::vector<int> chain_to_next_product(const Program& program, const std::vector<Uses>& uses,
                                       int first) {
  const int64_t hidden = program.statements[first].extents[0];
  for (std::vector<int> chain{first};;) {
    const Access& target = program.statements[chain.back()].target;
    const Buffer& buffer = program.buffers[target.buffer];
    const auto& [writers, readers] = uses[target.buffer];
    if (buffer.role != Buffer::Role::local || buffer.size() != hidden || target.strides[0] != 1 ||
        writers.size() != 1 || readers.size() != 1) {
      return {};
    }
    const Statement& next = program.statements[readers[0]];
    chain.push_back(readers[0]);
    if (next.extents.empty() || next.extents.back() != hidden ||
        !reads_in_order(next, target.buffer, next.extents.size() - 1)) {
      return {};
    }
    if (is_product(next)) return chain;
    if (next.as<Assign>() == nullptr || next.extents.size() != 1) return {};
  }
}

void compute_gain(const Program& program, const std::vector<Uses>& uses, DensePair& pair) {
  const auto local_size = [&](int buffer) {
    const Buffer& found = program.buffers[buffer];
    return found.role == Buffer::Role::local ? found.size() : 0;
  };
  // Streaming keeps the first layer's input and the second's result at the same time.
  for (const Access& source : program.statements[pair.statements[0]].sources) {
    if (uses[source.buffer].readers.back() < pair.statements.back())
      pair.input += local_size(source.buffer);
  }
  const int64_t result = local_size(program.statements[pair.statements.back()].target.buffer);
  pair.gain = pair.hidden - pair.block - std::min(pair.input, result);
  if (pair.hidden > embed::block_terms)
    pair.gain -= element_count(results_of(program.statements[pair.statements.back()]));
}

/// Writes the statements that take the place of one pair.
class PairStreamer {
 public:
  PairStreamer(const Program& program, const DensePair& pair, Program& result)
      : program_(program),
        pair_(pair),
        first_(program.statements[pair.statements[0]]),
        last_(program.statements[pair.statements.back()]),
        type_(program.buffers[last_.target.buffer].type),
        result_(result) {}

  void run() {
    std::vector<Statement>& out = result_.statements;
    result_.buffers[first_.target.buffer].shape = {pair_.block};
    if (pair_.hidden <= embed::block_terms) {
      sum_block(last_.target, 0, pair_.hidden, {}, out);
    } else {
      sum_blocks(out);
    }
    out.push_back(addition(last_.target, last_.sources[2]));
  }

 private:
  /// For more terms than `embed::block_terms`. Each block of terms is summed in a separate buffer
  /// and then added to the total, in the order of tenon/embed/summation.hpp.
  void sum_blocks(std::vector<Statement>& out) {
    const Buffer& target = program_.buffers[last_.target.buffer];
    Access sums{static_cast<int>(result_.buffers.size()), 0, row_major_strides(results_of(last_))};
    sums.strides.push_back(0);
    result_.buffers.push_back(
        {Buffer::Role::local, target.name + "_part", type_, results_of(last_)});

    out.push_back(clearing(last_.target));
    Repeat blocks{pair_.hidden / embed::block_terms};
    sum_block(sums, 0, embed::block_terms, {embed::block_terms}, blocks.body);
    blocks.body.push_back(addition(last_.target, sums));
    out.push_back({.operation = std::move(blocks), .name = first_.name});
    const int64_t rest = pair_.hidden % embed::block_terms;
    if (rest == 0) return;
    sum_block(sums, pair_.hidden - rest, rest, {}, out);
    out.push_back(addition(last_.target, sums));
  }

  /// Leaves in `sums` the terms of `count` hidden neurons from `start`. Each trip of the enclosing
  /// Repeats moves on by its number of `steps`.
  void sum_block(const Access& sums, int64_t start, int64_t count, const Dims& steps,
                 std::vector<Statement>& out) const {
    out.push_back(clearing(sums));
    const int64_t rest = count % pair_.block;
    Dims inner_steps = steps;
    inner_steps.push_back(pair_.block);
    Repeat repeat{count / pair_.block};
    add_part(sums, start, pair_.block, inner_steps, repeat.body);
    if (repeat.trips > 0) out.push_back({.operation = std::move(repeat), .name = first_.name});
    if (rest > 0) add_part(sums, start + count - rest, rest, steps, out);
  }

  /// The pair's work for as many hidden neurons as exist at a time.
  void add_part(const Access& sums, int64_t start, int64_t count, const Dims& steps,
                std::vector<Statement>& out) const {
    int previous = -1;
    for (const int position : pair_.statements) {
      Statement& statement = out.emplace_back(program_.statements[position]);
      const bool is_last = position == pair_.statements.back();
      const int own = statement.target.buffer;
      const size_t loop = is_last ? statement.extents.size() - 1 : 0;
      statement.extents[loop] = count;
      if (is_last) {
        statement.operation = Contract{.continues = true};
        statement.sources[2] = statement.target = sums;
      }
      for_each_access(statement, [&](Access& access, bool is_target) {
        if (access.buffer == previous || (is_target && !is_last)) {
          access.buffer = first_.target.buffer;
          return;
        }
        access.offset += start * access.strides[loop];
        for (const int64_t step : steps) access.steps.push_back(step * access.strides[loop]);
      });
      previous = own;
    }
  }

  Statement clearing(const Access& sums) const {
    return at_each_result({{{ir::Function::literal, type_}}}, sums, {});
  }

  Statement addition(const Access& sums, const Access& addend) const {
    return at_each_result({{{ir::Function::operand, type_, {0}},
                            {ir::Function::operand, type_, {1}},
                            {ir::Function::add, type_, {0, 1}}}},
                          sums, {sums, addend});
  }

  /// The accesses have the loops of the second product.
  Statement at_each_result(ir::Expression expression, const Access& target,
                           std::vector<Access> sources) const {
    Statement statement{Assign{std::move(expression)},
                        results_of(last_),
                        0,
                        target,
                        std::move(sources),
                        last_.name};
    for_each_access(statement, [](Access& access, bool) { access.strides.pop_back(); });
    return statement;
  }

  const Program& program_;
  const DensePair& pair_;
  const Statement& first_;
  const Statement& last_;
  ElementType type_;
  Program& result_;
};

}  // namespace

std::vector<DensePair> find_dense_pairs(const Program& program) {
  const std::vector<Uses> uses = find_uses(program);
  std::vector<DensePair> pairs;
  for (int i = 0; i < std::ssize(program.statements); ++i) {
    const Statement& first = program.statements[i];
    if (first.as<Contract>() == nullptr || std::ssize(first.extents) != first.reduced + 1) continue;
    DensePair pair{chain_to_next_product(program, uses, i), first.extents[0],
                   block_for(first.extents[0])};
    if (pair.statements.empty() || pair.hidden <= pair.block || pair.hidden > embed::span_terms)
      continue;
    compute_gain(program, uses, pair);
    pairs.push_back(std::move(pair));
  }
  return pairs;
}

Program stream(const Program& program, const std::vector<DensePair>& pairs) {
  std::vector<const DensePair*> owners(program.statements.size());
  for (const DensePair& pair : pairs) {
    for (const int position : pair.statements) owners[position] = &pair;
  }
  Program result{program.buffers, {}, program.inputs, program.outputs, program.samples};
  for (int i = 0; i < std::ssize(owners); ++i) {
    if (owners[i] == nullptr) {
      result.statements.push_back(program.statements[i]);
    } else if (i == owners[i]->statements.back()) {
      PairStreamer(program, *owners[i], result).run();
    }
  }
  return result;
}

}  // namespace tenon::sample
