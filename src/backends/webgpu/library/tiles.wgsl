// A product by tiles. A workgroup takes `quads` times four terms of its rows and columns at a time
// into shared memory, and fetches the next while it multiplies. Each thread keeps four rows by four
// columns in registers: 64 multiply-adds for every eight loads. A small tile needs fewer threads
// than there are, so `slices` teams share its terms.
//
// Given: `Row`, `row_count`, `row_at`, `Term`, `later` and `four_terms`, which is zero past the end;
// and `Fetched`, `fetch_weights` and `decoded`.

const quads = settings.quads;
const team = threads / settings.slices;
const across = settings.tile_columns / 4;
const down = team / across;
const tile_rows = 4 * down;
// The threads that load one row, and the vectors that each thread loads in a step.
const loaders = threads / tile_rows;
const x_loads = (quads + loaders - 1) / loaders;
const weight_count = quads * settings.tile_columns;
const weight_loads = (weight_count + threads - 1) / threads;
// The terms of a block are summed apart from the total, so that a long sum does not drift.
const block_terms = 1024;

// weights[term][column / 4] and then x[row][term / 4]. At the end, sums[slice][row][column / 4].
var<workgroup> tiles: array<vec4f, 4 * threads>;

// Terms and columns past the end repeat the last.
fn weight_places(start: Places, term: i32, column: i32) -> vec4i {
  let columns = min(column + vec4i(0, 1, 2, 3), vec4i(launch.columns.size - 1));
  return start.weights + min(term, launch.arguments.terms - 1) * launch.arguments.weight_step +
         columns * launch.columns.steps.weights;
}

fn four_fetched(at: vec4i) -> array<Fetched, 4> {
  return array(fetch_weights(at.x), fetch_weights(at.y), fetch_weights(at.z), fetch_weights(at.w));
}

fn four_decoded(four: array<Fetched, 4>, at: vec4i) -> vec4f {
  return vec4f(decoded(four[0], at.x), decoded(four[1], at.y), decoded(four[2], at.z),
               decoded(four[3], at.w));
}

fn product_of(quad: i32, r: i32, c: i32) -> mat4x4f {
  let w = 4 * quad * across + c;
  let x = weight_count + r * quads + quad;
  const x_step = down * quads;
  return mat4x4f(tiles[w], tiles[w + across], tiles[w + 2 * across], tiles[w + 3 * across]) *
         mat4x4f(tiles[x], tiles[x + x_step], tiles[x + 2 * x_step], tiles[x + 3 * x_step]);
}

// A thread's share of the tile: rows `down` apart, over its slice of the terms.
fn sums_of(start: Places, loaded: Row, left: i32, thread: i32) -> mat4x4f {
  let c = thread % across;
  var x: array<vec4f, x_loads>;
  var weights: array<array<Fetched, 4>, weight_loads>;
  var term = later(Term(), 4 * (thread % loaders));
  var sums = mat4x4f();
  var earlier = mat4x4f();
  for (var first = 0; first < launch.arguments.terms + 4 * quads; first += 4 * quads) {
    if (first < launch.arguments.terms) {
      for (var i = 0; i < x_loads && thread % loaders < quads; i++) {
        x[i] = four_terms(loaded, term);
        term = later(term, 4 * min(loaders, quads));
      }
      for (var i = 0; i < weight_loads && thread < weight_count; i++) {
        let own = first + (thread + i * threads) / across;
        weights[i] = four_fetched(weight_places(start, own, left + 4 * c));
      }
    }
    if (first > 0) {
      for (var i = 0; i < quads; i += settings.slices) {
        sums += product_of(i + thread / team, thread % team / across, c);
      }
    }
    if (first % block_terms == 0) {
      earlier += sums;
      sums = mat4x4f();
    }
    workgroupBarrier();
    for (var i = 0; i < x_loads && thread % loaders < quads; i++) {
      tiles[weight_count + thread / loaders * quads + thread % loaders + i * loaders] = x[i];
    }
    for (var i = 0; i < weight_loads && thread < weight_count; i++) {
      let own = first + (thread + i * threads) / across;
      let four = four_decoded(weights[i], weight_places(start, own, left + 4 * c));
      tiles[thread + i * threads] = select(vec4f(0), four, own < launch.arguments.terms);
    }
    workgroupBarrier();
  }
  return earlier + sums;
}

fn finish(row: Places, column: i32, sum: f32) {
  let at = moved(row, launch.columns, min(column, launch.columns.size - 1));
  let value = evaluate(at, sum + load_bias(at.bias));
  if (column < launch.columns.size) { store_result(at.result, value); }
}

fn run(group: i32, thread: i32) {
  let rows = row_count();
  let row_tiles = ceil_divide(rows, tile_rows);
  let column_tiles = ceil_divide(launch.columns.size, settings.tile_columns);
  let start = locate(group / (row_tiles * column_tiles));
  let top = group / column_tiles % row_tiles * tile_rows;
  let left = group % column_tiles * settings.tile_columns;
  let sums = sums_of(start, row_at(start, min(top + thread / loaders, rows - 1)), left, thread);

  let own = thread / team * 4 * team + thread % team;
  tiles[own] = sums[0];
  tiles[own + team] = sums[1];
  tiles[own + 2 * team] = sums[2];
  tiles[own + 3 * team] = sums[3];
  workgroupBarrier();
  for (var item = thread; item < min(tile_rows, rows - top) * across; item += threads) {
    var sum = tiles[item];
    for (var slice = 1; slice < settings.slices; slice++) { sum += tiles[item + slice * 4 * team]; }
    let row = row_at(start, top + item / across).at;
    let column = left + item % across * 4;
    finish(row, column, sum.x);
    finish(row, column + 1, sum.y);
    finish(row, column + 2, sum.z);
    finish(row, column + 3, sum.w);
  }
}
