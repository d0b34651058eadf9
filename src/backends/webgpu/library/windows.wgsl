// Sliding windows over three spatial axes. An image with fewer has axes of size 1 in front.

struct Pixel {
  at: Places,
  // The position in x of its first tap, which may be in the padding.
  corner: vec3i,
}

// Pixels are counted in runs of `run` neighbours along the width.
fn pixel_count(run: i32) -> i32 {
  return launch.images.size * launch.depth.size * launch.height.size *
         ceil_divide(launch.width.size, run);
}

// The first pixel of a run.
fn pixel_at(start: Places, number: i32, run: i32) -> Pixel {
  let runs = ceil_divide(launch.width.size, run);
  let row = number / runs;
  let plane = row / launch.height.size;
  let position = vec3i(plane % launch.depth.size, row % launch.height.size, number % runs * run);
  var at = moved(start, launch.images, plane / launch.depth.size);
  at = moved(at, launch.depth, position.x);
  at = moved(at, launch.height, position.y);
  at = moved(at, launch.width, position.z);
  let first = vec3i(launch.depth.first, launch.height.first, launch.width.first);
  at.x -= dot(launch.arguments.padding, launch.arguments.steps);
  return Pixel(at, (first + position) * launch.arguments.strides - launch.arguments.padding);
}

fn tap_count() -> i32 {
  let taps = launch.arguments.taps;
  return taps.x * taps.y * taps.z;
}

// How far a tap is from the corner.
fn tap_at(number: i32) -> vec3i {
  let taps = launch.arguments.taps;
  let row = number / taps.z;
  return vec3i(row / taps.y, row % taps.y, number % taps.z) * launch.arguments.dilations;
}

fn is_inside(position: vec3i) -> bool {
  return all(vec3u(position) < vec3u(launch.arguments.inputs));
}
