// A product with too few rows or columns for tiles, or of integers: lanes share each sum.
//
// Given: `Element`, `identity`, `combine`, `times`, and `evaluate`, which is the epilogue.

struct Arguments {
  lanes: i32,
  lane_step: i32,
  terms: i32,
  x_step: i32,
  weight_step: i32,
}

alias Total = Element;
fn merged(a: Total, b: Total) -> Total { return combine(a, b); }

fn run(group: i32, thread: i32) {
  let a = launch.arguments;
  let seat = seat_of(group, thread);
  let exists = seat.item < launch.count;
  let at = locate(seat.item);
  var own = start_total(identity());
  for (var k = seat.lane; exists && k < a.terms; k += a.lanes) {
    let x = load_x(at.x + k * a.x_step);
    take_term(&own, times(x, load_weights(at.weights + k * a.weight_step)));
  }
  let total = across_lanes(end_total(own), thread, seat.lane);
  if (exists && seat.lane == 0) {
    store_result(at.result, evaluate(at, combine(total, load_bias(at.bias))));
  }
}
