// The rewrites from IR to IR. passes.cpp lists them in the order in which they run.
#pragma once

#include <functional>

#include "ir/facts.hpp"
#include "ir/graph.hpp"

namespace tenon::passes {

/// What a back end prefers.
struct Target {
  /// Whether it runs this composite itself. Null for none.
  bool (*keeps)(const ir::Graph& graph, const ir::Node& composite) = nullptr;
  bool fuses_epilogues = false;
  bool has_regions = false;
  bool joins_sums = false;  ///< Whether one region with wide rows is quicker than several.
  /// Whether its quickest float32 products have errors that are alike in similar rows, and should
  /// give way to plain ones where those would add up.
  bool spares_totals = false;
  /// A value of at most this size may be stored for later regions, in place of being computed
  /// again.
  int64_t cached_bytes = 0;

  /// How it holds the values between the layers of a quantised model.
  enum class Activations { as_written, bytes, floats };
  Activations activations = Activations::as_written;
  /// Which of its kernels read weights in the formats of ir/weight_formats.hpp.
  enum class Decoders { none, products, products_and_gathers };
  Decoders decoders = Decoders::none;
  /// Whether its layers and maps read and write 16-bit floats, as narrow_activations.hpp says.
  bool has_half_kernels = false;
  /// The 16-bit type that the caller accepts for any activation, if there is one.
  ElementType accepted_half = ElementType::undefined;
};

struct Pass {
  const char* name;
  const char* description;
  ir::Graph (*run)(const ir::Graph& graph, ir::Facts& facts, const Target& target);
  /// A quick test that is false only if the pass would change nothing. Null for none.
  bool (*may_apply)(const ir::Graph& graph) = nullptr;
  bool is_required = false;  ///< It cannot be disabled.
};

std::span<const Pass> all_passes();

/// Throws unless each name is that of a pass that may be disabled.
void check_pass_names(const std::vector<std::string>& names);

using Observer = std::function<void(const Pass&, const ir::Graph& before, const ir::Graph& after)>;

/// Runs the passes, on the bodies of loops too, and verifies the result. They may add guards.
ir::Graph optimise(ir::Graph graph, ir::Facts& facts, const Target& target,
                   const std::vector<std::string>& disabled = {},
                   const Observer& observer = nullptr);

ir::Graph widen_halves(const ir::Graph& graph, ir::Facts& facts, const Target& target);
ir::Graph recognise_activations(const ir::Graph& graph, ir::Facts& facts, const Target& target);
ir::Graph recognise_composites(const ir::Graph& graph, ir::Facts& facts, const Target& target);
ir::Graph read_caches_in_place(const ir::Graph& graph, ir::Facts& facts, const Target& target);
ir::Graph sink_permutations(const ir::Graph& graph, ir::Facts& facts, const Target& target);
ir::Graph tabulate_bytes(const ir::Graph& graph, ir::Facts& facts, const Target& target);
ir::Graph multiply_in_integers(const ir::Graph& graph, ir::Facts& facts, const Target& target);
ir::Graph hold_bytes_in_floats(const ir::Graph& graph, ir::Facts& facts, const Target& target);
ir::Graph keep_weights_narrow(const ir::Graph& graph, ir::Facts& facts, const Target& target);
ir::Graph fold_scale_and_shift(const ir::Graph& graph, ir::Facts& facts, const Target& target);
ir::Graph multiply_before_gathering(const ir::Graph& graph, ir::Facts& facts, const Target& target);
ir::Graph mark_totalled_layers(const ir::Graph& graph, ir::Facts& facts, const Target& target);
ir::Graph join_sums(const ir::Graph& graph, ir::Facts& facts, const Target& target);
ir::Graph fuse_regions(const ir::Graph& graph, ir::Facts& facts, const Target& target);
ir::Graph skip_masked_keys(const ir::Graph& graph, ir::Facts& facts, const Target& target);
ir::Graph expand_composites(const ir::Graph& graph, ir::Facts& facts, const Target& target);
ir::Graph scale_in_attention(const ir::Graph& graph, ir::Facts& facts, const Target& target);
ir::Graph fuse_maps(const ir::Graph& graph, ir::Facts& facts, const Target& target);
ir::Graph fuse_epilogues(const ir::Graph& graph, ir::Facts& facts, const Target& target);
ir::Graph narrow_activations(const ir::Graph& graph, ir::Facts& facts, const Target& target);

bool has_halves(const ir::Graph& graph);
bool may_have_composites(const ir::Graph& graph);
bool may_stack_masks(const ir::Graph& graph);
bool may_copy_caches(const ir::Graph& graph);
bool has_attention(const ir::Graph& graph);
bool extends_an_input(const ir::Graph& graph);
bool may_mask_keys(const ir::Graph& graph);
bool may_have_channel_steps(const ir::Graph& graph);
/// False if the passes for graph networks change nothing, in the bodies of loops either.
bool may_have_regions(const ir::Graph& graph);
/// False if the passes for quantised activations, or for narrow weights, change nothing likewise.
bool computes_bytes(const ir::Graph& graph);
bool has_narrow_weights(const ir::Graph& graph);

}  // namespace tenon::passes
