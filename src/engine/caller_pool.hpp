// The Callers that an Engine lends to its runs.
#pragma once

#include <exception>
#include <memory>
#include <mutex>
#include <vector>

#include "system/process_watch.hpp"
#include "tenon/tenon.hpp"

namespace tenon::engine {

class Caller;

/// A run on a GPU may return before its work is done, and fail later. Its Caller is then reserved
/// for the calling thread until that thread synchronises or ends, so that no other thread gets the
/// error.
class CallerPool {
 private:
  struct CallerSlot {
    std::unique_ptr<Caller> caller;
    bool may_be_working = false;
    std::weak_ptr<void> thread;  ///< The thread that reserves it, while `may_be_working`.
    std::exception_ptr error;    ///< That thread's error, if another thread found it.
    /// The working memory of the last large call, and how many calls have followed it.
    std::size_t large_bytes = 0;
    int calls_since_large = 0;

    bool is_own() const;
    void give_back_rare_memory();
    void finish_work();
  };

 public:
  /// A Caller, for the length of one call.
  class Loan {
   public:
    /// `leaves_work` says whether the call may return before the device is done.
    Loan(CallerPool& pool, bool leaves_work);
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan();

    Caller* operator->() const { return slot_.caller.get(); }

   private:
    CallerPool& pool_;
    CallerSlot slot_;
    int exceptions_ = std::uncaught_exceptions();
  };

  CallerPool(Engine::State& engine, bool has_gpu);
  CallerPool(const CallerPool&) = delete;
  CallerPool& operator=(const CallerPool&) = delete;
  ~CallerPool();

  /// Waits for the runs that have returned, and throws if one of this thread's failed.
  void synchronize();

 private:
  CallerSlot take();

  Engine::State& engine_;
  bool has_gpu_;
  std::mutex mutex_;
  std::size_t slot_count_ = 0;  ///< `idle_` has room for all, so returning one cannot fail.
  std::vector<CallerSlot> idle_;
  ProcessWatch watch_{
      {[this] { mutex_.lock(); }, [this](bool /*is_child*/) { mutex_.unlock(); }, [] {}}};
};

}  // namespace tenon::engine
