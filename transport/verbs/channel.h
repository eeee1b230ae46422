#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "flit/transport/verbs/channel_address.h"
#include "flit/transport/verbs/device.h"
#include "flit/transport/verbs/owned.h"
#include "flit/transport/verbs/work_queue.h"

namespace flit::internal::verbs {

// What the other end of a channel may do to memory at this one.
enum class PeerAccess : uint8_t { kNone, kReadWrite, kReadWriteFlush };

struct ChannelOptions {
  // How much work may be under way. An end that only lends memory needs no more than the default.
  uint32_t depth = 1;
  // Lets this end post FLUSH and ATOMIC WRITE. See WhyNoPersistenceVerbs().
  bool persistence_verbs = false;
  // Uses the device's protection domain, and so the memory that is registered there.
  bool shares_domain = false;
  // Where an armed completion queue signals. It must outlive the channel.
  ibv_comp_channel* events = nullptr;
};

// One end of a reliable connection (an RC queue pair). By default it has a protection domain of its
// own, so that its memory's keys are of no use on any other channel. One thread at a time may use
// it.
class Channel {
 public:
  static absl::StatusOr<std::unique_ptr<Channel>> Create(std::shared_ptr<const Device> device,
                                                         const ChannelOptions& options);

  const Device& device() const { return *device_; }
  const ChannelAddress& address() const { return address_; }
  ibv_qp* pair() const { return pair_.get(); }

  // For a channel with a domain of its own. The result must go before the channel does.
  absl::StatusOr<Owned<ibv_mr>> Register(std::span<std::byte> memory, PeerAccess access) const;

  // Once. `access` is the most that any region allows. On RoCE this waits for the peer's MAC
  // address, for up to a second.
  absl::StatusOr<WorkQueue> Connect(const ChannelAddress& peer, PeerAccess access);

  // Once this returns, the device neither reads nor writes memory for the channel. The peer is not
  // told: its work goes unanswered.
  void Close() { pair_.reset(); }

 private:
  Channel(std::shared_ptr<const Device> device, uint32_t depth)
      : device_(std::move(device)), depth_(depth) {}

  absl::Status CreateQueues(const ChannelOptions& options);
  absl::Status ChooseAddress();

  const std::shared_ptr<const Device> device_;
  const uint32_t depth_;
  uint8_t reads_issued_ = 0;
  ChannelAddress address_;
  Owned<ibv_pd> own_domain_;
  Owned<ibv_cq> completions_;
  Owned<ibv_qp> pair_;
};

}  // namespace flit::internal::verbs
