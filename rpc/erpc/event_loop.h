// An Rpc's endpoint and event loop. Every call into the program's own code goes through it.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>

#include "erpc/rpc_base.h"
#include "flit/rpc/endpoint.h"
#include "flit/rpc/erpc/nexus_state.h"
#include "flit/rpc/erpc/settings.h"

namespace erpc::internal {

class EventLoop {
 public:
  // Opens the endpoint and lists it in the Nexus's directory. Throws.
  EventLoop(RpcBase& rpc, std::shared_ptr<NexusState> nexus, void* context, uint8_t rpc_id,
            uint8_t phy_port);
  ~EventLoop() { Close(); }

  // Ends all activity, after which the program is not called again.
  void Close();

  void RunOnce() {
    if (fork_.inherited()) [[unlikely]]
      nexus_->ThrowIfInherited();
    endpoint_.Poll();
    AfterPoll();
  }
  void RunFor(size_t milliseconds);

  // Runs the program's code, and returns false if that throws. Flit cannot be unwound, so the
  // exception waits for the end of the poll.
  template <typename Callback>
  bool CallProgram(const Callback& callback) {
    try {
      callback();
      return true;
    } catch (...) {
      KeepException(std::current_exception());
      return false;
    }
  }

  // The same on a background thread. The exception is passed to the loop.
  template <typename Callback>
  bool CallProgramInBackground(const Callback& callback) {
    try {
      callback();
      return true;
    } catch (...) {
      Post([this, exception = std::current_exception()] { KeepException(exception); });
      return false;
    }
  }

  // Thread-safe. Runs `task` in the loop; or drops it, once that is closing.
  void Post(flit::Function<void()> task) const { mailbox_.Post(std::move(task)).IgnoreError(); }

  bool OnOwnThread() const { return owner_ == __builtin_thread_pointer(); }
  bool closing() const { return closing_; }

  RpcBase& rpc() const { return rpc_; }
  NexusState& nexus() const { return *nexus_; }
  flit::Endpoint& endpoint() { return endpoint_; }
  const flit::Mailbox& mailbox() const { return mailbox_; }
  const Settings& settings() const { return settings_; }
  uint8_t rpc_id() const { return rpc_id_; }
  void* context() const { return context_; }
  void set_context(void* context) { context_ = context; }

 private:
  static constexpr uint32_t kPollsPerLossCount = 1024;

  void AfterPoll() {
    if (--polls_until_chores_ == 0) [[unlikely]]
      DoChores();
  }
  void DoChores();
  void KeepException(std::exception_ptr exception);

  RpcBase& rpc_;
  void* context_;
  const void* owner_ = __builtin_thread_pointer();
  bool closing_ = false;
  const uint8_t rpc_id_;
  uint32_t polls_until_chores_ = kPollsPerLossCount;
  const std::shared_ptr<NexusState> nexus_;
  const Settings settings_;
  flit::Endpoint endpoint_;
  const flit::Mailbox mailbox_;
  std::exception_ptr exception_;
  uint64_t counted_retransmits_ = 0;
  // In a child of fork(), clearing the owner sends every use to the slow paths, which throw.
  flit::internal::ForkWatch fork_{[this] { owner_ = nullptr; }};
};

}  // namespace erpc::internal
