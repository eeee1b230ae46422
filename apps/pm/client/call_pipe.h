// The Pipe of the RPC path. Operations travel in numbered batches, one call for each batch.
#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "flit/apps/pm/client/pipe.h"

namespace flit::pm::internal {

class CallPipe final : public Pipe, public std::enable_shared_from_this<CallPipe> {
 public:
  CallPipe(Endpoint& endpoint, Session session, uint64_t handle, Duration timeout);

  void Push(const Operation& operation) override;
  void Commit(Completion done) override;
  void Close(const absl::Status& why, Function<void()> done) override;

  const absl::Status& status() const override { return status_; }
  uint64_t queued_bytes() const override { return queued_bytes_; }
  void AddStatsTo(RegionStats& stats) const override { stats.calls += calls_; }

 private:
  struct Batch {
    MsgBuf request;
    uint32_t cost = 0;
    uint32_t data_bytes = 0;
    Completion done;
    CallId call = {};
    std::optional<absl::StatusOr<MsgBuf>> outcome;
  };

  std::byte* Extend(size_t bytes);
  void Seal();
  void Send();
  void OnReply(uint64_t sequence, absl::StatusOr<MsgBuf>&& reply);
  void Settle();
  void SettleSoon();
  void Watch();
  void OnTick();

  Endpoint& endpoint_;
  const Mailbox mailbox_;
  Session session_;
  const uint64_t handle_;
  const Duration timeout_;
  const Duration tick_;

  Batch open_;
  size_t open_bytes_ = 0;  // The bytes of its operations so far.
  bool seal_due_ = false;
  std::deque<Batch> sealed_;
  uint64_t first_sequence_ = 0;  // The number of sealed_.front().
  size_t sent_ = 0;              // How many sealed batches have been sent.
  uint64_t sent_cost_ = 0;
  uint64_t queued_bytes_ = 0;
  uint64_t calls_ = 0;
  size_t unanswered_ = 0;  // Calls without a reply, including those of failed batches.

  bool watching_ = false;
  int64_t idle_ticks_ = 0;
  absl::Status status_;
};

}  // namespace flit::pm::internal
