// Totals that go by blocks of terms, and by spans of blocks, so that a long sum does not drift.
//
// Given: `Total` and `merged`.

const block_terms = 128;
const span_terms = 128 * block_terms;

struct LongTotal {
  block: Total,
  span: Total,
  spans: Total,
  empty: Total,
  count: i32,
}

fn start_total(empty: Total) -> LongTotal { return LongTotal(empty, empty, empty, empty, 0); }

fn take_term(total: ptr<function, LongTotal>, term: Total) {
  (*total).block = merged((*total).block, term);
  (*total).count++;
  if ((*total).count % block_terms != 0) { return; }
  (*total).span = merged((*total).span, (*total).block);
  (*total).block = (*total).empty;
  if ((*total).count % span_terms != 0) { return; }
  (*total).spans = merged((*total).spans, (*total).span);
  (*total).span = (*total).empty;
}

fn end_total(total: LongTotal) -> Total {
  return merged(total.spans, merged(total.span, total.block));
}
