#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "flit/apps/pm/rdma/lane.h"
#include "flit/apps/pm/rdma/staging_ring.h"
#include "flit/apps/pm/rdma/terms.h"
#include "flit/transport/verbs/channel.h"

namespace flit::pm::internal {

// Turns moves into verbs. It is a Lane once it has connected.
class ChannelLane final : public Lane {
 public:
  static absl::StatusOr<std::unique_ptr<ChannelLane>> Create(
      std::shared_ptr<const verbs::Device> device, bool persistence_verbs);

  ~ChannelLane() override { channel_->Close(); }

  const verbs::ChannelAddress& address() const { return channel_->address(); }
  // May block.
  absl::Status Connect(const ServerTerms& server);

  std::byte* Stage(std::span<const std::byte> bytes) override { return ring_.Copy(bytes); }
  bool Add(const Move& move) override;
  absl::Status Send() override { return queue_->Send(); }
  absl::Status Poll() override;

  uint64_t added() const override { return queue_->added(); }
  uint64_t completed() const override { return queue_->completed(); }
  uint64_t staged_bytes() const override { return ring_.held_bytes(); }
  RegionStats stats() const override { return stats_; }

 private:
  explicit ChannelLane(std::unique_ptr<verbs::Channel> channel);

  verbs::Work WorkFor(const Move& move);
  void Count(verbs::Work::Verb verb);

  const std::unique_ptr<verbs::Channel> channel_;
  std::vector<std::byte> memory_;  // The ring, and then a byte for READs to land in.
  verbs::Owned<ibv_mr> registration_;
  StagingRing ring_;
  std::deque<uint64_t> writes_in_ring_;  // Their numbers in the queue.
  std::optional<verbs::WorkQueue> queue_;
  ServerTerms server_;
  bool behind_atomic_write_ = false;
  RegionStats stats_;
};

}  // namespace flit::pm::internal
