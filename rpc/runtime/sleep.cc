#include "flit/rpc/runtime/sleep.h"

#include <memory>

#include "flit/rpc/runtime/core.h"

namespace flit::internal {
namespace {

// Resumes a coroutine from a timer. Either of the two may be destroyed first.
class SleepAlarm : public std::suspend_always {
 public:
  SleepAlarm(Core& core, Instant when) : core_(core), when_(when) {}
  SleepAlarm(const SleepAlarm&) = delete;
  SleepAlarm& operator=(const SleepAlarm&) = delete;
  ~SleepAlarm() {
    if (!set_ || core_.inherited()) return;
    core_.RequireOwnership("the destructor of a sleeping Task");
    core_.task_timers().Cancel(timer_);
  }

  void await_suspend(std::coroutine_handle<> sleeper) {
    set_ = true;
    timer_ = core_.task_timers().Add(when_, [sleeper, link = Link(this)]() mutable {
      link.reset();
      sleeper.resume();
    });
  }

 private:
  struct Unset {
    void operator()(SleepAlarm* alarm) const { alarm->set_ = false; }
  };
  using Link = std::unique_ptr<SleepAlarm, Unset>;

  Core& core_;
  const Instant when_;
  uint64_t timer_ = 0;
  bool set_ = false;
};

}  // namespace

Task<> SleepUntil(Core& core, Instant when) {
  SleepAlarm alarm(core, when);
  co_await alarm;
}

}  // namespace flit::internal
