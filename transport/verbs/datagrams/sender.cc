#include "flit/transport/verbs/datagrams/sender.h"

#include <endian.h>

#include <algorithm>
#include <cstring>
#include <thread>
#include <utility>

namespace flit::internal::verbs {
namespace {

constexpr Duration kLongestDrain = std::chrono::milliseconds(500);
constexpr Duration kDrainNap = std::chrono::microseconds(20);

ibv_sge PieceOf(const std::byte* data, size_t size, uint32_t key) {
  return {reinterpret_cast<uintptr_t>(data), static_cast<uint32_t>(size), key};
}

}  // namespace

Sender::Sender(Adapter& adapter, QueuePair& pair, BufferArray& memory,
               std::shared_ptr<WakeSignal> handle_ready, TransportCounters& counters)
    : device_(*adapter.device),
      pair_(pair),
      counters_(counters),
      mtu_(device_.choice().mtu),
      memory_key_(memory.key()),
      handles_(*adapter.handles, std::move(handle_ready)) {
  for (size_t i = kBuffers; i-- > 0;) spare_.push_back(memory[i]);
  parked_.reserve(kMostParked);
  for (Request& request : requests_) {
    request.work.sg_list = request.pieces.data();
    request.work.opcode = IBV_WR_SEND_WITH_IMM;
    request.work.imm_data = htobe32(pair.key());
  }
}

size_t Sender::Acquire(std::span<TxBuffer> buffers) {
  if (room() < buffers.size()) [[unlikely]]
    Reap();
  const size_t count = std::min<size_t>(buffers.size(), room());
  for (TxBuffer& buffer : buffers.first(count)) {
    buffer = {.data = spare_.back()};
    spare_.pop_back();
  }
  held_ += count;
  return count;
}

void Sender::Send(std::span<const TxPacket> packets) {
  if (has_parked_packets()) [[unlikely]]
    SendParked();
  handles_.Update(ledger_.posted(), ledger_.completed());
  for (const TxPacket& packet : packets) {
    ++packets_;
    Take(packet);
  }
  RingDoorbell();
  // Reap after the doorbell, so that it delays no packet.
  if (ledger_.awaits_completion()) Reap();
}

[[gnu::always_inline]] inline void Sender::Take(const TxPacket& packet) {
  if (packet.size == 0) [[unlikely]]
    return GiveBack(packet.buffer.data);
  // For an oversize packet, a device would report success and send nothing.
  if (packet.size + packet.tail.size() > mtu_ || failed_) [[unlikely]]
    return Drop(packet);
  const Host host = QueueAddress::From(packet.to).host;
  if (has_parked_packets() && IsParked(host)) [[unlikely]]
    return Park(packet);
  // Until the handle with ECN has been made, the plain one does as well.
  LocalHandles::Found found;
  if ((packet.options & TxPacket::kEcnCapable) != 0) found = handles_.Find(host.WithEcn());
  if (found.handle == nullptr) [[unlikely]]
    found = handles_.Find(host);
  if (found.handle != nullptr) [[likely]]
    return Stage(packet, *found.handle);
  found.coming ? Park(packet) : Drop(packet);
}

void Sender::Park(const TxPacket& packet) {
  const Host host = QueueAddress::From(packet.to).host;
  const size_t of_host = std::ranges::count(
      parked_, host, [](const TxPacket& parked) { return QueueAddress::From(parked.to).host; });
  // One slow host leaves room for the others.
  if (parked_.size() == kMostParked || of_host == kMostParked * 3 / 4) return Drop(packet);
  CopyTail(parked_.emplace_back(packet));  // The tail's owner need not wait for a slow host.
}

bool Sender::IsParked(const Host& host) const {
  return std::ranges::any_of(
      parked_, [&](const TxPacket& packet) { return QueueAddress::From(packet.to).host == host; });
}

void Sender::SendParked() {
  handles_.Update(ledger_.posted(), ledger_.completed());
  std::array<TxPacket, kMostParked> waiting;
  const auto end = std::ranges::copy(parked_, waiting.begin()).out;
  parked_.clear();
  std::for_each(waiting.begin(), end, [this](const TxPacket& packet) { Take(packet); });
  RingDoorbell();
}

void Sender::Stage(const TxPacket& packet, const AddressHandle& handle) {
  if (staged_ == kBurst) [[unlikely]] {
    RingDoorbell();
    if (failed_) return Drop(packet);
  }
  auto& [work, pieces] = requests_[staged_];
  Ledger::Entry entry = {.buffer = packet.buffer.data, .handle = &handle};
  pieces[0] = PieceOf(packet.buffer.data, packet.size, memory_key_);
  work.num_sge = 1;
  work.send_flags = 0;
  if (!packet.tail.empty()) {
    if (const ibv_mr* region =
            RegisteredMemory::Covering(packet.tail_memory, device_, packet.tail)) {
      pieces[work.num_sge++] = PieceOf(packet.tail.data(), packet.tail.size(), region->lkey);
      entry.tail_of_packet = packets_;
    } else {
      TxPacket whole = packet;
      CopyTail(whole);
      pieces[0].length = whole.size;
    }
  }
  if (work.num_sge == 1 && pieces[0].length <= pair_.max_inline()) {
    work.send_flags = IBV_SEND_INLINE;
    // The buffer is free again: the doorbell copies it before anyone can acquire it.
    spare_.push_back(std::exchange(entry.buffer, nullptr));
  }
  --held_;
  if (ledger_.Post(entry)) work.send_flags |= IBV_SEND_SIGNALED;
  const QueueAddress to = QueueAddress::From(packet.to);
  work.wr_id = ledger_.posted();
  work.wr.ud = {.ah = handle.handle.get(), .remote_qpn = to.number, .remote_qkey = to.key};
  work.next = nullptr;
  if (staged_ != 0) requests_[staged_ - 1].work.next = &work;
  ++staged_;
}

void Sender::RingDoorbell() {
  if (staged_ == 0) return;
  // Signal the last send, so that a tail's release does not depend on sends that may never come.
  if (ledger_.has_unsignaled_tail()) {
    requests_[staged_ - 1].work.send_flags |= IBV_SEND_SIGNALED;
    ledger_.SignalLatest();
  }
  staged_ = 0;
  ibv_send_wr* refused = nullptr;
  if (ibv_post_send(pair_.get(), &requests_[0].work, &refused) != 0) [[unlikely]] {
    counters_.send_drops += refused != nullptr ? ledger_.posted() - refused->wr_id + 1 : 1;
    failed_ = true;
  }
}

size_t Sender::Reclaim(bool force) {
  // Send() has just looked, and every burst with a tail ends in a signaled send.
  if (force && ledger_.reads_tails()) Reap();
  return ledger_.reads_tails() ? packets_ - ledger_.OldestTail() + 1 : 0;
}

void Sender::Reap() {
  std::array<ibv_wc, 16> completions;
  for (int count = completions.size(); count == completions.size() && !failed_;) {
    count = ibv_poll_cq(pair_.send_completions(), completions.size(), completions.data());
    if (count < 0) return Fail();
    for (const ibv_wc& completion : std::span(completions).first(count)) {
      const uint64_t send = completion.wr_id;
      if (!ledger_.IsOutstanding(send)) continue;
      if (completion.status == IBV_WC_SUCCESS) [[likely]] {
        CompleteThrough(send);
        continue;
      }
      // The device sends nothing after the one that failed. If its path was the cause, as when a
      // route has gone, no new handle can be made, and that host breaks the queue pair no more.
      counters_.send_drops += ledger_.posted() - send + 1;
      if (const AddressHandle* handle = ledger_[send].handle;
          handle != nullptr && completion.status != IBV_WC_WR_FLUSH_ERR) {
        handles_.Retire(handle->host);
      }
      return Fail();
    }
  }
}

// Destroying a queue pair discards its sends, and the last ones tell peers that sessions are over.
// An unsignaled send shows that it has left only through a later one, so we send one to ourselves.
void Sender::Drain() {
  Reap();
  if (ledger_.outstanding() == 0) return;
  const absl::StatusOr<Owned<ibv_ah>> self = device_.CreateHandle(device_.host());
  if (self.ok() && !failed_) AwaitMarker(self->get());
  // Discard what is left, since its address handles are about to be destroyed.
  if (ledger_.outstanding() != 0) pair_.Restart().IgnoreError();
}

void Sender::AwaitMarker(ibv_ah* self) {
  ledger_.Post({});
  ibv_send_wr marker = {
      .wr_id = ledger_.posted(), .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};
  marker.wr.ud = {.ah = self, .remote_qpn = pair_.number(), .remote_qkey = pair_.key()};
  ibv_send_wr* refused = nullptr;
  if (ibv_post_send(pair_.get(), &marker, &refused) != 0) return;
  const Instant give_up = Instant::clock::now() + kLongestDrain;
  for (Reap(); ledger_.outstanding() != 0 && !failed_ && Instant::clock::now() < give_up; Reap()) {
    std::this_thread::sleep_for(kDrainNap);
  }
}

void Sender::OnRestart() {
  CompleteThrough(ledger_.posted());
  failed_ = false;
}

void Sender::CompleteThrough(uint64_t send) {
  ledger_.Complete(send, [this](std::byte* buffer) { spare_.push_back(buffer); });
}

void Sender::CopyTail(TxPacket& packet) {
  if (packet.tail.empty()) return;
  std::memcpy(packet.buffer.data + packet.size, packet.tail.data(), packet.tail.size());
  counters_.tail_bytes_copied += packet.tail.size();
  packet.size += std::exchange(packet.tail, {}).size();
}

void Sender::GiveBack(std::byte* buffer) {
  spare_.push_back(buffer);
  --held_;
}

void Sender::Drop(const TxPacket& packet) {
  ++counters_.send_drops;
  GiveBack(packet.buffer.data);
}

}  // namespace flit::internal::verbs
