#include "flit/transport/verbs/connection/rc_connection.h"

#include <sys/random.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/base/descriptor.h"
#include "flit/transport/verbs/connection/persistence_verbs.h"

namespace flit::internal::verbs {
namespace {

constexpr int kMostReadSlots = 16;
// 4.096 microseconds times two to this power: 67 ms.
constexpr uint8_t kAckTimeout = 14;
// Seven is the maximum. Soft-RoCE takes it to mean for ever, so users need their own timeout.
constexpr uint8_t kRetries = 7;

unsigned FlagsFor(PeerAccess access) {
  if (access == PeerAccess::kNone) return 0;
  return IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
         (access == PeerAccess::kReadWriteFlush ? FlushAccess() : 0);
}

ibv_mtu MtuCode(uint32_t bytes) {
  return static_cast<ibv_mtu>(IBV_MTU_256 + std::countr_zero(bytes / 256));
}

uint8_t ReadSlots(int device_limit) {
  return static_cast<uint8_t>(std::clamp(device_limit, 1, kMostReadSlots));
}

}  // namespace

absl::StatusOr<std::unique_ptr<RcConnection>> RcConnection::Create(
    std::shared_ptr<const Device> device, const RcOptions& options) {
  std::unique_ptr<RcConnection> connection(new RcConnection(std::move(device), options.depth));
  absl::Status status = connection->CreateQueues(options);
  if (status.ok()) status = connection->ChooseAddress();
  if (!status.ok()) return status;
  return connection;
}

absl::Status RcConnection::CreateQueues(const RcOptions& options) {
  if (!options.shares_domain) own_domain_.reset(ibv_alloc_pd(device_->context()));
  ibv_pd* const domain = options.shares_domain ? device_->domain() : own_domain_.get();
  if (domain == nullptr) return SystemError(errno, "cannot allocate a protection domain");
  // After an error even unsignaled work completes.
  completions_.reset(
      ibv_create_cq(device_->context(), static_cast<int>(depth_), nullptr, options.events, 0));
  if (completions_ == nullptr) return LockingError(errno, "cannot create a completion queue");
  ibv_qp_init_attr attributes = {.send_cq = completions_.get(),
                                 .recv_cq = completions_.get(),
                                 .cap = {.max_send_wr = depth_,
                                         .max_recv_wr = 1,
                                         .max_send_sge = 1,
                                         .max_recv_sge = 1,
                                         .max_inline_data = sizeof(Work::word)},
                                 .qp_type = IBV_QPT_RC};
  pair_.reset(options.persistence_verbs ? CreatePersistencePair(domain, attributes)
                                        : ibv_create_qp(domain, &attributes));
  if (pair_ == nullptr) return LockingError(errno, "cannot create an RC queue pair");
  return absl::OkStatus();
}

absl::Status RcConnection::ChooseAddress() {
  ibv_device_attr limits = {};
  if (const int error = ibv_query_device(device_->context(), &limits); error != 0) {
    return SystemError(error, "cannot query " + device_->choice().device);
  }
  // The first sequence number is random, since a former peer may still send to this pair's number.
  uint32_t random = 0;
  if (getrandom(&random, sizeof(random), 0) < 0) return SystemError(errno, "no random numbers");
  reads_issued_ = ReadSlots(limits.max_qp_init_rd_atom);
  address_ = {.host = device_->host(),
              .link_layer = device_->choice().port.link_layer,
              .reads_served = ReadSlots(limits.max_qp_rd_atom),
              .number = pair_->qp_num,
              .first_sequence = random & RcAddress::kMostSequence,
              .mtu = device_->choice().mtu};
  return absl::OkStatus();
}

absl::StatusOr<Owned<ibv_mr>> RcConnection::Register(std::span<std::byte> memory,
                                                     PeerAccess access) const {
  const auto register_with = [&](unsigned more) {
    return Owned<ibv_mr>(ibv_reg_mr(own_domain_.get(), memory.data(), memory.size(),
                                    IBV_ACCESS_LOCAL_WRITE | FlagsFor(access) | more));
  };
  Owned<ibv_mr> region = register_with(0);
  // The kernel does not pin memory of a file system with DAX, so the device must follow its pages.
  if (region == nullptr && errno == EOPNOTSUPP) region = register_with(IBV_ACCESS_ON_DEMAND);
  if (region != nullptr) return region;
  const int error = errno;
  return LockingError(error, absl::StrCat("cannot register ", memory.size(), " bytes with ",
                                          device_->choice().device));
}

absl::StatusOr<WorkQueue> RcConnection::Connect(const RcAddress& peer, PeerAccess access) {
  if (peer.link_layer != address_.link_layer) {
    return absl::FailedPreconditionError(
        absl::StrCat("an RDMA port on ", NameOf(address_.link_layer), " cannot reach one on ",
                     NameOf(peer.link_layer)));
  }
  const absl::StatusOr<ibv_ah_attr> path = device_->PathTo(peer.host);
  if (!path.ok()) return path.status();
  const uint8_t read_slots = std::min(reads_issued_, peer.reads_served);

  int error = ChangeState(pair_.get(),
                          {.qp_state = IBV_QPS_INIT,
                           .qp_access_flags = FlagsFor(access),
                           .pkey_index = device_->choice().port.partition,
                           .port_num = device_->choice().port.number},
                          IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  if (error == 0) {
    error = ChangeState(pair_.get(),
                        {.qp_state = IBV_QPS_RTR,
                         .path_mtu = MtuCode(std::min(address_.mtu, peer.mtu)),
                         .rq_psn = peer.first_sequence,
                         .dest_qp_num = peer.number,
                         .ah_attr = *path,
                         .max_dest_rd_atomic = address_.reads_served},
                        IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                            IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  }
  if (error == 0) {
    error = ChangeState(pair_.get(),
                        {.qp_state = IBV_QPS_RTS,
                         .sq_psn = address_.first_sequence,
                         .max_rd_atomic = read_slots,
                         .timeout = kAckTimeout,
                         .retry_cnt = kRetries},
                        IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT |
                            IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY);
  }
  if (error == 0) return WorkQueue(pair_.get(), depth_, read_slots, device_->choice().software);
  return absl::UnavailableError(SystemError(error, device_->choice().device +
                                                       " cannot connect to the GID " +
                                                       peer.host.gid.ToString())
                                    .message());
}

}  // namespace flit::internal::verbs
