// Gathers small records into a batch.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <utility>

#include "flit/rpc/memory/buffer_pool.h"
#include "flit/rpc/wire/stream_records.h"

namespace flit::internal {

class BatchWriter {
 public:
  // The most for one batch, its head included.
  static constexpr size_t kMostBytes = wire::kEagerBytes;

  explicit BatchWriter(size_t most_bytes)
      : most_bytes_(std::min(most_bytes, kMostBytes) - sizeof(wire::BatchHead)) {}

  bool Fits(size_t payload_bytes) const {
    return sizeof(wire::RecordHead) + payload_bytes <= room();
  }
  size_t room() const { return most_bytes_ - records_.size(); }
  std::span<const std::byte> records() const { return std::as_bytes(std::span(records_)); }

  void Add(const wire::RecordHead& head, std::span<const std::byte> payload = {}) {
    Reserve(sizeof(head) + payload.size());
    AddRecords(std::as_bytes(std::span(&head, 1)));
    AddRecords(payload);
  }
  void AddRecords(std::span<const std::byte> bytes) {
    records_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }

  std::string TakeRecords() && { return std::move(records_); }
  MsgBuf Finish(const wire::BatchHead& head, BufferPool& pool) const {
    MsgBuf batch = pool.Allocate(sizeof(head) + records_.size());
    wire::Store(batch.data(), head);
    CopyBytes(records(), batch.data() + sizeof(head));
    return batch;
  }

 private:
  // A busy stream fills the batch, so one step saves many.
  void Reserve(size_t more) {
    const size_t needed = records_.size() + more;
    if (needed > records_.capacity())
      records_.reserve(needed > kMostBytes / 8 ? most_bytes_ : 2 * needed);
  }

  const size_t most_bytes_;
  std::string records_;
};

}  // namespace flit::internal
