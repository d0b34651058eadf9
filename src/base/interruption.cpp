#include "base/interruption.hpp"

#include <ctime>
#include <utility>

namespace tenon {
namespace {

// A poll from Python may wait 5 ms for the interpreter's lock. At this interval that costs 2.5%.
constexpr std::int64_t milliseconds_between_polls = 200;

thread_local Interruptible* innermost = nullptr;

std::int64_t milliseconds_now() {
  timespec now{};
#ifdef CLOCK_MONOTONIC_COARSE
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);  // It is read at every step, in a few nanoseconds.
#else
  clock_gettime(CLOCK_MONOTONIC, &now);
#endif
  return std::int64_t{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace

Interruptible::Interruptible(bool (*poll)())
    : outer_(std::exchange(innermost, this)), poll_(poll) {}

Interruptible::~Interruptible() { innermost = outer_; }

void Interruptible::check() {
  Interruptible* const self = innermost;
  if (self == nullptr || self->poll_ == nullptr) return;
  const std::int64_t now = milliseconds_now();
  if (now < self->next_poll_) return;
  const bool is_first = std::exchange(self->next_poll_, now + milliseconds_between_polls) == 0;
  if (!is_first && !self->poll_()) self->poll_ = nullptr;
}

}  // namespace tenon
