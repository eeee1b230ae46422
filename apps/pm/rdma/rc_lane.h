// The Lane that posts each move as RDMA work on a reliable connection. Call Connect() first.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "flit/apps/pm/rdma/lane.h"
#include "flit/apps/pm/rdma/staging_ring.h"
#include "flit/apps/pm/rdma/terms.h"

namespace flit::pm::internal {

class RcLane final : public Lane {
 public:
  static absl::StatusOr<std::unique_ptr<RcLane>> Create(const verbs::OneSidedPort& port,
                                                        bool persistence_verbs);

  const verbs::RcAddress& address() const { return end_.address(); }
  // It may block for a second.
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
  RcLane(std::unique_ptr<verbs::RcConnection> connection, bool soft_roce);

  verbs::Work WorkFor(const Move& move);
  void Count(verbs::Work::Verb verb);

  const bool soft_roce_;
  std::vector<std::byte> memory_;  // The ring, and then a byte for READs to land in.
  verbs::OneSidedEnd end_;         // Declared after the memory, so that it is destroyed first.
  StagingRing ring_;
  std::deque<uint64_t> writes_in_ring_;  // The work number of each staged write.
  std::optional<verbs::WorkQueue> queue_;
  ServerTerms server_;
  bool behind_atomic_write_ = false;
  RegionStats stats_;
};

}  // namespace flit::pm::internal
