#include "flit/transport/verbs/datagrams/receiver.h"

#include <endian.h>

#include <utility>

#include "flit/transport/verbs/datagrams/routing_header.h"

namespace flit::internal::verbs {

static_assert(kRoutingHeaderBytes <= ReceiveBuffers::kHeadroom);

Receiver::Receiver(const Device& device, QueuePair& pair, ReceiveBuffers& buffers, Filter filter,
                   TransportCounters& counters)
    : pair_(pair),
      buffers_(buffers),
      counters_(counters),
      filter_(std::move(filter)),
      own_gid_(device.host().gid),
      has_lids_(device.choice().port.link_layer == LinkLayer::kInfiniBand),
      mtu_(device.choice().mtu),
      buffer_bytes_(kRoutingHeaderBytes + LargestArrival(device)) {
  Repost();
}

bool Receiver::HasCompletions() {
  if (peeked_ == 0 && !failed_) {
    const int count = ibv_poll_cq(pair_.receive_completions(), kBurst, completions_.data());
    failed_ = count < 0;
    peeked_ = failed_ ? 0 : count;
  }
  return peeked_ != 0;
}

void Receiver::EndBurst() {
  for (const RxPacket& packet : std::span(packets_).first(std::exchange(delivered_, 0))) {
    buffers_.Return(static_cast<Buffer*>(packet.handle));
  }
}

RxBurst Receiver::Receive() {
  EndBurst();
  if (posted_ + kRepostBatch <= QueuePair::kReceiveDepth) Repost();
  const bool fresh = peeked_ == 0;  // Otherwise more may have come since.
  if (!HasCompletions()) return {};
  const uint32_t count = std::exchange(peeked_, 0);
  posted_ -= count;
  for (const ibv_wc& completion : std::span(completions_).first(count)) {
    auto* const buffer = reinterpret_cast<Buffer*>(completion.wr_id);
    buffer->posted = false;
    if (Read(completion, packets_[delivered_])) [[likely]] {
      ++delivered_;
      continue;
    }
    buffers_.Return(buffer);
    failed_ |= completion.status != IBV_WC_SUCCESS;
    counters_.receive_drops += completion.status != IBV_WC_WR_FLUSH_ERR;
  }
  return {.packets = std::span(packets_).first(delivered_),
          .drained = fresh && count < kBurst,
          .pinnable = buffers_.CanPin(delivered_)};
}

[[gnu::always_inline]] inline bool Receiver::Read(const ibv_wc& completion,
                                                  RxPacket& packet) const {
  constexpr unsigned kNeeded = IBV_WC_GRH | IBV_WC_WITH_IMM;
  if (completion.status != IBV_WC_SUCCESS || (completion.wc_flags & kNeeded) != kNeeded ||
      completion.byte_len <= kRoutingHeaderBytes ||
      completion.byte_len > kRoutingHeaderBytes + mtu_) {
    return false;
  }
  auto* const buffer = reinterpret_cast<Buffer*>(completion.wr_id);
  const std::span<const std::byte, kRoutingHeaderBytes> header(buffer->data - kRoutingHeaderBytes,
                                                               kRoutingHeaderBytes);
  const std::optional<Gid> source = SourceOf(header, own_gid_);
  const uint32_t key = be32toh(completion.imm_data);
  if (!source || (key & kPrivilegedKey) != 0) return false;
  // On Ethernet, some devices put the VLAN where the LID would be.
  const QueueAddress from = {{*source, has_lids_ ? completion.slid : 0U}, completion.src_qp, key};
  if (filter_ && *source != own_gid_ && !filter_(from)) return false;
  packet = {.bytes = {buffer->data, completion.byte_len - kRoutingHeaderBytes},
            .handle = buffer,
            .from = from.ToRoute(),
            .marked = !has_lids_ && IsMarked(TrafficClassOf(header, own_gid_))};
  return true;
}

void Receiver::OnRestart() {
  buffers_.ReturnPosted();
  posted_ = peeked_ = 0;
  failed_ = false;
  Repost();
}

void Receiver::Repost() {
  std::array<ibv_recv_wr, kRepostBatch> works;
  std::array<ibv_sge, kRepostBatch> pieces;
  while (!failed_ && posted_ + kRepostBatch <= QueuePair::kReceiveDepth) {
    size_t count = 0;
    for (Buffer* buffer; count < kRepostBatch && (buffer = buffers_.Take()) != nullptr; ++count) {
      pieces[count] = {reinterpret_cast<uintptr_t>(buffer->data - kRoutingHeaderBytes),
                       buffer_bytes_, buffers_.key()};
      works[count] = {.wr_id = reinterpret_cast<uintptr_t>(buffer),
                      .next = works.data() + count + 1,
                      .sg_list = &pieces[count],
                      .num_sge = 1};
    }
    if (count == 0) return;
    works[count - 1].next = nullptr;
    posted_ += count;
    ibv_recv_wr* refused = nullptr;
    failed_ = ibv_post_recv(pair_.get(), works.data(), &refused) != 0;
  }
}

}  // namespace flit::internal::verbs
