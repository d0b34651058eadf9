// Each lane folds every `lanes`-th term, in up to three loops, and a tree then merges the lanes.
//
// Given: `Element`, `identity`, `combine`, `precedes`, and `outcome`, which picks the total's value
// or the position of its first extreme.

struct Arguments {
  lanes: i32,
  lane_step: i32,
  terms: vec3i,
  steps: vec3i,
}

struct Total {
  value: Element,
  position: i32,
}

fn ties(a: Element, b: Element) -> bool { return !precedes(a, b) && !precedes(b, a); }

fn merged(a: Total, b: Total) -> Total {
  let both = combine(a.value, b.value);
  let takes_b = ties(b.value, both) && (!ties(a.value, both) || b.position < a.position);
  return Total(both, select(a.position, b.position, takes_b));
}

fn run(group: i32, thread: i32) {
  let a = launch.arguments;
  let seat = seat_of(group, thread);
  let exists = seat.item < launch.count;
  let at = locate(seat.item);
  let count = a.terms.x * a.terms.y * a.terms.z;
  var own = start_total(Total(identity(), count));
  for (var i = seat.lane; exists && i < count; i += a.lanes) {
    var offset = i * a.steps.z;
    if (count > a.terms.z) {
      let row = i / a.terms.z;
      offset = dot(vec3i(row / a.terms.y, row % a.terms.y, i % a.terms.z), a.steps);
    }
    take_term(&own, Total(load_x(at.x + offset), i));
  }
  let total = across_lanes(end_total(own), thread, seat.lane);
  if (exists && seat.lane == 0) { store_result(at.result, outcome(total)); }
}
