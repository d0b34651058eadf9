#include "sample/schedule.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "sample/storage.hpp"
#include "sample/streaming.hpp"
#include "sample/uses.hpp"

namespace tenon::sample {
namespace {

/// The most operations that levels 4 and 5 may spend, as multiples of level 1's.
constexpr std::array<double, 2> operation_budgets{1.25, 3};
/// These bound the search for what to recompute, so that a large model still compiles quickly.
constexpr size_t longest_branch = 8;
constexpr int most_trials = 400;

int64_t count_operations(const std::vector<Statement>& statements) {
  const auto is_arithmetic = [](const ir::Instruction& instruction) {
    return info(instruction.function).family != ir::Family::structural;
  };
  int64_t total = 0;
  for (const Statement& statement : statements) {
    const int64_t each = match(
        statement.operation,
        [&](const Assign& assign) -> int64_t {
          return std::ranges::count_if(assign.expression.instructions, is_arithmetic);
        },
        [](const Contract&) -> int64_t { return 2; },
        [](const ArgSort& order) { return order.line.size * order.wanted; },
        [](const TreeWalk& walk) { return walk.trees * (walk.forest.depth + walk.targets); },
        [](const Repeat& repeat) { return repeat.trips * count_operations(repeat.body); },
        [](const AnyOf<Fold, Pick, Put> auto&) -> int64_t { return 1; });
    total += each * element_count(statement.extents);
  }
  return total;
}

/// Finishes each branch before it starts another, so that few of them are live together.
Program depth_first(const Program& program) {
  const std::vector<Uses> uses = find_uses(program);
  Program result = program;
  result.statements.clear();
  enum class State { unseen, waiting, placed };
  std::vector<State> states(program.statements.size());
  std::vector<int> stack;
  const auto push_writers = [&](int buffer, int before) {
    const std::vector<int>& writers = uses[buffer].writers;
    std::copy_if(writers.rbegin(), writers.rend(), std::back_inserter(stack),
                 [&](int writer) { return writer < before; });
  };
  for (size_t i = program.outputs.size(); i-- > 0;)
    push_writers(program.outputs[i].buffer, INT32_MAX);
  while (!stack.empty()) {
    const int top = stack.back();
    if (states[top] == State::unseen) {
      states[top] = State::waiting;
      std::vector<int> touched;
      for_each_access(program.statements[top],
                      [&](const Access& access, bool) { touched.push_back(access.buffer); });
      for (size_t i = touched.size(); i-- > 0;) push_writers(touched[i], top);
      continue;
    }
    if (states[top] == State::waiting) result.statements.push_back(program.statements[top]);
    states[top] = State::placed;
    stack.pop_back();
  }
  return result;
}

Schedule with_streams(const Program& program, const std::vector<DensePair>& pairs) {
  Schedule result{stream(program, pairs)};
  result.workspace = plan_storage(result.program, {});
  result.operations = count_operations(result.program.statements);
  for (const DensePair& pair : pairs) {
    result.streams.push_back({program.statements[pair.statements[0]].name,
                              program.statements[pair.statements.back()].name, pair.hidden,
                              pair.block});
  }
  return result;
}

/// The pairs that save memory when streamed. Of two that share a layer, it takes the one that saves
/// more, or at a tie the one with the smaller input.
std::vector<DensePair> gaining_pairs(const Program& program) {
  std::vector<DensePair> pairs = find_dense_pairs(program);
  std::ranges::stable_sort(pairs, {},
                           [](const DensePair& pair) { return std::pair(-pair.gain, pair.input); });
  std::set<int> taken;
  std::vector<DensePair> chosen;
  for (const DensePair& pair : pairs) {
    if (pair.gain <= 0 ||
        std::ranges::any_of(pair.statements, [&](int i) { return taken.contains(i); }))
      continue;
    taken.insert(pair.statements.begin(), pair.statements.end());
    chosen.push_back(pair);
  }
  std::ranges::sort(chosen, {}, &DensePair::statements);
  return chosen;
}

/// Streaming costs a little time, so a pair that does not lower the peak is not streamed.
Schedule stream_what_gains(const Program& program) {
  std::vector<DensePair> pairs = gaining_pairs(program);
  Schedule best = with_streams(program, pairs);
  for (int64_t i = std::ssize(pairs); i-- > 0;) {
    std::vector<DensePair> fewer = pairs;
    fewer.erase(fewer.begin() + i);
    if (Schedule trial = with_streams(program, fewer); trial.workspace <= best.workspace) {
      best = std::move(trial);
      pairs = std::move(fewer);
    }
  }
  return best;
}

/// The statements that recompute `buffer` from values that are still live at statement `reader`.
std::set<int> branch_of(const Program& program, const std::vector<Uses>& uses, int buffer,
                        int reader) {
  std::set<int> branch;
  for (std::vector<int> wanted{buffer}; !wanted.empty();) {
    const std::vector<int>& writers = uses[wanted.back()].writers;
    wanted.pop_back();
    if (writers.size() != 1 || program.statements[writers[0]].as<Repeat>() != nullptr ||
        branch.size() == longest_branch || !branch.insert(writers[0]).second) {
      continue;
    }
    for (const Access& source : program.statements[writers[0]].sources) {
      const bool is_local = program.buffers[source.buffer].role == Buffer::Role::local;
      if (is_local && uses[source.buffer].readers.back() < reader) wanted.push_back(source.buffer);
    }
  }
  return branch;
}

/// `reader` gets its own copy of the branch, just before it.
Program with_copy(Program program, const std::set<int>& branch, int reader) {
  std::map<int, int> copies;
  const auto redirect = [&](Access& access, bool) {
    if (copies.contains(access.buffer)) access.buffer = copies[access.buffer];
  };
  std::vector<Statement> again;
  for (const int position : branch) {
    Statement& statement = again.emplace_back(program.statements[position]);
    copies[statement.target.buffer] = static_cast<int>(program.buffers.size());
    program.buffers.push_back(program.buffers[statement.target.buffer]);
    program.buffers.back().name += "_again";
    for_each_access(statement, redirect);
  }
  for_each_access(program.statements[reader], redirect);
  program.statements.insert(program.statements.begin() + reader, again.begin(), again.end());
  return program;
}

/// The workspace, and then how long the peak lasts. The second number lets removing one of two
/// equal peaks count as progress.
std::pair<int64_t, int64_t> pressure_of(const Program& program) {
  const Schedule streamed = with_streams(program, gaining_pairs(program));
  const std::vector<int64_t> sizes = live_sizes(streamed.program);
  return {streamed.workspace,
          sizes.empty() ? 0 : std::ranges::count(sizes, std::ranges::max(sizes))};
}

Schedule recompute(Program program, double most_operations) {
  Schedule best = stream_what_gains(program);
  std::vector<std::string> names;
  auto pressure = pressure_of(program);
  std::vector<Uses> uses = find_uses(program);
  int trials = 0;
  for (int buffer = 0; buffer < std::ssize(uses) && trials < most_trials; ++buffer) {
    if (program.buffers[buffer].role != Buffer::Role::local || uses[buffer].readers.size() < 2)
      continue;
    const int reader = uses[buffer].readers.back();
    const std::set<int> branch = branch_of(program, uses, buffer, reader);
    if (branch.empty()) continue;
    ++trials;
    Program trial = with_copy(program, branch, reader);
    const auto eased = pressure_of(trial);
    if (eased >= pressure ||
        static_cast<double>(count_operations(trial.statements)) > most_operations)
      continue;
    names.push_back(program.buffers[buffer].name);
    program = std::move(trial);
    pressure = eased;
    uses = find_uses(program);
    buffer = -1;
    if (pressure.first < best.workspace) (best = stream_what_gains(program)).recomputed = names;
  }
  return best;
}

}  // namespace

std::vector<Schedule> schedule(const Program& program, int last) {
  const Program reordered = depth_first(program);
  const bool is_depth_first =
      with_streams(reordered, {}).workspace < with_streams(program, {}).workspace;
  const Program& ordered = is_depth_first ? reordered : program;

  std::vector<Schedule> levels;
  for (int level = 1; level <= last; ++level) {
    Schedule next;
    if (level <= 2) {
      std::vector<DensePair> pairs =
          level == 1 ? std::vector<DensePair>() : find_dense_pairs(ordered);
      if (!pairs.empty()) pairs.erase(pairs.begin(), pairs.end() - 1);
      next = with_streams(ordered, pairs);
    } else if (level == 3) {
      next = stream_what_gains(ordered);
    } else {
      next = recompute(ordered,
                       operation_budgets[level - 4] * static_cast<double>(levels[0].operations));
    }
    next.is_depth_first = is_depth_first;
    // If the workspace is the same, levels 2 and 3 still stream, but 4 and 5 do not recompute.
    const bool is_better =
        level == 1 || next.workspace < levels.back().workspace + (level <= 3 ? 1 : 0);
    levels.push_back(is_better ? std::move(next) : levels.back());
  }
  return levels;
}

}  // namespace tenon::sample
