// tenon kernels: every kernel that a device can launch, or those that a model does.
#include "engine/census.hpp"
#include "report.hpp"

namespace tenon::cli {
namespace {

class Kernels {
 public:
  void declare(Arguments& arguments) {
    arguments.optional("MODEL", model_, "An ONNX file, to list only the kernels that it launches");
    arguments.optional("--device", options_.device, "Whose kernels; it need not be here");
    arguments.optional("--arch", architecture_, "The GPU that a model is planned for; sm_90");
    arguments.optional("--precision", options_.precision, "model, fast, tf32, fp16 or bf16");
    arguments.compiler_options(options_);
    report_.declare(arguments);
  }

  Status run() const {
    Json document{{"device", options_.device}};
    if (model_) {
      const engine::ModelCensus census = engine::take_census(*model_, options_, architecture_);
      document.update({{"model", *model_},
                       {"operators", census.operators},
                       {"complete", census.is_complete},
                       {"kernels", list(census.kernels)}});
      if (!census.is_complete) report_.line("other sizes or data may launch other kernels too");
    } else {
      document["kernels"] = list(engine::census_of(options_.device));
    }
    report_.document(document);
    return Status::success;
  }

 private:
  Json list(const plan::Census& kernels) const {
    Json rows = Json::array();
    for (const auto& [name, summary, parameters] : kernels) {
      report_.line("{:17}{}", name, summary);
      if (!parameters.empty()) report_.line("{:19}({})", "", joined(parameters));
      rows.push_back({{"name", name}, {"summary", summary}, {"parameters", parameters}});
    }
    return rows;
  }

  std::optional<std::string> model_;
  std::string architecture_ = "sm_90";
  Options options_;
  Report report_;
};

}  // namespace

Action declare_kernels(Arguments& arguments) { return action_of<Kernels>(arguments); }

}  // namespace tenon::cli
