#include "fibers.hpp"

#include <ucontext.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

// A caller must assume that such a function changes every register and all memory that it may.
#ifdef __clang__
#define OPAQUE gnu::noinline
#else
#define OPAQUE gnu::noipa
#endif

namespace stand_in {
namespace {

constexpr unsigned most_threads = 1024;
constexpr std::size_t stack_bytes = std::size_t{256} << 10U;

/// `swapcontext` makes a system call, so it only starts a fiber. These switch between them.
using Place = std::array<void*, 5>;
[[noreturn, OPAQUE]] void go_to(Place& place) { __builtin_longjmp(place.data(), 1); }
[[OPAQUE]] void switch_to(Place& from, Place& to) {
  if (__builtin_setjmp(from.data()) == 0) go_to(to);
}

struct Barrier {
  int arrived = 0;
  int ended = 0;
  int round = 0;
};

struct Block {
  Machine machine;
  Entry entry;
  const void* arguments;
  Place scheduler;
  std::array<Place, most_threads> fibers;
  std::array<bool, most_threads> has_ended;
  std::array<Barrier, first_warp_barrier + most_threads / 32> barriers;
  unsigned started = 0;
  bool has_moved;
} block;

alignas(1024) char shared_memory[256 << 10];
alignas(16) char mailboxes[most_threads][256];

void pause() { switch_to(block.fibers[block.machine.thread.x], block.scheduler); }

void note_progress() { block.has_moved = true; }

void meet(int number, int count) {
  Barrier& barrier = block.barriers[number];
  ++barrier.arrived;
  block.has_moved = true;
  for (const int round = barrier.round; barrier.round == round;) {
    if (barrier.arrived + barrier.ended < count) {
      pause();
    } else {
      barrier.arrived = 0;
      ++barrier.round;
    }
  }
}

[[noreturn]] void be_a_thread() {
  for (;;) {
    pause();
    block.entry(&block.machine, block.arguments);
    const unsigned thread = block.machine.thread.x;
    block.has_ended[thread] = block.has_moved = true;
    ++block.barriers[0].ended;
    ++block.barriers[first_warp_barrier + thread / 32].ended;
  }
}

[[OPAQUE]] void start_fiber() {
  block.machine.thread.x = block.started++;
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {std::malloc(stack_bytes), 0, stack_bytes};
  makecontext(&context, be_a_thread, 0);
  if (__builtin_setjmp(block.scheduler.data()) == 0) setcontext(&context);
}

void run_block(unsigned threads) {
  block.barriers = {};
  std::fill_n(block.has_ended.begin(), threads, false);
  for (unsigned idle_rounds = 0, running = threads; running > 0;) {
    block.has_moved = false;
    // Backwards, which shows a missing barrier sooner than the order in which code is written.
    for (unsigned thread = threads; thread-- > 0;) {
      if (block.has_ended[thread]) continue;
      block.machine.thread.x = thread;
      switch_to(block.scheduler, block.fibers[thread]);
      if (block.has_ended[thread]) --running;
    }
    idle_rounds = block.has_moved ? 0 : idle_rounds + 1;
    if (idle_rounds < 10'000) continue;
    std::fputs("stand-in: a block's threads wait for each other\n", stderr);
    std::abort();
  }
}

}  // namespace

void run_grid(Entry entry, const void* arguments, Index grid, unsigned threads) {
  block.machine = {{},   {},    {threads, 1, 1}, grid,     shared_memory,
                   meet, pause, note_progress,   mailboxes};
  block.entry = entry;
  block.arguments = arguments;
  while (block.started < threads) start_fiber();
  std::memset(shared_memory, 0xFF, sizeof shared_memory);
  Index& at = block.machine.block;
  for (at.z = 0; at.z < grid.z; ++at.z) {
    for (at.y = 0; at.y < grid.y; ++at.y) {
      for (at.x = 0; at.x < grid.x; ++at.x) run_block(threads);
    }
  }
}

}  // namespace stand_in
