// The parts of an Endpoint, and the poll loop that moves packets and time through them.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <string_view>

#include "flit/base/fork.h"
#include "flit/rpc/client/client.h"
#include "flit/rpc/runtime/ack_delay.h"
#include "flit/rpc/runtime/dispatcher.h"
#include "flit/rpc/runtime/inbox.h"
#include "flit/rpc/runtime/poll_clock.h"
#include "flit/rpc/runtime/shard.h"
#include "flit/rpc/runtime/spawned_tasks.h"
#include "flit/rpc/runtime/stream_service.h"
#include "flit/rpc/runtime/task_timers.h"
#include "flit/rpc/runtime/thread_guard.h"
#include "flit/rpc/server/session_table.h"

namespace flit::internal {

// After Close it stays in memory, inert, until the last Session and Request that use it are gone.
class Core {
 public:
  Core(const EndpointOptions& options, std::unique_ptr<RailSet> devices,
       std::unique_ptr<Environment> environment, Shard shard);

  // Call before anything else.
  void SetStreams(std::unique_ptr<StreamService> streams) { streams_ = std::move(streams); }

  void Close();
  // Thread-safe. Call when a Session or Request that outlived Close is destroyed.
  void DropHandle() {
    if (!inherited() && handles_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
  }

  // Whether this is a child of the process that made it. No thread can then be the owner.
  bool inherited() const { return fork_.inherited(); }

  // Whether the calling thread is the owner, which it becomes if there is none.
  bool TakeOwnership() { return guard_.IsOwner() || Claim(); }
  // The same, but aborts if not. `operation` is for the message.
  void RequireOwnership(const char* operation) {
    if (!TakeOwnership()) [[unlikely]]
      DieOfWrongThread(operation);
  }
  void DetachThread();
  bool closing() const { return closing_; }
  bool in_poll() const { return in_poll_; }

  // Tries up to `receives` times to receive a burst of packets.
  bool Poll(uint32_t receives = 1);
  bool RunOnce(Duration max_wait);
  Instant PrepareToSleep();

  ClientSession* Connect(std::string_view address);
  void BeginShutdown();
  EndpointStats Stats() const;

  const std::string& address() const { return address_; }
  const EndpointOptions& options() const { return options_; }
  const Shortcuts& shortcuts() const { return options_.shortcuts; }
  Instant latest_poll() const { return clock_.latest_poll(); }
  const ThreadGuard& guard() const { return guard_; }
  const std::shared_ptr<Inbox>& inbox() const { return inbox_; }
  ServerStanding& standing() const { return *standing_; }
  Environment& environment() { return *environment_; }
  Instant Now() { return environment_->Now(); }
  RailSet& devices() { return *devices_; }
  RegistrationCache& registrations() { return registrations_; }
  BufferPool& pool() { return *pool_; }
  Client& client() { return client_; }
  SessionTable& server() { return server_; }
  ServerContext& server_context() { return server_context_; }
  Dispatcher& dispatcher() { return dispatcher_; }
  TaskTimers& task_timers() { return task_timers_; }
  SpawnedTasks& spawned_tasks() { return spawned_tasks_; }
  StreamService& streams() { return *streams_; }

 private:
  ~Core() = default;

  bool Claim();
  void SetOwner(ThreadId owner);
  [[noreturn]] void DieOfWrongThread(const char* operation) const;

  void Receive(const RxBurst& burst, BurstTime time);
  bool PollFurtherRails(BurstTime time, bool& drained);
  void Deliver(const RxPacket& received, bool pinnable, const BurstTime& time);
  void DeliverControl(const RxPacket& received, const BurstTime& time);
  void DeliverWithCare(RxPacket received, bool pinnable, BurstTime time);
  void DeliverInTurn(const RxPacket& received, const BurstTime& time);
  void FollowKeys();
  bool RunDeferredWork(Instant now, bool drained);
  bool WorkOffBacklog();
  void DoChores(Instant now);
  bool has_output() const {
    return client_.has_ready_sessions() ||
           (!rails_.first.writer.empty() &&
            !ack_delay_.Holds(rails_.first.writer, latest_poll())) ||
           (has_rails_ && HasOutputOnFurtherRails());
  }
  bool HasOutputOnFurtherRails() const;
  void FlushFurtherRails();
  void CloseDevices();
  void Flush();
  void FinishCallbacks();
  void FinishCoroutines();

  ThreadGuard guard_;
  bool in_poll_ = false;
  bool closing_ = false;
  bool is_plain_ = false;  // Packets need no more than Deliver.
  bool working_off_backlog_ = false;
  int polls_without_timers_ = 0;
  Instant next_trim_{};
  PollClock clock_;
  AckDelay ack_delay_;
  const EndpointOptions options_;
  const std::unique_ptr<Environment> environment_;
  std::unique_ptr<RailSet> devices_;
  Transport* const transport_;
  const bool has_rails_;
  const Duration max_sleep_;
  RegistrationCache registrations_;
  const BufferPool::Handle pool_;
  const std::shared_ptr<Inbox> inbox_;
  EndpointStats stats_;
  Log log_;
  ExceptionBarrier barrier_;
  TimerQueue timers_;
  Rails rails_;
  Resequencer resequencer_;
  uint32_t late_deliveries_ = 0;
  HandshakeSetup handshakes_;
  RdmaContext rdma_;
  Dispatcher dispatcher_;
  ServerContext server_context_;
  SessionTable server_;
  Client client_;
  TaskTimers task_timers_;
  SpawnedTasks spawned_tasks_;
  std::unique_ptr<StreamService> streams_;
  const std::string address_;
  const std::shared_ptr<ServerStanding> standing_;
  std::atomic<size_t> handles_ = 0;
  ForkWatch fork_{[this] { guard_.Close(); }};
};

}  // namespace flit::internal
