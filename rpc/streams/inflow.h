// The receiving half of a stream: puts records in order, keeps messages until they are read, and
// decides how much more the writer may send.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <optional>

#include "flit/rpc/memory/buffer_pool.h"
#include "flit/rpc/wire/stream_records.h"

namespace flit::internal {

// The window starts small. It grows only while the reader waits for a writer that lacks credit, so
// a slow reader's stays small.
class Inflow {
 public:
  struct Piece {
    wire::RecordType type;
    uint32_t cost;
    SharedBuf bytes;
  };

  // Takes a record that has a place in the sequence. `batch` may be the buffer in which it lies.
  // Returns false if it is past the writer's credit, or overlaps another.
  bool Add(const wire::Record& record, const SharedBuf& batch, BufferPool& pool);
  // Moves on through the records that are in order, and stops at each kHeaders and kEnd to give it.
  std::optional<Piece> Advance();
  void OnWants(uint64_t offset, uint32_t cost);

  bool has_message() const { return !unread_.empty(); }
  bool has_ended() const { return has_ended_; }
  SharedBuf TakeMessage(BufferPool& pool);

  // Whether Grant may have something to give, even with no reader waiting.
  bool is_grant_due() const { return taken_ + window_ / 2 >= limit_ || wanted_until_ > limit_; }
  // A new limit to tell the writer, if there is one. `spare_bytes` is what all windows may yet
  // take.
  std::optional<uint64_t> Grant(bool reader_waits, uint64_t spare_bytes);
  // What has arrived unread or may still arrive, beyond the first window.
  uint64_t held_bytes() const {
    return limit_ - taken_ - std::min<uint64_t>(limit_ - taken_, wire::kFirstWindow);
  }

  // Takes no more records. Messages that are in order can still be read.
  void Close();
  void DropMessages();

 private:
  static constexpr uint32_t kLargestWindow = 8 << 20;
  // A window takes only one, so that readers which have stalled leave memory for the others.
  static constexpr uint32_t kSharesOfSpareBytes = 32;

  // These three count credit: what is in order, what has been read or passed over, and the limit.
  uint64_t received_ = 0;
  uint64_t taken_ = 0;
  uint64_t limit_ = wire::kFirstWindow;
  // The record for which the writer last lacked credit.
  uint64_t wanted_from_ = 0;
  uint64_t wanted_until_ = 0;
  // The one record that may come although it is past the limit.
  uint64_t pass_from_ = 0;
  uint64_t pass_until_ = 0;
  uint64_t early_cost_ = 0;
  std::map<uint64_t, Piece> early_;  // By offset.
  std::list<Piece> unread_;
  uint32_t read_bytes_ = 0;  // Of the first unread piece.
  uint32_t window_ = wire::kFirstWindow;
  bool writer_has_waited_ = false;
  bool has_early_end_ = false;
  bool has_ended_ = false;
};

}  // namespace flit::internal
