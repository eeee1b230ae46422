#include "flit/transport/verbs/datagrams/queue_pair.h"

#include <algorithm>
#include <array>
#include <cerrno>

#include "flit/base/descriptor.h"

namespace flit::internal::verbs {
namespace {

// No attribute tells a device's limit, so each is tried in turn. The first fills four of mlx5's
// 64-byte blocks; beyond that, fetching the bytes is as quick as writing them to the device.
constexpr std::array<uint32_t, 4> kInlineSizes = {188, 124, 60, 0};

void Discard(ibv_cq* queue) {
  std::array<ibv_wc, 32> completions;
  while (ibv_poll_cq(queue, completions.size(), completions.data()) > 0) {
  }
}

}  // namespace

absl::StatusOr<QueuePair> QueuePair::Create(const Device& device, uint32_t key) {
  QueuePair pair(device, key);
  absl::Status status = pair.CreateQueues();
  if (status.ok()) status = pair.Replace();
  if (status.ok()) status = pair.Activate();
  if (!status.ok()) return status;
  return pair;
}

absl::Status QueuePair::CreateQueues() {
  ibv_context* const context = device_->context();
  absl::StatusOr<Owned<ibv_comp_channel>> channel = device_->CreateCompletionChannel();
  if (!channel.ok()) return channel.status();
  channel_ = *std::move(channel);
  // Spreads the endpoints' interrupts over the device's vectors.
  const int vector = static_cast<uint16_t>(key_) % std::max(context->num_comp_vectors, 1);
  send_completions_.reset(ibv_create_cq(context, kSendDepth, nullptr, nullptr, 0));
  if (send_completions_ == nullptr) return LockingError(errno, "cannot create a completion queue");
  receive_completions_.reset(
      ibv_create_cq(context, kReceiveDepth, nullptr, channel_.get(), vector));
  if (receive_completions_ == nullptr) {
    return LockingError(errno, "cannot create a completion queue");
  }
  return absl::OkStatus();
}

// The former pair stays until there is a new one, so a failure leaves something to call.
absl::Status QueuePair::Replace() {
  for (const uint32_t inline_bytes : kInlineSizes) {
    ibv_qp_init_attr attributes = {.send_cq = send_completions(),
                                   .recv_cq = receive_completions(),
                                   .cap = {.max_send_wr = kSendDepth,
                                           .max_recv_wr = kReceiveDepth,
                                           .max_send_sge = 2,
                                           .max_recv_sge = 1,
                                           .max_inline_data = inline_bytes},
                                   .qp_type = IBV_QPT_UD};
    ibv_qp* const made = ibv_create_qp(device_->domain(), &attributes);
    if (made == nullptr) continue;
    pair_.reset(made);
    max_inline_ = std::min(attributes.cap.max_inline_data, kInlineSizes.front());
    return absl::OkStatus();
  }
  return LockingError(errno, "cannot create a UD queue pair");
}

absl::Status QueuePair::Activate() {
  const PortInfo& port = device_->choice().port;
  int error = ChangeState(get(),
                          {.qp_state = IBV_QPS_INIT,
                           .qkey = key_,
                           .pkey_index = port.partition,
                           .port_num = port.number},
                          IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
  if (error == 0) error = ChangeState(get(), {.qp_state = IBV_QPS_RTR});
  if (error == 0) error = ChangeState(get(), {.qp_state = IBV_QPS_RTS}, IBV_QP_SQ_PSN);
  return error == 0 ? absl::OkStatus() : SystemError(error, "cannot start a UD queue pair");
}

// Every error is handled by a full reset, which drops the waiting packets. The SQE state could go
// straight back to RTS, but Soft-RoCE never enters it, so that path could not be tested.
absl::Status QueuePair::Restart() {
  const auto start_afresh = [this] {
    Discard(send_completions());
    Discard(receive_completions());
    return Activate();
  };
  if (ChangeState(get(), {.qp_state = IBV_QPS_RESET}) == 0 && start_afresh().ok())
    return absl::OkStatus();
  // Intel's irdma takes RESET to mean ERR, from which there is no way back.
  const absl::Status replaced = Replace();
  return replaced.ok() ? start_afresh() : replaced;
}

void QueuePair::Arm() {
  if (!armed_) armed_ = ibv_req_notify_cq(receive_completions(), /*solicited_only=*/0) == 0;
}

void QueuePair::TakeEvents() {
  ibv_cq* queue = nullptr;
  void* context = nullptr;
  // Arming gives one event, so there is no second to look for.
  if (ibv_get_cq_event(channel_.get(), &queue, &context) != 0) return;
  ibv_ack_cq_events(queue, 1);
  armed_ = false;
}

}  // namespace flit::internal::verbs
