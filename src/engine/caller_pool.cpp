#include "engine/caller_pool.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "engine/state.hpp"

namespace tenon::engine {
namespace {

/// A token that identifies this thread. A weak_ptr to it expires when the thread ends.
const std::shared_ptr<void>& this_thread() {
  thread_local const std::shared_ptr<void> token = std::make_shared<char>();
  return token;
}

}  // namespace

bool CallerPool::Seat::is_own() const { return may_be_working && thread.lock() == this_thread(); }

void CallerPool::Seat::finish_work() {
  try {
    caller->synchronize();
  } catch (const Error&) {
    if (!error) error = std::current_exception();
  }
}

CallerPool::CallerPool(Engine::State& engine, bool has_gpu) : engine_(engine), has_gpu_(has_gpu) {}
CallerPool::~CallerPool() = default;

CallerPool::Seat CallerPool::take() {
  const std::lock_guard lock(mutex_);
  auto found = std::find_if(idle_.rbegin(), idle_.rend(), std::mem_fn(&Seat::is_own));
  if (found == idle_.rend()) {
    found = std::find_if(idle_.rbegin(), idle_.rend(),
                         [](const Seat& seat) { return seat.thread.expired(); });
  }
  if (found == idle_.rend()) {
    idle_.reserve(++seat_count_);
    return {std::make_unique<Caller>(engine_)};
  }
  if (found->is_own() && found->error) std::rethrow_exception(std::exchange(found->error, nullptr));
  Seat seat = std::move(*found);
  idle_.erase(std::next(found).base());
  return seat;
}

CallerPool::Loan::Loan(CallerPool& pool, bool leaves_work) : pool_(pool), seat_(pool.take()) {
  if (seat_.may_be_working && !seat_.is_own()) {
    // The thread that left this work has ended, so any error from the work is dropped.
    seat_.finish_work();
    seat_ = {std::move(seat_.caller)};
  }
  seat_.may_be_working = seat_.may_be_working || (pool.has_gpu_ && leaves_work);
  // Creates the thread's token now, because the destructor uses it and must not allocate.
  if (pool.has_gpu_) this_thread();
}

CallerPool::Loan::~Loan() {
  // A call that failed may have left work behind, too.
  if (pool_.has_gpu_ && std::uncaught_exceptions() > exceptions_) seat_.may_be_working = true;
  if (seat_.may_be_working) seat_.thread = this_thread();
  const std::lock_guard lock(pool_.mutex_);
  pool_.idle_.push_back(std::move(seat_));
}

void CallerPool::synchronize() {
  const std::lock_guard lock(mutex_);
  std::exception_ptr own_error;
  for (Seat& seat : idle_) {
    if (!seat.may_be_working) continue;
    seat.finish_work();
    if (seat.is_own() && seat.error) own_error = std::exchange(seat.error, nullptr);
    if (!seat.error) seat = {std::move(seat.caller)};
  }
  if (own_error) std::rethrow_exception(own_error);
}

}  // namespace tenon::engine
