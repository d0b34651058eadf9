// What every shader has: the entry point, which calls its `run`, and the alarm.
//
// The host prints the rest for each variant. `Places` has an offset for each tensor, which
// `load_NAME` and `store_NAME` take. `locate(item)` gives the places of one of the `launch.count`
// items, and `moved(at, axis, steps)` goes on along one of the shader's own axes.

struct Axis {
  steps: Places,
  @align(16) size: i32,
  // Where this part begins, if the work was split along the axis.
  first: i32,
}

// The first thing that went wrong in a segment.
struct Alarm {
  is_raised: atomic<i32>,
  fault: i32,
  node: i32,
  index: i32,
  size: i32,
}
const bad_index = 1;
const division_by_zero = 2;
const overflow = 3;

@group(0) @binding(0) var<uniform> launch: Launch;
@group(0) @binding(1) var<storage, read_write> alarm: Alarm;

@compute @workgroup_size(threads)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  run(launch.first_group + i32(group.x), i32(thread));
}

fn raise(fault: i32, index: i32, size: i32) {
  if (atomicExchange(&alarm.is_raised, 1) != 0) { return; }
  alarm.fault = fault;
  alarm.node = launch.node;
  alarm.index = index;
  alarm.size = size;
}

// `index` as a position in [0, size), or -1 once it has been reported.
fn checked_index(index: i32, size: i32) -> i32 {
  if (index < -size || index >= size) {
    raise(bad_index, index, size);
    return -1;
  }
  return select(index, index + size, index < 0);
}

fn ceil_divide(a: i32, b: i32) -> i32 { return (a + b - 1) / b; }
