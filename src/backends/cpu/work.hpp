// Splits work into tasks.
#pragma once

#include <algorithm>

#include "base/address_space.hpp"
#include "base/arithmetic.hpp"
#include "base/interruption.hpp"
#include "system/memory.hpp"
#include "system/parallel.hpp"

namespace tenon::cpu {

/// Costs are counted in cycles, roughly. Handing work to another core takes about 2,000.
inline constexpr double smallest_task = 8000;
/// The deadline is checked between tasks, so none is much longer than this.
inline constexpr double longest_task = 1e7;
/// Several tasks for each worker let the quicker ones take over from the slower.
inline constexpr int64_t tasks_per_worker = 8;

/// How many tasks work of this cost is worth.
inline int64_t task_count(const Workers& workers, double cost) {
  if (workers.count() == 1) return 1;
  const auto most = static_cast<double>(tasks_per_worker * workers.count());
  return static_cast<int64_t>(std::clamp(cost / smallest_task, 1.0, most));
}

/// Calls `body(first, last, worker)` on ranges that cover [0, count).
template <class Body>
void for_each_range(Workers& workers, int64_t count, double item_cost, Body body) {
  const double cost = static_cast<double>(count) * item_cost;
  const auto fewest = static_cast<int64_t>(std::min(cost / longest_task, 1e9));
  const int64_t tasks = std::min(count, std::max(task_count(workers, cost), fewest));
  if (tasks == 1) return body(0, count, 0);
  workers.parallel_for(tasks, [&](int64_t task, int worker) {
    check_for_stop();
    const auto start = [&](int64_t i) { return count / tasks * i + count % tasks * i / tasks; };
    body(start(task), start(task + 1), worker);
  });
}

/// Calls `body(item, worker)` for each item in [0, count).
template <class Body>
void for_each_item(Workers& workers, int64_t count, double item_cost, Body body) {
  for_each_range(workers, count, item_cost, [&](int64_t first, int64_t last, int worker) {
    for (int64_t item = first; item < last; ++item) body(item, worker);
  });
}

/// A block size that splits `count` about evenly into blocks of roughly `most` or less. It is a
/// multiple of `unit`.
inline int64_t block_size(int64_t count, int64_t most, int64_t unit) {
  if (count <= most) return round_up(std::max<int64_t>(count, 1), unit);
  return round_up(ceil_divide(count, ceil_divide(count, std::max(most - most % unit, unit))), unit);
}

/// An array for each worker, and perhaps some bytes that they share, in a launch's scratch memory.
template <class T>
class PerWorker {
 public:
  PerWorker(Scratch& scratch, int workers, int64_t count, int64_t shared_bytes = 0)
      : bytes_(round_up(checked_multiply(count, sizeof(T)), memory_alignment)),
        workers_(workers),
        first_(scratch.reserve(
            addressable(checked_add(checked_multiply(bytes_, workers), shared_bytes)))) {}

  T* operator[](int worker) const { return reinterpret_cast<T*>(first_ + worker * bytes_); }
  std::byte* shared() const { return first_ + workers_ * bytes_; }

 private:
  int64_t bytes_;
  int workers_;
  std::byte* first_;
};

}  // namespace tenon::cpu
