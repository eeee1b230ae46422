// Rebuilds a message from pieces that come in any order, any number of times.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>

#include "flit/base/range_set.h"
#include "flit/rpc/memory/block.h"
#include "flit/rpc/msg_buf.h"

namespace flit::internal {

// Tracks which bytes of a message have come.
class Coverage {
 public:
  void Start(uint32_t total) { total_ = missing_ = total; }

  // False for a piece that lies outside the message, or that would leave more holes than any real
  // pattern of loss does: tracking them would take unbounded time and memory.
  bool Admits(uint32_t offset, size_t length) const {
    if (offset > total_ || length > total_ - offset) return false;
    return received_.range_count() <= std::min<size_t>(16 + total_ / 256, 32'768) ||
           Touches({offset, static_cast<uint32_t>(offset + length)});
  }

  // Returns how many of the bytes are new.
  uint32_t Add(uint32_t offset, size_t length) {
    const uint32_t fresh = received_.Add({offset, static_cast<uint32_t>(offset + length)});
    missing_ -= fresh;
    return fresh;
  }

  uint32_t missing() const { return missing_; }
  const RangeSet& received() const { return received_; }

 private:
  bool Touches(Range range) const {
    const Range wider{range.begin == 0 ? 0 : range.begin - 1, range.end + 1};
    uint32_t absent = 0;
    received_.ForEachGap(wider, [&](Range gap) { absent += gap.size(); });
    return absent != wider.size();
  }

  RangeSet received_;
  uint32_t total_ = 0;
  uint32_t missing_ = 0;
};

// Copies the pieces into one buffer.
class Reassembly {
 public:
  // `buffer` has the size of the whole message.
  void Start(MsgBuf buffer) {
    coverage_.Start(buffer.size());
    buffer_ = std::move(buffer);
    started_ = true;
  }
  bool started() const { return started_; }

  // These two return false for a piece that is not admitted.
  bool Add(uint32_t offset, std::span<const std::byte> piece) {
    if (!coverage_.Admits(offset, piece.size())) return false;
    if (coverage_.Add(offset, piece.size()) != 0) {
      std::memcpy(buffer_.data() + offset, piece.data(), piece.size());
      PrefetchNextPiece(buffer_, offset, piece.size());
    }
    return true;
  }
  // Records a piece that RDMA has put in place. Requires OpenToRdma() first.
  bool AddPlaced(uint32_t offset, uint32_t length) {
    if (!open_to_rdma_ || !coverage_.Admits(offset, length)) return false;
    coverage_.Add(offset, length);
    return true;
  }

  // With `clear`, the first call zeroes whatever has not come yet.
  void OpenToRdma(bool clear);

  uint32_t missing() const { return coverage_.missing(); }
  const RangeSet& received() const { return coverage_.received(); }
  const MsgBuf& buffer() const { return buffer_; }
  MsgBuf Take() { return std::move(buffer_); }

 private:
  MsgBuf buffer_;
  Coverage coverage_;
  bool started_ = false;
  bool open_to_rdma_ = false;
};

}  // namespace flit::internal
