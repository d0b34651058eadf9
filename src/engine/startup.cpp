#include "engine/startup.hpp"

#include "backends/cpu/folding.hpp"
#include "base/build_subset.hpp"
#include "lowering/ports.hpp"
#include "lowering/random_key.hpp"

namespace tenon::engine {
namespace {

constexpr size_t most_names_in_a_note = 5;

std::string name_of(const onnx::Model& model, const std::shared_ptr<StoredTensor>& tensor) {
  const auto& named = model.graph.initializers;
  const auto found = std::ranges::find(named, tensor, &onnx::Initializer::tensor);
  return found != named.end() ? in_quotes(found->name) : "tensor " + tensor->identity();
}

// One more reader thread for each this many bytes: starting a thread costs about what it saves on
// them. On 10 MB in cold storage, two readers measured a sixth quicker than four.
constexpr int64_t bytes_for_a_reader = 8 << 20;
// The same for packing threads. A large model gains from several, as they share the page faults.
constexpr int64_t bytes_for_a_packer = 16 << 20;

/// The default tuning, with no more storage readers and packers than the weights can keep busy, and
/// then the user's `changes`.
prepare::Tuning tuning_for(const onnx::Model& model, std::map<std::string, int64_t> changes) {
  int64_t bytes = 0;
  for (const auto& tensor : model.unread_tensors)
    bytes += static_cast<int64_t>(tensor->byte_size());
  const prepare::Tuning most;
  if (!changes.contains("readers")) {
    changes.try_emplace("read_storage.readers",
                        std::min(bytes / bytes_for_a_reader + 1, most.read_storage.readers));
  }
  changes.try_emplace("packers", std::min(bytes / bytes_for_a_packer + 1, most.packers));
  return prepare::Tuning(changes);
}

}  // namespace

OpenedModel::OpenedModel(const Options& options, FunctionRef<onnx::Model()> read) {
  onnx::Model whole = read();
  if (!whole.unread_tensors.empty()) used = lowering::reachable_tensors(whole);
  lowering::add_random_key(whole, lowering::KeyFor::run);
  if (options.derive.empty()) {
    if (!options.outputs.empty()) lowering::select_outputs(whole, options.outputs);
    obstacles = lowering::adapt_ports(whole, options.overrides);
  } else if constexpr (build_subset && !build_subset->has_derive) {
    fail_unsupported(
        "this build was cut down for {}, and lacks the option derive; "
        "build it with TENON_SEALED_DERIVE=ON",
        models_kept());
  } else {
    obstacles = lowering::adapt_ports(whole, {});
    derive::Request request = derive::declare(options.derive, whole);
    if (!options.outputs.empty())
      request.outputs = lowering::outputs_named(request.outputs, options.outputs);
    lowering::override_initializers(whole, options.overrides);
    derivative = std::make_shared<derive::Request>(std::move(request));
  }
  model = std::make_shared<const onnx::Model>(std::move(whole));
}

prepare::Settings OpenedModel::settings(const Options& options) const {
  return {options.memory_budget,
          options.cache_dir,
          options.background,
          options.trace,
          tuning_for(*model, options.tuning),
          start,
          options.timeout,
          cpu::fold_constant};
}

Options without_reading(Options options) {
  options.background = true;
  options.tuning["prefetch"] = 0;
  if (options.cache_dir) options.tuning["inline_bytes"] = 0;
  return options;
}

std::vector<prepare::Source> Startup::classify_weights(const Variant* first,
                                                       const prepare::Store& store) {
  const onnx::Model& model = *opened_.model;
  if (model.unread_tensors.empty()) return {};
  const lowering::Branches branches =
      first != nullptr ? first->stage.branches : lowering::Branches();
  const lowering::TensorSet requested = lowering::reachable_tensors(model);
  const lowering::TensorSet live = branches.ruled_out.empty()
                                       ? requested
                                       : lowering::reachable_tensors(model, branches.ruled_out);
  const bool is_complete = first != nullptr && !first->rest;
  // Another signature may pack a weight in another way, but only another branch reads new weights.
  const bool knows_all = is_complete && !branches.depend_on_call;
  const bool may_compile_again = !is_complete || first->stage.facts.made_choices();

  std::vector<prepare::Source> needed;
  for (const auto& tensor : model.unread_tensors) {
    const bool is_live = live.contains(tensor.get());
    const bool is_planned =
        store.read_state_of(*tensor) != prepare::ReadState::unplanned || tensor->was_read_eagerly();
    if (may_compile_again && (is_planned || (is_live && !knows_all))) needed.push_back(tensor);
    reasons_.push_back(!opened_.used.contains(tensor.get()) ? "unused"
                       : !requested.contains(tensor.get())  ? "unrequested_output"
                       : !is_live                           ? "constant_branch"
                       : knows_all                          ? "rewritten"
                                                            : "pending");
  }
  return needed;
}

double Startup::seconds() const {
  return std::chrono::duration<double>(prepare::Clock::now() - opened_.start).count();
}

Stats Startup::stats(const prepare::Store& store) const {
  Stats stats;
  store.report(stats);
  for (const char* reason :
       {"unused", "unrequested_output", "constant_branch", "rewritten", "cached", "pending"}) {
    stats.unread_bytes[reason] = 0;
  }
  const onnx::Model& model = *opened_.model;
  int64_t eager_bytes = 0;
  std::vector<std::string> eager_names;
  for (size_t i = 0; i < reasons_.size(); ++i) {
    const std::shared_ptr<StoredTensor>& tensor = model.unread_tensors[i];
    const auto bytes = static_cast<int64_t>(tensor->byte_size());
    const prepare::ReadState fate = store.read_state_of(*tensor);
    if (tensor->was_read_eagerly()) {
      eager_bytes += bytes;
      if (eager_names.size() < most_names_in_a_note) eager_names.push_back(name_of(model, tensor));
    } else if (fate != prepare::ReadState::read) {
      stats.unread_bytes[fate == prepare::ReadState::cached    ? "cached"
                         : fate == prepare::ReadState::pending ? "pending"
                                                               : reasons_[i]] += bytes;
    }
  }
  if (eager_bytes > 0) {
    stats.notes.push_back(formatted("compiling needed the data, and read {} bytes at once, with {}",
                                    eager_bytes, joined(eager_names)));
  }
  stats.bytes["eager_read"] = eager_bytes;
  stats.bytes["source_read"] += eager_bytes;

  stats.seconds["loaded"] = loaded_seconds_;
  if (result_seconds_ > 0) stats.seconds["first_result"] = result_seconds_;
  stats.bytes["peak_memory"] = peak_resident_bytes();
  const Usage now = usage_so_far();
  const Usage& before = opened_.usage;
  stats.seconds["processor"] = now.processor_seconds - before.processor_seconds;
  stats.bytes["storage_read"] = now.storage_bytes - before.storage_bytes;
  stats.counts["minor_faults"] = now.minor_faults - before.minor_faults;
  stats.counts["major_faults"] = now.major_faults - before.major_faults;
  return stats;
}

}  // namespace tenon::engine
