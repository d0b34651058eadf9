#include "page.hpp"

#include "help.hpp"
#include "system/write_file.hpp"

namespace tenon::cli {
namespace {

// A long recurrence traces a million steps, which no screen could tell apart.
constexpr std::size_t most_tasks = 20'000;

Json plan_json(const Engine& engine) {
  const PlanSummary plan = engine.plan();
  Json nodes = Json::array();
  for (const NodeSummary& node : engine.graph()) {
    nodes.push_back({{"name", node.name},
                     {"operation", node.operation},
                     {"text", node.text},
                     {"type", node.type},
                     {"formula", node.formula},
                     {"is_fusion", node.is_fusion},
                     {"operands", node.operands}});
  }
  return {{"fused", plan.fused},
          {"steps", plan.steps},
          {"pending", plan.pending},
          {"host_steps", plan.host_steps},
          {"nodes", nodes}};
}

/// With no "<" in it, nothing can end the script element that holds it.
std::string script_text(const Json& report) {
  std::string text;
  for (const char letter : report.dump(-1, ' ', false, Json::error_handler_t::replace)) {
    letter == '<' ? text += "\\u003c" : text += letter;
  }
  return text;
}

std::string page_of(const Json& report) {
  std::string page(resource("page.html"));
  const auto fill = [&](const std::string& slot, std::string_view content) {
    page.replace(page.find("@" + slot + "@"), slot.size() + 2, content);
  };
  fill("page.css", resource("page.css"));
  fill("page.js", resource("page.js"));
  // Last, so that a model's text is never searched for slots.
  fill("report", script_text(report));
  return page;
}

}  // namespace

void Page::declare(Arguments& arguments) {
  arguments.optional("--html", file_, "Writes a page with the graph, the steps and the start-up");
}

Options Page::with_trace(Options options) const {
  options.trace = options.trace || file_.has_value();
  return options;
}

void Page::record_start(const Engine& engine) {
  if (!file_) return;
  engine.wait_until_prepared();
  std::map<std::string, double> milestones = engine.stats().seconds;
  milestones.erase("processor");
  Json tasks = Json::array();
  tasks.push_back({{"name", "parse and compile"},
                   {"lane", "load"},
                   {"start", 0},
                   {"seconds", milestones["loaded"]}});
  const Json trace = Json::parse(engine.trace());
  for (const Json& event : trace["traceEvents"]) {
    if (tasks.size() == most_tasks) break;
    tasks.push_back({{"name", event["name"]},
                     {"lane", formatted("{}, thread {}", event["cat"].get<std::string>(),
                                        event["tid"].get<int>())},
                     {"start", event["ts"].get<double>() / 1e6},
                     {"seconds", event["dur"].get<double>() / 1e6}});
  }
  startup_ = {{"tasks", tasks}, {"milestones", milestones}};
}

void Page::add_fact(const std::string& term, const std::string& text) {
  facts_.push_back({term, text});
}

void Page::write(const std::string& model, const Engine& engine) const {
  if (!file_) return;
  Json facts = Json::array();
  for (const TensorInfo& input : engine.inputs()) {
    facts.push_back(Json::array({"input", formatted("{} {}", input.name, input)}));
  }
  for (const TensorInfo& output : engine.outputs()) {
    facts.push_back(Json::array({"output", formatted("{} {}", output.name, output)}));
  }
  facts.push_back(Json::array({"device", engine.device()}));
  for (const auto& fact : facts_) facts.push_back(fact);
  const Json report{{"format_version", 1}, {"model", model},  {"facts", facts},
                    {"startup", startup_}, {"times", times_}, {"plan", plan_json(engine)}};
  try {
    write_file(*file_, {page_of(report)});
  } catch (const Error& error) {
    throw error.at(printable(*file_));
  }
}

}  // namespace tenon::cli
