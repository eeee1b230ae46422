// The sending half of a stream: what has been written, until the reader's credit lets it go.
#pragma once

#include <algorithm>
#include <cstdint>
#include <list>
#include <optional>
#include <span>
#include <string_view>

#include "flit/rpc/streams/batch_writer.h"

namespace flit::internal {

class Outflow {
 public:
  // A message up to this size is copied, and shares a record with its neighbours.
  static constexpr size_t kLargestCopied = 8 << 10;

  enum class Next : uint8_t { kNothing, kSmall, kLarge };

  // The queue is short unless the reader has shown that it is fast.
  bool has_room() const {
    return queued_ < std::clamp<uint64_t>(credit(), wire::kFirstWindow, kMostQueued);
  }
  size_t queued_bytes() const { return queued_; }
  bool is_unused() const { return sent_ == 0 && items_.empty(); }
  bool is_end_next() const {
    return !items_.empty() && items_.front().type == wire::RecordType::kEnd;
  }
  bool has_sent_end() const { return has_sent_end_; }
  size_t largest_message() const { return largest_message_; }

  // Returns true if the queue was empty.
  bool AddSmall(std::span<const std::byte> front, std::span<const std::byte> back,
                BufferPool& pool);
  void AddLarge(const Message& message);
  // For a message that is sent without being queued: takes its credit, and gives its
  // offset. Nullopt if anything is queued, or the credit is too little.
  std::optional<uint64_t> Bypass(uint32_t bytes);
  // For kHeaders and kEnd.
  void AddContext(wire::RecordType type, std::string_view encoded, BufferPool& pool);
  void Clear();

  void OnWindow(uint64_t limit) { limit_ = std::max(limit_, limit); }
  bool has_surplus() const { return credit() > wire::kFirstWindow + wire::kRecordCost; }
  // Call now and then. Gives back the credit of a stream that has had no need of it since.
  void ForfeitIfUnneeded();

  Next next() const;
  // Requires kSmall. Adds one record, which takes up to `most_messages`; false if none fits.
  bool PackSmall(uint64_t stream, BatchWriter& batch, size_t most_messages = SIZE_MAX);
  // Requires kLarge. Gives a whole batch, in which the message's body is not copied.
  Message PackLarge(uint64_t stream, const wire::BatchHead& head, BufferPool& pool);

 private:
  static constexpr size_t kMostQueued = 256 << 10;
  static constexpr size_t kLargestRun = 16 << 10;

  struct Item {
    wire::RecordType type;
    MsgBuf bytes = {};  // The payload, but for kMessage.
    size_t begin = 0;   // The bytes of a kMessages before this have been sent.
    Message large = {};
  };

  uint64_t credit() const { return limit_ - sent_; }
  // The credit without which nothing of the first item can go.
  uint32_t LeastCost() const;
  bool PackMessages(wire::RecordHead head, BatchWriter& batch, size_t most_messages);

  std::list<Item> items_;
  size_t queued_ = 0;
  uint64_t sent_ = 0;
  uint64_t limit_ = wire::kFirstWindow;
  uint64_t sent_at_review_ = 0;
  uint32_t largest_message_ = 0;
  bool has_asked_ = false;  // For credit for the first item.
  bool forfeits_ = false;
  bool has_sent_end_ = false;
};

}  // namespace flit::internal
