// tenon validate-weights: the checks that a generated class makes when it loads a file.
#include "generate/generator.hpp"
#include "report.hpp"

namespace tenon::cli {
namespace {

class ValidateWeights {
 public:
  void declare(Arguments& arguments) {
    arguments.required("FILE", weights_, "The Safetensors file");
    arguments.optional("--header", header_, "Also check that this generated header takes it");
    report_.declare(arguments);
  }

  Status run() const {
    const std::int64_t tensors = generate::validate_weights(weights_, header_);
    report_.line("{}: {} tensors, intact{}", printable(weights_), tensors,
                 header_.empty() ? "" : " and right for " + printable(header_));
    report_.document({{"file", weights_}, {"tensors", tensors}});
    return Status::success;
  }

 private:
  std::string weights_;
  std::string header_;
  Report report_;
};

}  // namespace

Action declare_validate_weights(Arguments& arguments) {
  return action_of<ValidateWeights>(arguments);
}

}  // namespace tenon::cli
