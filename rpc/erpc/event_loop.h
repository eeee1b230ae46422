// An Rpc's endpoint and event loop. Every call into the program's own code goes through it.
// The loop may be nested, but Flit's poll may not. So the outermost callback runs on a
// CallbackStack, and is suspended if it nests; deeper ones wait for the end of their poll.
#pragma once

#include <cstdint>
#include <deque>
#include <exception>
#include <memory>

#include "erpc/rpc_base.h"
#include "flit/rpc/endpoint.h"
#include "flit/rpc/erpc/buffer_fields.h"
#include "flit/rpc/erpc/loop_deadline.h"
#include "flit/rpc/erpc/nesting/callback_stack.h"
#include "flit/rpc/erpc/nesting/nesting.h"
#include "flit/rpc/erpc/nesting/ready_queue.h"
#include "flit/rpc/erpc/nexus_state.h"
#include "flit/rpc/erpc/settings.h"

namespace erpc::internal {

class EventLoop {
 public:
  struct ReadyRequest {
    erpc_req_func_t callback = nullptr;
    ReqHandle* handle = nullptr;
    // Tells this request from later ones, which a nested loop may give the handle.
    uint64_t use = 0;
  };
  struct ReadyContinuation {
    erpc_cont_func_t callback = nullptr;
    void* tag = nullptr;
    // Some programs give several requests one response buffer, so it is filled just before.
    MsgBuffer* response = nullptr;
    flit::MsgBuf reply = {};
  };

  // Opens the endpoint and lists it in the Nexus's directory. Throws.
  EventLoop(RpcBase& rpc, std::shared_ptr<NexusState> nexus, void* context, uint8_t rpc_id,
            uint8_t phy_port);
  ~EventLoop() { Close(); }

  // Ends all activity, after which the program is not called again.
  void Close();

  void RunOnce() {
    if (fork_.inherited()) [[unlikely]]
      nexus_->ThrowIfInherited();
    if (nesting_.depth() != 0) [[unlikely]]
      Nest();
    Poll([this] { endpoint_.Poll(); });
    AfterPoll();
  }
  void RunFor(size_t milliseconds);

  // These run it at once if they can, and else after the present poll.
  [[gnu::always_inline]] void Dispatch(ReadyRequest ready) {
    if (!runs_at_once_) [[unlikely]]
      return requests_.Push(std::move(ready));  // NOLINT(performance-move-const-arg)
    RunOnStack(ready.callback, [this, ready] { Run(ready); });
  }
  [[gnu::always_inline]] void Dispatch(erpc_cont_func_t callback, void* tag, MsgBuffer* response,
                                       flit::MsgBuf&& reply) {
    if (!runs_at_once_) [[unlikely]]
      return continuations_.Push({callback, tag, response, std::move(reply)});
    Fill(response, reply);
    RunOnStack(callback, [this, callback, tag] { CallProgram([&] { callback(context_, tag); }); });
  }
  void Dispatch(erpc_cont_func_t callback, void* tag) { Dispatch(callback, tag, nullptr, {}); }
  void DispatchOther(flit::Function<void()> callback);

  // Session management is never lost in eRPC, so neither is anything while some is under way.
  void SetSendLoss(double probability);
  void CountManagement(int change);

  // Runs the program's code, and returns false if that throws. The exception waits for the
  // outermost loop, so that it never unwinds another callback.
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

  ConnectProgress& connect_progress() { return connect_progress_; }
  RpcBase& rpc() const { return rpc_; }
  NexusState& nexus() const { return *nexus_; }
  flit::Endpoint& endpoint() { return endpoint_; }
  const flit::Mailbox& mailbox() const { return mailbox_; }
  const Settings& settings() const { return settings_; }
  uint8_t rpc_id() const { return rpc_id_; }
  void* context() const { return context_; }
  void set_context(void* context) { context_ = context; }
  void OnHandlerThrow(flit::Function<void(const ReadyRequest&)> react) {
    on_handler_throw_ = std::move(react);
  }

 private:
  static constexpr uint32_t kPollsPerLossCount = 1024;

  bool has_callbacks() const { return !continuations_.empty() || !requests_.empty(); }
  static void Fill(MsgBuffer* response, const flit::MsgBuf& reply) {
    if (response == nullptr) return;
    BufferFields::SetSize(*response, reply.size());
    CopyBytes(reply, response->buf_);
  }
  void Run(const ReadyContinuation& ready) {
    Fill(ready.response, ready.reply);
    CallProgram([&] { ready.callback(context_, ready.tag); });
  }
  void Run(const ReadyRequest& ready) {
    if (!CallProgram([&] { ready.callback(ready.handle, context_); })) [[unlikely]]
      on_handler_throw_(ready);
  }
  template <typename Callback, typename Code>
  [[gnu::always_inline]] void RunOnStack(Callback callback, Code code) {
    runs_at_once_ = false;
    stack_.Run([this, callback, code] {
      nesting_.Enter(reinterpret_cast<Nesting::Callback>(callback), code);
    });
    runs_at_once_ = !stack_.is_suspended();
  }
  template <typename PollOnce>
  [[gnu::always_inline]] void Poll(PollOnce poll) {
    runs_at_once_ = uses_stack_ && nesting_.depth() == 0 && !has_callbacks();
    poll();
    runs_at_once_ = false;
    if (stack_.is_suspended()) [[unlikely]]
      stack_.Resume();
  }
  void Nest();
  void RunCallbacks();
  void AfterPoll() {
    if (has_callbacks()) [[unlikely]]
      RunCallbacks();
    if (--polls_until_chores_ == 0) [[unlikely]]
      DoChores();
  }
  void DoChores();
  void KeepException(std::exception_ptr exception);

  RpcBase& rpc_;
  void* context_;
  const void* owner_ = __builtin_thread_pointer();
  bool closing_ = false;
  // The outermost poll is under way, and no callback is running or suspended.
  bool runs_at_once_ = false;
  bool uses_stack_ = false;
  const uint8_t rpc_id_;
  uint32_t polls_until_chores_ = kPollsPerLossCount;
  Nesting nesting_;
  CallbackStack stack_;
  ReadyQueue<ReadyRequest> requests_;
  ReadyQueue<ReadyContinuation> continuations_;
  std::deque<flit::Function<void()>> other_callbacks_;  // Each has a turn in `continuations_`.
  flit::Function<void(const ReadyRequest&)> on_handler_throw_;
  double wanted_send_loss_ = 0;
  double send_loss_ = 0;
  int management_under_way_ = 0;
  ConnectProgress connect_progress_;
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
