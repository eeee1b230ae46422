// One end of a reliable connection (an RC queue pair), for one thread at a time. By default it has
// its own protection domain, so that its memory's keys are of no use on any other connection.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "flit/transport/verbs/connection/rc_address.h"
#include "flit/transport/verbs/connection/work_queue.h"
#include "flit/transport/verbs/device/device.h"
#include "flit/transport/verbs/device/owned.h"

namespace flit::internal::verbs {

// What the other end of a connection may do to memory at this one.
enum class PeerAccess : uint8_t { kNone, kReadWrite, kReadWriteFlush };

struct RcOptions {
  // How much work may be under way. An end that only lends memory needs no more than the default.
  uint32_t depth = 1;
  // Lets this end post FLUSH and ATOMIC WRITE. See WhyNoPersistenceVerbs().
  bool persistence_verbs = false;
  // Uses the device's protection domain, and so the memory that is registered there.
  bool shares_domain = false;
  // Where an armed completion queue signals. It must outlive the connection.
  ibv_comp_channel* events = nullptr;
};

class RcConnection {
 public:
  static absl::StatusOr<std::unique_ptr<RcConnection>> Create(std::shared_ptr<const Device> device,
                                                              const RcOptions& options);

  const Device& device() const { return *device_; }
  const RcAddress& address() const { return address_; }
  ibv_qp* pair() const { return pair_.get(); }

  // The connection must have its own domain, and must outlive the result.
  absl::StatusOr<Owned<ibv_mr>> Register(std::span<std::byte> memory, PeerAccess access) const;

  // Call it once. `access` is the most that any region allows. On RoCE this waits for the peer's
  // MAC address, for up to a second.
  absl::StatusOr<WorkQueue> Connect(const RcAddress& peer, PeerAccess access);

  // Once this returns, the device neither reads nor writes memory for the connection. The peer is
  // not told: its work goes unanswered.
  void Close() { pair_.reset(); }

 private:
  RcConnection(std::shared_ptr<const Device> device, uint32_t depth)
      : device_(std::move(device)), depth_(depth) {}

  absl::Status CreateQueues(const RcOptions& options);
  absl::Status ChooseAddress();

  const std::shared_ptr<const Device> device_;
  const uint32_t depth_;
  uint8_t reads_issued_ = 0;
  RcAddress address_;
  Owned<ibv_pd> own_domain_;
  Owned<ibv_cq> completions_;
  Owned<ibv_qp> pair_;
};

}  // namespace flit::internal::verbs
