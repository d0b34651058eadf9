#include "passes/passes.hpp"

#include <algorithm>

#include "base/spelling.hpp"
#include "passes/pipeline.hpp"

namespace tenon::passes {
namespace {

// Constants fold, equal nodes merge, transposes cancel and dead nodes go in every pass, because
// ir::Builder does those things.
constexpr auto passes = std::to_array<Pass>({
    {"widen-halves", "Computes 16-bit floats in float32", widen_halves, has_halves, true},
    {"recognise-activations", "Finds SiLU, HardSwish and GELU written in pieces",
     recognise_activations},
    {"recognise-composites", "Finds LayerNorm, RMSNorm and attention written in pieces",
     recognise_composites, may_have_composites},
    {"read-caches-in-place", "Lets attention read a decoder's cache as it is, and append to it",
     read_caches_in_place, may_copy_caches},
    {"sink-permutations", "Keeps a layout through elementwise work, so that transposes cancel",
     sink_permutations},
    {"tabulate-bytes",
     "Makes a table of any function of one byte, and moves bytes in place of floats",
     tabulate_bytes, computes_bytes},
    {"multiply-in-integers", "Gives quantised layers integer sums, and fuses their requantisation",
     multiply_in_integers, computes_bytes},
    {"hold-bytes-in-floats", "Keeps quantised activations as whole floats, where those fuse better",
     hold_bytes_in_floats, computes_bytes},
    {"fold-scale-and-shift",
     "Makes a constant shift the bias of the layer before it, and a scale that of a norm",
     fold_scale_and_shift, may_have_channel_steps},
    {"multiply-before-gathering", "Moves a layer from the edges of a graph network to its nodes",
     multiply_before_gathering, may_have_regions},
    {"mark-totalled-layers",
     "Keeps a GPU's tensor cores off the layers that a total over nodes reads",
     mark_totalled_layers, may_have_regions},
    {"join-sums", "Makes one sum of several over the same edges, so that they share their work",
     join_sums, may_have_regions},
    {"fuse-regions", "Makes one step of a gather, the work on each of its rows, and their sums",
     fuse_regions, may_have_regions},
    {"skip-masked-keys", "Gives each query of a decoder its range of keys, in place of a mask",
     skip_masked_keys, may_mask_keys},
    {"expand-composites", "Replaces the composites that the target has no kernel for",
     expand_composites, nullptr, true},
    {"scale-in-attention", "Lets a GPU's attention scale the scores, in place of queries and keys",
     scale_in_attention, has_attention},
    {"keep-weights-narrow",
     "Lets products and gathers read quantised and 16-bit weights as they are", keep_weights_narrow,
     has_narrow_weights},
    {"fuse-maps", "Merges chains of elementwise work", fuse_maps},
    {"fuse-epilogues", "Moves activations and residuals into products and convolutions",
     fuse_epilogues},
    {"narrow-activations", "Keeps the values between the layers of a GPU in 16 bits, where allowed",
     narrow_activations},
});

}  // namespace

std::span<const Pass> all_passes() { return passes; }

void check_pass_names(const std::vector<std::string>& names) {
  std::vector<std::string> optional;
  for (const Pass& pass : passes) {
    if (!pass.is_required) optional.emplace_back(pass.name);
  }
  for (const std::string& name : names) {
    if (std::ranges::count(optional, name) == 0) {
      fail_input("{} is not a pass that can be disabled{}; those are {}", in_quotes(name),
                 suggestion(name, optional), joined(optional));
    }
  }
}

ir::Graph optimise(ir::Graph graph, ir::Facts& facts, const Target& target,
                   const std::vector<std::string>& disabled, const Observer& observer) {
  return Pipeline(std::move(graph), facts, disabled, observer).result_for(target);
}

}  // namespace tenon::passes
