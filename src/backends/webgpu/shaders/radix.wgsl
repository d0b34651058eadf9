// One stage of a stable radix sort. An item is a line of indices, and a thread takes a chunk of it.
// The first stage of a pass counts the chunk's digits, as result[digit][chunk]. The second `moves`
// the chunk's entries, given the running totals of those counts as `places`.

struct Arguments {
  chunks: i32,
  length: i32,
  size: i32,
  index_step: i32,
  shift: i32,
  moves: i32,
}

const digits = 16;

fn run(group: i32, thread: i32) {
  let a = launch.arguments;
  let seat = group * threads + thread;
  if (seat / a.chunks >= launch.count) { return; }
  let at = locate(seat / a.chunks);
  let chunk = seat % a.chunks;
  let stretch = ceil_divide(a.length, a.chunks);

  var next: array<i32, digits>;
  for (var digit = 0; digit < digits && a.moves != 0; digit++) {
    let earlier = digit * a.chunks + chunk - 1;
    if (earlier >= 0) { next[digit] = load_places(at.places + earlier); }
  }
  for (var i = chunk * stretch; i < min((chunk + 1) * stretch, a.length); i++) {
    var entry = i;
    if (a.shift > 0) { entry = load_order(at.order + i); }
    let index = max(checked_index(load_indices(at.indices + entry * a.index_step), a.size), 0);
    let digit = (index >> u32(a.shift)) & (digits - 1);
    if (a.moves != 0) { store_result(at.result + next[digit], entry); }
    next[digit]++;
  }
  for (var digit = 0; digit < digits && a.moves == 0; digit++) {
    store_result(at.result + digit * a.chunks + chunk, next[digit]);
  }
}
