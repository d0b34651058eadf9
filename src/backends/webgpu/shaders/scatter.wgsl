// An item is a line of updates. One thread applies all the updates of a position, in their order.
// With one lane, that is the line's only thread. Otherwise `order` sorts the indices, each entry
// has a lane, and the first entry of a position applies them.
//
// Given: `combine`.

struct Arguments {
  lanes: i32,
  length: i32,
  size: i32,
  result_step: i32,
  index_step: i32,
  update_step: i32,
}

fn index_of(at: Places, entry: i32) -> i32 {
  let a = launch.arguments;
  return checked_index(load_indices(at.indices + entry * a.index_step), a.size);
}

fn update(at: Places, entry: i32, index: i32) {
  if (index < 0) { return; }
  let place = at.result + index * launch.arguments.result_step;
  let given = load_updates(at.updates + entry * launch.arguments.update_step);
  store_result(place, combine(load_result(place), given));
}

fn run(group: i32, thread: i32) {
  let a = launch.arguments;
  let seat = group * threads + thread;
  let lane = seat / launch.count;
  if (lane >= a.lanes) { return; }
  let at = locate(seat % launch.count);
  if (a.lanes == 1) {
    for (var i = 0; i < a.length; i++) { update(at, i, index_of(at, i)); }
    return;
  }
  let index = index_of(at, load_order(at.order + lane));
  if (lane > 0 && index_of(at, load_order(at.order + lane - 1)) == index) { return; }
  for (var i = lane; i < a.length; i++) {
    let entry = load_order(at.order + i);
    if (index_of(at, entry) != index) { return; }
    update(at, entry, index);
  }
}
