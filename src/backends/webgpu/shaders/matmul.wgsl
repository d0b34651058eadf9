// A matrix product, by tiles. An item is one product of a batch.
//
// Given: `evaluate`, which is the epilogue.

struct Settings {
  tile_columns: i32,
  slices: i32,
  quads: i32,
}

struct Arguments {
  terms: i32,
  x_step: i32,
  weight_step: i32,
}

struct Row {
  at: Places,
}

fn row_count() -> i32 { return launch.rows.size; }
fn row_at(start: Places, number: i32) -> Row { return Row(moved(start, launch.rows, number)); }

alias Term = i32;
fn later(term: Term, count: i32) -> Term { return term + count; }

fn four_terms(row: Row, first: Term) -> vec4f {
  let terms = first + vec4i(0, 1, 2, 3);
  let at = row.at.x + min(terms, vec4i(launch.arguments.terms - 1)) * launch.arguments.x_step;
  let values = vec4f(load_x(at.x), load_x(at.y), load_x(at.z), load_x(at.w));
  return select(vec4f(0), values, terms < vec4i(launch.arguments.terms));
}
