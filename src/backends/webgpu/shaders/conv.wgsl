// A convolution as a product by tiles, whose rows are pixels and whose terms are the channels of
// each tap. The windows are never stored. An item is one group of filters.
//
// Given: `evaluate`, which is the epilogue.

struct Settings {
  tile_columns: i32,
  slices: i32,
  quads: i32,
  channels_in_fours: i32,
}

struct Arguments {
  inputs: vec3i,
  taps: vec3i,
  strides: vec3i,
  dilations: vec3i,
  padding: vec3i,
  steps: vec3i,
  channels: i32,
  channel_step: i32,
  terms: i32,
  weight_step: i32,
}

alias Row = Pixel;

fn row_count() -> i32 { return pixel_count(1); }
fn row_at(start: Places, number: i32) -> Row { return pixel_at(start, number, 1); }

struct Term {
  channel: i32,
  tap: vec3i,
}

// Steps `count` terms on without dividing, which takes a GPU dozens of instructions.
fn later(term: Term, count: i32) -> Term {
  let a = launch.arguments;
  var next = Term(term.channel + count, term.tap);
  for (; next.channel >= a.channels && next.tap.x < a.taps.x; next.channel -= a.channels) {
    next.tap.z++;
    if (next.tap.z == a.taps.z) { next.tap = vec3i(next.tap.x, next.tap.y + 1, 0); }
    if (next.tap.y == a.taps.y) { next.tap = vec3i(next.tap.x + 1, 0, 0); }
  }
  return next;
}

fn exists(row: Row, term: Term) -> bool {
  let a = launch.arguments;
  return (term.tap.x < a.taps.x) & is_inside(row.corner + term.tap * a.dilations);
}

fn place_of(row: Row, term: Term) -> i32 {
  let a = launch.arguments;
  return row.at.x + dot(term.tap * a.dilations, a.steps) + term.channel * a.channel_step;
}

fn one_term(row: Row, term: Term) -> f32 {
  if (exists(row, term)) { return load_x(place_of(row, term)); }
  return 0;
}

fn four_terms(row: Row, first: Term) -> vec4f {
  if (settings.channels_in_fours == 0) {
    let second = later(first, 1);
    let third = later(second, 1);
    return vec4f(one_term(row, first), one_term(row, second), one_term(row, third),
                 one_term(row, later(third, 1)));
  }
  if (!exists(row, first)) { return vec4f(0); }
  let at = place_of(row, first) + vec4i(0, 1, 2, 3) * launch.arguments.channel_step;
  return vec4f(load_x(at.x), load_x(at.y), load_x(at.z), load_x(at.w));
}
