#include "engine/program.hpp"

#include "lowering/host_steps.hpp"
#include "passes/pipeline.hpp"
#include "system/process_watch.hpp"

namespace tenon::engine {

// Destroying the stages recursively would overflow the stack in a model of very many stages. So the
// last variant's next stage hands its variants to this loop, by a swap that allocates nothing.
Program::~Program() {
  while (!variants_.empty()) {
    const std::shared_ptr<const Variant> last = std::move(variants_.back());
    variants_.pop_back();
    if (variants_.empty() && last.use_count() == 1 && last->rest)
      variants_.swap(last->rest->variants_);
  }
}

std::shared_ptr<const Variant> Program::compile(const lowering::Call* call) {
  auto variant = std::make_shared<Variant>();
  lowering::Stage& stage = variant->stage = lowering::lower_stage(start_, call);
  const auto lowering_guards = std::ssize(stage.facts.guards());
  derive::Stages later = derivative_.finish(stage, *start_.model, call, compiler_.disabled_passes);
  passes::Pipeline pipeline(stage.graph, stage.facts, compiler_.disabled_passes);
  const auto optimise = [&](const passes::Target& target) { return pipeline.result_for(target); };
  variant->plan = plan::make_plan(stage.graph, optimise, *compiler_.backend, compiler_.store,
                                  stage.facts.symbol_count());
  const std::vector<ir::Condition>& guards = stage.facts.guards();
  stage.signature.guards.insert(stage.signature.guards.end(), guards.begin() + lowering_guards,
                                guards.end());
  stage.graph = {};
  if (call == nullptr) variant->host_steps = lowering::list_host_steps(stage);

  if (stage.rest)
    variant->rest = std::make_unique<Program>(std::move(*stage.rest), compiler_, std::move(later));
  if (stage.host && stage.host->body)
    variant->body = std::make_unique<Program>(std::move(*stage.host->body), compiler_);
  if (variants_.size() == most_variants) variants_.pop_back();
  return variants_.emplace_front(std::move(variant));
}

std::shared_ptr<const Variant> Program::compile_ahead() {
  const std::lock_guard lock(mutex_);
  return compile(nullptr);
}

std::shared_ptr<const Variant> Program::variant_for(const lowering::Slots& slots,
                                                    std::vector<int64_t>& symbols) {
  const ForkDelay delay;
  const std::lock_guard lock(mutex_);
  for (const auto& variant : variants_) {
    if (variant->stage.signature.match(slots, symbols)) return variant;
  }
  const lowering::Call call{slots, symbols};
  std::shared_ptr<const Variant> variant;
  try {
    variant = compile(&call);
  } catch (const Error& error) {
    // A stage that compiled before is valid, so the fault is in this call.
    if (variants_.empty() || error.kind() != ErrorKind::invalid_model) throw;
    fail_input("{}", error.what());
  }
  if (!variant->stage.signature.match(slots, symbols)) {
    fail_input("the inputs' sizes or values do not meet the model's requirements");
  }
  return variant;
}

}  // namespace tenon::engine
