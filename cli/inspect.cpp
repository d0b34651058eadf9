// tenon inspect: what a model declares, and what it compiles to.
#include "data_files.hpp"
#include "engine/startup.hpp"
#include "page.hpp"

namespace tenon::cli {
namespace {

Json ports_json(const std::vector<TensorInfo>& ports) {
  Json entries = Json::array();
  for (const TensorInfo& port : ports) {
    Json shape = port.shape ? Json::array() : Json();
    for (const Dimension& axis : port.shape.value_or(std::vector<Dimension>())) {
      shape.push_back(axis.size ? Json(*axis.size) : axis.name.empty() ? Json() : Json(axis.name));
    }
    entries.push_back({{"name", port.name}, {"type", to_string(port.type)}, {"shape", shape}});
    if (!port.classes.empty()) entries.back()["classes"] = port.classes;
  }
  return entries;
}

Json metadata_json(const Metadata& metadata) {
  return {
      {"ir_version", metadata.ir_version},       {"model_version", metadata.model_version},
      {"producer_name", metadata.producer_name}, {"producer_version", metadata.producer_version},
      {"graph_name", metadata.graph_name},       {"domain", metadata.domain},
      {"description", metadata.description},     {"opsets", metadata.opsets},
      {"properties", metadata.properties}};
}

/// "Gemm 3, Relu 2". Only the standard domain has an empty name.
std::string numbers_text(const std::map<std::string, std::int64_t>& numbers) {
  std::vector<std::string> parts;
  for (const auto& [name, number] : numbers) {
    parts.push_back(formatted("{} {}", name.empty() ? "ai.onnx" : printable(name), number));
  }
  return joined(parts);
}

/// An old exporter lists every weight as an input, and a classifier may have thousands of classes.
std::string first_names(const std::vector<std::string>& names) {
  constexpr std::size_t most = 10;
  std::vector<std::string> shown;
  for (const std::string& name : std::span(names).first(std::min(most, names.size())))
    shown.push_back(in_quotes(name));
  return joined(shown) +
         (names.size() > most ? formatted(" and {} more", names.size() - most) : "");
}

class Inspect {
 public:
  void declare(Arguments& arguments) {
    arguments.required("MODEL", model_, "The ONNX file");
    arguments.optional("--ir", shows_graph_, "Print the optimised IR too");
    arguments.engine_options(options_);
    page_.declare(arguments);
    report_.declare(arguments);
  }

  Status run() {
    protect_files({model_}, {page_.file()}, "--html");
    // Only the page's timeline needs the weights.
    const Engine engine(
        model_, page_.file() ? page_.with_trace(options_) : engine::without_reading(options_));
    page_.record_start(engine);
    page_.add_fact("operators", numbers_text(engine.metadata().operators));
    page_.write(model_, engine);
    const PlanSummary plan = engine.plan();
    print_model(engine);
    print_plan(plan);
    Json plan_json{{"fused", plan.fused},
                   {"steps", plan.steps},
                   {"pending", plan.pending},
                   {"host_steps", plan.host_steps},
                   {"streams", plan.samples.has_value()}};
    if (shows_graph_) plan_json["graph"] = plan.graph;
    report_.document({{"model", model_},
                      {"metadata", metadata_json(engine.metadata())},
                      {"inputs", ports_json(engine.inputs())},
                      {"optional_inputs", ports_json(engine.optional_inputs())},
                      {"outputs", ports_json(engine.outputs())},
                      {"operators", engine.metadata().operators},
                      {"device", engine.device()},
                      {"plan", plan_json}});
    return Status::success;
  }

 private:
  void print_model(const Engine& engine) const {
    const Metadata& metadata = engine.metadata();
    report_.line("model:     {}", printable(model_));
    if (!metadata.producer_name.empty()) {
      report_.line("producer:  {} {}", printable(metadata.producer_name),
                   printable(metadata.producer_version));
    }
    report_.line("versions:  IR {}, {}", metadata.ir_version, numbers_text(metadata.opsets));
    for (const auto& [key, value] : metadata.properties) {
      report_.line("property:  {} = {}", printable(key), printable(value));
    }
    for (const TensorInfo& input : engine.inputs()) {
      report_.line("input:     {} {}", in_quotes(input.name), input);
    }
    std::vector<std::string> optional;
    for (const TensorInfo& input : engine.optional_inputs()) optional.push_back(input.name);
    if (!optional.empty()) report_.line("optional:  {}", first_names(optional));
    for (const TensorInfo& output : engine.outputs()) {
      report_.line("output:    {} {}", in_quotes(output.name), output);
      if (!output.classes.empty()) report_.line("classes:   {}", first_names(output.classes));
    }
    report_.line("operators: {}", numbers_text(metadata.operators));
    report_.line("device:    {}", engine.device());
  }

  void print_plan(const PlanSummary& plan) const {
    if (plan.fused) {
      report_.line("plan:      fused into one per-sample program");
    } else if (!plan.steps.empty() || plan.pending.empty()) {
      report_.line("plan:      {} step{}", plan.steps.size(), plan.steps.size() == 1 ? "" : "s");
    }
    for (const std::string& step : plan.steps) report_.line("  {}", step);
    for (const std::string& step : plan.host_steps) report_.line("host:      {}", step);
    if (plan.samples) report_.line("samples:   independent, so `tenon run` streams them");
    if (!plan.pending.empty()) report_.line("pending:   {}", plan.pending);
    if (shows_graph_) report_.line("\n{}", plan.graph);
  }

  std::string model_;
  bool shows_graph_ = false;
  Options options_;
  Page page_;
  Report report_;
};

}  // namespace

Action declare_inspect(Arguments& arguments) { return action_of<Inspect>(arguments); }

}  // namespace tenon::cli
