// tenon run: runs a model on data files, and shows, compares or saves its outputs.
#include "base/scalar.hpp"
#include "comparison.hpp"
#include "data_files.hpp"
#include "formats/tensor_file.hpp"
#include "report.hpp"

namespace tenon::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t shown_values = 8;

std::string first_values_text(const Tensor& tensor) {
  std::vector<std::string> values;
  for (std::int64_t i = 0; i < std::min(tensor.size(), shown_values); ++i) {
    values.push_back(element_text(tensor, i));
  }
  if (tensor.size() > shown_values) values.emplace_back("...");
  return joined(values);
}

/// JSON has no NaN or infinity, so those are strings.
Json first_values_json(const Tensor& tensor) {
  Json values = Json::array();
  for (std::int64_t i = 0; i < std::min(tensor.size(), shown_values); ++i) {
    const std::string text = element_text(tensor, i);
    values.push_back(Json::accept(text) ? Json::parse(text) : Json(text));
  }
  return values;
}

/// Throws if a target is a source, or another target.
void protect_files(Assignments sources, const Assignments& targets) {
  for (const auto& target : targets) {
    if (!target) continue;
    for (const auto& source : sources) {
      if (source && fs::weakly_canonical(fs::absolute(*source)) ==
                        fs::weakly_canonical(fs::absolute(*target))) {
        fail_input("{}: --output would overwrite a file that this run uses", printable(*target));
      }
    }
    sources.push_back(target);
  }
}

class Run {
 public:
  void declare(Arguments& arguments) {
    arguments.required("MODEL", model_, "The ONNX file");
    arguments.optional("INPUT", input_, "The input: .f32, .npy or .pb");
    arguments.optional("EXPECTED", expectation_, "The expected output");
    arguments.optional("--input", inputs_, "NAME=FILE, once for each of several inputs");
    arguments.optional("--expected", expectations_, "NAME=FILE, for any of several outputs");
    arguments.optional("--output", targets_, "FILE or NAME=FILE, where an output is saved");
    tolerance_.declare(arguments);
    arguments.engine_options(options_);
    report_.declare(arguments);
  }

  Status run() {
    const Engine engine(model_, options_);
    const std::vector<TensorInfo>& outputs = engine.outputs();
    if (input_) inputs_.push_back(*input_);
    if (expectation_) expectations_.push_back(*expectation_);
    const Assignments inputs = assign(inputs_, engine.inputs(), "input", "--input");
    const Assignments expected = assign(expectations_, outputs, "output", "--expected");
    const Assignments targets = assign(targets_, outputs, "output", "--output");
    Assignments sources = inputs;
    sources.insert(sources.end(), expected.begin(), expected.end());
    sources.emplace_back(model_);
    protect_files(sources, targets);

    const std::vector<Tensor> results = compute(engine, inputs);
    // Everything that can be refused comes before the first file is written.
    std::vector<std::optional<Comparison>> comparisons(results.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (targets[i]) formats::expect_writable(*targets[i], results[i].type());
      if (!expected[i]) continue;
      comparisons[i] = compare(results[i], read_expected(*expected[i], results[i]), tolerance_);
    }
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (targets[i]) formats::write_tensor(*targets[i], results[i], outputs[i].name);
    }

    report_.line("device: {}", engine.device());
    Json document{{"device", engine.device()}, {"outputs", Json::array()}};
    bool matches = true;
    for (std::size_t i = 0; i < results.size(); ++i) {
      document["outputs"].push_back(describe(outputs[i].name, results[i], comparisons[i]));
      matches = matches && (!comparisons[i] || comparisons[i]->matches());
    }
    if (!expectations_.empty()) {
      report_.line("result: {}", matches ? "match" : "MISMATCH");
      document["matches"] = matches;
    }
    report_.document(document);
    return matches ? Status::success : Status::differs;
  }

 private:
  std::vector<Tensor> compute(const Engine& engine, const Assignments& files) const {
    std::vector<Tensor> inputs;
    for (std::size_t i = 0; i < files.size(); ++i) {
      const TensorInfo& info = engine.inputs()[i];
      if (!files[i]) {
        fail_input("input {} ({}) is missing; give it with --input NAME=FILE", in_quotes(info.name),
                   info);
      }
      inputs.push_back(read_input(*files[i], info));
    }
    try {
      return engine.run(std::vector<ConstTensorView>(inputs.begin(), inputs.end()));
    } catch (const Error& error) {
      const bool blames_file = error.kind() == ErrorKind::invalid_input && files.size() == 1;
      throw blames_file ? error.at(printable(*files[0])) : error;
    }
  }

  /// Prints an output, and returns the same as JSON.
  Json describe(const std::string& name, const Tensor& result,
                const std::optional<Comparison>& comparison) const {
    report_.line("output {}: {}{} = [{}]", in_quotes(name), result.type(), result.shape(),
                 first_values_text(result));
    Json entry{{"name", name},
               {"type", to_string(result.type())},
               {"shape", std::vector<std::int64_t>(result.shape().begin(), result.shape().end())},
               {"first_values", first_values_json(result)}};
    if (!comparison) return entry;
    report_.line("  largest absolute error: {:.3g}", comparison->largest_error);
    entry["largest_error"] = comparison->largest_error;
    entry["matches"] = comparison->matches();
    if (comparison->matches()) return entry;
    report_.line("  {}", comparison->difference);
    entry["difference"] = comparison->difference;
    return entry;
  }

  std::string model_;
  std::optional<std::string> input_;
  std::optional<std::string> expectation_;
  std::vector<std::string> inputs_;
  std::vector<std::string> expectations_;
  std::vector<std::string> targets_;
  Tolerance tolerance_;
  Options options_;
  Report report_;
};

}  // namespace

Action declare_run(Arguments& arguments) { return action_of<Run>(arguments); }

}  // namespace tenon::cli
