// With no device: the WGSL files, the table of shaders and the executor all agree.
#include <gmock/gmock.h>

#include <filesystem>
#include <regex>

#include "backends/webgpu/backend.hpp"
#include "backends/webgpu/runtime/routine.hpp"
#include "emit/wgsl.hpp"
#include "graph_harness.hpp"
#include "ir/attention.hpp"

namespace tenon::testing {
namespace {

using Names = std::vector<std::string>;
using ::testing::UnorderedElementsAreArray;

/// The first group of each match outside the comments, once each.
Names matches(const std::string& source, const std::string& pattern) {
  const std::string code = std::regex_replace(source, std::regex("//.*"), "");
  const std::regex expression(pattern);
  Names names;
  for (std::sregex_iterator match(code.begin(), code.end(), expression), end; match != end;
       ++match) {
    if (std::ranges::count(names, match->str(1)) == 0) names.push_back(match->str(1));
  }
  return names;
}

Names fields_of(const std::string& source, const std::string& name) {
  const Names bodies = matches(source, "struct " + name + " \\{([^}]*)\\}");
  return bodies.empty() ? Names() : matches(bodies[0], "(\\w+):");
}

Names files_in(const char* folder) {
  Names stems;
  const std::filesystem::path root = TENON_SOURCE_DIR "/src/backends/webgpu";
  for (const auto& file : std::filesystem::directory_iterator(root / folder))
    stems.push_back(file.path().stem());
  return stems;
}

Names census_names() {
  Names names;
  for (const plan::KernelFamily& family : webgpu::census()) names.push_back(family.name);
  return names;
}

TEST(WebGpuCensus, EveryKernelHasAShaderAndEveryShaderAKernel) {
  EXPECT_THAT(files_in("shaders"), UnorderedElementsAreArray(census_names()));
  std::set<std::string> libraries{"launch", "integers", "reals"};
  for (const webgpu::Shader& shader : webgpu::all_shaders()) {
    for (const std::string& name : plan::parameters_in(shader.libraries)) libraries.insert(name);
  }
  EXPECT_THAT(files_in("library"), UnorderedElementsAreArray(libraries));
}

TEST(WebGpuCensus, EachShaderHasTheParametersOfItsKernel) {
  for (const plan::KernelFamily& family : webgpu::census()) {
    SCOPED_TRACE(family.name);
    const webgpu::Shader& shader = webgpu::shader_named(family.name);
    const std::string source = webgpu::files_of(shader);
    Names parameters = plan::parameters_in(shader.tensors);
    EXPECT_THAT(matches(source, "\\b(?:load|fetch|store)_(\\w+)\\("),
                UnorderedElementsAreArray(parameters));
    for (const char* name : {"Arguments", "Settings"})
      std::ranges::copy(fields_of(source, name), std::back_inserter(parameters));
    EXPECT_EQ(parameters, family.parameters);
    EXPECT_THAT(matches(source, "\\blaunch\\.(?!arguments)(\\w+)\\.size"),
                UnorderedElementsAreArray(plan::parameters_in(shader.axes)));
  }
}

TEST(WebGpuCensus, TheExecutorLaunchesEveryShader) {
  plan::Launched launched;
  const auto backend = webgpu::make_census_backend({}, "", launched);
  const auto dry_run = [&](Harness& h, const Values& outputs) {
    h.run(h.plan(outputs, *backend), 1, backend->make_queue().get());
  };
  Harness dense;
  dry_run(dense, {dense.dense(dense.input({dense.symbol(5), 4}), 3)});
  EXPECT_EQ(launched, plan::Launched{"fused"});

  Harness h;
  const Value image = h.input({1, 6, 6, 8});
  const Value x = h.input({9, 9});
  const Value indices = h.indices({9, 9}, 9);
  const std::vector<Window> windows(2, {.taps = 3});
  dry_run(h, {convolve(image, h.weights({1, 3, 3, 8, 16}), {}, windows, {4, 4}),
              convolve(image, h.weights({8, 3, 3, 1, 1}), {}, windows, {4, 4}),
              pool(Reduction::maximum, image, windows, {4, 4}), h.dense(x, 20), h.dense(x, 1),
              exp(x), reduce(Reduction::sum, x, {0}), prefix_scan(Reduction::sum, x, 0),
              sorted_positions(x, 0, false), gather(x, indices, 0), scatter(x, indices, x, 0),
              scatter(x, h.indices({70, 9}, 9), h.input({70, 9}), 0),
              append(x, h.input({2, 9}), minimum(maximum(h.indices({1, 1}, 9), 0), 9), 11)});
  EXPECT_THAT(launched, UnorderedElementsAreArray(census_names()));
}

TEST(WebGpuCensus, NothingElseCanBeLaunched) {
  EXPECT_THROW(webgpu::Routine("transpose", {}), Error);

  const auto backend = webgpu::make_backend({}, webgpu::null_gpu());
  const auto queue = backend->make_queue();
  Workers workers(1);
  Scratch scratch;
  const plan::Launch launch{{}, {}, {}, workers, scratch, queue.get()};
  const webgpu::Routine routine("map", webgpu::Preamble().result(ElementType::float32));
  const webgpu::Work work{{1}, {{TensorView(), {1}}}, 64, {{"width", 4}}};
  EXPECT_THAT(
      [&] { routine.launch(launch, work); },
      ::testing::ThrowsMessage<Error>(::testing::HasSubstr("but the census gives it [result]")));
}

TEST(WebGpuCensus, EveryScalarFunctionIsDefinedInWgsl) {
  const std::string library = webgpu::files_of(webgpu::shader_named("map"));
  for (size_t i = 0; i < function_count; ++i) {
    const auto [name, arity, family] = info(static_cast<Function>(i));
    SCOPED_TRACE(name);
    // The printer has its own way to select.
    if (family != Family::real && name != std::string("select")) {
      EXPECT_THAT(library, ::testing::HasSubstr(formatted("fn integer_{}(", name)));
    }
    if (family == Family::bitwise) continue;
    const std::string formula = emit::print_wgsl_formulas(formatted("real_{}(", name));
    EXPECT_THAT(formula, ::testing::StartsWith(formatted("fn real_{}(", name)));
    for (const std::string& called : matches(formula, "(plain_\\w+\\()"))
      EXPECT_THAT(library, ::testing::HasSubstr("fn " + called));
  }
}

}  // namespace
}  // namespace tenon::testing
