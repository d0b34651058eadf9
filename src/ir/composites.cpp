#include "ir/composites.hpp"

#include "ir/attention.hpp"
#include "ir/quantised.hpp"
#include "ir/recurrence.hpp"
#include "ir/recurrent_sweep.hpp"

namespace tenon::ir {
namespace {

// Up to this many keys, an element is compared with each. More are sorted and searched.
constexpr int64_t most_compared_keys = 64;

Shape image_shape(const Value& x, const Shape& outputs, const Size& channels) {
  Shape shape{x.size(0)};
  for (const Size& size : outputs) {
    if (!x.facts().require(at_most(0, size))) {
      fail_invalid("its window does not fit in the input, {} with channels last",
                   x.facts().describe(x.shape()));
    }
    shape.push_back(size);
  }
  shape.push_back(channels);
  return shape;
}

Shape spatial_part(const Shape& shape) { return {shape.begin() + 1, shape.end() - 1}; }

Value decompose_conv(const Conv& conv, const Values& in, const Shape& shape) {
  const int spatial = static_cast<int>(conv.windows.size());
  const Size groups = in[1].size(0);
  const Value windows = sliding_windows(in[0], conv.windows, spatial_part(shape), 0);
  // [n, groups, pixels, taps * channels] times [groups, taps * channels, filters].
  Value columns = move_axis(unflatten(windows, -1, {groups, in[1].size(-2)}), -2, 1);
  columns = flatten(flatten(columns, 2, 2 + spatial), 3, 4 + spatial);
  const Value filters =
      matmul(columns, flatten(in[1], 1, 2 + spatial), reshape(in[2], {groups, 1, in[1].size(-1)}));
  const Value result = reshape(move_axis(filters, 1, 2), shape);
  if (conv.epilogue.empty()) return result;
  Values operands{result};
  operands.insert(operands.end(), in.begin() + product_operands, in.end());
  return result.builder().add(Map{conv.epilogue}, operands, {result.type(), shape});
}

Value decompose_pool(const Pool& pool, const Value& x, const Shape& shape) {
  const int spatial = static_cast<int>(pool.windows.size());
  const Value outside = x.builder().literal(identity_of(pool.kind, x.type()), x.type());
  const Value windows = sliding_windows(x, pool.windows, spatial_part(shape), outside);
  return reshape(reduce(pool.kind, windows, axis_range(1 + spatial, 1 + 2 * spatial)), shape);
}

Value decompose_forest(const Forest& forest, const Values& in, const Shape& shape) {
  const Value& x = in[0];
  Value position = broadcast_to(in[1], {x.size(0), in[1].size(0)});
  for (int level = 0; level < forest.depth; ++level) {
    const auto field = [&](int column) { return gather(element(in[2], 1, column), position, 0); };
    const Value feature = gather_elements(x, field(0), 1);
    const Value threshold = gather(in[3], position, 0);
    position =
        select(feature <= threshold, field(1), select(feature > threshold, field(2), field(3)));
  }
  return reshape(reduce(forest.combine, gather(in[4], position, 0), {1}), shape);
}

Value is_same_key(const Value& x, const Value& key) {
  return logical_or(equal(x, key), logical_not(logical_or(equal(x, x), equal(key, key))));
}

/// A binary search for the last key that is not above x. NaN is above every number.
Value decompose_lookup(const Value& x, const Value& keys) {
  const Value order = sorted_positions(keys, 0, false);
  const Value sorted = gather(keys, order, 0);
  Value place = x.builder().literal(0, ElementType::int64);
  for (int64_t left = keys.size(0).constant_term(); left > 1; left -= left / 2) {
    const int64_t half = left / 2;
    const Value middle = place + static_cast<double>(half);
    const Value is_below = gather(sorted, middle, 0) <= x;
    place = select(is_float(x.type()) ? logical_or(is_below, logical_not(equal(x, x))) : is_below,
                   middle, place);
  }
  return select(is_same_key(x, gather(sorted, place, 0)), gather(order, place, 0) + 1, 0);
}

Value decompose_segments(const Value& indices, const Size& count) {
  Builder& builder = indices.builder();
  const Value positions = gather(builder.iota(count), indices, 0);
  const Value order = sorted_positions(positions, 0, false);
  const Value lengths = scatter(broadcast_to(builder.size(0), {count + 1}), positions + 1,
                                broadcast_to(builder.size(1), indices.shape()), 0, Reduction::sum);
  return concat({order, gather(positions, order, 0), prefix_scan(Reduction::sum, lengths, 0)}, 0);
}

Value decompose_region(const Region& region, const Values& in) {
  Values inputs;
  for (const auto [data, indices] : region.entries)
    inputs.push_back(indices == Region::Entry::direct ? in[data]
                                                      : gather(in[data], in[indices], 0));
  const Value rows = in[0].builder().add_inline(*region.body, inputs)[0];
  if (!region.sums) return rows;
  const Size count = rows.size(0);
  const Value targets = along_axis(slice(in.back(), 0, count, count), 0, rows.rank());
  return scatter(in[in.size() - 2], broadcast_to(targets, rows.shape()),
                 gather(rows, slice(in.back(), 0, 0, count), 0), 0, Reduction::sum);
}

}  // namespace

void require_floats(const Values& values) {
  for (const Value& value : values) {
    if (!is_float(value.type()) || value.type() != values[0].type()) {
      fail_invalid("it needs floats of one type, but got {} and {}", values[0].type(),
                   value.type());
    }
  }
}

Value convolve(const Value& x, const Value& weights, const Value& bias,
               const std::vector<Window>& windows, const Shape& outputs) {
  Facts& facts = x.facts();
  Shape fixed = weights.shape();
  for (Size& size : fixed) size = facts.specialise(size);
  const Size filters = fixed[0] * fixed.back();
  Shape image = x.shape();
  image.back() = fixed[0] * fixed[fixed.size() - 2];
  if (!facts.require(equal(x.size(-1), image.back()))) {
    fail_invalid("its input has {} channels, but the weights take {}", facts.describe(x.size(-1)),
                 image.back());
  }
  const Value start = broadcast_to(bias ? bias : x.builder().literal(0, x.type()), {filters});
  return x.builder().add(Conv{windows}, {with_shape(x, image), with_shape(weights, fixed), start},
                         {x.type(), image_shape(x, outputs, filters)});
}

Value pool(Reduction kind, const Value& x, const std::vector<Window>& windows,
           const Shape& outputs) {
  return x.builder().add(Pool{kind, windows}, {x}, {x.type(), image_shape(x, outputs, x.size(-1))});
}

Value softmax(const Value& x, int axis) {
  require_floats({x});
  const Value rows = move_axis(x, axis, -1);
  return move_axis(x.builder().add(Softmax{}, {rows}, rows.node().type), -1, axis);
}

Value log_softmax(const Value& x, int axis) {
  const Value shifted = x - reduce(Reduction::maximum, x, {axis});
  return shifted - log(reduce(Reduction::sum, exp(shifted), {axis}));
}

Value layer_norm(const Value& x, const Value& scale, const Value& bias, Operand epsilon,
                 bool centred) {
  const auto vector = [&](const Value& given, double fallback) {
    return broadcast_to(given ? given : x.builder().literal(fallback, x.type()), {x.size(-1)});
  };
  const Values operands{x, vector(scale, 1), vector(bias, 0), reshape(epsilon.like(x), {})};
  require_floats(operands);
  return x.builder().add(LayerNorm{centred}, operands, x.node().type);
}

Value resample(const Value& x, int axis, const Value& positions, const Value& weights) {
  require_floats({x, weights});
  axis = normalise_axis(axis, x.rank());
  Shape shape = x.shape();
  shape[axis] = positions.size(0);
  return x.builder().add(
      Resample{axis},
      {x, cast(positions, ElementType::int64), broadcast_to(weights, positions.shape())},
      {x.type(), shape});
}

Value forest(const Value& x, const Values& tables, Forest settings) {
  Values operands{x};
  operands.insert(operands.end(), tables.begin(), tables.end());
  return x.builder().add(settings, operands, {x.type(), {x.size(0), tables.back().size(1)}});
}

Value look_up(const Value& x, const Value& keys) {
  if (keys.size(0).is_constant() && keys.size(0).constant_term() > most_compared_keys &&
      x.type() == keys.type()) {
    return x.builder().add(Lookup{}, {x, keys}, {ElementType::int64, x.shape()});
  }
  const Value matches = is_same_key(unsqueeze(x, -1), keys);
  const Value numbers = select(matches, x.builder().iota(keys.size(0)) + 1, 0);
  return maximum(squeeze(reduce(Reduction::maximum, numbers, {-1}), -1), 0);
}

Value segments(const Value& indices, const Size& count) {
  return indices.builder().add(Segments{count}, {indices},
                               {ElementType::int64, {indices.size(0) * 2 + count + 1}});
}

bool is_composite(const Primitive& primitive) {
  return match(primitive, []<class Kind>(const Kind&) { return AnyComposite<Kind>; });
}

Value decompose(const Primitive& composite, const Values& operands, const Shape& shape) {
  const Values& in = operands;
  const Value& x = in[0];
  return match(
      composite, [&](const Conv& conv) { return decompose_conv(conv, in, shape); },
      [&](const Pool& pool) { return decompose_pool(pool, x, shape); },
      [&](const Softmax&) {
        const Value powers = exp(x - reduce(Reduction::maximum, x, {-1}));
        return powers / reduce(Reduction::sum, powers, {-1});
      },
      [&](const LayerNorm& norm) {
        const Value centred = norm.centred ? x - mean(x, {-1}) : x;
        return centred / square_root(mean(centred * centred, {-1}) + in[3]) * in[1] + in[2];
      },
      [&](const Attention& settings) { return decompose_attention(settings, in); },
      [&](const Append&) { return decompose_append(in, shape); },
      [&](const Resample& along) {
        Shape taps = in[2].shape();
        taps.resize(x.rank() + 1 - along.axis, 1);
        const Value weights = reshape(in[2], taps);
        const Value terms = select(equal(weights, 0), 0, gather(x, in[1], along.axis) * weights);
        return reshape(reduce(Reduction::sum, terms, {along.axis + 1}), shape);
      },
      [&](const Forest& forest) { return decompose_forest(forest, in, shape); },
      [&](const Lookup&) { return decompose_lookup(x, in[1]); },
      [&](const Recurrent& layer) { return recur_stepwise({layer.cell}, x, in[1], in[2], in[3]); },
      [&](const RecurrentSweep& sweep) {
        if constexpr (has_sweeps) return sweep_stepwise(sweep, in);
        return Value();
      },
      [&](const Segments& groups) { return decompose_segments(x, groups.count); },
      [&](const Region& region) { return decompose_region(region, in); },
      [&](const AnyOf<Dequantise, IntegerConv, Translate, BytePool> auto& quantised) {
        return decompose_quantised(quantised, in, shape);
      },
      [&]<class Kind>(const Kind& primitive) {
        static_assert(!AnyComposite<Kind>, "a composite needs its decomposition");
        return x.builder().add(primitive, in, {x.type(), shape});
      });
}

}  // namespace tenon::ir
