#include "backends/webgpu/shaders.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace tenon {
std::span<const EmbeddedFile> webgpu_sources();
}

namespace tenon::webgpu {
namespace {

#define TENON_WINDOW "inputs, taps, strides, dilations, padding, steps"
#define TENON_PIXELS "images, depth, height, width"

constexpr auto shaders = std::to_array<Shader>({
    {"append", "New rows of a cache, written in place", "", "result, rows, starts", "",
     "rows, old_length, length, result_step, row_step", ""},
    {"conv", "A convolution, as a product by tiles in workgroup memory", "windows, tiles",
     "result, x, weights, bias", TENON_PIXELS ", columns",
     TENON_WINDOW ", channels, channel_step, terms, weight_step",
     "tile_columns, slices, quads, channels_in_fours"},
    {"direct_conv", "A depthwise convolution, or another with few filters in a group",
     "windows, long_totals", "result, x, weights, bias", TENON_PIXELS ", columns",
     TENON_WINDOW ", channels, channel_step, weight_step", ""},
    {"dot", "A product of integers, or with few rows or columns", "lanes, long_totals",
     "result, x, weights, bias", "", "lanes, lane_step, terms, x_step, weight_step", ""},
    {"fused", "A whole per-sample program, over a tile of samples in workgroup memory", "",
     "parameters", "samples", "batch", "tile, workspace"},
    {"gather", "Gather and GatherElements", "", "result, x, indices", "", "size, step", ""},
    {"map", "An expression at each element, or a copy", "", "result", "", "", ""},
    {"matmul", "A matrix product, by tiles in workgroup memory", "tiles",
     "result, x, weights, bias", "rows, columns", "terms, x_step, weight_step",
     "tile_columns, slices, quads"},
    {"pool", "Sums and maxima over sliding windows", "windows, long_totals", "result, x",
     TENON_PIXELS, TENON_WINDOW, ""},
    {"radix", "One stage of a radix sort of indices", "", "result, indices, order, places", "",
     "chunks, length, size, index_step, shift, moves", ""},
    {"reduce", "A reduction along any axes", "lanes, long_totals", "result, x", "",
     "lanes, lane_step, terms, steps", ""},
    {"scan", "Running totals", "", "result, x", "", "lanes, length, result_step, x_step", ""},
    {"scatter", "Updates through indices, in their order", "", "result, indices, updates, order",
     "", "lanes, length, size, result_step, index_step, update_step", ""},
    {"sort", "One pass of a merge sort", "", "result, x, runs", "",
     "length, run, result_step, x_step, descending", ""},
});

std::string_view file_named(const std::string& stem) {
  const std::span<const EmbeddedFile> files = webgpu_sources();
  const auto found = std::ranges::find(files, stem + ".wgsl", &EmbeddedFile::name);
  if (found == files.end()) fail_system("the shader {}.wgsl is missing", stem);
  return found->content;
}

}  // namespace

std::span<const Shader> all_shaders() { return shaders; }

const Shader& shader_named(std::string_view name) {
  const auto found = std::ranges::find(shaders, name, &Shader::name);
  if (found == shaders.end()) fail_system("the kernel {} is not in the census", name);
  return *found;
}

std::string files_of(const Shader& shader) {
  std::string text(file_named(shader.name));
  for (const char* libraries : {shader.libraries, "launch, integers, reals"}) {
    for (const std::string& stem : plan::parameters_in(libraries))
      text.append("\n").append(file_named(stem));
  }
  return text;
}

plan::Census census() {
  plan::Census families;
  for (const Shader& shader : shaders) {
    plan::KernelFamily& family =
        families.emplace_back(plan::KernelFamily{shader.name, shader.summary});
    for (const char* list : {shader.tensors, shader.arguments, shader.settings})
      std::ranges::copy(plan::parameters_in(list), std::back_inserter(family.parameters));
  }
  return families;
}

}  // namespace tenon::webgpu
