// The steps of ClientCalls that every small call takes: into a packet, and from its reply to its
// callback. They are here so that ClientSession can inline them.
#pragma once

#include <algorithm>

#include "flit/rpc/client/client_calls.h"

namespace flit::internal {

// Fills one packet from the front of the backlog, with calls that need nothing but a copy of their
// body. The link must be unpaced. Returns how many; with none, it has opened no packet.
[[gnu::always_inline]] inline uint32_t ClientCalls::PackCalls(ClientLink& link,
                                                              uint32_t most_in_flight,
                                                              uint16_t reply_grant, Instant now) {
  constexpr uint32_t kOverhead = wire::kFrameOverhead<wire::Call>;
  const size_t too_large = link.too_large_to_copy();
  const size_t room = link.RoomForCalls();
  // Calls that follow each other mostly have the same limits, and so the same deadline.
  Duration timeout;
  Instant limit;
  Instant deadline;
  uint32_t time_left = 0;
  const auto take_limits = [&](const ClientCall& call) __attribute__((always_inline)) {
    timeout = call.timeout;
    limit = call.deadline;
    deadline = std::min(limit, After(now, timeout));
    time_left = Seldom(deadline == kNever) ? wire::kNoTimeout : wire::EncodeTimeout(deadline - now);
    earliest_deadline_ = std::min(earliest_deadline_, deadline);
    return deadline > now;
  };
  const auto is_simple = [&](const ClientCall& call, size_t left) __attribute__((always_inline)) {
    const size_t size = call.request.body().size();
    return Usually(call.request.prefix().empty()) && Usually(size < too_large) &&
           Usually(kOverhead + size <= left);
  };

  ClientCall* call = &backlog_.First();
  if (in_flight() >= most_in_flight || !is_simple(*call, room) || !take_limits(*call)) [[unlikely]]
    return 0;
  TxPacket* const packet = link.OpenForCalls(now, reply_grant);
  if (packet == nullptr) [[unlikely]]
    return 0;
  const uint64_t number = link.packet_number();
  const uint32_t most = std::min({queued_, most_in_flight - in_flight(), link.calls_per_packet()});
  std::byte* const start = packet->buffer.data + sizeof(wire::ClientHeader);
  std::byte* at = start;
  uint32_t count = 0;
  while (true) {
    call->Leave();
    call->deadline = deadline;
    call->timeout_started = call->wholly_sent = true;
    const wire::CallRef ref = slots_.Assign(*call, Signal::kCall, number).ref;
    at = PacketWriter::WriteFrame(at, wire::FrameType::kCall,
                                  wire::Call{ref, call->method, time_left}, call->request.body());
    if (++count == most) break;
    call = &backlog_.First();
    if (!is_simple(*call, start + room - at)) [[unlikely]]
      break;
    if ((Seldom(call->timeout != timeout) || Seldom(call->deadline != limit)) &&
        !take_limits(*call))
      break;
  }
  const uint32_t bytes = at - start;
  packet->size = sizeof(wire::ClientHeader) + bytes;
  queued_ -= count;
  link.RecordCalls(bytes);
  link.writer().CountWritten(count, bytes - count * kOverhead);
  return count;
}

[[gnu::always_inline]] inline bool ClientCalls::TransmitRoutinely(ClientLink& link,
                                                                  uint16_t reply_grant,
                                                                  Instant now) {
  if (queued_ == 0) [[unlikely]]
    return true;
  if (queued_ + in_flight() > kFewCalls) [[unlikely]]
    return false;
  const uint32_t packed = PackCalls(link, CallWindow(link), reply_grant, now);
  if (queued_ == 0) [[likely]]
    return true;
  if (packed != 0) link.KeepPacketOpen(packed);
  return false;
}

[[gnu::always_inline]] inline void ClientCalls::OnReply(wire::CallRef ref,
                                                        std::span<const std::byte> bytes) {
  ClientCall* const call = slots_.Find(ref);
  if (call == nullptr) [[unlikely]]
    return;
  ClientContext& client = client_;
  latest_reply_bytes_ = bytes.size();
  largest_reply_bytes_ |= bytes.size();
  Block* const block = Usually(call->is_bare()) && Usually(static_cast<bool>(call->done))
                           ? client.pool.TakeIfAtHand(bytes.size())
                           : nullptr;
  if (block == nullptr) [[unlikely]]
    return SucceedWithCopy(*call, bytes);
  slots_.Vacate(ref, /*tell_server=*/false);
  call->owner = nullptr;
  client.reply_bytes_copied += bytes.size();
  ++client.calls_succeeded;
  CopyBytes(bytes, block->data);
  client.barrier.Run("a call's callback", [&]() __attribute__((always_inline)) {
    call->done(BufferAccess::Adopt(block, bytes.size()));
  });
  std::destroy_at(&call->done);
  BufferPool::Clear(BufferAccess::BodyOf(call->request));
  client.calls.DeleteEmptied(call);
}

template <bool kPaced>
[[gnu::always_inline]] inline void ClientCalls::OnFrames(wire::Packet packet, ClientLink& link,
                                                         Instant now) {
  for (auto next = packet.begin(), end = packet.end(); next != end; ++next) {
    const wire::Frame frame = *next;
    if (frame.type != wire::FrameType::kReply) [[unlikely]] {
      OnOtherFrame(packet, next, link, now);
      continue;
    }
    if constexpr (kPaced)
      link.throttle().ChargeSmall(Throttle::Lane::kReplies, frame.body.size(),
                                  transfers_.has_pieces_to_pull());
    OnReply(frame.fields<wire::CallRef>(), frame.payload<wire::CallRef>());
  }
}

}  // namespace flit::internal
