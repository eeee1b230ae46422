// The RdmaQueue of the verbs transport, which carries large messages and bulk transfers.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "flit/transport/rdma_queue.h"
#include "flit/transport/verbs/connection/rc_connection.h"
#include "flit/transport/verbs/device/registered_memory.h"
#include "flit/transport/verbs/rc_port.h"

namespace flit::internal::verbs {

// It shares the device's protection domain, so that one registration serves every peer. Remote
// access goes only through type 2 memory windows, each of which answers to this queue pair alone.
class RcQueue final : public RdmaQueue {
 public:
  // It pairs only with a queue at `peer`.
  static absl::StatusOr<std::unique_ptr<RdmaQueue>> Open(RcPort& port, const Host& peer);
  ~RcQueue() override;

  const std::string& address() const override { return address_; }
  void Pair(std::string_view peer) override;
  State Poll() override;
  uint64_t completed() const override { return work_ ? work_->completed() : 0; }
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
  void Submit() override;

 private:
  struct Pairing;
  struct MemoryWindow {
    std::unique_ptr<RegisteredMemory> fence;  // On Soft-RoCE, a region just as large as the window.
    Owned<ibv_mw> window;
    uint32_t key = 0;         // Of the latest Bind.
    uint64_t free_after = 0;  // It is free once this work has completed.
  };

  RcQueue(RcPort& port, const Host& peer, std::unique_ptr<RcConnection> connection);

  absl::StatusOr<MemoryWindow*> FreeWindow();
  void DropFences();
  uint64_t Add(const Work& work);
  void Check(const absl::Status& status);

  RcPort& port_;
  const Host peer_;
  const std::unique_ptr<RcConnection> connection_;
  const std::string address_;
  State state_ = State::kUnpaired;
  bool has_fences_ = false;
  absl::Status failure_;
  std::shared_ptr<Pairing> pairing_;
  std::optional<WorkQueue> work_;
  std::deque<uint64_t> moves_;  // Not yet completed.
  // Declared after the connection, since a device may refuse to destroy a queue pair with windows.
  std::deque<MemoryWindow> windows_;
};

}  // namespace flit::internal::verbs
