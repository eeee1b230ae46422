#include "flit/apps/bench/floor/verbs_link.h"

#include <infiniband/verbs.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "flit/apps/support/errors.h"

namespace flit::bench {
namespace {

constexpr uint32_t kSendDepth = 256;
constexpr uint32_t kReceiveDepth = 1024;
constexpr uint32_t kBurst = 32;  // Also how often a send is signaled, and receives are reposted.
constexpr uint32_t kQueueKey = 0x0f1004;
constexpr uint32_t kRoutingHeader = 40;
constexpr uint32_t kHeadroom = 64;
constexpr uint8_t kHopLimit = 64;

template <typename T, int (*kDestroy)(T*)>
struct Destroy {
  void operator()(T* object) const { kDestroy(object); }
};
template <typename T, int (*kDestroy)(T*)>
using Owned = std::unique_ptr<T, Destroy<T, kDestroy>>;

uint64_t AddressOf(const std::byte* data) { return reinterpret_cast<uintptr_t>(data); }

class QueuePairLink final : public VerbsLink {
 public:
  explicit QueuePairLink(VerbsPort port)
      : port_(std::move(port)),
        stride_(kHeadroom + port_.mtu),
        memory_((kReceiveDepth + kSendDepth + 1) * stride_ / sizeof(CacheLine)) {}

  absl::Status Start() {
    if (!OpenDevice() || !CreateQueues() || !Activate()) {
      return apps::SystemError("cannot start a queue pair on " + port_.device + " for the floor");
    }
    while (posted_receives_ < kReceiveDepth) PostReceives();
    return absl::OkStatus();
  }

  VerbsEnd end() const override { return end_; }

  absl::Status Connect(const VerbsEnd& peer) override {
    ibv_ah_attr path = {.grh = {.sgid_index = port_.gid_index,
                                .hop_limit = kHopLimit,
                                .traffic_class = port_.traffic_class},
                        .dlid = static_cast<uint16_t>(peer.lid),
                        .sl = port_.service_level,
                        .is_global = 1,
                        .port_num = port_.port};
    std::ranges::copy(peer.gid, path.grh.dgid.raw);
    peer_.reset(ibv_create_ah(domain_.get(), &path));
    if (peer_ == nullptr) return apps::SystemError("the floor has no path to its peer");
    for (size_t i = 0; i < kBurst; ++i) {
      sends_[i] = {.sg_list = pieces_[i].data(), .opcode = IBV_WR_SEND};
      sends_[i].wr.ud = {peer_.get(), peer.queue_number, kQueueKey};
    }
    return absl::OkStatus();
  }

  LinkLimits limits() const override {
    return {.packet_bytes = port_.mtu,
            .window_bytes = 256 << 10,
            .window_packets = kReceiveDepth / 2,
            .flush_messages = 16,
            .flush_bytes = 32 << 10};
  }

  absl::Status TakeTailsFrom(Packet memory) override {
    // The previous slice's sends may still be queued. Deregistering their memory would break the
    // queue pair.
    if (tails_ != nullptr && tails_->addr == memory.data() && tails_->length == memory.size()) {
      return absl::OkStatus();
    }
    tails_.reset();
    if (memory.empty()) return absl::OkStatus();
    tails_.reset(
        ibv_reg_mr(domain_.get(), const_cast<std::byte*>(memory.data()), memory.size(), 0));
    if (tails_ == nullptr) return apps::SystemError("cannot register the floor's messages");
    return absl::OkStatus();
  }

  std::byte* Stage(size_t head_bytes, Packet tail) override {
    if (staged_ == kBurst) Flush();
    while (!broken_ && sent_ - completed_ == kSendDepth) Reap();
    if (broken_) return SendBuffer(kSendDepth);

    ibv_send_wr& send = sends_[staged_];
    const bool inlined = head_bytes + tail.size() <= max_inline_;
    // Inline bytes are copied when the send is posted, so the same cached buffers serve each time.
    std::byte* const head = inlined ? inline_[staged_].data() : SendBuffer(sent_ % kSendDepth);
    pieces_[staged_][0] = {AddressOf(head), static_cast<uint32_t>(head_bytes), region_->lkey};
    send.num_sge = 1;
    if (!tail.empty()) {
      pieces_[staged_][send.num_sge++] = {AddressOf(tail.data()),
                                          static_cast<uint32_t>(tail.size()), tails_->lkey};
    }
    send.wr_id = ++sent_;
    send.send_flags =
        (inlined ? IBV_SEND_INLINE : 0) | (sent_ % kBurst == 0 ? IBV_SEND_SIGNALED : 0);
    send.next = sends_.data() + ++staged_;
    return head;
  }

  void Flush() override {
    if (staged_ == 0) return;
    sends_[std::exchange(staged_, 0) - 1].next = nullptr;
    ibv_send_wr* refused = nullptr;
    broken_ |= ibv_post_send(pair_.get(), sends_.data(), &refused) != 0;
    if (sent_ - completed_ >= kBurst) Reap();
  }

  std::span<const Packet> Receive(size_t expected) override {
    if (posted_receives_ - received_ <= kReceiveDepth - kBurst) PostReceives();
    std::array<ibv_wc, kBurst> completions;
    const int count =
        ibv_poll_cq(receives_done_.get(), std::min<size_t>(expected, kBurst), completions.data());
    size_t good = 0;
    for (const ibv_wc& completion : std::span(completions).first(std::max(count, 0))) {
      const std::byte* const payload = ReceiveBuffer(received_++);
      if (completion.status != IBV_WC_SUCCESS) continue;
      packets_[good++] = {payload, completion.byte_len - kRoutingHeader};
    }
    return {packets_.data(), good};
  }

 private:
  static constexpr uint32_t kMostInline = 188;
  struct alignas(64) CacheLine {
    std::array<std::byte, 64> bytes;
  };

  std::byte* Buffer(size_t index) {
    return reinterpret_cast<std::byte*>(memory_.data()) + index * stride_ + kHeadroom;
  }
  std::byte* ReceiveBuffer(uint64_t number) { return Buffer(number % kReceiveDepth); }
  std::byte* SendBuffer(size_t index) { return Buffer(kReceiveDepth + index); }

  bool OpenDevice() {
    int count = 0;
    ibv_device** const devices = ibv_get_device_list(&count);
    if (devices == nullptr) return false;
    for (ibv_device* device : std::span(devices, count)) {
      if (port_.device == ibv_get_device_name(device)) context_.reset(ibv_open_device(device));
    }
    ibv_free_device_list(devices);
    ibv_port_attr attributes = {};
    ibv_gid gid = {};
    if (context_ == nullptr || ibv_query_port(context_.get(), port_.port, &attributes) != 0 ||
        ibv_query_gid(context_.get(), port_.port, port_.gid_index, &gid) != 0) {
      return false;
    }
    std::ranges::copy(gid.raw, end_.gid.begin());
    end_.lid = attributes.lid;
    domain_.reset(ibv_alloc_pd(context_.get()));
    return domain_ != nullptr;
  }

  bool CreateQueues() {
    region_.reset(ibv_reg_mr(domain_.get(), memory_.data(), memory_.size() * sizeof(CacheLine),
                             unsigned{IBV_ACCESS_LOCAL_WRITE}));
    sends_done_.reset(ibv_create_cq(context_.get(), kSendDepth, nullptr, nullptr, 0));
    receives_done_.reset(ibv_create_cq(context_.get(), kReceiveDepth, nullptr, nullptr, 0));
    if (region_ == nullptr || sends_done_ == nullptr || receives_done_ == nullptr) return false;
    for (const uint32_t inline_bytes : {kMostInline, 124U, 60U, 0U}) {
      ibv_qp_init_attr attributes = {.send_cq = sends_done_.get(),
                                     .recv_cq = receives_done_.get(),
                                     .cap = {.max_send_wr = kSendDepth,
                                             .max_recv_wr = kReceiveDepth,
                                             .max_send_sge = 2,
                                             .max_recv_sge = 1,
                                             .max_inline_data = inline_bytes},
                                     .qp_type = IBV_QPT_UD};
      pair_.reset(ibv_create_qp(domain_.get(), &attributes));
      if (pair_ == nullptr) continue;
      max_inline_ = std::min(attributes.cap.max_inline_data, kMostInline);
      end_.queue_number = pair_->qp_num;
      return true;
    }
    return false;
  }

  bool Activate() {
    const auto move = [this](ibv_qp_attr attributes, int fields) {
      return ibv_modify_qp(pair_.get(), &attributes, IBV_QP_STATE | fields) == 0;
    };
    return move({.qp_state = IBV_QPS_INIT, .qkey = kQueueKey, .port_num = port_.port},
                IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY) &&
           move({.qp_state = IBV_QPS_RTR}, 0) && move({.qp_state = IBV_QPS_RTS}, IBV_QP_SQ_PSN);
  }

  void PostReceives() {
    std::array<ibv_sge, kBurst> pieces;
    std::array<ibv_recv_wr, kBurst> receives;
    for (size_t i = 0; i < kBurst; ++i) {
      pieces[i] = {AddressOf(ReceiveBuffer(posted_receives_++) - kRoutingHeader),
                   kRoutingHeader + port_.mtu, region_->lkey};
      receives[i] = {.next = receives.data() + i + 1, .sg_list = &pieces[i], .num_sge = 1};
    }
    receives.back().next = nullptr;
    ibv_recv_wr* refused = nullptr;
    broken_ |= ibv_post_recv(pair_.get(), receives.data(), &refused) != 0;
  }

  void Reap() {
    ibv_wc completion;
    const int count = ibv_poll_cq(sends_done_.get(), 1, &completion);
    if (count == 0) return;
    broken_ |= count < 0 || completion.status != IBV_WC_SUCCESS;
    if (!broken_) completed_ = completion.wr_id;
  }

  const VerbsPort port_;
  const size_t stride_;
  std::vector<CacheLine> memory_;
  Owned<ibv_context, ibv_close_device> context_;
  Owned<ibv_pd, ibv_dealloc_pd> domain_;
  Owned<ibv_mr, ibv_dereg_mr> region_;
  Owned<ibv_mr, ibv_dereg_mr> tails_;
  Owned<ibv_ah, ibv_destroy_ah> peer_;
  Owned<ibv_cq, ibv_destroy_cq> sends_done_;
  Owned<ibv_cq, ibv_destroy_cq> receives_done_;
  Owned<ibv_qp, ibv_destroy_qp> pair_;
  VerbsEnd end_ = {};
  uint32_t max_inline_ = 0;
  bool broken_ = false;  // Once set, every packet is lost, and the slice gives up.

  uint64_t sent_ = 0;
  uint64_t completed_ = 0;
  uint64_t posted_receives_ = 0;
  uint64_t received_ = 0;
  size_t staged_ = 0;
  std::array<ibv_send_wr, kBurst> sends_ = {};
  std::array<std::array<ibv_sge, 2>, kBurst> pieces_ = {};
  std::array<std::array<std::byte, kMostInline>, kBurst> inline_ = {};
  std::array<Packet, kBurst> packets_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<VerbsLink>> VerbsLink::Open(const VerbsPort& port) {
  auto link = std::make_unique<QueuePairLink>(port);
  if (absl::Status status = link->Start(); !status.ok()) return status;
  return link;
}

}  // namespace flit::bench
