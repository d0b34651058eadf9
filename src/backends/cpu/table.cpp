#include "backends/cpu/table.hpp"

#include "backends/cpu/backend.hpp"
#include "backends/cpu/fused/kernel.hpp"
#include "base/build_subset.hpp"
#include "ir/printer.hpp"

namespace tenon::cpu {
namespace {

template <class Function>
struct Row {
  consteval Row(const char* name, Function* function, const char* parameters, const char* summary)
      : name(name),
        is_built(is_kept(&BuildSubset::kernels, name)),
        make(is_built ? function : nullptr),
        parameters(parameters),
        summary(summary) {}

  const char* name;
  bool is_built;
  Function* make;
  const char* parameters;
  const char* summary;
};

constexpr Row fused_row{"fused", fuse_samples, "type, lanes",
                        "A whole per-sample program, over a tile of samples that stays in cache"};

constexpr Row fused_float64_row{"fused_float64", fuse_samples, "lanes",
                                "The loops that the kernel fused needs for float64"};

constexpr Row copy_row{"copy", make_copy, "width", "A copy between two layouts"};

/// In order of preference. Neighbours may share the function that chooses between them.
constexpr auto node_rows = std::to_array<Row<decltype(choose_map)>>({
    {"map", choose_map, "type, expression", "One SIMD loop for each function of an expression"},
    {"rounded_gemm", choose_rounded_gemm, "epilogue",
     "A product of 4-bit weights and activations rounded to 8 bits"},
    {"gemm", choose_matmul, "type, epilogue", "A product with weights that were packed ahead"},
    {"matmul", choose_matmul, "type, epilogue", "A product of two computed matrices"},
    {"integer_matmul", choose_integer_matmul, "type", "A product of integers"},
    {"depthwise", choose_depthwise_or_pool, "windows, epilogue",
     "A convolution in which each filter reads one channel"},
    {"pool", choose_depthwise_or_pool, "windows, reduction", "The sum or maximum of each window"},
    {"winograd", choose_winograd, "epilogue",
     "A 3x3 convolution as F(4x4, 3x3), at the precision fast"},
    {"pointwise", choose_conv, "groups, epilogue", "A 1x1 convolution, as a product"},
    {"conv", choose_conv, "windows, groups, epilogue",
     "A convolution that reads pixels through a table of pointers"},
    {"integer_depthwise", choose_integer_depthwise, "windows, stages",
     "A depthwise convolution of bytes"},
    {"integer_conv", choose_integer_conv, "windows, groups, stages",
     "A product or a convolution of bytes, with exact sums"},
    {"translate", choose_translate, "", "A table of the 256 bytes"},
    {"byte_pool", choose_byte_pool, "windows, reduction",
     "The sum or maximum of each window of bytes"},
    {"dequantise", choose_dequantise, "format", "Decodes narrow weights that no product reads"},
    {"reduce", choose_reduce, "reduction, axes", "A reduction along any axes"},
    {"scan", choose_scan, "type, reduction", "Running totals"},
    {"iota", choose_iota, "", "0, 1, 2, ..."},
    {"softmax", choose_softmax_or_norm, "", "Softmax along rows"},
    {"layer_norm", choose_softmax_or_norm, "", "A layer norm along rows"},
    {"search", choose_search_or_sort, "axis, order", "The position of the first extreme"},
    {"sort", choose_search_or_sort, "axis, order", "The positions that sort an axis"},
    {"attention", choose_attention, "", "Attention, for blocks of queries or for a few"},
    {"append", choose_append, "", "Writes new rows into a cache, in place"},
    {"gather", choose_gather, "width, axis", "Gather and GatherElements"},
    {"scatter", choose_scatter, "axis, reduction",
     "Updates given positions in place, in their order"},
    {"resample", choose_resample, "axis", "A weighted sum of a few positions along one axis"},
    {"forest", choose_forest, "reduction", "Trees, with eight walks side by side"},
    {"lookup", choose_lookup, "type", "Finds keys in a hash table"},
    {"recurrent", choose_recurrent, "type, cell", "All the steps of an RNN, a GRU or an LSTM"},
    {"recurrent_sweep", choose_recurrent_sweep, "type, cell, direction",
     "A tangent or an adjoint through all the steps of a recurrent layer"},
    {"segments", choose_segments, "", "Groups rows by their indices, with a counting sort"},
    {"region", choose_region, "type, lanes",
     "Gathers rows, works on a tile of them in cache, and sums them"},
    {"generic", choose_generic, "primitive", "The interpreter, for the arithmetic of sizes"},
});

[[noreturn]] void fail_left_out(std::string_view what) {
  fail_unsupported("this build was cut down for {}, and lacks {}", models_kept(), what);
}

void check_listed(const plan::Kernel& kernel) {
  static const plan::Census listed = census();
  if (std::ranges::count(listed, kernel.name(), &plan::KernelFamily::name) > 0) return;
  if (build_subset) fail_left_out("the kernel " + kernel.name());
  fail_system("the kernel {} is not in the census", kernel.name());
}

}  // namespace

plan::Census census() {
  plan::Census families;
  const auto add = [&](const auto& row) {
    if (row.is_built)
      families.push_back({row.name, row.summary, plan::parameters_in(row.parameters)});
  };
  add(fused_row);
  add(fused_float64_row);
  add(copy_row);
  std::ranges::for_each(node_rows, add);
  std::ranges::sort(families, {}, &plan::KernelFamily::name);
  return families;
}

std::unique_ptr<plan::Kernel> choose_fused(const Isa& isa, plan::FusionRequest request) {
  const auto& row = request.scalar == ElementType::float64 ? fused_float64_row : fused_row;
  auto kernel = row.is_built ? row.make(isa, std::move(request)) : nullptr;
  if (kernel) check_listed(*kernel);
  return kernel;
}

Choice choose_kernel(const Request& request) {
  for (const auto& row : node_rows) {
    if (auto choice = row.is_built ? row.make(request) : std::nullopt) {
      check_listed(*choice->kernel);
      return std::move(*choice);
    }
  }
  fail_left_out(formatted("a kernel for {} (node {})", to_string(request.node.primitive),
                          in_quotes(request.node.name)));
}

std::unique_ptr<plan::Kernel> choose_copy(const Isa& isa) {
  if (!copy_row.is_built) fail_left_out("the kernel copy");
  auto kernel = copy_row.make(isa);
  check_listed(*kernel);
  return kernel;
}

}  // namespace tenon::cpu
