#include "flit/apps/support/background.h"

#include <sched.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <tuple>
#include <utility>

#include "flit/base/fork.h"
#include "flit/base/thread.h"

namespace flit::apps {
namespace {

// Read before main() can pin anything.
const cpu_set_t kFirstCpus = [] {
  cpu_set_t cpus = {};
  sched_getaffinity(0, sizeof(cpus), &cpus);
  return cpus;
}();

class BackgroundThread final : public Background {
 public:
  explicit BackgroundThread(Mailbox endpoint) : endpoint_(std::move(endpoint)) {}

  ~BackgroundThread() override {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    changed_.notify_one();
    if (thread_.joinable()) thread_.join();
  }

  void Run(Function<void()> work, Function<void()> then) override {
    if (!thread_.joinable()) {
      absl::StatusOr<std::jthread> thread =
          internal::StartThread("flit-background", [this] { Work(); });
      // At a limit on threads, the caller has to do the work itself.
      if (!thread.ok()) return Do({std::move(work), std::move(then)});
      thread_ = *std::move(thread);
    }
    {
      const std::lock_guard lock(mutex_);
      jobs_.push_back({std::move(work), std::move(then)});
    }
    changed_.notify_one();
  }

 private:
  struct Job {
    Function<void()> work;
    Function<void()> then;
  };

  void Do(Job job) {
    std::exchange(job.work, nullptr)();
    if (job.then) endpoint_.Post(std::move(job.then)).IgnoreError();
  }

  void Work() {
    sched_setaffinity(0, sizeof(kFirstCpus), &kFirstCpus);
    while (true) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [this] { return stopping_ || !jobs_.empty(); });
      if (stopping_) return;
      Job job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      Do(std::move(job));
    }
  }

  const Mailbox endpoint_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job> jobs_;
  bool stopping_ = false;
  std::jthread thread_;
};

// A child of fork() lacks the thread, which may have held the mutex, so it leaves its copy alone.
class ParentsBackground final : public Background {
 public:
  explicit ParentsBackground(Mailbox endpoint)
      : thread_(std::make_unique<BackgroundThread>(std::move(endpoint))) {}

  ~ParentsBackground() override {
    if (fork_.inherited()) std::ignore = thread_.release();
  }

  void Run(Function<void()> work, Function<void()> then) override {
    if (!fork_.inherited()) thread_->Run(std::move(work), std::move(then));
  }

 private:
  std::unique_ptr<BackgroundThread> thread_;
  internal::ForkWatch fork_;
};

}  // namespace

std::unique_ptr<Background> NewBackgroundThread(Mailbox endpoint) {
  return std::make_unique<ParentsBackground>(std::move(endpoint));
}

}  // namespace flit::apps
