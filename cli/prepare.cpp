// tenon prepare: fills the cache, so that a later process starts sooner.
#include "backends/devices.hpp"
#include "data_files.hpp"
#include "start_report.hpp"

namespace tenon::cli {
namespace {

class Prepare {
 public:
  void declare(Arguments& arguments) {
    arguments.required("MODEL", model_, "The ONNX file");
    arguments.optional("--arch", architecture_, "Compile for this GPU, as sm_90, with none here");
    arguments.engine_options(options_);
    start_.declare(arguments);
    report_.declare(arguments);
  }

  Status run() const {
    const bool has_kernels =
        backends::find_device(options_.device).make_offline_backend != nullptr ||
        !architecture_.empty();
    if (!has_kernels && !options_.cache_dir)
      fail_input("--cache-dir is needed, to keep the weights in");
    protect_files({model_}, {start_.trace_file()}, "--trace");
    Json document = Json::object();
    if (has_kernels) document["kernels"] = compile_kernels();
    // A device's weights are packed for the GPU that is here.
    if (options_.cache_dir && architecture_.empty()) document["stats"] = pack_weights();
    report_.document(document);
    return Status::success;
  }

 private:
  Json compile_kernels() const {
    const PreparedKernels kernels = prepare_kernels(model_, options_, architecture_);
    report_.line("kernels: {} for {} in {}, of which {} were compiled now", kernels.total,
                 kernels.architecture, printable(kernels.folder.string()), kernels.compiled);
    return {{"architecture", kernels.architecture},
            {"folder", kernels.folder.string()},
            {"total", kernels.total},
            {"compiled", kernels.compiled}};
  }

  Json pack_weights() const {
    const Engine engine(model_, start_.with_trace(options_));
    engine.wait_until_prepared();
    Stats stats = engine.stats();
    if (stats.counts["failed_writes"] > 0) fail_system("{}", joined(stats.notes, "; "));
    report_.line("weights: {} objects ({} bytes) in {}, of which {} were packed now",
                 stats.counts["objects"], stats.bytes["objects"],
                 printable(options_.cache_dir->string()), stats.counts["packs"]);
    const std::string pending = engine.plan().pending;
    if (!pending.empty()) report_.line("the rest are packed by the first run: {}", pending);
    return start_.finish(engine);
  }

  std::string model_;
  std::string architecture_;
  Options options_;
  StartReport start_;
  Report report_;
};

}  // namespace

Action declare_prepare(Arguments& arguments) { return action_of<Prepare>(arguments); }

}  // namespace tenon::cli
