// tenon test: checks folders that hold model.onnx and test_data_set_N/{input,output}_N.pb.
#include <limits>
#include <set>

#include "comparison.hpp"
#include "formats/tensor_file.hpp"
#include "onnx/tensor_reader.hpp"
#include "open_files.hpp"
#include "system/byte_source.hpp"
#include "time_limit.hpp"

namespace tenon::cli {
namespace {

namespace fs = std::filesystem;

std::set<fs::path> data_sets_in(const fs::path& folder) {
  std::set<fs::path> sets;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename().string().starts_with("test_data_set_")) sets.insert(entry.path());
  }
  if (sets.empty()) fail_input("{}: there is no test_data_set_0 in it", printable(folder.string()));
  return sets;
}

/// Reads a whole TensorProto, which may hold strings.
formats::TensorFile read_proto(const fs::path& path) try {
  const std::string bytes = read_file(path.string());
  const auto [name, stored] = onnx::TensorReader(nullptr, nullptr, {}).read(onnx::Message(bytes));
  if (!is_supported(stored->type()) && stored->type() != ElementType::text)
    fail_unsupported("the element type {} is unsupported", stored->type());
  return {stored->read(), name};
} catch (const Error& error) {
  throw error.at(printable(path.string()));
}

/// input_0.pb, input_1.pb and so on: the `fewest` that must be there, and any that follow.
std::vector<formats::TensorFile> read_files(const fs::path& set, const char* role,
                                            std::size_t fewest, std::size_t most) {
  const auto path = [&](std::size_t i) { return set / formatted("{}_{}.pb", role, i); };
  if (fs::exists(path(most)))
    fail_input("{}: the model has only {} {}s", printable(path(most).string()), most, role);
  std::vector<formats::TensorFile> files;
  while (files.size() < fewest || fs::exists(path(files.size())))
    files.push_back(read_proto(path(files.size())));
  return files;
}

using Names = std::vector<std::string>;
using NamedTensors = std::map<std::string, Tensor>;

Names names_of(const std::vector<TensorInfo>& ports) {
  Names names;
  for (const TensorInfo& port : ports) names.push_back(port.name);
  return names;
}

/// Nothing unless the files are named after all the `required` ports, and else only `optional`
/// ones.
std::optional<NamedTensors> by_name(const std::vector<formats::TensorFile>& files,
                                    const Names& required, const Names& optional = {}) {
  NamedTensors named;
  for (const auto& [tensor, name] : files) named[name] = tensor;
  const auto is_given = [&](const std::string& name) { return named.contains(name); };
  const bool are_ports =
      std::ranges::all_of(required, is_given) &&
      std::ssize(required) + std::ranges::count_if(optional, is_given) == std::ssize(files);
  return are_ports ? std::optional(named) : std::nullopt;
}

NamedTensors by_number(const std::vector<formats::TensorFile>& files, const Names& ports) {
  NamedTensors named;
  for (std::size_t i = 0; i < files.size(); ++i) named[ports[i]] = files[i].tensor;
  return named;
}

/// Files without names are the inputs that must be given or, if there are more, all that the graph
/// lists, in its order.
NamedTensors read_inputs(const fs::path& set, const Engine& engine, const Options& options) {
  const Names required = names_of(engine.inputs());
  const Names optional = names_of(engine.optional_inputs());
  const auto files = read_files(set, "input", required.size(), required.size() + optional.size());
  if (auto named = by_name(files, required, optional)) return *named;
  if (files.size() == required.size() && options.overrides.empty())
    return by_number(files, required);
  const onnx::Graph graph =
      onnx::read_model((set.parent_path() / "model.onnx").string(), options.limits).graph;
  Names all;
  for (const onnx::ValueInfo& input : graph.inputs) all.push_back(input.name);
  for (const auto& [declared, position] : graph.optional_inputs)
    all.insert(all.begin() + static_cast<std::ptrdiff_t>(position), declared.name);
  return by_number(files, all);
}

NamedTensors read_outputs(const fs::path& set, const Engine& engine) {
  const Names ports = names_of(engine.outputs());
  const auto files = read_files(set, "output", ports.size(), ports.size());
  return by_name(files, ports).value_or(by_number(files, ports));
}

class Test {
 public:
  void declare(Arguments& arguments) {
    arguments.required("DIR", folders_, "Folders with model.onnx and test_data_set_0");
    tolerance_.declare(arguments);
    arguments.engine_options(options_);
    report_.declare(arguments);
  }

  Status run() const {
    Json entries = Json::array();
    std::map<Status, int> counts;
    Progress progress("testing", !report_.is_quiet());
    for (const std::string& folder : folders_) {
      progress.show(static_cast<std::int64_t>(entries.size()), std::ssize(folders_));
      Json& entry = entries.emplace_back(Json{{"folder", folder}});
      ++counts[check_and_report(folder, entry)];
    }
    const Status worst = counts.rbegin()->first;
    const int passed = counts[Status::success];
    const int failed = counts[Status::differs];
    const int refused = counts[Status::refused];
    report_.line("{} passed, {} failed, {} refused", passed, failed, refused);
    report_.document(
        {{"passed", passed}, {"failed", failed}, {"refused", refused}, {"folders", entries}});
    return worst;
  }

 private:
  Status check_and_report(const std::string& folder, Json& entry) const try {
    const Comparison outcome = check(folder);
    entry["result"] = outcome.matches() ? "passed" : "failed";
    entry["largest_error"] = outcome.largest_error;
    if (outcome.matches()) {
      report_.line("PASS     {}  (largest error {:.3g})", printable(folder), outcome.largest_error);
      return Status::success;
    }
    report_.line("FAIL     {}: {}", printable(folder), outcome.difference);
    entry["reason"] = outcome.difference;
    return Status::differs;
  } catch (const std::exception& error) {
    report_.line("REFUSED  {}", printable(folder));
    print_error(error.what());
    entry["result"] = "refused";
    entry["reason"] = error.what();
    return Status::refused;
  }

  /// The largest error of all outputs of all data sets, and the first difference.
  Comparison check(const fs::path& folder) const {
    const TimeLimit limit(options_.timeout, folder.string(), report_);
    const Engine engine(folder / "model.onnx", options_);
    require_file_types(engine, folder.string(), true);
    Comparison outcome;
    for (const fs::path& set : data_sets_in(folder)) {
      const NamedTensors inputs = read_inputs(set, engine, options_);
      const NamedTensors expected = read_outputs(set, engine);
      NamedTensors results;
      try {
        std::vector<AnyValue> values(engine.inputs().size() + engine.optional_inputs().size());
        for (const auto& [name, tensor] : inputs) values[engine.input_index(name)] = tensor;
        auto output = engine.outputs().begin();
        for (const AnyValue& value : engine.run_values(values))
          results[output++->name] = std::get<Tensor>(value);
      } catch (const Error& error) {
        throw error.at(printable(set.string()));
      }
      for (const std::string& name : names_of(engine.outputs())) {
        const Comparison comparison = compare(results.at(name), expected.at(name), tolerance_);
        outcome.largest_error = std::max(outcome.largest_error, comparison.largest_error);
        if (comparison.matches() || !outcome.matches()) continue;
        outcome.difference = formatted("{}: output {}: {}", printable(set.filename().string()),
                                       in_quotes(name), comparison.difference);
      }
    }
    return outcome;
  }

  std::vector<std::string> folders_;
  Tolerance tolerance_;
  Options options_;
  Report report_;
};

}  // namespace

Action declare_test(Arguments& arguments) { return action_of<Test>(arguments); }

}  // namespace tenon::cli
