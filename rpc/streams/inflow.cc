#include "flit/rpc/streams/inflow.h"

#include <algorithm>
#include <utility>

namespace flit::internal {
namespace {

using wire::RecordType;

uint64_t CostOf(const wire::RecordHead& head) {
  if (head.type == RecordType::kEnd) return 0;
  return head.type == RecordType::kForfeit ? head.size : uint64_t{wire::kRecordCost} + head.size;
}

bool HoldsMessages(const Inflow::Piece& piece) {
  return piece.type == RecordType::kMessages || piece.type == RecordType::kMessage;
}

// A small payload is copied, so that it does not keep a large batch in memory.
SharedBuf KeepPayload(std::span<const std::byte> payload, const SharedBuf& batch,
                      BufferPool& pool) {
  if (payload.empty()) return {};
  if (batch.empty() || payload.size() < batch.size() / 2) return pool.Copy(payload).Share();
  return batch.Slice(payload.data() - batch.data(), payload.size());
}

}  // namespace

bool Inflow::Add(const wire::Record& record, const SharedBuf& batch, BufferPool& pool) {
  const uint64_t offset = record.head.offset;
  if (has_ended_ || offset < received_ || early_.contains(offset)) return true;
  const uint64_t cost = CostOf(record.head);
  if (offset == pass_from_ && offset + cost == pass_until_) limit_ = std::max(limit_, pass_until_);
  const bool is_allowed =
      record.head.type == RecordType::kEnd
          ? offset <= std::max(limit_, pass_until_) && !std::exchange(has_early_end_, true)
          : cost >= wire::kRecordCost && offset <= limit_ && cost <= limit_ - offset &&
                early_cost_ + cost <= limit_ - received_;
  if (!is_allowed) return false;
  Piece piece = {record.head.type, static_cast<uint32_t>(cost),
                 KeepPayload(record.payload, batch, pool)};
  if (offset == received_ && HoldsMessages(piece)) [[likely]] {
    received_ += cost;
    unread_.push_back(std::move(piece));
  } else {
    early_cost_ += cost;
    early_.emplace(offset, std::move(piece));
  }
  return true;
}

std::optional<Inflow::Piece> Inflow::Advance() {
  while (!early_.empty() && early_.begin()->first == received_) {
    Piece piece = std::move(early_.extract(early_.begin()).mapped());
    early_cost_ -= piece.cost;
    received_ += piece.cost;
    if (HoldsMessages(piece)) {
      unread_.push_back(std::move(piece));
      continue;
    }
    taken_ += piece.cost;
    if (piece.type == RecordType::kEnd) Close();
    if (piece.type != RecordType::kForfeit) return piece;
    window_ = wire::kFirstWindow;
    writer_has_waited_ = false;
  }
  return std::nullopt;
}

void Inflow::OnWants(uint64_t offset, uint32_t cost) {
  if (has_ended_ || offset < std::max(received_, wanted_from_) || offset + cost <= wanted_until_)
    return;
  wanted_from_ = offset;
  wanted_until_ = offset + cost;
  writer_has_waited_ = true;
}

SharedBuf Inflow::TakeMessage(BufferPool& pool) {
  Piece& piece = unread_.front();
  SharedBuf message;
  if (piece.type == RecordType::kMessage) {
    message = std::move(piece.bytes);
  } else {
    const std::byte* const at = piece.bytes.data() + read_bytes_;
    const auto length = wire::Load<uint32_t>(at);
    message = pool.Copy({at + sizeof(length), length}).Share();
    read_bytes_ += sizeof(length) + length;
    if (read_bytes_ != piece.bytes.size()) return message;
  }
  taken_ += piece.cost;
  read_bytes_ = 0;
  unread_.pop_front();
  return message;
}

std::optional<uint64_t> Inflow::Grant(bool reader_waits, uint64_t spare_bytes) {
  if (has_ended_) return std::nullopt;
  const bool is_starved = reader_waits && unread_.empty();
  if (is_starved && std::exchange(writer_has_waited_, false))
    window_ = std::min<uint64_t>(
        std::max(4 * uint64_t{window_}, 2 * (wanted_until_ - wanted_from_)), kLargestWindow);
  const uint64_t affordable = std::min<uint64_t>(
      window_, wire::kFirstWindow + (held_bytes() + spare_bytes) / kSharesOfSpareBytes);
  const uint64_t target = taken_ + affordable;
  const bool writer_waits = wanted_until_ > std::max(limit_, pass_until_);
  const bool is_enough = writer_waits && target >= wanted_until_;
  const bool raises_limit = is_enough || target >= limit_ + affordable / 2;
  if (raises_limit) limit_ = target;
  // A message that is larger than the window goes alone, straight to a waiting reader.
  if (writer_waits && !is_enough && is_starved && received_ == wanted_from_) {
    pass_from_ = wanted_from_;
    return pass_until_ = wanted_until_;
  }
  return raises_limit ? std::optional(limit_) : std::nullopt;
}

void Inflow::Close() {
  has_ended_ = true;
  early_.clear();
  limit_ = received_;
}

void Inflow::DropMessages() {
  Close();
  unread_.clear();
  taken_ = received_;
}

}  // namespace flit::internal
