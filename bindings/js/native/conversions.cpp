#include "conversions.hpp"

#include "base/limits.hpp"
#include "base/text.hpp"

namespace tenon::js {
namespace {

template <class Item, class Describe>
Json list_of(const std::vector<Item>& items, Describe describe_item) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(describe_item(item));
  return list;
}

Json describe_axis(const Dimension& axis) {
  if (axis.size) return *axis.size;
  return axis.name.empty() ? Json() : Json(axis.name);
}

Json describe_tensor(const TensorInfo& info) {
  Json entry{{"name", info.name},
             {"dtype", info.type == ElementType::undefined ? Json() : Json(to_string(info.type))},
             {"shape", info.shape ? list_of(*info.shape, describe_axis) : Json()}};
  if (!info.classes.empty()) entry["classes"] = info.classes;
  return entry;
}

Json describe_metadata(const Metadata& metadata) {
  return {{"irVersion", metadata.ir_version},       {"modelVersion", metadata.model_version},
          {"producerName", metadata.producer_name}, {"producerVersion", metadata.producer_version},
          {"graphName", metadata.graph_name},       {"domain", metadata.domain},
          {"description", metadata.description},    {"opsets", metadata.opsets},
          {"properties", metadata.properties},      {"operators", metadata.operators}};
}

}  // namespace

Options options_from(const Json& given) {
  Options options{.background = false};
  const auto take = [&](const char* name, auto& field) { field = given.value(name, field); };
  take("device", options.device);
  take("precision", options.precision);
  take("dims", options.dims);
  take("disabledPasses", options.disabled_passes);
  take("outputs", options.outputs);
  take("overrides", options.overrides);
  take("derive", options.derive);
  take("trace", options.trace);
  take("tuning", options.tuning);
  for (const auto& [name, value] : given.value("limits", std::map<std::string, std::int64_t>()))
    set_limit(options.limits, name, value);
  if (given.contains("timeout")) options.timeout = given["timeout"].get<double>();
  if (given.contains("seed")) options.seed = given["seed"].get<std::uint64_t>();
  if (given.contains("memoryBudget"))
    options.memory_budget =
        std::min<std::uint64_t>(given["memoryBudget"].get<std::uint64_t>(), PTRDIFF_MAX);
  return options;
}

void require_numbers(const Engine& engine) {
  for (const auto* ports : {&engine.inputs(), &engine.outputs()}) {
    for (const TensorInfo& port : *ports) {
      if (port.needs_values())
        fail_unsupported("{} is {}, which is unsupported in JavaScript", in_quotes(port.name),
                         port);
    }
  }
}

Json describe(const Engine& engine) {
  return {{"inputs", list_of(engine.inputs(), describe_tensor)},
          {"optionalInputs", list_of(engine.optional_inputs(), describe_tensor)},
          {"outputs", list_of(engine.outputs(), describe_tensor)},
          {"metadata", describe_metadata(engine.metadata())},
          {"device", engine.device()}};
}

Json describe(const PlanSummary& plan) {
  return {{"fused", plan.fused},
          {"steps", plan.steps},
          {"graph", plan.graph},
          {"pending", plan.pending}};
}

Json describe(const Stats& stats) {
  return {{"seconds", stats.seconds},          {"bytes", stats.bytes},   {"counts", stats.counts},
          {"unreadBytes", stats.unread_bytes}, {"tuning", stats.tuning}, {"notes", stats.notes}};
}

Json describe(const std::vector<StepProfile>& steps) {
  return list_of(steps, [](const StepProfile& step) {
    return Json{{"kernel", step.kernel},
                {"detail", step.detail},
                {"seconds", step.seconds},
                {"operations", step.operations},
                {"bytes", step.bytes}};
  });
}

}  // namespace tenon::js
