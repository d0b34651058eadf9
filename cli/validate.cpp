// tenon validate: everything that keeps a model from running, in one list.
#include "generate/generator.hpp"
#include "report.hpp"

namespace tenon::cli {
namespace {

class Validate {
 public:
  void declare(Arguments& arguments) {
    arguments.required("MODEL", model_, "The ONNX file");
    arguments.optional("--target", target_,
                       "What should run it: cpu, or a header for kokkos or cpp");
    arguments.engine_options(options_);
    report_.declare(arguments);
  }

  Status run() {
    const std::string target = target_.value_or(options_.device);
    const auto [obstacles, unchecked] = examine_for(target);
    for (const std::string& obstacle : obstacles) report_.line("{}", obstacle);
    for (const std::string& part : unchecked) report_.line("not checked: {}", part);
    report_.document({{"model", model_},
                      {"target", target},
                      {"obstacles", obstacles},
                      {"unchecked", unchecked}});
    if (!obstacles.empty()) {
      fail_unsupported("{}: {} obstacle{} for the target {}", printable(model_), obstacles.size(),
                       obstacles.size() == 1 ? "" : "s", printable(target));
    }
    report_.line("{}: no obstacles for the target {}{}", printable(model_), target,
                 unchecked.empty() ? "" : ", as far as can be known without data");
    return Status::success;
  }

 private:
  Validation examine_for(const std::string& target) {
    if (generate::is_target(target)) return {generate::list_obstacles(model_, options_)};
    options_.device = target;
    return examine(model_, options_);
  }

  std::string model_;
  std::optional<std::string> target_;
  Options options_;
  Report report_;
};

}  // namespace

Action declare_validate(Arguments& arguments) { return action_of<Validate>(arguments); }

}  // namespace tenon::cli
