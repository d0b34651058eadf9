// tenon inspect: what a model declares, and what it compiles to.
#include "data_files.hpp"
#include "engine/interface.hpp"
#include "engine/startup.hpp"
#include "onnx/reader.hpp"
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
    if (port.container != Container::tensor)
      entries.back()["container"] = port.container == Container::map ? "map" : "sequence";
    if (port.is_optional) entries.back()["is_optional"] = true;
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
    std::optional<Engine> loaded;
    try {
      // Only the page's timeline needs the weights.
      loaded.emplace(model_,
                     page_.file() ? page_.with_trace(options_) : engine::without_reading(options_));
    } catch (const Error& error) {
      const bool is_about_model =
          error.kind() == ErrorKind::unsupported || error.kind() == ErrorKind::invalid_model;
      if (is_about_model && describe_refused(error)) return Status::refused;
      throw;
    }
    const Engine& engine = *loaded;
    page_.record_start(engine);
    page_.add_fact("operators", numbers_text(engine.metadata().operators));
    page_.write(model_, engine);
    const PlanSummary plan = engine.plan();
    Json document = describe_model(engine.metadata(), engine.inputs(), engine.optional_inputs(),
                                   engine.outputs());
    report_.line("device:    {}", engine.device());
    print_plan(plan);
    Json plan_json{{"fused", plan.fused},
                   {"steps", plan.steps},
                   {"pending", plan.pending},
                   {"host_steps", plan.host_steps},
                   {"streams", plan.samples.has_value()}};
    if (shows_graph_) plan_json["graph"] = plan.graph;
    document.update({{"device", engine.device()}, {"plan", plan_json}});
    report_.document(document);
    return Status::success;
  }

 private:
  /// Returns false if the file cannot even be read.
  bool describe_refused(const Error& refusal) const {
    std::optional<engine::Interface> declared;
    std::vector<std::string> obstacles;
    try {
      const onnx::Model model = onnx::read_model(model_, options_.limits);
      declared.emplace(model, model.graph.outputs, options_);
      obstacles = validate(model_, options_);
    } catch (const Error&) {
      if (!declared) return false;
    }
    if (obstacles.empty()) obstacles.emplace_back(refusal.what());
    Json document = describe_model(declared->metadata, declared->inputs, declared->optional_inputs,
                                   declared->outputs);
    for (const std::string& obstacle : obstacles) report_.line("refused:   {}", obstacle);
    document.update({{"obstacles", obstacles}, {"error", refusal.what()}});
    report_.document(document);
    print_error(refusal.what());
    return true;
  }

  /// Prints what the model declares, and returns the same.
  Json describe_model(const Metadata& metadata, const std::vector<TensorInfo>& inputs,
                      const std::vector<TensorInfo>& optional_inputs,
                      const std::vector<TensorInfo>& outputs) const {
    report_.line("model:     {}", printable(model_));
    if (!metadata.producer_name.empty()) {
      report_.line("producer:  {} {}", printable(metadata.producer_name),
                   printable(metadata.producer_version));
    }
    report_.line("versions:  IR {}, {}", metadata.ir_version, numbers_text(metadata.opsets));
    for (const auto& [key, value] : metadata.properties) {
      report_.line("property:  {} = {}", printable(key), printable(value));
    }
    for (const TensorInfo& input : inputs) {
      report_.line("input:     {} {}", in_quotes(input.name), input);
    }
    std::vector<std::string> optional;
    for (const TensorInfo& input : optional_inputs) optional.push_back(input.name);
    if (!optional.empty()) report_.line("optional:  {}", first_names(optional));
    for (const TensorInfo& output : outputs) {
      report_.line("output:    {} {}", in_quotes(output.name), output);
      if (!output.classes.empty()) report_.line("classes:   {}", first_names(output.classes));
    }
    report_.line("operators: {}", numbers_text(metadata.operators));
    return {{"model", model_},
            {"metadata", metadata_json(metadata)},
            {"inputs", ports_json(inputs)},
            {"optional_inputs", ports_json(optional_inputs)},
            {"outputs", ports_json(outputs)},
            {"operators", metadata.operators}};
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
