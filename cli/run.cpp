// tenon run: runs a model on data files, and shows, compares or saves its outputs.
#include "ranks.hpp"
#include "result.hpp"
#include "saved_outputs.hpp"
#include "start_report.hpp"
#include "time_limit.hpp"

namespace tenon::cli {
namespace {

std::string columns_text(const formats::Cells& names) {
  constexpr std::size_t most_shown = 64;
  std::string text;
  for (std::size_t i = 0; i < std::min(names.size(), most_shown); ++i) {
    text += (i == 0 ? ": " : ", ") + in_quotes(names[i]);
  }
  return names.size() > most_shown ? text + ", ..." : text;
}

class Run {
 public:
  void declare(Arguments& arguments) {
    arguments.required("MODEL", model_, "The ONNX file");
    arguments.optional(
        "INPUT", input_,
        "The input: .npy, .npz, .csv, .tsv, .txt, .dat, .f32, .pb, or - for standard input");
    arguments.optional("EXPECTED", expectation_, "The expected output");
    arguments.optional("--input", inputs_, "NAME=FILE, once for each of several inputs");
    arguments.optional("--expected", expectations_, "NAME=FILE, for any of several outputs");
    arguments.optional("--output", targets_,
                       "FILE or NAME=FILE, where an output is saved; - is standard output");
    file_options_.declare(arguments);
    tolerance_.declare(arguments);
    arguments.engine_options(options_);
    start_.declare(arguments);
    report_.declare(arguments);
  }

  Status run() {
    if (input_) inputs_.push_back(*input_);
    const auto is_standard = [](const std::string& target) {
      return target == "-" || target.ends_with("=-");
    };
    if (std::ranges::any_of(targets_, is_standard)) report_to_standard_error();
    const auto open = [&](const Engine& engine) {
      require_file_types(engine, model_, true);
      return Batch(engine, input_files(engine), file_options_);
    };
    const std::string files = joined(std::array{model_, joined(inputs_), joined(targets_)});
    ranks_ = find_ranks();
    time_limit_.emplace(options_.timeout, model_, report_);
    const std::optional<Engine> engine =
        ranks_->begin(model_, start_.with_trace(options_), files, open);
    return engine ? lead(*engine) : Status::success;
  }

 private:
  PortFiles input_files(const Engine& engine) const {
    return assign(inputs_, engine.inputs(), "input", "--input", engine.optional_inputs());
  }

  Status lead(const Engine& engine) {
    require_file_types(engine, model_, true);
    const std::vector<TensorInfo>& outputs = engine.outputs();
    if (expectation_) expectations_.push_back(*expectation_);
    const PortFiles inputs = input_files(engine);
    const PortFiles expected = assign(expectations_, outputs, "output", "--expected");
    SavedOutputs saved(assign(targets_, outputs, "output", "--output").paths, outputs);
    Assignments used = inputs.paths;
    used.insert(used.end(), expected.paths.begin(), expected.paths.end());
    used.emplace_back(model_);
    const Assignments targets = saved.paths();
    protect_files(used, targets, "--output");
    used.insert(used.end(), targets.begin(), targets.end());
    protect_files(used, {start_.trace_file()}, "--trace");

    file_options_.shows_progress = !report_.is_quiet();
    Batch batch(engine, inputs, file_options_);
    std::vector<Result> results = compute(batch, expected, saved);
    for (Result& result : results) result.finish();
    saved.finish();
    // Writing a trace can fail too.
    const Json stats = start_.finish(engine);
    time_limit_.reset();
    saved.publish();

    report_.line("device: {}", engine.device());
    Json document{{"device", engine.device()}, {"inputs", describe_inputs(batch)}};
    for (const Result& result : results) document["outputs"].push_back(result.describe(report_));
    const bool matches = std::ranges::all_of(results, &Result::matches);
    if (!expectations_.empty()) {
      report_.line("result: {}", matches ? "match" : "MISMATCH");
      document["matches"] = matches;
    }
    document["stats"] = stats;
    report_.document(document);
    return matches ? Status::success : Status::differs;
  }

  std::vector<Result> compute(Batch& batch, const PortFiles& expected, SavedOutputs& saved) const {
    std::vector<Result> results;
    Progress progress("running", !report_.is_quiet());
    // An empty batch runs too, for the shapes of its outputs.
    for (std::int64_t first = 0; first == 0 || first < batch.samples();
         first += batch.slice_samples()) {
      const std::int64_t count = std::min(batch.slice_samples(), batch.samples() - first);
      const std::vector<Tensor> slices = ranks_->run(batch, first, count);
      if (first == 0) results = begin_results(batch, slices, expected, saved);
      for (std::size_t i = 0; i < slices.size(); ++i) results[i].append(slices[i]);
      saved.append(slices);
      if (first + count < batch.samples()) progress.show(first + count, batch.samples());
    }
    return results;
  }

  std::vector<Result> begin_results(const Batch& batch, const std::vector<Tensor>& first_slices,
                                    const PortFiles& expected, SavedOutputs& saved) const {
    std::vector<formats::Batched> outputs;
    std::vector<Result> results;
    for (std::size_t i = 0; i < first_slices.size(); ++i) {
      const formats::Batched& output = outputs.emplace_back(batch.whole_output(i, first_slices[i]));
      Result& result = results.emplace_back(output);
      if (!expected.paths[i]) continue;
      const std::int64_t rows = formats::row_count(first_slices[i].shape(), output.axis);
      result.compare_with(open_expected(expected, i, output, file_options_), tolerance_, rows);
    }
    saved.begin(outputs);
    return results;
  }

  /// Says where each table was found and which columns were taken, so that a misreading shows.
  Json describe_inputs(const Batch& batch) const {
    Json entries = Json::array();
    for (const auto& [port, info, file, has_many] : batch.files()) {
      const std::vector<std::int64_t> shape(file.shape().begin(), file.shape().end());
      Json& entry = entries.emplace_back(Json{{"name", info.name}, {"shape", shape}});
      if (file.format() != formats::Format::csv) continue;
      const formats::CsvLayout& table = file.layout();
      const formats::Cells names = table.names();
      report_.line("input {}: {}{} from line {}, column {}{}", in_quotes(info.name), file.type(),
                   file.shape(), table.first_line, table.columns[0] + 1, columns_text(names));
      entry.update({{"first_line", table.first_line}, {"first_column", table.columns[0] + 1}});
      if (!names.empty()) entry["columns"] = names;
    }
    return entries;
  }

  std::string model_;
  std::optional<std::string> input_;
  std::optional<std::string> expectation_;
  std::vector<std::string> inputs_;
  std::vector<std::string> expectations_;
  std::vector<std::string> targets_;
  FileOptions file_options_;
  Tolerance tolerance_;
  Options options_;
  StartReport start_;
  Report report_;
  std::unique_ptr<Ranks> ranks_;
  std::optional<TimeLimit> time_limit_;
};

}  // namespace

Action declare_run(Arguments& arguments) { return action_of<Run>(arguments); }

}  // namespace tenon::cli
