#include "profile.hpp"

#include <algorithm>

#include "terminal.hpp"

namespace tenon::cli {
namespace {

constexpr int profile_runs = 9;
constexpr std::size_t slowest_shown = 10;

/// Each step with its median time.
std::vector<StepProfile> median_profile(Context& context, std::span<const ConstTensorView> inputs) {
  std::vector<StepProfile> steps = context.profile(inputs);
  std::vector<std::vector<double>> times(steps.size());
  for (int run = 0; run < profile_runs; ++run) {
    const std::vector<StepProfile> again = context.profile(inputs);
    // A model with random numbers may take another branch.
    if (again.size() != steps.size()) return steps;
    for (std::size_t i = 0; i < steps.size(); ++i) times[i].push_back(again[i].seconds);
  }
  for (std::size_t i = 0; i < steps.size(); ++i) {
    std::ranges::sort(times[i]);
    steps[i].seconds = times[i][profile_runs / 2];
  }
  return steps;
}

std::vector<StepProfile> slowest_first(std::vector<StepProfile> steps) {
  std::ranges::stable_sort(steps, std::greater(), &StepProfile::seconds);
  return steps;
}

std::vector<StepProfile> totals_by_kernel(const std::vector<StepProfile>& steps) {
  std::map<std::string, std::pair<StepProfile, int>> sums;
  for (const StepProfile& step : steps) {
    auto& [sum, count] = sums[step.kernel];
    sum = {step.kernel, formatted("({} step{})", count + 1, count == 0 ? "" : "s"),
           sum.seconds + step.seconds, sum.operations + step.operations, sum.bytes + step.bytes};
    ++count;
  }
  std::vector<StepProfile> totals;
  for (const auto& [kernel, sum] : sums) totals.push_back(sum.first);
  return slowest_first(totals);
}

class Tables {
 public:
  Tables(const MachineLimits& limits, const std::vector<StepProfile>& steps, const Report& report)
      : limits_(limits), report_(report) {
    for (const StepProfile& step : steps) total_ += step.seconds;
  }

  void print(const char* title, std::span<const StepProfile> steps) const {
    report_.line("\n{:>9} {:>6} {:>8} {:>7}  {:<16} {}", "time", "share", "GFLOP/s", "GB/s",
                 "of the limit", title);
    for (const StepProfile& step : steps) {
      const double seconds = std::max(step.seconds, 1e-9);
      const auto [limit, share] = nearest_limit(step);
      report_.line("{}", fitted_to_terminal(formatted(
                             "{:>9} {:5.1f}% {:8.1f} {:7.1f}  {:4.0f}% {:<10} {} {}",
                             duration_text(step.seconds), 100 * seconds / std::max(total_, seconds),
                             step.operations / seconds / 1e9, step.bytes / seconds / 1e9,
                             100 * share, limit, step.kernel, step.detail)));
    }
  }

  Json entries(const std::vector<StepProfile>& steps) const {
    Json all = Json::array();
    for (const StepProfile& step : steps) {
      const auto [limit, share] = nearest_limit(step);
      all.push_back({{"kernel", step.kernel},
                     {"detail", step.detail},
                     {"seconds", step.seconds},
                     {"operations", step.operations},
                     {"bytes", step.bytes},
                     {"limit", limit},
                     {"share_of_limit", share}});
    }
    return all;
  }

 private:
  /// A step's limit is the arithmetic peak or the copy rate, whichever would take it longer. A step
  /// whose data is in cache can pass the copy rate.
  std::pair<const char*, double> nearest_limit(const StepProfile& step) const {
    const double seconds = std::max(step.seconds, 1e-9);
    const double arithmetic = step.operations / seconds / limits_.operations_per_second;
    const double memory = step.bytes / seconds / limits_.bytes_per_second;
    return {arithmetic >= memory ? "arithmetic" : "memory", std::max(arithmetic, memory)};
  }

  MachineLimits limits_;
  const Report& report_;
  double total_ = 0;
};

}  // namespace

Json report_profile(Context& context, std::span<const ConstTensorView> inputs,
                    const Options& options, const Report& report) {
  const std::vector<StepProfile> steps = median_profile(context, inputs);
  const std::vector<StepProfile> kernels = totals_by_kernel(steps);
  const MachineLimits limits = measure_machine(options);
  report.line("limits:  {:.1f} GFLOP/s, {:.1f} GB/s", limits.operations_per_second / 1e9,
              limits.bytes_per_second / 1e9);
  const Tables tables(limits, steps, report);
  tables.print("kernel", kernels);
  const std::vector<StepProfile> slowest = slowest_first(steps);
  tables.print("slowest step", std::span(slowest).first(std::min(slowest_shown, slowest.size())));
  if (steps.size() > slowest_shown)
    report.line("--json lists all {} steps, in their order", steps.size());
  return {{"operations_per_second", limits.operations_per_second},
          {"bytes_per_second", limits.bytes_per_second},
          {"kernels", tables.entries(kernels)},
          {"steps", tables.entries(steps)}};
}

}  // namespace tenon::cli
