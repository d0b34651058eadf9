// An export in standard operators gives attention a mask with a number for each query and key. This
// gives each query its range of keys instead. Of a causal mask only one row is left, for the
// padding. That is done in a decoder with a cache, and for many keys at a precision of 16 bits.
#include <cmath>

#include "ir/attention.hpp"
#include "passes/causal_mask.hpp"
#include "passes/rewrite.hpp"

namespace tenon::passes {
namespace {

constexpr int64_t fewest_uncached_keys = 256;

bool lacks_ends(const Node& node) {
  return node.is<Attention>() && node.operands.size() <= Attention::ends_operand &&
         node.type.element == ElementType::float32;
}

/// For each query, the position after the last key that any mask leaves.
Value ends_in(const Value& mask) {
  const Value is_hidden = mask < reduce(Reduction::maximum, mask, {-1}) - hiding_mask;
  return reduce(Reduction::maximum,
                select(is_hidden, 0, mask.builder().iota(mask.size(-1), ElementType::int32) + 1),
                {-1});
}

Value ends_of(const CausalMask& causal, Builder& builder, const Size& queries) {
  return unsqueeze(builder.iota(queries), 1) + builder.size(causal.first_end);
}

/// Whether all the keys in a query's range are padding, as [..., queries, 1].
Value sees_nothing(const CausalMask& causal, const Size& queries) {
  const Value& is_unpadded = causal.is_unpadded;
  Builder& builder = is_unpadded.builder();
  const Value latest =
      prefix_scan(Reduction::maximum, select(is_unpadded, builder.iota(is_unpadded.size(-1)), -1),
                  is_unpadded.rank() - 1);
  const Value own = transpose(slice(latest, -1, causal.first_end - 1, queries));
  if (causal.window == 0) return own < 0;
  return own < maximum(ends_of(causal, builder, queries) - builder.size(causal.window), 0);
}

/// The site's attention, with another mask and with ends. Empty unless the target has a kernel for
/// it, since a decomposition computes every score anyway.
Value rescored(const Site& site, const Target& target, const Scoring& scoring) {
  const Values& x = site.operands;
  const auto widened = [&](const Value& cache) { return cast(cache, x[0].type()); };
  Values operands = operands_of(attention(x[0], widened(x[1]), widened(x[2]), x[3], scoring));
  std::copy_n(x.begin(), 3, operands.begin());
  const Value result = site.builder.add(scoring.settings, operands, site.node.type);
  return target.keeps(site.builder.graph(), result.node()) ? result : Value();
}

Value with_ranges(const Site& site, const Target& target, const CausalMask& causal) {
  Builder& builder = site.builder;
  const Value& mask = site.operands[4];
  const Attention settings = *site.node.as<Attention>();
  const Value hidden = builder.literal(causal.hidden, mask.type());
  Scoring scoring{.ends = ends_of(causal, builder, mask.size(-2)), .settings = settings};
  scoring.settings.window = causal.window;
  if (causal.is_unpadded) scoring.mask = select(causal.is_unpadded, 0, hidden);
  const Value result = rescored(site, target, scoring);
  if (!result || !causal.is_unpadded || std::isinf(causal.hidden)) return result;

  // A finite mask that hides every key from a query hides none: the query attends to them all, the
  // later ones too. A second attention does that, and gives any other query no key.
  const Value is_blind = sees_nothing(causal, mask.size(-2));
  const Value ends = select(is_blind, builder.size(mask.size(-1)), 0);
  return select(is_blind, rescored(site, target, {hidden, ends, settings}), result);
}

Value with_ends(const Site& site, const Target& target) {
  const Value& mask = site.operands[4];
  if (const std::optional<CausalMask> causal = as_causal_mask(mask))
    return with_ranges(site, target, *causal);
  const Value ends =
      mask.size(-1) == 1 ? site.builder.size(site.operands[1].size(-1)) : ends_in(mask);
  return rescored(site, target, {mask, ends, *site.node.as<Attention>()});
}

/// The operator Attention takes the maximum of each row of its mask, to find those that hide all.
Value row_maxima(const Site& site) {
  const auto* reduction = site.node.as<Reduce>();
  if (reduction == nullptr || reduction->kind != Reduction::maximum) return {};
  const Value& mask = site.operands[0];
  const std::optional<CausalMask> causal =
      reduction->axes == Axes{mask.rank() - 1} ? as_causal_mask(mask) : std::nullopt;
  if (!causal) return {};
  Value largest = site.builder.literal(0, mask.type());
  if (causal->is_unpadded)
    largest = select(sees_nothing(*causal, mask.size(-2)), causal->hidden, largest);
  return broadcast_to(largest, site.node.type.shape);
}

/// Reading a mask for each head would cost about as much as its ranges could save.
bool has_long_shared_mask(const Site& site) {
  const Value& mask = site.operands[4];
  return mask.size(-2) != 1 && (mask.rank() < 3 || mask.size(-3) == 1) &&
         mask.facts().decide(at_most(fewest_uncached_keys, mask.size(-1)), false);
}

}  // namespace

bool extends_an_input(const Graph& graph) {
  return std::ranges::any_of(graph.outputs,
                             [&](NodeId id) { return as_extension(graph, id).has_value(); });
}

bool may_mask_keys(const Graph& graph) { return std::ranges::any_of(graph.nodes, lacks_ends); }

Graph skip_masked_keys(const Graph& graph, Facts& facts, const Target& target) {
  const bool has_cache = extends_an_input(graph);
  if (!has_graph_kernels || target.keeps == nullptr ||
      (!has_cache && !is_half(target.accepted_half)))
    return graph;
  return rewrite(graph, facts, [&](const Site& site) {
    if (!lacks_ends(site.node)) return row_maxima(site);
    // An attention that needs ends to be kept would get a kernel that is meant for few queries.
    const bool gains =
        has_cache || (target.keeps(site.old, site.node) && has_long_shared_mask(site));
    return gains ? with_ends(site, target) : Value();
  });
}

}  // namespace tenon::passes
