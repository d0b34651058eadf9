#include "sample/storage.hpp"

#include <algorithm>
#include <map>

#include "base/free_space.hpp"

namespace tenon::sample {
namespace {

// Placing slots in order of size takes quadratic time, so more than these go only by first use.
constexpr size_t most_sorted_slots = 1000;

struct Lifetime {
  int first = INT32_MAX;
  int last = -1;
};

/// Time counts statements, and the start and the end of each Repeat.
class Timeline {
 public:
  explicit Timeline(const Program& program) : lifetimes(program.buffers.size()) {
    for (const Port& input : program.inputs) touch(input.buffer, -1);
    add(program.statements);
    for (const Port& output : program.outputs) touch(output.buffer, now());
    // A buffer that is live on entering or on leaving a Repeat is live throughout it, since every
    // trip may read or write the buffer.
    for (const auto [start, end] : repeats_) {
      for (auto& [first, last] : lifetimes) {
        if (first < start && last > start) last = std::max(last, end);
        if (first < end && last > end) first = std::min(first, start);
      }
    }
  }

  int now() const { return static_cast<int>(statements.size()); }

  std::vector<Lifetime> lifetimes;
  std::vector<const Statement*> statements;

 private:
  void touch(int buffer, int time) {
    lifetimes[buffer] = {std::min(lifetimes[buffer].first, time),
                         std::max(lifetimes[buffer].last, time)};
  }

  void add(const std::vector<Statement>& block) {
    for (const Statement& statement : block) {
      if (const auto* repeat = statement.as<Repeat>()) {
        const int start = now();
        statements.push_back(&statement);
        add(repeat->body);
        repeats_.push_back({start, now()});
      } else {
        for_each_access(statement,
                        [&](const Access& access, bool) { touch(access.buffer, now()); });
      }
      statements.push_back(&statement);
    }
  }

  std::vector<Lifetime> repeats_;
};

/// Whether `statement` reads each element of `buffer` only to write the same one of its target.
bool can_overwrite(const Statement& statement, int buffer) {
  const auto matches = [&](const Access& source) {
    return source.buffer != buffer ||
           (source.offset == statement.target.offset &&
            source.strides == statement.target.strides && source.steps == statement.target.steps);
  };
  return std::holds_alternative<Assign>(statement.operation) &&
         std::ranges::all_of(statement.sources, matches);
}

/// Buffers that overwrite one another in turn.
struct Slot {
  std::vector<int> buffers;
  Lifetime lifetime;
  int64_t size;
  int64_t offset = 0;
};

/// The slots, in order of first use.
std::vector<Slot> slots_of(const Program& program, const StorageRules& rules) {
  const std::vector<Buffer>& buffers = program.buffers;
  const Timeline timeline(program);
  const std::vector<Lifetime>& lifetimes = timeline.lifetimes;
  std::vector<int> order;
  for (int i = 0; i < std::ssize(buffers); ++i) {
    const bool is_port =
        buffers[i].role == Buffer::Role::input || buffers[i].role == Buffer::Role::output;
    const bool is_used = buffers[i].role == Buffer::Role::local && lifetimes[i].last >= 0;
    if (is_used || (is_port && rules.holds_ports)) order.push_back(i);
  }
  std::ranges::stable_sort(order, {}, [&](int i) { return lifetimes[i].first; });

  std::vector<Slot> slots;
  std::map<int, std::vector<size_t>> by_death;
  for (const int i : order) {
    const int birth = lifetimes[i].first;
    std::vector<size_t>& candidates = by_death[birth];
    std::ranges::sort(candidates);
    const auto dying = std::ranges::find_if(candidates, [&](size_t number) {
      const Slot& slot = slots[number];
      const int other = slot.buffers.back();
      return birth >= 0 && birth < timeline.now() && slot.lifetime.last == birth &&
             buffers[other].size() == buffers[i].size() &&
             can_overwrite(*timeline.statements[birth], other);
    });
    const size_t number = dying == candidates.end() ? slots.size() : *dying;
    if (number == slots.size())
      slots.push_back({{}, lifetimes[i], round_up(buffers[i].size(), rules.alignment)});
    slots[number].buffers.push_back(i);
    slots[number].lifetime.last = lifetimes[i].last;
    by_death[lifetimes[i].last].push_back(number);
  }
  return slots;
}

/// Gives each slot in turn the lowest offset that is free for all its life, and returns the top.
int64_t place(std::vector<Slot>& slots) {
  std::multimap<int64_t, const Slot*> placed;
  int64_t top = 0;
  for (Slot& slot : slots) {
    for (const auto& [offset, other] : placed) {
      if (offset >= slot.offset + slot.size) break;
      if (other->lifetime.first <= slot.lifetime.last &&
          slot.lifetime.first <= other->lifetime.last) {
        slot.offset = std::max(slot.offset, offset + other->size);
      }
    }
    placed.emplace(slot.offset, &slot);
    top = std::max(top, slot.offset + slot.size);
  }
  return top;
}

/// Like `place`, but faster, for slots that are in order of first use.
int64_t place_as_born(std::vector<Slot>& slots) {
  FreeSpace space(slots.size());
  std::multimap<int, const Slot*> living;
  for (Slot& slot : slots) {
    for (auto dead = living.begin(); dead != living.end() && dead->first < slot.lifetime.first;
         dead = living.erase(dead)) {
      space.give_back(dead->second->offset, dead->second->size);
    }
    slot.offset = space.take(slot.size);
    living.emplace(slot.lifetime.last, &slot);
  }
  return space.top();
}

}  // namespace

std::vector<int64_t> live_sizes(const Program& program) {
  const Timeline timeline(program);
  std::vector<int64_t> sizes(timeline.now());
  for (size_t i = 0; i < program.buffers.size(); ++i) {
    if (program.buffers[i].role != Buffer::Role::local) continue;
    const auto [first, last] = timeline.lifetimes[i];
    for (int time = first; time <= last; ++time) sizes[time] += program.buffers[i].size();
  }
  return sizes;
}

int64_t plan_storage(Program& program, const StorageRules& rules) {
  std::vector<Slot> by_birth = slots_of(program, rules);
  std::vector<Slot> by_size = by_birth;
  std::ranges::stable_sort(by_size, std::greater(), &Slot::size);
  // Either order may leave fewer gaps, so both are tried.
  const int64_t first = place_as_born(by_birth);
  const int64_t second = by_size.size() <= most_sorted_slots ? place(by_size) : INT64_MAX;
  for (const Slot& slot : first <= second ? by_birth : by_size) {
    for (const int buffer : slot.buffers) program.buffers[buffer].offset = slot.offset;
  }
  return std::min(first, second);
}

}  // namespace tenon::sample
