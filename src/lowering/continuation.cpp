// Where lowering starts, and how its state moves on.
#include <set>

#include "base/spelling.hpp"
#include "lowering/limit_checks.hpp"
#include "lowering/stage.hpp"
#include "lowering/support.hpp"

namespace tenon::lowering {

void Continuation::push_frame(std::shared_ptr<const Scope> scope, std::vector<Key> results) {
  check_depth(model->limits, outer_depth + std::ssize(frames));
  check_key_count();
  frames.push_back({std::move(scope), 0, std::move(results)});
}

void Continuation::bind_fresh(Key key, onnx::ValueInfo declared) {
  bindings[key] = Fresh{slot_count++, std::move(declared)};
}

void Continuation::check_key_count() const {
  // Keys are ints, and this leaves room for those of one more graph.
  constexpr Key most_keys = 1'000'000'000;
  if (key_count > most_keys) fail_unsupported("it expands to too many values");
}

bool Continuation::is_still_needed(Key key) const {
  return std::ranges::count(findings, key) > 0 ||
         std::ranges::any_of(frames, [&](const Frame& frame) {
           return frame.scope->is_read_from(frame.next_node, key);
         });
}

Continuation begin_lowering(std::shared_ptr<const onnx::Model> model,
                            const std::map<std::string, int64_t>& dims) {
  if (const auto obstacles = list_unsupported(*model); !obstacles.empty()) {
    fail_unsupported("{}", joined(obstacles, "; "));
  }
  check_declarations(*model);
  Continuation state{.model = std::move(model)};
  const onnx::Graph& graph = state.model->graph;
  const auto scope = std::make_shared<Scope>(graph, nullptr, state.model->opsets,
                                             onnx::Attributes(), state.key_count);
  state.push_frame(scope, {});

  std::set<std::string> names;
  for (onnx::ValueInfo input : graph.inputs) {
    for (size_t axis = 0; input.shape && axis < input.shape->size(); ++axis) {
      onnx::Dimension& dimension = (*input.shape)[axis];
      if (dimension.size) continue;
      const std::string name = dimension_name(dimension.name, input.name, axis);
      names.insert(printable(name));
      if (const auto given = dims.find(name); given != dims.end()) dimension.size = given->second;
    }
    state.bind_fresh(scope->key_of(input.name), input);
  }
  for (const auto& [name, size] : dims) {
    if (!names.contains(printable(name))) {
      fail_input("no input has a dimension {}{}; the free ones are [{}]", in_quotes(name),
                 suggestion(name, {names.begin(), names.end()}), joined(names));
    }
    if (size < 0) fail_input("the dimension {} cannot be {}", in_quotes(name), size);
  }
  return state;
}

}  // namespace tenon::lowering
