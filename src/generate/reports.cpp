#include "generate/reports.hpp"

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "ir/printer.hpp"
#include "passes/passes.hpp"

namespace tenon::generate {
namespace {

using Json = nlohmann::ordered_json;
using sample::Buffer;

constexpr int report_version = 1;

std::string document(const Json& content) {
  Json all{{"format_version", report_version}};
  all.update(content);
  return all.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

Json json_of(const Dims& dims) { return std::vector(dims.begin(), dims.end()); }

Json json_of(const ir::Graph& graph) {
  Json nodes = Json::array();
  for (const ir::Node& node : graph.nodes) {
    Json shape = Json::array();
    for (const ir::Size& size : node.type.shape)
      shape.push_back(size.is_constant() ? Json(size.constant_term()) : Json(to_string(size)));
    nodes.push_back({{"id", nodes.size()},
                     {"name", node.name},
                     {"primitive", ir::name_of(node.primitive)},
                     {"text", ir::to_string(node.primitive)},
                     {"operands", node.operands},
                     {"type", to_string(node.type.element)},
                     {"shape", shape},
                     {"constant", node.is_constant()}});
    if (const ir::Graph* body = node.body()) nodes.back()["body"] = json_of(*body);
  }
  return {{"inputs", graph.inputs}, {"outputs", graph.outputs}, {"nodes", nodes}};
}

Json json_of(const Agreement& agreement) {
  return {{"result", agreement.values > 0 ? "passed" : "inconclusive"},
          {"samples", agreement.samples},
          {"values_compared", agreement.values},
          {"largest_error", agreement.largest_error}};
}

Json passes_of(const Compilation& compilation) {
  Json list = Json::array();
  for (const passes::Pass& pass : passes::all_passes()) {
    const auto record =
        std::ranges::find(compilation.passes, std::string_view(pass.name), &PassRecord::name);
    const bool ran = record != compilation.passes.end();
    list.push_back({{"name", pass.name}, {"description", pass.description}, {"enabled", ran}});
    if (ran)
      list.back().update({{"changed", record->changed},
                          {"nodes_before", record->before},
                          {"nodes_after", record->after}});
  }
  return list;
}

/// The loops that do the work of several functions, and the nodes that no longer have one.
Json fusions_of(const Compilation& compilation) {
  std::set<std::string> names;
  Json loops = Json::array();
  for (const ir::Node& node : compilation.optimised.nodes) {
    if (node.is_constant()) continue;
    names.insert(node.name);
    const auto* map = node.as<ir::Map>();
    const auto is_function = [](const ir::Instruction& instruction) {
      return info(instruction.function).arity > 0;
    };
    if (map != nullptr && std::ranges::count_if(map->expression.instructions, is_function) > 1) {
      loops.push_back({{"node", node.name}, {"expression", to_string(map->expression)}});
    }
  }
  Json absorbed = Json::array();
  for (const ir::Node& node : compilation.stage.graph.nodes) {
    if (!node.is_constant() && names.insert(node.name).second) absorbed.push_back(node.name);
  }
  return {{"loops", loops}, {"absorbed_nodes", absorbed}};
}

Json schedule_of(const sample::Schedule& schedule) {
  Json streams = Json::array();
  for (const auto& [first, second, hidden, block] : schedule.streams) {
    streams.push_back({{"first", first}, {"second", second}, {"hidden", hidden}, {"block", block}});
  }
  Json statements = Json::array();
  for (const sample::Statement& statement : schedule.program.statements)
    statements.push_back(statement.name);
  Json lines = Json::array();
  const std::string text = to_string(schedule.program);
  for (size_t start = 0; start < text.size(); start = text.find('\n', start) + 1)
    lines.push_back(text.substr(start, text.find('\n', start) - start));
  return {{"order", schedule.is_depth_first ? "depth first" : "as in the model"},
          {"nodes", statements},
          {"streamed", streams},
          {"recomputed", schedule.recomputed},
          {"program", lines}};
}

Json storage_of(const sample::Program& program) {
  std::set<int> used;
  for (const sample::Statement& statement : program.statements) {
    for_each_access(statement,
                    [&](const sample::Access& access, bool) { used.insert(access.buffer); });
  }
  constexpr std::array arrays{"inputs", "outputs", "parameters", "workspace"};
  Json list = Json::array();
  for (const int i : used) {
    const Buffer& buffer = program.buffers[i];
    list.push_back({{"buffer", formatted("b{}", i)},
                    {"name", buffer.name},
                    {"array", buffer.literal ? "literal" : arrays[static_cast<int>(buffer.role)]},
                    {"offset", buffer.offset},
                    {"shape", json_of(buffer.shape)}});
  }
  return list;
}

}  // namespace

std::string weights_report(const Compilation& compilation, const std::string& name,
                           const std::map<std::string, std::string>& metadata) {
  Json tensors = Json::array();
  for (const Parameter& parameter : compilation.parameters) {
    const Buffer& buffer = compilation.program.buffers[parameter.buffer];
    double lowest = NAN;
    double highest = NAN;
    int64_t not_finite = 0;
    for (const double value : std::span(compilation.values).subspan(buffer.offset, buffer.size())) {
      not_finite += std::isfinite(value) ? 0 : 1;
      lowest = std::isfinite(value) ? std::fmin(lowest, value) : lowest;
      highest = std::isfinite(value) ? std::fmax(highest, value) : highest;
    }
    tensors.push_back({{"name", parameter.name},
                       {"source", buffer.name},
                       {"type", parameter.type},
                       {"shape", Json::parse(parameter.shape)},
                       {"offset", buffer.offset},
                       {"minimum", lowest},
                       {"maximum", highest},
                       {"not_finite", not_finite}});
  }
  return document({{"name", name},
                   {"metadata", metadata},
                   {"parameters", compilation.values.size()},
                   {"tensors", tensors}});
}

std::string graph_report(const Compilation& compilation) {
  return document(json_of(compilation.optimised));
}

std::string optimisation_report(const Compilation& compilation, const Request& request,
                                const Summary& summary) {
  const sample::Schedule& schedule = compilation.levels[request.workspace_level - 1];
  Json levels = Json::array();
  for (const auto& [bytes, operations] : summary.levels) {
    levels.push_back(
        {{"level", levels.size() + 1}, {"workspace_bytes", bytes}, {"operations", operations}});
  }
  Json verification;
  if (request.verifies)
    (verification = json_of(summary.verification))["target"] = summary.verified_target;
  return document({{"name", request.name},
                   {"target", request.target},
                   {"scalar", compilation.is_double ? "double" : "float"},
                   {"passes", passes_of(compilation)},
                   {"fused", fusions_of(compilation)},
                   {"workspace_level", request.workspace_level},
                   {"levels", levels},
                   {"schedule", schedule_of(schedule)},
                   {"storage", storage_of(schedule.program)},
                   {"self_check", json_of(summary.self_check)},
                   {"verification", verification}});
}

}  // namespace tenon::generate
