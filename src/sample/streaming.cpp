#include "sample/streaming.hpp"

#include <algorithm>
#include <bit>

#include "sample/uses.hpp"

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

/// Whether `loop` alone walks the whole of `buffer` in order, wherever the statement reads it.
bool reads_in_order(const Statement& statement, int buffer, size_t loop) {
  Dims strides = Dims::filled(statement.extents.size(), 0);
  strides[loop] = 1;
  return std::ranges::all_of(statement.sources, [&](const Access& source) {
    return source.buffer != buffer || (source.offset == 0 && source.strides == strides);
  });
}

/// The statements from `first` to the product that takes its result; empty if there is none.
std::vector<int> follow(const Program& program, const std::vector<Uses>& uses, int first) {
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

void weigh(const Program& program, const std::vector<Uses>& uses, DensePair& pair) {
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
}

/// The pair's work for `count` hidden neurons from `start`; each trip moves on by `step` of them.
std::vector<Statement> part_of(const Program& program, const DensePair& pair, int64_t start,
                               int64_t count, int64_t step) {
  const int block = program.statements[pair.statements[0]].target.buffer;
  std::vector<Statement> part;
  int previous = -1;
  for (const int position : pair.statements) {
    Statement& statement = part.emplace_back(program.statements[position]);
    const bool is_last = position == pair.statements.back();
    const int own = statement.target.buffer;
    const size_t loop = is_last ? statement.extents.size() - 1 : 0;
    statement.extents[loop] = count;
    if (is_last) statement.sources[2] = statement.target;
    for_each_access(statement, [&](Access& access, bool is_target) {
      if (access.buffer == previous || (is_target && !is_last)) {
        access.buffer = block;
      } else {
        access.offset += start * access.strides[loop];
        if (step != 0) access.steps = {step * access.strides[loop]};
      }
    });
    previous = own;
  }
  return part;
}

void append_streamed(const Program& program, const DensePair& pair, Program& result) {
  const Statement& first = program.statements[pair.statements[0]];
  const Statement& last = program.statements[pair.statements.back()];
  result.buffers[first.target.buffer].shape = {pair.block};

  Statement start = copy_statement(program.buffers[last.target.buffer].type, last.extents,
                                   last.sources[2], last.target, last.name);
  start.extents.pop_back();
  for_each_access(start, [](Access& access, bool) { access.strides.pop_back(); });
  result.statements.push_back(std::move(start));

  const int64_t rest = pair.hidden % pair.block;
  Repeat repeat{pair.hidden / pair.block, part_of(program, pair, 0, pair.block, pair.block)};
  result.statements.push_back({.operation = std::move(repeat), .name = first.name});
  if (rest == 0) return;
  for (Statement& statement : part_of(program, pair, pair.hidden - rest, rest, 0)) {
    result.statements.push_back(std::move(statement));
  }
}

}  // namespace

std::vector<DensePair> find_dense_pairs(const Program& program) {
  const std::vector<Uses> uses = find_uses(program);
  std::vector<DensePair> pairs;
  for (int i = 0; i < std::ssize(program.statements); ++i) {
    const Statement& first = program.statements[i];
    if (first.as<Contract>() == nullptr || std::ssize(first.extents) != first.reduced + 1) continue;
    DensePair pair{follow(program, uses, i), first.extents[0], block_for(first.extents[0])};
    if (pair.statements.empty() || pair.hidden <= pair.block) continue;
    weigh(program, uses, pair);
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
      append_streamed(program, *owners[i], result);
    }
  }
  return result;
}

}  // namespace tenon::sample
