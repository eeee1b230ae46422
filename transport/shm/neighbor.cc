#include "flit/transport/shm/neighbor.h"

#include <utility>

namespace flit::internal::shm {
namespace {

// Credits keep one session within its ring. Many sessions, or many replies at once, can overflow
// it.
constexpr size_t kMostBacklog = 8 << 20;
// Past this in all, each neighbour may have only its own small share.
constexpr size_t kMostBacklogOfAll = 64 << 20;
constexpr size_t kOwnBacklog = 64 << 10;
constexpr size_t kOverheadInBacklog = 64;

}  // namespace

bool Neighbor::Open(const UniqueFd& file, uint64_t secret, bool is_server) {
  segment_ = Segment::Map(file);
  if (!segment_) return false;
  reader_ = RingReader(is_server ? segment_->ToServer(secret) : segment_->ToClient(secret));
  writer_ = RingWriter(is_server ? segment_->ToClient(secret) : segment_->ToServer(secret));
  return true;
}

bool Neighbor::SendLater(std::span<const std::byte> head, std::span<const std::byte> tail) {
  if (backlog_bytes_ >= (budget_.bytes < kMostBacklogOfAll ? kMostBacklog : kOwnBacklog))
    return false;
  if (backlog_ == nullptr) backlog_ = std::make_unique<std::deque<std::vector<std::byte>>>();
  std::vector<std::byte>& datagram = backlog_->emplace_back();
  datagram.reserve(head.size() + tail.size());
  datagram.insert(datagram.end(), head.begin(), head.end());
  datagram.insert(datagram.end(), tail.begin(), tail.end());
  backlog_bytes_ += datagram.size() + kOverheadInBacklog;
  budget_.bytes += datagram.size() + kOverheadInBacklog;
  return true;
}

void Neighbor::SendBacklog() {
  const size_t before = backlog_bytes_;
  for (; has_backlog() && writer_.HasRoom(backlog_->front().size()); backlog_->pop_front()) {
    writer_.Write(backlog_->front(), {});
    backlog_bytes_ -= backlog_->front().size() + kOverheadInBacklog;
  }
  if (backlog_bytes_ == before) return;
  budget_.bytes -= before - backlog_bytes_;
  if (!has_backlog()) backlog_.reset();
  WakePeer();
}

bool Neighbor::AskToBeWoken() {
  reader_.AwaitDatagram();
  if (has_backlog()) writer_.AwaitRoom();
  return !reader_.HasDatagram() && !(has_backlog() && writer_.HasRoom(backlog_->front().size()));
}

}  // namespace flit::internal::shm
