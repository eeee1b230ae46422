// Copies datagrams out of the hot neighbours' rings, a burst at a time, into private memory.
#pragma once

#include <array>
#include <cstddef>
#include <utility>

#include "flit/transport/shm/neighbors.h"
#include "flit/transport/udp/receive_pool.h"

namespace flit::internal::shm {

class BurstReader {
 public:
  explicit BurstReader(ReceivePool::Owner pool) : pool_(std::move(pool)), buffer_(pool_->Take()) {}

  // Also sends what has waited for room in their rings.
  [[gnu::always_inline]] RxBurst Receive(Neighbors& neighbors, TransportCounters& counters) {
    const std::vector<Neighbors::Entry*>& hot = neighbors.hot();
    count_ = used_ = 0;
    bool drained = true;
    // The next burst goes on from where this one ends, so that none starves.
    for (size_t left = hot.size(); left != 0 && drained; --left) {
      if (++turn_ >= hot.size()) turn_ = 0;
      Neighbors::Entry& entry = *hot[turn_];
      if (entry.has_backlog()) [[unlikely]]
        entry.SendBacklog();
      if (entry.reader().HasDatagram()) drained = ReadFrom(entry, neighbors, counters);
    }
    if (count_ == 0) return {.drained = drained};
    return {{packets_.data(), count_}, drained, pool_->HasSpare(1)};
  }

  PacketPin Pin() { return pool_->Pin(buffer_); }

 private:
  // A large piece is answered, and its room given back, before the next is read.
  static constexpr size_t kEnoughBytes = 12 * 1024;

  // Returns false if the burst is full.
  [[gnu::always_inline]] bool ReadFrom(Neighbors::Entry& entry, Neighbors& neighbors,
                                       TransportCounters& counters) {
    if (count_ == 0 && buffer_->pinned()) [[unlikely]]
      buffer_ = pool_->Exchange(buffer_);
    entry.was_used = true;
    RingReader& reader = entry.reader();
    bool has_room = true;
    do {
      const uint32_t size = reader.NextSize();
      if (size == 0 || entry.has_hung_up) [[unlikely]] {
        // A peer that writes on after it has hung up must not put off its closing for ever.
        if (size == 0 || RecordBytes(size) > entry.left_to_read) {
          counters.receive_drops += entry.left_to_read != 0 ? 1 : 0;
          neighbors.Expel(entry);
          break;
        }
        if (used_ + size <= DatagramMemory::kBufferBytes) entry.left_to_read -= RecordBytes(size);
      }
      has_room = used_ + size <= DatagramMemory::kBufferBytes;
      if (!has_room) [[unlikely]]
        break;
      const std::span bytes(buffer_->data + used_, size);
      reader.Read(bytes);
      RxPacket& packet = packets_[count_++];
      packet.bytes = bytes;
      packet.from = entry.route;
      used_ += (size + kLine - 1) & ~(kLine - 1);
      has_room = count_ < packets_.size() && used_ < kEnoughBytes;
    } while (has_room && reader.HasDatagram());
    if (reader.GiveRoomBack()) [[unlikely]]
      entry.Ring();
    return has_room;
  }

  ReceivePool::Owner pool_;
  ReceivePool::Buffer* buffer_;  // All the datagrams of the latest burst are in it.
  size_t count_ = 0;
  size_t used_ = 0;
  size_t turn_ = 0;
  std::array<RxPacket, 32> packets_;
};

}  // namespace flit::internal::shm
