#include "flit/rpc/streams/outflow.h"

#include <utility>

namespace flit::internal {
namespace {

using wire::RecordType;

size_t LengthWithPrefix(const std::byte* message) {
  return sizeof(uint32_t) + wire::Load<uint32_t>(message);
}

}  // namespace

bool Outflow::AddSmall(std::span<const std::byte> front, std::span<const std::byte> back,
                       BufferPool& pool) {
  const auto length = static_cast<uint32_t>(front.size() + back.size());
  const size_t bytes = sizeof(length) + length;
  const bool was_empty = items_.empty();
  if (was_empty || items_.back().type != RecordType::kMessages ||
      items_.back().bytes.size() + bytes > kLargestRun) {
    items_.push_back({RecordType::kMessages, pool.Allocate(was_empty ? bytes : kLargestRun)});
    items_.back().bytes.Resize(0, kUninitialized);
  }
  MsgBuf& run = items_.back().bytes;
  BufferAccess::Extend(run, bytes);
  std::byte* const at = run.end() - bytes;
  wire::Store(at, length);
  if (!front.empty()) CopyBytes(front, at + sizeof(length));
  CopyBytes(back, at + sizeof(length) + front.size());
  queued_ += bytes;
  largest_message_ = std::max(largest_message_, length);
  return was_empty;
}

void Outflow::AddLarge(const Message& message) {
  items_.push_back({.type = RecordType::kMessage, .large = message});
  queued_ += message.size();
  largest_message_ = std::max<uint32_t>(largest_message_, message.size());
}

std::optional<uint64_t> Outflow::Bypass(uint32_t bytes) {
  const uint32_t cost = wire::kRecordCost + bytes;
  if (!items_.empty() || forfeits_ || cost > credit()) return std::nullopt;
  return std::exchange(sent_, sent_ + cost);
}

void Outflow::AddContext(RecordType type, std::string_view encoded, BufferPool& pool) {
  items_.push_back(
      {type, encoded.empty() ? MsgBuf() : pool.Copy(std::as_bytes(std::span(encoded)))});
}

void Outflow::Clear() {
  items_.clear();
  queued_ = 0;
  forfeits_ = false;
}

void Outflow::ForfeitIfUnneeded() {
  const uint64_t used = sent_ - std::exchange(sent_at_review_, sent_);
  forfeits_ = items_.empty() && !has_sent_end_ && has_surplus() && used < credit();
}

uint32_t Outflow::LeastCost() const {
  const Item& item = items_.front();
  if (item.type == RecordType::kEnd) return 0;
  return wire::kRecordCost + (item.type == RecordType::kMessages
                                  ? LengthWithPrefix(item.bytes.data() + item.begin)
                                  : item.bytes.size() + item.large.size());
}

Outflow::Next Outflow::next() const {
  if (items_.empty()) return forfeits_ ? Next::kSmall : Next::kNothing;
  if (LeastCost() > credit()) return has_asked_ ? Next::kNothing : Next::kSmall;
  return items_.front().type == RecordType::kMessage ? Next::kLarge : Next::kSmall;
}

bool Outflow::PackSmall(uint64_t stream, BatchWriter& batch, size_t most_messages) {
  if (!batch.Fits(0)) return false;
  forfeits_ = false;
  if (items_.empty()) {
    const uint32_t surplus = std::min<uint64_t>(credit() - wire::kFirstWindow, UINT32_MAX);
    batch.Add({.type = RecordType::kForfeit, .size = surplus, .stream = stream, .offset = sent_});
    sent_ += surplus;
    return true;
  }
  const Item& item = items_.front();
  const uint32_t cost = LeastCost();
  if (cost > credit()) {
    batch.Add({.type = RecordType::kWants, .size = cost, .stream = stream, .offset = sent_});
    has_asked_ = true;
    return true;
  }
  const wire::RecordHead head = {.type = item.type,
                                 .size = static_cast<uint32_t>(item.bytes.size()),
                                 .stream = stream,
                                 .offset = sent_};
  if (item.type == RecordType::kMessages) return PackMessages(head, batch, most_messages);
  if (!batch.Fits(head.size)) return false;
  batch.Add(head, item.bytes);
  sent_ += cost;
  has_asked_ = false;
  has_sent_end_ = item.type == RecordType::kEnd;
  items_.pop_front();
  return true;
}

bool Outflow::PackMessages(wire::RecordHead head, BatchWriter& batch, size_t most_messages) {
  Item& item = items_.front();
  const std::span<const std::byte> left = std::span(item.bytes).subspan(item.begin);
  const size_t most_bytes =
      std::min<uint64_t>(credit() - wire::kRecordCost, batch.room() - sizeof(head));
  size_t bytes = left.size() <= most_bytes && most_messages == SIZE_MAX ? left.size() : 0;
  for (; bytes != left.size() && most_messages != 0; --most_messages) {
    const size_t with_next = bytes + LengthWithPrefix(&left[bytes]);
    if (with_next > most_bytes) break;
    bytes = with_next;
  }
  if (bytes == 0) return false;
  head.size = bytes;
  batch.Add(head, left.first(bytes));
  sent_ += wire::kRecordCost + bytes;
  queued_ -= bytes;
  has_asked_ = false;
  item.begin += bytes;
  if (bytes == left.size()) items_.pop_front();
  return true;
}

Message Outflow::PackLarge(uint64_t stream, const wire::BatchHead& head, BufferPool& pool) {
  const Message message = std::move(items_.front().large);
  items_.pop_front();
  const wire::RecordHead record = {.type = RecordType::kMessage,
                                   .size = static_cast<uint32_t>(message.size()),
                                   .stream = stream,
                                   .offset = sent_};
  sent_ += wire::kRecordCost + message.size();
  queued_ -= message.size();
  has_asked_ = forfeits_ = false;
  MsgBuf front = pool.Allocate(sizeof(head) + sizeof(record) + message.prefix().size());
  wire::Store(front.data(), head);
  wire::Store(front.data() + sizeof(head), record);
  CopyBytes(message.prefix(), front.data() + sizeof(head) + sizeof(record));
  return {std::move(front), message.body()};
}

}  // namespace flit::internal
