#include "sample/storage.hpp"

#include <algorithm>

namespace tenon::sample {
namespace {

struct Lifetime {
  int first = INT32_MAX;
  int last = -1;
};

std::vector<Lifetime> lifetimes_of(const Program& program) {
  std::vector<Lifetime> lifetimes(program.buffers.size());
  const auto touch = [&](int buffer, int time) {
    lifetimes[buffer] = {std::min(lifetimes[buffer].first, time),
                         std::max(lifetimes[buffer].last, time)};
  };
  for (const Port& input : program.inputs) touch(input.buffer, -1);
  int time = 0;
  for (const Statement& statement : program.statements) {
    touch(statement.target.buffer, time);
    for (const Access& source : statement.sources) touch(source.buffer, time);
    ++time;
  }
  for (const Port& output : program.outputs) touch(output.buffer, time);
  return lifetimes;
}

/// Whether `statement` reads each element of `buffer` only to write the same one of its target.
bool can_overwrite(const Statement& statement, int buffer) {
  const auto matches = [&](const Access& source) {
    return source.buffer != buffer ||
           (source.offset == statement.target.offset && source.strides == statement.target.strides);
  };
  return std::holds_alternative<Assign>(statement.operation) &&
         std::ranges::all_of(statement.sources, matches);
}

}  // namespace

int64_t plan_storage(Program& program, const StorageRules& rules) {
  std::vector<Buffer>& buffers = program.buffers;
  const std::vector<Lifetime> lifetimes = lifetimes_of(program);
  std::vector<int> order;
  for (int i = 0; i < std::ssize(buffers); ++i) {
    const bool is_port =
        buffers[i].role == Buffer::Role::input || buffers[i].role == Buffer::Role::output;
    if (buffers[i].role == Buffer::Role::local || (is_port && rules.holds_ports))
      order.push_back(i);
  }
  std::ranges::stable_sort(order, {}, [&](int i) { return lifetimes[i].first; });

  const auto end_of = [&](int i) {
    return buffers[i].offset + round_up(buffers[i].size(), rules.alignment);
  };
  std::vector<int> live;  // In address order.
  int64_t total = 0;
  for (const int i : order) {
    const int birth = lifetimes[i].first;
    std::erase_if(live, [&](int other) { return lifetimes[other].last < birth; });
    auto place = std::ranges::find_if(live, [&](int other) {
      return birth >= 0 && birth < std::ssize(program.statements) &&
             lifetimes[other].last == birth && buffers[other].size() == buffers[i].size() &&
             can_overwrite(program.statements[birth], other);
    });
    if (place != live.end()) {
      buffers[i].offset = buffers[*place].offset;
      *place = i;
      continue;
    }
    buffers[i].offset = 0;
    for (place = live.begin(); place != live.end() && end_of(i) > buffers[*place].offset; ++place) {
      buffers[i].offset = end_of(*place);
    }
    live.insert(place, i);
    total = std::max(total, end_of(i));
  }
  return total;
}

}  // namespace tenon::sample
