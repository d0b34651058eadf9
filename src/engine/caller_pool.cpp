#include "engine/caller_pool.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "engine/state.hpp"

namespace tenon::engine {
namespace {

// Less working memory than this is always kept. More is kept only while such calls come at least
// this often, since touching fresh pages can take as long as the call itself.
constexpr size_t large_call_bytes = size_t{32} << 20U;
constexpr int most_calls_between_large = 8;

/// A token that identifies this thread. A weak_ptr to it expires when the thread ends.
const std::shared_ptr<void>& this_thread() {
  thread_local const std::shared_ptr<void> token = std::make_shared<char>();
  return token;
}

}  // namespace

bool CallerPool::CallerSlot::is_own() const {
  return may_be_working && thread.lock() == this_thread();
}

void CallerPool::CallerSlot::give_back_rare_memory() {
  const size_t bytes = caller->take_working_bytes();
  if (bytes >= large_call_bytes && bytes >= large_bytes / 4) {
    if (bytes / 4 > large_bytes) caller.reset();
    large_bytes = std::max(large_bytes, bytes);
    calls_since_large = 0;
  } else if (large_bytes > 0 && ++calls_since_large == most_calls_between_large) {
    caller.reset();
    large_bytes = 0;
  }
}

void CallerPool::CallerSlot::finish_work() {
  try {
    caller->synchronize();
  } catch (const Error&) {
    if (!error) error = std::current_exception();
  }
}

CallerPool::CallerPool(Engine::State& engine, bool has_gpu) : engine_(engine), has_gpu_(has_gpu) {}
CallerPool::~CallerPool() = default;

CallerPool::CallerSlot CallerPool::take() {
  const std::lock_guard lock(mutex_);
  auto found = std::find_if(idle_.rbegin(), idle_.rend(), std::mem_fn(&CallerSlot::is_own));
  if (found == idle_.rend()) {
    found = std::find_if(idle_.rbegin(), idle_.rend(),
                         [](const CallerSlot& slot) { return slot.thread.expired(); });
  }
  if (found == idle_.rend()) {
    idle_.reserve(++slot_count_);
    return {std::make_unique<Caller>(engine_)};
  }
  if (!found->caller) found->caller = std::make_unique<Caller>(engine_);
  if (found->is_own() && found->error) std::rethrow_exception(std::exchange(found->error, nullptr));
  CallerSlot slot = std::move(*found);
  idle_.erase(std::next(found).base());
  return slot;
}

CallerPool::Loan::Loan(CallerPool& pool, bool leaves_work) : pool_(pool), slot_(pool.take()) {
  if (slot_.may_be_working && !slot_.is_own()) {
    // The thread that left this work has ended, so any error from the work is dropped.
    slot_.finish_work();
    slot_ = {std::move(slot_.caller)};
  }
  slot_.may_be_working = slot_.may_be_working || (pool.has_gpu_ && leaves_work);
  // Creates the thread's token now, because the destructor uses it and must not allocate.
  if (pool.has_gpu_) this_thread();
}

CallerPool::Loan::~Loan() {
  // A call that failed may have left work behind, too.
  if (pool_.has_gpu_ && std::uncaught_exceptions() > exceptions_) slot_.may_be_working = true;
  if (slot_.may_be_working) slot_.thread = this_thread();
  slot_.give_back_rare_memory();
  const std::lock_guard lock(pool_.mutex_);
  pool_.idle_.push_back(std::move(slot_));
}

void CallerPool::synchronize() {
  const std::lock_guard lock(mutex_);
  std::exception_ptr own_error;
  for (CallerSlot& slot : idle_) {
    if (!slot.may_be_working) continue;
    slot.finish_work();
    if (slot.is_own() && slot.error) own_error = std::exchange(slot.error, nullptr);
    if (!slot.error) slot = {std::move(slot.caller)};
  }
  if (own_error) std::rethrow_exception(own_error);
}

}  // namespace tenon::engine
