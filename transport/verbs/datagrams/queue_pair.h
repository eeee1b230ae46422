// An endpoint's unreliable-datagram queue pair, with its completion queues and their channel.
// Each completion queue has room for its whole work queue, so it cannot overrun.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "flit/transport/verbs/device/device.h"

namespace flit::internal::verbs {

class QueuePair {
 public:
  static constexpr uint32_t kSendDepth = 256;
  static constexpr uint32_t kReceiveDepth = 1024;

  // The result is ready to send. `device` must outlive it.
  static absl::StatusOr<QueuePair> Create(const Device& device, uint32_t key);

  ibv_qp* get() const { return pair_.get(); }
  ibv_cq* send_completions() const { return send_completions_.get(); }
  ibv_cq* receive_completions() const { return receive_completions_.get(); }
  uint32_t number() const { return pair_->qp_num; }
  uint32_t key() const { return key_; }
  uint32_t max_inline() const { return max_inline_; }

  // Takes it from any state, ERR and SQE among them, back to sending. Every posted request and
  // every completion is forgotten. On a device that cannot reset one, it gets a new number.
  absl::Status Restart();

  // Makes the next received packet signal `event_fd()`, which stays readable until TakeEvents().
  void Arm();
  void TakeEvents();
  int event_fd() const { return channel_->fd; }

 private:
  QueuePair(const Device& device, uint32_t key) : device_(&device), key_(key) {}

  absl::Status CreateQueues();
  absl::Status Replace();
  absl::Status Activate();

  const Device* device_;
  uint32_t key_;
  uint32_t max_inline_ = 0;
  bool armed_ = false;
  Owned<ibv_comp_channel> channel_;
  Owned<ibv_cq> send_completions_;
  Owned<ibv_cq> receive_completions_;
  Owned<ibv_qp> pair_;
};

}  // namespace flit::internal::verbs
