// What a kernel that was compiled for the stand-in may ask of the stand-in driver.
#pragma once

namespace stand_in {

struct Index {
  unsigned x, y, z;
};

/// The threads of a block are fibers, and run in turn until each meets a barrier.
struct Machine {
  Index thread, block, block_size, grid_size;
  char* shared_memory;
  /// Returns once `count` threads have called it for this barrier. Threads that end count too.
  void (*meet)(int barrier, int count);
  /// Lets the other threads run.
  void (*pause)();
  /// Says that threads which pause in a loop have not come to a standstill.
  void (*note_progress)();
  /// 256 bytes for each thread of the block, through which a warp exchanges values.
  char (*mailboxes)[256];
};

/// Barriers 0 to 15 are the block's named ones.
inline constexpr int first_warp_barrier = 16;

using Entry = void (*)(Machine*, const void* arguments);

}  // namespace stand_in
