#include "flit/apps/pm/rdma/channel_lane.h"

#include <utility>

namespace flit::pm::internal {
namespace {

using Verb = verbs::Work::Verb;

// It is locked, and a process may be allowed no more than 8 MiB.
constexpr size_t kRingBytes = 1 << 20;
static_assert(Lane::kLongestWrite <= kRingBytes / 2);
constexpr uint32_t kDepth = 128;
constexpr uint64_t kLongestFlush = uint64_t{1} << 31;

}  // namespace

absl::StatusOr<std::unique_ptr<ChannelLane>> ChannelLane::Create(
    std::shared_ptr<const verbs::Device> device, bool persistence_verbs) {
  auto channel = verbs::Channel::Create(std::move(device),
                                        {.depth = kDepth, .persistence_verbs = persistence_verbs});
  if (!channel.ok()) return channel.status();
  std::unique_ptr<ChannelLane> lane(new ChannelLane(*std::move(channel)));
  auto registration = lane->channel_->Register(lane->memory_, verbs::PeerAccess::kNone);
  if (!registration.ok()) return registration.status();
  lane->registration_ = *std::move(registration);
  return lane;
}

ChannelLane::ChannelLane(std::unique_ptr<verbs::Channel> channel)
    : channel_(std::move(channel)),
      memory_(kRingBytes + 1),
      ring_(std::span(memory_).first(kRingBytes)) {}

absl::Status ChannelLane::Connect(const ServerTerms& server) {
  absl::StatusOr<verbs::WorkQueue> queue =
      channel_->Connect(server.channel, verbs::PeerAccess::kNone);
  if (!queue.ok()) return queue.status();
  queue_ = *std::move(queue);
  server_ = server;
  return absl::OkStatus();
}

bool ChannelLane::Add(const Move& move) {
  const verbs::Work work = WorkFor(move);
  if (!queue_->Add(work)) return false;
  if (work.verb == Verb::kWrite) writes_in_ring_.push_back(queue_->added());
  behind_atomic_write_ = work.verb == Verb::kAtomicWrite || (behind_atomic_write_ && !work.fenced);
  Count(work.verb);
  return true;
}

verbs::Work ChannelLane::WorkFor(const Move& move) {
  // Soft-RoCE resends a FLUSH or an ATOMIC WRITE with its address set to zero. A flush of the whole
  // region has no use for the address, and an ordinary WRITE keeps it.
  const bool loses_addresses = channel_->device().choice().software;
  const bool has_range = move.range.length != 0 && move.kind != Move::Kind::kRead;
  const Range range = has_range ? move.range : Range{server_.range.offset, 1};
  verbs::Work work = {.remote_address = server_.address + (range.offset - server_.range.offset),
                      .remote_key = server_.key,
                      .length = static_cast<uint32_t>(range.length),
                      .local_key = registration_->lkey};
  switch (move.kind) {
    case Move::Kind::kWrite:
      work.verb = Verb::kWrite;
      work.local = move.staged;
      // An ATOMIC WRITE waits at the server for earlier flushes, where a WRITE could pass it.
      work.fenced = behind_atomic_write_;
      break;
    case Move::Kind::kRead:
      // Not of zero bytes, which a NIC may answer without touching memory.
      work.verb = Verb::kRead;
      work.local = &memory_.back();
      break;
    case Move::Kind::kVisibleFlush:
    case Move::Kind::kPersistentFlush:
      work.verb = Verb::kFlush;
      work.persistent = move.kind == Move::Kind::kPersistentFlush;
      work.whole_region = loses_addresses || range.length > kLongestFlush;
      if (work.whole_region) work.length = 0;
      break;
    case Move::Kind::kAtomicWrite:
      work.verb = loses_addresses ? Verb::kWriteWord : Verb::kAtomicWrite;
      work.word = move.value;
      work.fenced = loses_addresses;
      break;
  }
  return work;
}

void ChannelLane::Count(Verb verb) {
  stats_.rdma_writes += verb == Verb::kWrite || verb == Verb::kWriteWord;
  stats_.rdma_reads += verb == Verb::kRead;
  stats_.rdma_flushes += verb == Verb::kFlush;
  stats_.rdma_atomic_writes += verb == Verb::kAtomicWrite;
}

absl::Status ChannelLane::Poll() {
  absl::Status status = queue_->Poll();
  while (!writes_in_ring_.empty() && writes_in_ring_.front() <= queue_->completed()) {
    writes_in_ring_.pop_front();
    ring_.FreeOldest();
  }
  return status;
}

}  // namespace flit::pm::internal
