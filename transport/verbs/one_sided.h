// One-sided RDMA for programs that lend and write memory themselves, as apps/pm does. They use the
// two classes here, and the types in their signatures, and need nothing of libibverbs.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "flit/transport/verbs/connection/persistence_verbs.h"
#include "flit/transport/verbs/connection/rc_connection.h"

namespace flit::internal::verbs {

// An open RDMA port. Copies share it. Thread-safe.
class OneSidedPort {
 public:
  static absl::StatusOr<OneSidedPort> Open(const VerbsOptions& options) {
    absl::StatusOr<std::shared_ptr<Device>> device = Device::Open(options);
    if (!device.ok()) return device.status();
    return OneSidedPort(*std::move(device));
  }

  const std::string& device_name() const { return device_->choice().device; }
  bool is_soft_roce() const { return device_->choice().software; }
  // Empty if FLUSH and ATOMIC WRITE work here. Otherwise a phrase that can follow "the client".
  std::string WhyNoFlush() const { return WhyNoPersistenceVerbs(*device_); }

  // A connection with a protection domain of its own, so that no other can use its keys.
  absl::StatusOr<std::unique_ptr<RcConnection>> NewConnection(uint32_t depth, bool flushes) const {
    device_->TakeEvents();  // No thread watches the device, and its LID may have changed.
    return RcConnection::Create(device_, {.depth = depth, .persistence_verbs = flushes});
  }

 private:
  explicit OneSidedPort(std::shared_ptr<Device> device) : device_(std::move(device)) {}

  std::shared_ptr<Device> device_;
};

// One end of a connection, and the one range of memory that it uses. Once it has been destroyed,
// the device no longer touches that memory.
class OneSidedEnd {
 public:
  explicit OneSidedEnd(std::unique_ptr<RcConnection> connection)
      : connection_(std::move(connection)) {}
  ~OneSidedEnd() { connection_->Close(); }

  // Call before Connect(). After a failure, it may be tried again with less access.
  absl::Status Register(std::span<std::byte> memory, PeerAccess access) {
    absl::StatusOr<Owned<ibv_mr>> region = connection_->Register(memory, access_ = access);
    if (!region.ok()) return region.status();
    region_ = *std::move(region);
    return absl::OkStatus();
  }
  // Call once. It may block for a second. The result must not be used once this end has gone.
  absl::StatusOr<WorkQueue> Connect(const RcAddress& peer) {
    return connection_->Connect(peer, access_);
  }

  const RcAddress& address() const { return connection_->address(); }
  uint32_t local_key() const { return region_->lkey; }
  uint32_t remote_key() const { return region_->rkey; }

 private:
  const std::unique_ptr<RcConnection> connection_;
  Owned<ibv_mr> region_;
  PeerAccess access_ = PeerAccess::kNone;
};

}  // namespace flit::internal::verbs
