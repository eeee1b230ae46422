#include "flit/apps/pm/rdma/rc_lane.h"

#include <utility>

namespace flit::pm::internal {
namespace {

using Verb = verbs::Work::Verb;

// The ring is locked memory, of which a process may be allowed only 8 MiB.
constexpr size_t kRingBytes = 1 << 20;
static_assert(Lane::kLongestWrite <= kRingBytes / 2);
constexpr uint32_t kDepth = 128;
constexpr uint64_t kLongestFlush = uint64_t{1} << 31;

}  // namespace

absl::StatusOr<std::unique_ptr<RcLane>> RcLane::Create(const verbs::OneSidedPort& port,
                                                       bool persistence_verbs) {
  auto connection = port.NewConnection(kDepth, persistence_verbs);
  if (!connection.ok()) return connection.status();
  std::unique_ptr<RcLane> lane(new RcLane(*std::move(connection), port.is_soft_roce()));
  const absl::Status registered = lane->end_.Register(lane->memory_, verbs::PeerAccess::kNone);
  if (!registered.ok()) return registered;
  return lane;
}

RcLane::RcLane(std::unique_ptr<verbs::RcConnection> connection, bool soft_roce)
    : soft_roce_(soft_roce),
      memory_(kRingBytes + 1),
      end_(std::move(connection)),
      ring_(std::span(memory_).first(kRingBytes)) {}

absl::Status RcLane::Connect(const ServerTerms& server) {
  absl::StatusOr<verbs::WorkQueue> queue = end_.Connect(server.connection);
  if (!queue.ok()) return queue.status();
  queue_ = *std::move(queue);
  server_ = server;
  return absl::OkStatus();
}

bool RcLane::Add(const Move& move) {
  const verbs::Work work = WorkFor(move);
  if (!queue_->Add(work)) return false;
  if (work.verb == Verb::kWrite) writes_in_ring_.push_back(queue_->added());
  behind_atomic_write_ = work.verb == Verb::kAtomicWrite || (behind_atomic_write_ && !work.fenced);
  Count(work.verb);
  return true;
}

verbs::Work RcLane::WorkFor(const Move& move) {
  // Soft-RoCE resends a FLUSH or an ATOMIC WRITE with its address set to zero. A flush of the whole
  // region has no use for the address, and an ordinary WRITE keeps it.
  const bool loses_addresses = soft_roce_;
  const bool has_range = move.range.length != 0 && move.kind != Move::Kind::kRead;
  const Range range = has_range ? move.range : Range{server_.range.offset, 1};
  verbs::Work work = {.remote_address = server_.address + (range.offset - server_.range.offset),
                      .remote_key = server_.key,
                      .length = static_cast<uint32_t>(range.length),
                      .local_key = end_.local_key()};
  switch (move.kind) {
    case Move::Kind::kWrite:
      work.verb = Verb::kWrite;
      work.local = move.staged;
      // An ATOMIC WRITE waits at the server for earlier flushes, where a WRITE could pass it.
      work.fenced = behind_atomic_write_;
      break;
    case Move::Kind::kRead:
      // It reads one byte, because a NIC may answer an empty READ without touching memory.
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

void RcLane::Count(Verb verb) {
  stats_.rdma_writes += verb == Verb::kWrite || verb == Verb::kWriteWord;
  stats_.rdma_reads += verb == Verb::kRead;
  stats_.rdma_flushes += verb == Verb::kFlush;
  stats_.rdma_atomic_writes += verb == Verb::kAtomicWrite;
}

absl::Status RcLane::Poll() {
  absl::Status status = queue_->Poll();
  while (!writes_in_ring_.empty() && writes_in_ring_.front() <= queue_->completed()) {
    writes_in_ring_.pop_front();
    ring_.FreeOldest();
  }
  return status;
}

}  // namespace flit::pm::internal
