// Tracks which of a peer's latest 64 packet numbers have arrived. Numbers start at 1.
#pragma once

#include <cstdint>

#include "flit/base/processor.h"

namespace flit::internal {

class ReceiveWindow {
 public:
  enum class Arrival : uint8_t {
    kInOrder,
    kAfterGap,   // The newest, but some before it are missing.
    kLate,       // Fills a gap.
    kDuplicate,  // Seen before, or too old to tell.
  };

  bool IsNext(uint64_t number) const { return Usually(number == largest_ + 1); }
  void RecordNext() {
    ++largest_;
    bits_ = bits_ << 1 | 1;
  }

  [[gnu::always_inline]] Arrival Record(uint64_t number) {
    if (IsNext(number)) [[likely]] {
      RecordNext();
      return Arrival::kInOrder;
    }
    if (number > largest_) {
      const uint64_t step = number - largest_;
      bits_ = (step < 64 ? bits_ << step : 0) | 1;
      largest_ = number;
      return Arrival::kAfterGap;
    }
    const uint64_t age = largest_ - number;
    if (age >= 64 || (bits_ >> age & 1) != 0) return Arrival::kDuplicate;
    bits_ |= uint64_t{1} << age;
    return Arrival::kLate;
  }

  uint64_t largest() const { return largest_; }
  uint64_t bits() const { return bits_; }  // Bit i stands for `largest() - i`.

 private:
  uint64_t largest_ = 0;
  uint64_t bits_ = 1;
};

}  // namespace flit::internal
