#include "sample/stages.hpp"

#include <map>

#include "sample/uses.hpp"
#include "sample/vector_layers.hpp"

namespace tenon::sample {
namespace {

using Role = Buffer::Role;

/// What a further stage costs, counted in values that are handed over.
constexpr int64_t cut_overhead = 64;

/// Of each sample. Nothing if a buffer is written on both sides of the cut.
std::optional<int64_t> values_across(const Program& program, const std::vector<Uses>& uses,
                                     int cut) {
  int64_t values = 0;
  for (size_t buffer = 0; buffer < uses.size(); ++buffer) {
    const auto& [writers, readers] = uses[buffer];
    if (writers.empty() || writers.front() >= cut) continue;
    if (writers.back() >= cut) return std::nullopt;
    if (!readers.empty() && readers.back() >= cut) values += program.buffers[buffer].size();
  }
  return values;
}

BatchAxis batch_axis_of(const Program& program, int buffer) {
  const bool is_input = program.buffers[buffer].role == Role::input;
  return std::ranges::find(is_input ? program.inputs : program.outputs, buffer, &Port::buffer)
      ->batch;
}

}  // namespace

Stage stage_of(const Program& whole, int first, int end, ElementType scalar) {
  Stage stage{first, end, {}, {}};
  Program& program = stage.program;
  program.samples = whole.samples;
  program.statements.assign(whole.statements.begin() + first, whole.statements.begin() + end);
  std::map<int, int> places;
  for (const Statement& statement : program.statements)
    for_each_access(statement, [&](const Access& access, bool) { places[access.buffer]; });

  const std::vector<Uses> uses = find_uses(whole);
  std::vector<int> output_origins;
  for (auto& [origin, place] : places) {
    place = static_cast<int>(program.buffers.size());
    Buffer& buffer = program.buffers.emplace_back(whole.buffers[origin]);
    const auto& [writers, readers] = uses[origin];
    const bool is_taken = buffer.role == Role::input || (!writers.empty() && writers[0] < first);
    const bool is_left = buffer.role == Role::output ||
                         (!writers.empty() && !readers.empty() && readers.back() >= end);
    if (!is_taken && !is_left) continue;
    const bool is_local = buffer.role == Role::local;
    if (is_local) buffer.shape = {1, buffer.size()};
    buffer.type = scalar;
    buffer.role = is_taken ? Role::input : Role::output;
    std::vector<Port>& ports = is_taken ? program.inputs : program.outputs;
    buffer.source = static_cast<int>(ports.size());
    ports.push_back({place, is_local ? BatchAxis{0} : batch_axis_of(whole, origin)});
    (is_taken ? stage.origins : output_origins).push_back(origin);
  }
  stage.origins.insert(stage.origins.end(), output_origins.begin(), output_origins.end());
  for (Statement& statement : program.statements)
    for_each_access(statement,
                    [&](Access& access, bool) { access.buffer = places[access.buffer]; });
  return stage;
}

std::optional<int> middle_cut(const Program& whole, int first, int end) {
  const std::vector<Uses> uses = find_uses(whole);
  std::optional<int> best;
  double least_cost = 0;
  for (int cut = first + 1; cut < end; ++cut) {
    if (!as_vector_layer(whole, whole.statements[cut])) continue;
    const std::optional<int64_t> values = values_across(whole, uses, cut);
    if (!values) continue;
    const double lopsidedness = std::abs(first + end - 2.0 * cut) / (end - first);
    const double cost = static_cast<double>(*values + cut_overhead) / (1 - lopsidedness);
    if (best && cost >= least_cost) continue;
    best = cut;
    least_cost = cost;
  }
  return best;
}

}  // namespace tenon::sample
