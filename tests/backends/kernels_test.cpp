// One table of cases. Each runs on every back end, and is compared with the interpreter.
#include "backends/cpu/simd/routines.hpp"
#include "backends/kernel_cases.hpp"
#include "cuda/gpu_test.hpp"
#include "ir/recurrence.hpp"
#include "ir/recurrent_sweep.hpp"
#include "tensor/strided.hpp"

namespace tenon::testing {
namespace {

Values convolution(Harness& h, const Image& in, int64_t groups, int64_t filters) {
  Shape shape{groups};
  for (const Window& window : in.windows) shape.emplace_back(window.taps);
  shape.push_back(floor_divide(in.x.size(-1), Size(groups)));
  const int64_t depth = product(shape).constant_term() / groups;
  shape.emplace_back(filters);
  const Value weights = h.weights(shape, depth);
  return between_neighbours(
      h, with_epilogue(
             h, convolve(in.x, weights, h.weights({groups * filters}), in.windows, in.outputs)));
}

Values dense_chain(Harness& h, int64_t widest) {
  const Size batch = h.symbol(h.between(0, 1) == 0 ? h.between(1, 9) : h.between(10, 130));
  Value x = h.input({batch, h.between(1, widest)}) * 0.5;
  for (int layer = 0; layer < 3; ++layer) x = with_epilogue(h, h.dense(x, h.between(1, 40)));
  return {softmax(x, 1), slice(x, 1, 0, 1), layer_norm(x, h.weights({x.size(1)}), {}, 0.1)};
}

Values product_with_weights(Harness& h) {
  const int64_t depth = h.between(0, 5) == 0 ? 1100 : h.between(1, 40);
  const Size rows = h.symbol(h.between(0, 2) == 0 ? 1 : h.between(2, 15));
  return stepwise(
      h, between_neighbours(h, with_epilogue(h, h.dense(h.input({h.between(1, 2), rows, depth}),
                                                        h.between(1, 140)))));
}

Values product_of_inputs(Harness& h) {
  const int64_t m = h.between(1, 20);
  const int64_t k = h.between(0, 20);
  const int64_t n = h.between(1, 40);
  const Value a = h.input({2, h.between(0, 1) * 2 + 1, m, k});
  const Value b = h.between(0, 1) == 0 ? h.input({3, k, n}) : transpose(h.input({3, n, k}));
  const Value bias = h.input({h.between(0, 1) == 0 ? m : 1, h.between(0, 1) == 0 ? n : 1});
  return stepwise(h, {with_epilogue(h, matmul(a, b, bias))});
}

Values trees(Harness& h) {
  // Tree t is nodes 5 t to 5 t + 4: a split, whose second child is another split.
  const int64_t count = h.between(1, 19);
  std::vector<int64_t> roots;
  std::vector<int64_t> nodes;
  for (int64_t root = 0; root < 5 * count; root += 5) {
    roots.push_back(root);
    for (int64_t node = root; node < root + 5; ++node) {
      const bool splits = node == root || node == root + 2;
      nodes.insert(nodes.end(), {h.between(0, 5), splits ? node + 1 : node,
                                 splits ? node + 2 : node, splits ? node + h.between(1, 2) : node});
    }
  }
  const auto table = [&](const std::vector<int64_t>& values, const Dims& shape) {
    return h.builder().constant(tensor_of_integers(ElementType::int64, shape, values));
  };
  const Value x = square_root(h.input({h.symbol(h.between(1, 150)), 6}) + 0.8) - 0.7;
  const Forest settings{h.between(0, 1) == 0 ? Reduction::sum : Reduction::maximum, 2};
  return {forest(x,
                 {table(roots, {count}), table(nodes, {5 * count, 4}), h.weights({5 * count}),
                  h.weights({5 * count, h.between(1, 3)})},
                 settings)};
}

constexpr std::array integer_types{ElementType::int8,   ElementType::uint64, ElementType::int32,
                                   ElementType::uint8,  ElementType::int64,  ElementType::uint16,
                                   ElementType::boolean};

Values integer_lines(Harness& h) {
  const ElementType type = integer_types[h.between(0, 6)];
  const bool is_truth = type == ElementType::boolean;
  const Value x =
      cast(h.indices({h.between(2, 4), h.between(2, 150), 3, h.between(2, 20)}, is_truth ? 1 : 300),
           type);
  const auto kind = static_cast<Reduction>(h.between(is_truth ? 2 : 0, 3));
  const int axis = static_cast<int>(h.between(0, 3));
  Values results{
      reduce(kind, x, {axis}), reduce(kind, x, {0, 2}), reduce(kind, x, {1, 2, 3}),
      scatter(x, h.indices(x.shape(), x.size(axis).constant_term()), reverse(x, 1), axis, kind)};
  if (is_truth) return results;
  results.insert(results.end(),
                 {prefix_scan(kind, x, axis), sorted_positions(x, axis, h.between(0, 1) == 0),
                  reduce(static_cast<Reduction>(h.between(4, 5)), x, {axis})});
  return results;
}

Values keys(Harness& h) {
  const int64_t count = h.between(65, 700);
  std::vector<double> values(count);
  for (double& value : values)
    value = h.between(0, 50) == 0 ? NAN : static_cast<double>(h.between(-400, 400));
  const Value floats = h.builder().constant(tensor_of_reals(ElementType::float32, {count}, values));
  const Value picks = h.indices({3, h.between(1, 300)}, 420);
  const Value x = select(equal(picks, 7), NAN, cast(picks, ElementType::float32));
  const Value numbers = select(equal(unsqueeze(picks, -1), cast(floats, ElementType::int64)),
                               h.builder().iota(count) + 1, 0);
  return {look_up(x, floats), look_up(picks, cast(floats, ElementType::int64)) -
                                  squeeze(reduce(Reduction::maximum, numbers, {-1}), -1)};
}

Values recurrent_layer(Harness& h) {
  Values results;
  for (const auto cell : {Recurrent::Cell::rnn, Recurrent::Cell::gru,
                          Recurrent::Cell::gru_reset_after, Recurrent::Cell::lstm}) {
    const int64_t hidden = h.between(0, 2) == 0 ? 32 : h.between(1, 40);
    const Size samples = h.symbol(h.between(0, 1) == 0 ? 1 : h.between(2, 30));
    const int64_t width = hidden * gate_count(cell);
    results.push_back(recurrent({cell}, h.input({samples, hidden * state_count(cell)}),
                                reverse(h.input({h.symbol(h.between(0, 5)), samples, width}), 0),
                                h.weights({hidden, width}, hidden), h.weights({hidden})));
  }
  return results;
}

Values recurrent_sweeps(Harness& h) {
  Values results;
  for (const Value& layer : recurrent_layer(h)) {
    const auto change_of = [&](const Value& x) { return h.input(x.shape()); };
    const Value start = change_of(layer.operand(0));
    results.push_back(sweep_through(layer, layer, false, start, change_of(layer.operand(1))));
    results.push_back(sweep_through(layer, layer, true, start, reverse(change_of(layer), 0)));
  }
  return results;
}

/// Few nodes make long segments, and few edges empty ones.
struct Edges {
  explicit Edges(Harness& h)
      : node_count(h.between(0, 2) == 0 ? 1 : h.between(2, 300)),
        nodes(h.symbol(node_count)),
        count(h.symbol(h.between(0, 7) == 0 ? 0 : h.between(1, 400))),
        senders(h.indices({count}, node_count)),
        receivers(h.indices({count}, node_count)) {}

  Value summed(const Value& start, const Value& rows) const {
    return scatter(start, broadcast_to(along_axis(receivers, 0, rows.rank()), rows.shape()),
                   rows * 0.125, 0, Reduction::sum);
  }

  int64_t node_count;
  Size nodes;
  Size count;
  Value senders;
  Value receivers;
};

Values edge_network(Harness& h) {
  const Edges edges(h);
  const int64_t width = h.between(0, 1) == 0 ? 16 * h.between(1, 6) : h.between(1, 70);
  const Value positions = h.input({edges.nodes, 3});
  const Value features = h.input({edges.nodes, width});
  const Value offsets = gather(positions, edges.senders, 0) - gather(positions, edges.receivers, 0);
  const Value basis =
      exp(-reduce(Reduction::sum, offsets * offsets, {1}) * absolute(h.weights({20})));
  const Value filter = h.dense(call(Function::silu, {h.dense(basis, 32)}), width);
  const Value own = concat({h.input({edges.count, 5}), gather(features, edges.receivers, 0)}, 1);
  return {edges.summed(features, filter * gather(features, edges.senders, 0)),
          layer_norm(h.dense(own, h.between(8, 40)), {}, {}, 0.1)};
}

Values edge_vectors(Harness& h) {
  const Edges edges(h);
  const int64_t width = 16 * h.between(1, 3);
  const Value vectors = h.input({edges.nodes, 3, width});
  const Value both = h.dense(h.input({edges.count, 16}), 2 * width) *
                     gather(h.input({edges.nodes, 2 * width}), edges.senders, 0);
  const Value along =
      unsqueeze(slice(both, 1, width, width), 1) * gather(vectors, edges.senders, 0);
  return {edges.summed(h.input({edges.nodes, width}), slice(both, 1, 0, width)),
          edges.summed(vectors, along + h.input({edges.count, 3, 1}))};
}

/// The sums of `chain` that a reverse pass makes, with zeros that hide infinities.
Values edge_adjoints(Harness& h) {
  const Edges edges(h);
  const int64_t width = h.between(1, 150);
  const Value vectors = gather(h.input({edges.nodes, 3, width}), edges.receivers, 0);
  const Value features = relu(gather(h.input({edges.nodes, 1, width}), edges.senders, 0));
  const Value directions = h.input({edges.count, 3, 1});
  const auto summed = [&](const Value& x, const Value& y, int axis) {
    return squeeze(reduce(Reduction::sum, call(Function::chain, {x, y}), {axis}), axis);
  };
  const Value parts = concat({summed(vectors, features, 2), summed(directions, vectors, 1),
                              summed(1 / features, features, 2)},
                             1);
  // These two sums are joined.
  return {edges.summed(-h.input({edges.nodes, width + 4}), parts * 0.125),
          edges.summed(-h.input({edges.nodes, 3, width}), vectors * directions)};
}

Values edge_maps(Harness& h) {
  const Edges edges(h);
  const int64_t width = h.between(0, 1) == 0 ? 4 * h.between(1, 50) : h.between(1, 9);
  const Value features = h.input({edges.nodes, width});
  const Value spread = broadcast_to(unsqueeze(edges.senders, 1), {edges.count, width});
  const Value is_kept = unsqueeze(edges.receivers < edges.senders, 1);
  const Value charges = h.input({edges.nodes});
  return {edges.summed(features, gather_elements(features, spread, 0) * h.input({edges.count, 1}) +
                                     h.weights({width})),
          edges.summed(-features, select(is_kept, gather(features, edges.receivers, 0), 0)),
          edges.summed(charges, gather(charges, edges.senders, 0)),
          scatter(features, spread, h.input({edges.count, width}) * 0.125, 0, Reduction::sum),
          scatter(features, spread, h.input({edges.count, width}), 0, Reduction::maximum),
          scatter(features, spread, h.input({edges.count, width}), 0)};
}

/// One state is updated in place, two change places, and one is also stacked.
Values loop_of_states(Harness& h) {
  const int64_t trips = h.between(1, 9);
  const Value x = h.input({3, trips, 5});
  Trip trip;
  trip.number = h.builder().placeholder({ElementType::int64, {}});
  const Value all = trip.add_state(h.input({3, trips, 5}));
  const Value a = trip.add_state(h.input({3, 5}));
  const Value b = trip.add_state(h.input({3, 5}));
  const Value count = trip.add_state(h.indices({}, 5));
  const Value next = call(Function::tanh, {h.dense(a, 5) + gather(x, trip.number, 1)}) +
                     gather(all, trip.number, 1);
  const Value row = unsqueeze(next, 1);
  trip.results = {scatter(all, broadcast_to(trip.number, row.shape()), row, 1),
                  b,
                  next,
                  count + trip.number,
                  next,
                  a * b,
                  x};
  Values results = repeat(trips, trip);
  results.erase(results.begin() + h.between(0, 6));
  return results;
}

const std::vector<Case> float32_cases{
    {"fused_narrow", "fused", [](Harness& h) { return dense_chain(h, 20); }},
    {"fused_wide", "fused", [](Harness& h) { return dense_chain(h, 1200); }},
    {"fused_double", "fused", [](Harness& h) { return dense_chain(h, 20); }, ElementType::float64},
    {"fused_batch_last", "fused",
     [](Harness& h) -> Values {
       const Value x = h.input({5, h.symbol(h.between(1, 70))});
       return {matmul(h.weights({2, 7}), relu(matmul(h.weights({7, 5}), x, h.weights({7, 1}))))};
     }},
    {"fused_merged_batch", "fused",
     [](Harness& h) -> Values {
       const Value rows = h.dense(flatten(h.input({2, h.symbol(h.between(1, 50)), 3, 4}), 0, 3), 5);
       return {select(rows < 0, rows * rows, rows)};
     }},
    {"gemm", "gemm", product_with_weights},
    {"gemm_double", "gemm", product_with_weights, ElementType::float64},
    {"matmul", "matmul", product_of_inputs},
    {"few_rows", "gemm",
     [](Harness& h) {
       const Value x = h.input({h.symbol(h.between(1, 4)), h.between(1, 2) * h.between(60, 4000)});
       return stepwise(h, between_neighbours(h, with_epilogue(h, h.dense(x, h.between(1, 30)))));
     }},
    {"stack_of_weights", "matmul",
     [](Harness& h) {
       const int64_t depth = 4 * h.between(4, 80);
       const Value a = transpose(h.input({2, 1, depth, h.between(1, 40)}));
       return stepwise(h, {with_epilogue(h, matmul(a, h.weights({3, depth, 20}, depth)))});
     }},
    {"channels_first", "conv",
     [](Harness& h) {
       const Value x = move_axis(h.input({2, 3, 13, 16}), 1, 3);
       return convolution(h, {x, {{5, 2, 1, 2}, {5, 2, 1, 2}}, {7, 8}}, 1, h.between(1, 40));
     }},
    {"filters_of_one_channel", "conv",
     [](Harness& h) {
       const int64_t channels = h.between(1, 5);
       return convolution(h, image(h, h.between(1, 3), channels), channels, h.between(2, 3));
     }},
    {"depthwise_runs", "depthwise",
     [](Harness& h) {
       const Window window{3, h.between(1, 2), 1, 1};
       const Value x = h.input({1, 90 * window.stride, 95 * window.stride, 64});
       return convolution(h, {x, {window, window}, {90, 95}}, 64, 1);
     },
     ElementType::float32, 3},
    {"conv", "conv",
     [](Harness& h) {
       const int64_t groups = h.between(1, 2);
       const int64_t dimensions = h.between(1, 3);
       return convolution(h, image(h, dimensions, groups * h.between(2, dimensions == 1 ? 40 : 3)),
                          groups, h.between(1, 19));
     }},
    {"pointwise", "pointwise",
     [](Harness& h) {
       return convolution(h, image(h, 2, 2 * h.between(2, 20), Window{}), h.between(1, 2),
                          h.between(1, 40));
     }},
    {"winograd", "winograd",
     [](Harness& h) {
       return convolution(h, image(h, 2, h.between(16, 21), Window{3}), 1, h.between(16, 21));
     },
     ElementType::float32, 24, "fast"},
    {"depthwise", "depthwise",
     [](Harness& h) {
       const int64_t channels = h.between(0, 1) == 0 ? h.between(1, 9) : h.between(10, 37);
       return convolution(h, image(h, h.between(1, 2), channels), channels, 1);
     }},
    {"pool", "pool",
     [](Harness& h) {
       const Image in = image(h, h.between(1, 2), h.between(1, 37));
       // Some elements are NaN, which a maximum must not drop.
       return between_neighbours(h, pool(h.between(0, 1) == 0 ? Reduction::sum : Reduction::maximum,
                                         log(in.x + 0.98), in.windows, in.outputs));
     }},
    {"reduce", "reduce",
     [](Harness& h) {
       const Value x =
           log(h.input({h.between(1, 3), h.between(2, 300), h.between(2, 70)}) + 0.9999);
       const auto kind = static_cast<Reduction>(h.between(2, 5));
       return stepwise(h,
                       {mean(x, {1}), mean(x, {1, 2}), reduce(kind, x, {1}), reduce(kind, x, {2})});
     }},
    {"ordering", "sort",
     [](Harness& h) -> Values {
       // Rounding makes ties and both zeros, and the logarithm makes some NaN.
       const Value x = call(Function::round_even,
                            {log(h.input({h.between(3, 9), h.between(3, 40)}) + 0.9) * 4});
       const int axis = static_cast<int>(h.between(0, 1));
       return {sorted_positions(x, axis, false), slice(sorted_positions(x, axis, true), axis, 1, 2),
               reduce(Reduction::arg_maximum, x, {axis}),
               reduce(Reduction::arg_minimum, x, {axis})};
     }},
    {"rows", "softmax",
     [](Harness& h) {
       const Value x = log(h.input({h.between(1, 20), h.between(1, 90)}) + 0.995) * 20;
       return stepwise(h, {softmax(x, 1), softmax(x, 0),
                           layer_norm(x, h.weights({x.size(1)}), h.weights({x.size(1)}), 1e-3,
                                      h.between(0, 1) == 0)});
     }},
    {"attention", "attention",
     [](Harness& h) -> Values {
       const Size keys = h.symbol(h.between(1, 50));
       const int64_t queries = h.between(1, 30);
       const Value q = move_axis(h.input({2, queries, 3, 9}), 2, 1);
       const Value mask = h.input({2, 1, h.between(0, 1) == 0 ? queries : 1, keys});
       return {move_axis(attention(q, transpose(h.input({2, 1, keys, 9})),
                                   h.input({2, 3, keys, 11}), 0.3, {mask}),
                         1, 2)};
     }},
    {"attention_with_ends", "attention",
     [](Harness& h) -> Values {
       const int64_t count = h.between(1, 700);
       const Size keys = h.symbol(count);
       const int64_t queries = h.between(0, 1) == 0 ? h.between(1, 4) : h.between(5, 40);
       const int64_t depth = std::array{12, 16, 64, 80, 192}[h.between(0, 4)];
       // Some queries see nothing, and some ends are past the keys.
       Scoring scoring{
           .ends = h.indices({2, 1, 1, queries, 1}, count) + h.builder().size(count / 2 + 1),
           .settings = {.window = h.between(0, 1) * h.between(1, 300),
                        .cap = h.between(0, 1) == 0 ? 0 : 1.5F}};
       if (h.between(0, 1) == 0) scoring.mask = h.input({2, 1, 1, queries, keys});
       const auto cache = [&] { return h.input({2, 1, 1, keys, depth}); };
       return {attention(h.input({2, 1, h.between(1, 5), queries, depth}), transpose(cache()),
                         cache(), 0.3, scoring)};
     },
     ElementType::float32, 16},
    {"append", "append",
     [](Harness& h) -> Values {
       const int64_t past = h.between(0, 9);
       const int64_t count = h.between(1, 5);
       const int64_t length = past + h.between(count, count + 3);
       const Value starts = absolute(h.indices({3, 1, 1, 1}, past + 1) + 1);
       return {append(h.input({3, 2, h.symbol(past), 5}),
                      move_axis(h.input({3, count, 2, 5}), 2, 1),
                      minimum(starts, static_cast<double>(past)), h.symbol(length))};
     }},
    {"attention_to_many", "attention",
     [](Harness& h) -> Values {
       const Size keys = h.symbol(h.between(400, 600));
       const int64_t depth = 32 * h.between(1, 4);
       const Value q = h.input({2, 3, h.between(0, 1) == 0 ? 1 : 7, depth});
       return {attention(q, transpose(h.input({2, 1, keys, depth})), h.input({2, 1, keys, depth}),
                         0.3, {})};
     }},
    {"attention_of_many", "attention",
     [](Harness& h) -> Values {
       const Value q = h.input({h.between(0, 1) == 0 ? 50 : 70, h.between(33, 50), 16});
       const Value mask = h.input({q.size(1), 36});
       return {
           attention(q, h.input({q.size(0), 16, 36}), h.input({q.size(0), 36, 8}), 0.3, {mask})};
     }},
    {"map", "map",
     [](Harness& h) {
       const Shape shape{h.between(1, 3), h.between(1, 70), h.between(1, 300)};
       const Value x = h.input(shape);
       const Value turned = transpose(h.input({shape[0], shape[2], shape[1]}));
       const Value whole = cast(h.indices({shape[1], 1}, 9), x.type());
       return Values{
           select(x < turned, exp(x) * whole, reverse(x, 2)), cast(x * 8, ElementType::int32),
           logical_and(x > 0, cast(whole, ElementType::boolean)), cast(x, ElementType::float16)};
     }},
    {"copy", "copy",
     [](Harness& h) {
       const auto size = [&] { return h.between(0, 1) == 0 ? h.between(1, 4) : h.between(5, 70); };
       const Value x = h.input({2, size(), size()});
       return stepwise(h, {transpose(x), permute(x, {2, 1, 0}), reverse(x, 2),
                           transpose(h.indices({size(), size()}, 100))});
     }},
    {"indexing", "scatter",
     [](Harness& h) -> Values {
       const Value x = h.input({4, 5, h.between(1, 20)});
       const int axis = static_cast<int>(h.between(0, 2));
       const int64_t size = x.size(axis).constant_term();
       const Value picks = h.indices(x.shape(), size);
       return {gather(x, h.indices({2, 3}, size), axis), gather_elements(x, picks, axis),
               scatter(x, picks, -x, axis), scatter(x, picks, x, axis, Reduction::sum),
               resample(x, axis, maximum(h.indices({6, 2}, size), 0), h.input({6, 2}))};
     }},
    {"long_lines", "sort",
     [](Harness& h) -> Values {
       const Value x = h.input({h.between(1, 2), h.between(33'000, 36'000)});
       const Value some = slice(x, 1, 0, h.between(2100, 2500));
       const Value picks = h.indices(some.shape(), 40);
       return {mean(x, {1}),
               reduce(Reduction::arg_minimum, x, {1}),
               softmax(some, 1),
               sorted_positions(call(Function::round_even, {some * 300}), 1, h.between(0, 1) == 0),
               prefix_scan(Reduction::sum, some * 0.01, 1),
               prefix_scan(Reduction::sum, picks, 1),
               scatter(slice(x, 1, 0, 40), picks, some, 1)};
     }},
    {"integers", "integer_matmul",
     [](Harness& h) -> Values {
       const Size n = h.symbol(h.between(1, 9));
       const ElementType type = integer_types[h.between(0, 5)];
       const Value a = cast(h.indices({n, 4}, 300), type);
       const Value b = call(Function::bit_or, {cast(h.indices({n, 4}, 5), type), 1});
       return {a / b * a - call(Function::modulo, {a, b}) + call(Function::power, {b, b}),
               select(a < b, call(Function::shift_right, {a, b}), call(Function::absolute, {a})),
               matmul(a, transpose(b)), reduce(Reduction::product, a, {0}),
               cast(cast(a, ElementType::bfloat16), ElementType::float64) +
                   cast(unsqueeze(h.builder().iota(n), 1), ElementType::float64)};
     }},
    {"integer_lines", "scan", integer_lines},
    {"lookup", "lookup", keys},
    {"recurrent", "recurrent", recurrent_layer},
    {"recurrent_sweep", "recurrent_sweep", recurrent_sweeps},
    {"edge_network", "region", edge_network},
    {"edge_vectors", "region", edge_vectors},
    {"edge_adjoints", "region", edge_adjoints},
    {"edge_maps", "region", edge_maps},
    {"loop_of_states", "loop", loop_of_states},
    {"forest", "forest", trees},
    {"loop", "loop",
     [](Harness& h) -> Values {
       const Value weights = h.weights({5, 5});
       const Value scale = h.input({5});
       const auto step = [&](const Values& x) {
         return call(Function::tanh, {matmul(x[0], weights) + x[1] * scale});
       };
       return {recur(h.input({3, 5}), {h.input({h.symbol(h.between(0, 9)), 3, 5})}, step)};
     }},
};

/// The kernels that are the same code for both float types take fewer seeds in float64.
const std::vector<Case> cases = [] {
  std::vector<Case> all = float32_cases;
  for (const std::string_view name :
       {"conv", "depthwise", "pool", "reduce", "ordering", "rows", "attention", "copy", "indexing",
        "forest", "recurrent", "recurrent_sweep", "edge_network", "edge_adjoints", "edge_maps"}) {
    Case& row = all.emplace_back(*std::ranges::find(float32_cases, name, &Case::name));
    row.name += "_double";
    row.type = ElementType::float64;
    row.seeds = 8;
  }
  std::ranges::copy(quantised_cases(), std::back_inserter(all));
  return all;
}();

class Kernels : public ::testing::TestWithParam<size_t> {};

TEST_P(Kernels, AgreeWithTheInterpreterAndGiveTheSameBitsOnAnyThreads) {
  const Case& row = cases[GetParam()];
  bool ran_its_kernel = false;
  for (int seed = 0; seed < row.seeds; ++seed) {
    Harness h(seed, row.type);
    const Values outputs = row.build(h);
    const std::vector<Tensor> expected = h.interpreted(outputs);
    for (const std::string& isa : cpu::available_isas()) {
      const plan::Plan plan = h.plan(outputs, *cpu::make_backend(isa, row.precision));
      const std::string steps = "\n" + joined(describe(plan), "\n");
      SCOPED_TRACE(formatted("{}, seed {}{}", isa, seed, steps));
      const std::vector<Tensor> results = h.run(plan);
      ASSERT_TRUE(agree(results, expected, row.type == ElementType::float64 ? 1e-12 : 2e-5));
      ASSERT_TRUE(agree(h.run(plan, 3), results, 0));
      for (const std::string& step : describe(plan))
        ASSERT_TRUE(!step.starts_with("generic") || step.starts_with("generic (sizes"));
      ran_its_kernel =
          ran_its_kernel || steps.find(formatted("\n{} ", row.kernel)) != std::string::npos;
    }
  }
  EXPECT_TRUE(ran_its_kernel ||
              (row.needs_dot_products && !cpu::usable_isas()[0].has_dot_products));
}

INSTANTIATE_TEST_SUITE_P(Cpu, Kernels, ::testing::Range<size_t>(0, cases.size()),
                         [](const auto& test) { return cases[test.param].name; });

class GpuKernels : public GpuTest, public ::testing::WithParamInterface<size_t> {};

TEST_P(GpuKernels, AgreeWithTheInterpreterAndGiveTheSameBitsAgain) {
  const Case& row = cases[GetParam()];
  const auto backend = backends::make_backend({.device = "cuda"});
  const auto queue = backend->make_queue();
  const int seeds = is_stand_in() && std::getenv("TENON_TEST_FULL") == nullptr ? 1 : 8;
  for (int seed = 0; seed < std::min(seeds, row.seeds); ++seed) {
    Harness h(seed, row.type);
    const Values outputs = row.build(h);
    const plan::Plan plan = h.plan(outputs, *backend);
    SCOPED_TRACE(formatted("seed {}\n{}", seed, joined(describe(plan), "\n")));
    const std::vector<Tensor> results = h.run(plan, 1, queue.get());
    ASSERT_TRUE(
        agree(results, h.interpreted(outputs), row.type == ElementType::float64 ? 1e-12 : 2e-5));
    ASSERT_TRUE(agree(h.run(plan, 1, queue.get()), results, 0));
  }
}

INSTANTIATE_TEST_SUITE_P(Gpu, GpuKernels, ::testing::Range<size_t>(0, cases.size()),
                         [](const auto& test) { return cases[test.param].name; });

TEST(RegionKernel, ServesAnyNumberOfEdgesFromOnePlan) {
  Harness h(1);
  const Values outputs = edge_network(h);
  const size_t guards = h.facts().guards().size();
  const std::string steps = joined(describe(h.plan(outputs, *cpu::make_backend(""))));
  EXPECT_NE(steps.find("region"), std::string::npos);
  EXPECT_EQ(h.facts().guards().size(), guards);
  EXPECT_FALSE(h.facts().made_choices());
}

TEST(GatherKernel, RefusesAnIndexOutOfRange) {
  Harness h;
  const Value picked = gather(h.input({4, 3}), h.indices({50}, 6), 0);
  const plan::Plan plan = h.plan({picked}, *cpu::make_backend(""));
  EXPECT_THROW(h.run(plan), Error);
}

TEST(FusedKernel, GivesASampleTheSameBitsAloneAndInABatch) {
  constexpr int64_t samples = 211;
  const auto network = [](Harness& h, int64_t batch, const Tensor& data) {
    const Value x = call(Function::tanh, {h.dense(h.input({h.symbol(batch), 13}, data), 37)});
    return softmax(h.dense(layer_norm(relu(h.dense(x, 19)), {}, {}, 1e-5), 5), 1);
  };
  Harness source(1);
  source.input({samples, 13});
  for (const std::string& isa : cpu::available_isas()) {
    const auto run = [&](int64_t first, int64_t count) {
      Harness h;
      const Value y =
          network(h, count, Tensor::copy_of(narrowed(source.inputs()[0], 0, first, count)));
      return h.run(h.plan({y}, *cpu::make_backend(isa)));
    };
    const Tensor all = run(0, samples)[0];
    for (const int64_t count : {1, 2, 7, 13, 25, 100}) {
      EXPECT_TRUE(agree(run(count + 3, count),
                        {Tensor::copy_of(narrowed(all.view(), 0, count + 3, count))}, 0))
          << isa << count;
    }
  }
}

}  // namespace
}  // namespace tenon::testing
