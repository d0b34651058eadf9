#include "lowering/survey.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "lowering/dry_lowering.hpp"

namespace tenon::lowering {
namespace {

using Kind = Outcome::Kind;

// If symbolic sizes leave a node's outcome in doubt, the model is lowered again with all free sizes
// at each of these: typical batches, channel counts and image sides.
constexpr std::array<int64_t, 5> trial_sizes{1, 2, 3, 32, 224};

/// A line for each reason, at the first place that has it.
class Lines {
 public:
  void add(const Outcome& outcome) {
    const auto [known, is_new] = positions_.try_emplace(outcome.reason, lines_.size());
    if (is_new) {
      lines_.push_back({outcome.place.empty()
                            ? outcome.reason
                            : formatted("{}: {}", outcome.place, outcome.reason)});
    } else {
      ++lines_[known->second].others;
    }
  }

  std::vector<std::string> texts() const {
    std::vector<std::string> all;
    all.reserve(lines_.size());
    for (const auto& [text, others] : lines_)
      all.push_back(others == 0 ? text : formatted("{} (and {} more)", text, others));
    return all;
  }

 private:
  struct Line {
    std::string text;
    int others = 0;
  };

  std::vector<Line> lines_;
  std::map<std::string, size_t> positions_;
};

bool has_free_sizes(const onnx::Model& model) {
  return std::ranges::any_of(model.graph.inputs, [](const onnx::ValueInfo& input) {
    return input.shape &&
           std::ranges::any_of(*input.shape, [](const auto& axis) { return !axis.size; });
  });
}

/// Combines a node's outcome under symbolic sizes with its outcomes at the trial sizes. A failure
/// that might come from a guess is dropped if any trial succeeds. A failure that only the trials
/// show counts if all of them give the same reason.
Outcome combine_with_trials(const Outcome& symbolic, const std::vector<Outcome>& trials) {
  if (symbolic.kind == Kind::lowered || symbolic.is_certain) return symbolic;
  if (std::ranges::count(trials, Kind::lowered, &Outcome::kind) > 0) return {Kind::lowered};
  if (symbolic.kind == Kind::failed) return symbolic;
  for (const Outcome& trial : trials) {
    if (trial.kind != Kind::failed) continue;
    if (std::ranges::count(trials, trial.reason, &Outcome::reason) == std::ssize(trial_sizes))
      return trial;
    return {Kind::waits, trial.place,
            formatted("it takes none of the sizes that were tried: {}", trial.reason)};
  }
  return symbolic;
}

}  // namespace

Findings survey(const onnx::Model& model, const std::map<std::string, int64_t>& dims) {
  const Outcomes symbolic = lower_dry(model, dims, std::nullopt);
  const auto is_in_doubt = [](const auto& entry) {
    const Outcome& outcome = entry.second;
    return outcome.kind == Kind::waits || (outcome.kind == Kind::failed && !outcome.is_certain);
  };
  std::vector<Outcomes> trials;
  if (has_free_sizes(model) && std::ranges::any_of(symbolic.of, is_in_doubt)) {
    for (const int64_t size : trial_sizes) trials.push_back(lower_dry(model, dims, size));
  }

  Lines obstacles;
  Lines unchecked;
  std::vector<std::string> skipped;
  for (const void* subject : symbolic.order) {
    std::vector<Outcome> others;
    for (const Outcomes& trial : trials) {
      if (trial.of.contains(subject)) others.push_back(trial.of.at(subject));
    }
    const Outcome outcome = combine_with_trials(symbolic.of.at(subject), others);
    if (outcome.kind == Kind::failed) obstacles.add(outcome);
    if (outcome.kind == Kind::waits) unchecked.add(outcome);
    if (outcome.kind == Kind::skipped) skipped.push_back(outcome.place);
  }
  Findings findings{obstacles.texts(), unchecked.texts()};
  if (!skipped.empty()) {
    findings.unchecked.push_back(
        formatted("{}{}: the types and shapes of the operands, which are not known", skipped[0],
                  skipped.size() > 1 ? formatted(" and {} more", skipped.size() - 1) : ""));
  }
  return findings;
}

}  // namespace tenon::lowering
