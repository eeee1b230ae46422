#include "flit/transport/verbs/background_thread.h"

#include <csignal>
#include <utility>

#include "flit/transport/descriptor.h"

namespace flit::internal::verbs {

BackgroundThread::~BackgroundThread() {
  if (thread_) pthread_join(*thread_, nullptr);
}

absl::Status BackgroundThread::Start(const char* name, std::function<void()> body) {
  body_ = std::move(body);
  const auto run = [](void* self) -> void* {
    static_cast<BackgroundThread*>(self)->body_();
    return nullptr;
  };
  sigset_t all, previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  pthread_t thread;
  const int error = pthread_create(&thread, nullptr, run, this);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  if (error != 0) return SystemError(error, "cannot start a thread");
  pthread_setname_np(thread, name);
  thread_ = thread;
  return absl::OkStatus();
}

}  // namespace flit::internal::verbs
