// One end of a simulated RDMA connection. Work touches memory only as it completes, which exposes
// memory that was freed early. Like Soft-RoCE, it retries for ever if the peer is gone or cut off.
#pragma once

#include <deque>
#include <map>
#include <string>

#include "flit/transport/rdma_queue.h"
#include "flit/transport/sim/world.h"
#include "flit/transport/transport.h"

namespace flit::internal {

class SimRdmaQueue final : public RdmaQueue {
 public:
  SimRdmaQueue(SimWorld& world, const SimWorld::Socket& socket, uint32_t host, uint32_t peer_host);
  ~SimRdmaQueue() override;

  const std::string& address() const override { return address_; }
  void Pair(std::string_view peer) override;
  State Poll() override;
  uint64_t completed() const override { return completed_; }
  const absl::Status& failure() const override { return failure_; }
  Instant Arm() override;
  bool Covers(const Registration* memory, std::span<const std::byte> bytes,
              bool writable) const override;
  bool HasRoomToMove(Direction direction) const override;
  uint64_t Move(Direction direction, std::span<std::byte> local, const Registration* memory,
                RemoteBytes remote) override;
  absl::StatusOr<Window> Bind(Direction allowed, std::span<std::byte> bytes,
                              const Registration* memory) override;
  uint64_t Unbind(uint32_t key) override;
  void Submit() override {}

 private:
  struct Work {
    enum class Verb : uint8_t { kMove, kBind, kUnbind };

    Verb verb;
    Direction direction = {};
    std::span<std::byte> local = {};
    RemoteBytes remote = {};
    Instant due = {};
  };

  uint64_t Add(Work work, Instant due);
  // These return false if the work has not completed.
  bool Execute(const Work& work);
  bool ExecuteMove(const Work& work);
  SimRdmaQueue* ReachPeer() const;
  void Break(const char* cause);

  SimWorld& world_;
  const SimWorld::Socket& socket_;
  const uint32_t host_;
  const uint32_t peer_host_;
  const std::string address_;
  std::string peer_;
  State state_ = State::kUnpaired;
  absl::Status failure_;
  Instant paired_at_;
  std::deque<Work> work_;
  uint64_t completed_ = 0;
  uint32_t latest_key_ = 0;
  size_t moves_ = 0;
  size_t windows_in_use_ = 0;
  std::map<uint32_t, Work> windows_;  // The Bind of each valid key.
};

// Registered memory on a simulated host that has RDMA.
struct SimRegistration final : Registration {
  explicit SimRegistration(std::span<const std::byte> registered) : bytes(registered) {}

  const std::span<const std::byte> bytes;
};

}  // namespace flit::internal
