// One endpoint of a Server, and the thread that polls it.
#pragma once

#include <atomic>
#include <future>
#include <optional>
#include <string>
#include <thread>

#include "flit/rpc/endpoint.h"
#include "flit/rpc/function.h"

namespace flit::internal {

class DispatchThread {
 public:
  explicit DispatchThread(Endpoint endpoint);

  const std::string& address() const { return address_; }
  const Mailbox& mailbox() const { return mailbox_; }
  bool IsThisThread() const { return id_.load() == std::this_thread::get_id(); }

  // Returns once `setup` has run on the new thread, which begins to poll when `go` is ready.
  absl::Status Start(std::optional<int> cpu, Function<void(Endpoint&)> setup,
                     std::shared_future<void> go);

  // The thread counts itself out of `undrained` when it has drained. It polls on until the others
  // have too, since their handlers may need it, or until the deadline.
  void BeginShutdown(Instant deadline, std::atomic<int>& undrained);
  void Join() { thread_.join(); }

  std::shared_future<EndpointStats> AskForStats();

 private:
  void Serve();

  std::optional<Endpoint> endpoint_;
  const std::string address_;
  const Mailbox mailbox_;
  std::jthread thread_;
  std::atomic<std::thread::id> id_;
  Instant deadline_;
  std::atomic<int>* undrained_ = nullptr;  // Set once the server is shutting down.
  std::promise<EndpointStats> final_stats_;
  const std::shared_future<EndpointStats> final_stats_future_ = final_stats_.get_future();
};

}  // namespace flit::internal
