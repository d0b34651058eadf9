#include "generator.hpp"

#include "conversions.hpp"
#include "generate/generator.hpp"

namespace tenon::python {
namespace {

nb::object compile(nb::handle model, nb::handle output_dir, nb::handle model_name,
                   nb::handle target, std::int64_t workspace_level, bool embed_weights,
                   bool weights_only, bool verify, nb::handle from_weights,
                   const nb::kwargs& options) {
  generate::Request request;
  request.model = path_from(model);
  request.folder = path_from(output_dir);
  request.name = text_from(model_name);
  request.target = text_from(target);
  request.workspace_level = workspace_level;
  request.embeds_weights = embed_weights;
  request.weights_only = weights_only;
  request.verifies = verify;
  if (!from_weights.is_none()) request.from_weights = path_from(from_weights);
  request.options = options_from(options);
  generate::Summary summary;
  {
    const nb::gil_scoped_release released;
    summary = generate::compile(request);
  }
  return description("Generated")(summary.inputs, summary.outputs, summary.parameters,
                                  summary.levels[workspace_level - 1].workspace_bytes);
}

}  // namespace

void define_compile(nb::module_& module) {
  using nb::arg;
  module.def("compile", compile, arg("model").none(), arg("output_dir").none(),
             arg("model_name") = "Net", nb::kw_only(), arg("target") = "kokkos",
             arg("workspace_level") = 3, arg("embed_weights") = false, arg("weights_only") = false,
             arg("verify") = false, arg("from_weights") = nb::none(), arg("options"),
             "Writes a model as a header for your own kernels, as `tenon compile` does.");
}

}  // namespace tenon::python
