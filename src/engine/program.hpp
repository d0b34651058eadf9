// A model, compiled as far as calls have needed: a tree of stages, with a branch for each
// signature.
#pragma once

#include <deque>
#include <mutex>

#include "derive/stages.hpp"
#include "plan/plan.hpp"

namespace tenon::engine {

/// The most variants of one stage that are kept. The oldest goes first.
inline constexpr size_t most_variants = 32;

/// What all the stages of one model share.
struct Compiler {
  std::unique_ptr<plan::Backend> backend;
  std::vector<std::string> disabled_passes;
  prepare::Store store;
};

class Program;

/// One stage, compiled for one signature.
struct Variant {
  lowering::Stage stage;
  plan::Plan plan;
  /// Describes the host steps of this stage and all later ones. Only `compile_ahead` fills it.
  std::vector<std::string> host_steps;
  std::unique_ptr<Program> rest;  ///< Null in the last stage.
  std::unique_ptr<Program> body;  ///< Of the stage's host step, if that has one.
};

class Program {
 public:
  Program(lowering::Continuation start, Compiler& compiler, derive::Stages derivative = {})
      : start_(std::move(start)), compiler_(compiler), derivative_(std::move(derivative)) {}
  ~Program();

  const lowering::Continuation& start() const { return start_; }

  /// Compiles a variant from what the model declares. Throws ir::MissingFact if that is not enough.
  std::shared_ptr<const Variant> compile_ahead();

  /// The variant that serves a call, compiled if there is none yet. It binds `symbols`.
  std::shared_ptr<const Variant> variant_for(const lowering::Slots& slots,
                                             std::vector<int64_t>& symbols);

 private:
  std::shared_ptr<const Variant> compile(const lowering::Call* call);

  lowering::Continuation start_;
  Compiler& compiler_;
  derive::Stages derivative_;
  std::mutex mutex_;
  std::deque<std::shared_ptr<const Variant>> variants_;
};

}  // namespace tenon::engine
