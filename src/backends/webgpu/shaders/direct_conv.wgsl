// A convolution whose groups have too few filters for tiles, such as a depthwise one. A thread
// takes one filter at four neighbouring pixels, and so loads each weight once for them. An item is
// one group of filters; neighbouring threads have neighbouring channels.
//
// Given: `evaluate`, which is the epilogue.

struct Arguments {
  inputs: vec3i,
  taps: vec3i,
  strides: vec3i,
  dilations: vec3i,
  padding: vec3i,
  steps: vec3i,
  channels: i32,
  channel_step: i32,
  weight_step: i32,
}

alias Total = vec4f;
fn merged(a: Total, b: Total) -> Total { return a + b; }

fn run(group: i32, thread: i32) {
  let a = launch.arguments;
  let seat = group * threads + thread;
  let rest = seat / launch.columns.size;
  let number = rest / launch.count;
  if (number >= pixel_count(4)) { return; }
  let start = moved(locate(rest % launch.count), launch.columns, seat % launch.columns.size);
  let pixel = pixel_at(start, number, 4);
  let neighbours = vec4i(0, 1, 2, 3);
  let count = launch.width.size - number % ceil_divide(launch.width.size, 4) * 4;

  var total = start_total(vec4f(0));
  for (var t = 0; t < tap_count(); t++) {
    let tap = tap_at(t);
    let position = pixel.corner + tap;
    let is_in_row = vec4u(position.z + neighbours * a.strides.z) < vec4u(u32(a.inputs.z));
    let exists = is_in_row & (neighbours < vec4i(count)) &
                 vec4(all(vec2u(position.xy) < vec2u(a.inputs.xy)));
    var at = pixel.at.x + dot(tap, a.steps) + neighbours * launch.width.steps.x;
    for (var channel = 0; channel < a.channels; channel++) {
      var values = vec4f(0);
      if (exists.x) { values.x = load_x(at.x); }
      if (exists.y) { values.y = load_x(at.y); }
      if (exists.z) { values.z = load_x(at.z); }
      if (exists.w) { values.w = load_x(at.w); }
      let weight = load_weights(start.weights + (t * a.channels + channel) * a.weight_step);
      take_term(&total, values * weight);
      at += a.channel_step;
    }
  }
  let sums = end_total(total) + load_bias(start.bias);
  for (var i = 0; i < min(count, 4); i++) {
    let at = moved(pixel.at, launch.width, i);
    store_result(at.result, evaluate(at, sums[i]));
  }
}
