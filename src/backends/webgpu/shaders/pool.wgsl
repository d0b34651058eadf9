// A thread folds one window. An item is one channel, and neighbouring threads have neighbours.
//
// Given: `identity` and `combine`.

struct Arguments {
  inputs: vec3i,
  taps: vec3i,
  strides: vec3i,
  dilations: vec3i,
  padding: vec3i,
  steps: vec3i,
}

alias Total = f32;
fn merged(a: Total, b: Total) -> Total { return combine(a, b); }

fn run(group: i32, thread: i32) {
  let seat = group * threads + thread;
  if (seat / launch.count >= pixel_count(1)) { return; }
  let pixel = pixel_at(locate(seat % launch.count), seat / launch.count, 1);
  var total = start_total(identity());
  for (var t = 0; t < tap_count(); t++) {
    let tap = tap_at(t);
    if (is_inside(pixel.corner + tap)) {
      take_term(&total, load_x(pixel.at.x + dot(tap, launch.arguments.steps)));
    }
  }
  store_result(pixel.at.result, end_total(total));
}
