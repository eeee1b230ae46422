// This end of the rings that an endpoint shares with one other.
#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "flit/transport/shm/rendezvous.h"
#include "flit/transport/shm/segment.h"

namespace flit::internal::shm {

// What waits in private memory for room in rings, over all of an endpoint's neighbours.
struct BacklogBudget {
  size_t bytes = 0;
};

class Neighbor {
 public:
  Neighbor(UniqueFd socket, BacklogBudget& budget) : socket_(std::move(socket)), budget_(budget) {}
  Neighbor(const Neighbor&) = delete;
  Neighbor& operator=(const Neighbor&) = delete;
  ~Neighbor() { budget_.bytes -= backlog_bytes_; }

  // Returns false if the file is not a Segment's. Nothing below may be used before this.
  bool Open(const UniqueFd& file, uint64_t secret, bool is_server);
  bool is_open() const { return segment_.has_value(); }

  UniqueFd& socket() { return socket_; }
  RingReader& reader() { return reader_; }

  // Returns false if it has dropped the datagram, because the peer has left too much unread.
  [[gnu::always_inline]] bool Send(std::span<const std::byte> head,
                                   std::span<const std::byte> tail) {
    if (backlog_bytes_ != 0 || !writer_.HasRoom(head.size() + tail.size())) [[unlikely]]
      return SendLater(head, tail);
    writer_.Write(head, tail);
    return true;
  }
  // Call after sending.
  void WakePeer() {
    if (writer_.ReaderSleeps() || owes_ring_) [[unlikely]]
      Ring();
  }
  void Ring() { owes_ring_ = !RingDoorbell(socket_); }

  bool has_backlog() const { return backlog_bytes_ != 0; }
  void SendBacklog();

  // Has the peer ring the doorbell when there is work. Returns false if there is some already.
  bool AskToBeWoken();

 private:
  bool SendLater(std::span<const std::byte> head, std::span<const std::byte> tail);

  RingReader reader_;
  RingWriter writer_;
  size_t backlog_bytes_ = 0;
  bool owes_ring_ = false;
  UniqueFd socket_;
  BacklogBudget& budget_;
  std::unique_ptr<std::deque<std::vector<std::byte>>> backlog_;
  std::optional<Segment> segment_;
};

}  // namespace flit::internal::shm
