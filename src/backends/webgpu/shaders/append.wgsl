// An item is a line of a cache, whose first `old_length` positions are there already. Each new row
// has a lane, and the lanes share the other new positions, which become zeros.

struct Arguments {
  rows: i32,
  old_length: i32,
  length: i32,
  result_step: i32,
  row_step: i32,
}

fn run(group: i32, thread: i32) {
  let a = launch.arguments;
  let lanes = max(a.rows, 1);
  let seat = group * threads + thread;
  let lane = seat / launch.count;
  if (lane >= lanes) { return; }
  let at = locate(seat % launch.count);
  let start = load_starts(at.starts);
  if (start < 0 || start > a.length - a.rows) {
    raise(bad_index, select(start + a.rows - 1, start, start < 0), a.length);
    return;
  }
  for (var i = a.old_length + lane; i < a.length; i += lanes) {
    if (i < start || i >= start + a.rows) { store_result(at.result + i * a.result_step, 0.0); }
  }
  if (lane < a.rows) {
    store_result(at.result + (start + lane) * a.result_step, load_rows(at.rows + lane * a.row_step));
  }
}
