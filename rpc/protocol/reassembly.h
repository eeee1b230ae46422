#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>

#include "flit/rpc/msg_buf.h"
#include "flit/rpc/protocol/range_set.h"

namespace flit::internal {

// Puts a message together from pieces that come in any order, any number of times.
class Reassembly {
 public:
  // `buffer` has the size of the whole message.
  void Start(MsgBuf buffer) {
    missing_ = buffer.size();
    buffer_ = std::move(buffer);
    started_ = true;
  }
  bool started() const { return started_; }

  // Returns false for a piece that lies outside the message, or that would leave more holes than
  // any real pattern of loss does: tracking them would take unbounded time and memory.
  bool Add(uint32_t offset, std::span<const std::byte> piece) {
    if (offset > buffer_.size() || piece.size() > buffer_.size() - offset) return false;
    const Range range{offset, static_cast<uint32_t>(offset + piece.size())};
    if (received_.range_count() > std::min<size_t>(16 + buffer_.size() / 256, 32'768) &&
        !Touches(range)) {
      return false;
    }
    const uint32_t fresh = received_.Add(range);
    if (fresh != 0) std::memcpy(buffer_.data() + offset, piece.data(), piece.size());
    missing_ -= fresh;
    return true;
  }

  uint32_t missing() const { return missing_; }
  const RangeSet& received() const { return received_; }
  MsgBuf Take() { return std::move(buffer_); }

 private:
  bool Touches(Range range) const {
    const Range wider{range.begin == 0 ? 0 : range.begin - 1, range.end + 1};
    uint32_t absent = 0;
    received_.ForEachGap(wider, [&](Range gap) { absent += gap.size(); });
    return absent != wider.size();
  }

  MsgBuf buffer_;
  RangeSet received_;
  uint32_t missing_ = 0;
  bool started_ = false;
};

}  // namespace flit::internal
