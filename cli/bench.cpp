// tenon bench: times a model on given or made-up inputs.
#include <chrono>
#include <cmath>
#include <cstring>
#include <random>
#include <utility>

#include "file_shapes.hpp"
#include "open_files.hpp"
#include "page.hpp"
#include "profile.hpp"
#include "start_report.hpp"
#include "tensor/scalar.hpp"

namespace tenon::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t fewest_runs = 5;
constexpr std::size_t most_runs = 200'000;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// By nearest rank.
double percentile(const std::vector<double>& sorted, double share) {
  return sorted[static_cast<std::size_t>(std::ceil(share * static_cast<double>(sorted.size()))) -
                1];
}

/// The batch is the first axis whose size is free.
Dims shape_for(const TensorInfo& info, std::int64_t batch) {
  if (!info.shape) fail_input("the model gives it no shape; give it with --input");
  Dims shape;
  for (const Dimension& axis : *info.shape) shape.push_back(axis.size.value_or(batch));
  return shape;
}

/// Throws, and names them all, if inputs that have no file have free axes besides their batch.
void require_sizes(const std::string& model, const std::vector<TensorInfo>& inputs,
                   const Assignments& files) {
  std::vector<std::string> flags;
  std::vector<std::string> places;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const TensorInfo& info = inputs[i];
    bool has_batch = false;
    for (std::size_t axis = 0; !files[i] && info.shape && axis < info.shape->size(); ++axis) {
      const auto& [size, name] = (*info.shape)[axis];
      if (size || !std::exchange(has_batch, true)) continue;
      const std::string flag =
          formatted("--dim {}=N", printable(dimension_name(name, info.name, axis)));
      if (std::ranges::count(flags, flag) > 0) continue;
      flags.push_back(flag);
      places.push_back(
          formatted("input {}: axis {} of {} has no size", in_quotes(info.name), axis, info));
    }
  }
  if (!flags.empty())
    fail_input("{}: {}{}; give {}", printable(model), places[0],
               places.size() > 1 ? formatted(", like {} more", places.size() - 1) : "",
               joined(flags, " "));
}

/// Floats are uniform in [0, 1). Integers are 1, which is nearly always a valid index and mask.
Tensor made_up(ElementType type, const Dims& shape) {
  Tensor tensor(type, shape);
  std::minstd_rand generator;
  std::uniform_real_distribution<double> uniform;
  // A prime, so that samples differ whatever their width.
  const std::int64_t period = std::min<std::int64_t>(tensor.size(), 65521);
  for (std::int64_t i = 0; i < period; ++i) {
    store(tensor.view(), i, to_scalar(is_float(type) ? uniform(generator) : 1, type));
  }
  char* bytes = tensor.view().as<char>();
  const std::size_t step = period * byte_width(type);
  for (std::size_t done = step; done < tensor.byte_size(); done += step) {
    std::memcpy(bytes + done, bytes, std::min(step, tensor.byte_size() - done));
  }
  return tensor;
}

class Bench {
 public:
  void declare(Arguments& arguments) {
    arguments.required("MODEL", model_, "The ONNX file");
    arguments.optional("--batch", batch_, "Samples in a run; 1 by default");
    arguments.optional("--input", files_, "NAME=FILE, in place of made-up values");
    arguments.optional("--runs", runs_, "How many runs to time; by default, a second's worth");
    arguments.optional(
        "--profile", profiles_,
        "Give the time of each kernel and of each step, and its share of the machine's limit");
    file_options_.declare(arguments);
    arguments.engine_options(options_);
    start_.declare(arguments);
    page_.declare(arguments);
    report_.declare(arguments);
  }

  Status run() {
    if (runs_ == 0) fail_input("--runs must be 1 or more");
    protect_files({model_}, {start_.trace_file()}, "--trace");
    protect_files({model_, start_.trace_file()}, {page_.file()}, "--html");
    const Clock::time_point start = Clock::now();
    Engine engine(model_, page_.with_trace(start_.with_trace(options_)));
    const double load = seconds_since(start);
    require_file_types(engine, model_, false);
    const std::vector<Tensor> tensors = make_inputs(engine);
    const std::vector<ConstTensorView> inputs(tensors.begin(), tensors.end());
    Context context = engine.context();
    const Clock::time_point first_start = Clock::now();
    context.run(inputs);
    const double first = seconds_since(first_start);
    engine.wait_until_prepared();
    const Json stats = start_.finish(engine);
    page_.record_start(engine);
    if (page_.file()) {
      // The page's trace would slow each timed step.
      engine = Engine(model_, options_);
      context = engine.context();
      context.run(inputs);
      engine.wait_until_prepared();
    }
    const std::vector<double> times = sorted_times(context, inputs);
    const double median = percentile(times, 0.5);

    Json document{{"device", engine.device()},
                  {"shapes", Json::object()},
                  {"load_seconds", load},
                  {"first_run_seconds", first},
                  {"runs", times.size()},
                  {"median_seconds", median},
                  {"p99_seconds", percentile(times, 0.99)},
                  {"max_seconds", times.back()},
                  {"stats", stats}};
    report_.line("device:  {}", engine.device());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const std::string& name = engine.inputs()[i].name;
      const Dims& shape = inputs[i].shape;
      report_.line("input:   {} {}{}", in_quotes(name), inputs[i].type, shape);
      page_.add_fact("timed with", formatted("{} {}", name, shape));
      document["shapes"][name] = std::vector<std::int64_t>(shape.begin(), shape.end());
    }
    report_.line("start:   {} to load, {} for the first run", duration_text(load),
                 duration_text(first));
    report_.line("runs:    {}", times.size());
    report_.line("median:  {}{}", duration_text(median), sample_text(median));
    report_.line("p99:     {}", duration_text(percentile(times, 0.99)));
    report_.line("max:     {}", duration_text(times.back()));
    if (profiles_ || page_.file()) {
      document["profile"] = report_profile(context, inputs, options_, report_);
      page_.add_times(document["profile"]["steps"]);
    }
    page_.add_fact("median", duration_text(median) + sample_text(median));
    page_.add_fact("p99", duration_text(percentile(times, 0.99)));
    page_.write(model_, engine);
    report_.document(document);
    return Status::success;
  }

 private:
  std::vector<Tensor> make_inputs(const Engine& engine) const {
    const PortFiles files = assign(files_, engine.inputs(), "input", "--input");
    protect_files(files.paths, {page_.file()}, "--html");
    if (batch_ && !files_.empty() &&
        std::ranges::all_of(files.paths, &std::optional<std::string>::has_value)) {
      fail_input("--batch cannot be used when every input comes from a file");
    }
    const std::vector<TensorInfo>& infos = engine.inputs();
    const auto has_this_batch = [&](const TensorInfo& info) {
      return has_free_size(info) ||
             (info.shape && !info.shape->empty() && info.shape->front().size == batch_);
    };
    if (batch_ && std::ranges::none_of(infos, has_this_batch)) {
      fail_input("{}: its sizes are fixed, so --batch cannot set one", printable(model_));
    }
    require_sizes(model_, infos, files.paths);
    const std::vector<Port> ports = input_ports(engine);
    std::vector<Tensor> tensors;
    for (std::size_t i = 0; i < infos.size(); ++i) {
      if (files.paths[i]) {
        tensors.push_back(open_input(files, ports, i, file_options_, false).reader.read_all());
        continue;
      }
      try {
        tensors.push_back(made_up(infos[i].type, shape_for(infos[i], batch_.value_or(1))));
      } catch (const Error& error) {
        throw error.at(formatted("{}: input {}", printable(model_), in_quotes(infos[i].name)));
      }
    }
    return tensors;
  }

  std::vector<double> sorted_times(Context& context,
                                   std::span<const ConstTensorView> inputs) const {
    std::vector<double> times;
    const Clock::time_point start = Clock::now();
    const auto wants_more = [&] {
      if (runs_) return std::ssize(times) < *runs_;
      return times.size() < fewest_runs || (times.size() < most_runs && seconds_since(start) < 1);
    };
    Progress progress("timing", !report_.is_quiet());
    while (wants_more()) {
      const auto wanted = runs_.value_or(fewest_runs);
      if (std::ssize(times) < wanted) progress.show(std::ssize(times), wanted);
      const Clock::time_point before = Clock::now();
      context.run(inputs);
      times.push_back(seconds_since(before));
    }
    std::sort(times.begin(), times.end());
    return times;
  }

  std::string sample_text(double seconds) const {
    if (batch_.value_or(1) <= 1) return "";
    return formatted(" ({} a sample)", duration_text(seconds / static_cast<double>(*batch_)));
  }

  std::string model_;
  std::optional<std::int64_t> batch_;
  std::optional<std::int64_t> runs_;
  std::vector<std::string> files_;
  FileOptions file_options_;
  bool profiles_ = false;
  Options options_;
  StartReport start_;
  Page page_;
  Report report_;
};

}  // namespace

Action declare_bench(Arguments& arguments) { return action_of<Bench>(arguments); }

}  // namespace tenon::cli
