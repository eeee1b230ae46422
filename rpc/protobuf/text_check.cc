#include "flit/rpc/protobuf/text_check.h"

#include <google/protobuf/io/coded_stream.h>
#include <utf8.h>

#include <algorithm>
#include <utility>

namespace flit::internal {
namespace {

constexpr Duration kTimeOn = std::chrono::minutes(1);

// Protobuf's encoding puts these in the low three bits of a field's tag.
enum WireType : uint8_t { kVarint, kFixed64, kSized, kStartGroup, kEndGroup, kFixed32 };

class TextScan {
 public:
  TextScan(std::span<const TextField> fields, std::span<const std::byte> message)
      : fields_(fields),
        bytes_(reinterpret_cast<const uint8_t*>(message.data()), message.size()),
        input_(bytes_.data(), static_cast<int>(message.size())) {
    // Protobuf does not count the outermost message.
    input_.SetRecursionLimit(input_.GetDefaultRecursionLimit() + 1);
  }

  const char* bad_field() const { return bad_field_; }

  // Reads to the end of a message or group. Returns false at the first fault.
  bool ScanMessage(int32_t type) {
    if (!input_.IncrementRecursionDepth()) return false;
    for (uint32_t tag; (tag = input_.ReadTag()) != 0 && (tag & 7) != kEndGroup;) {
      if (!ScanField(Find(type, tag >> 3), tag & 7)) return false;
    }
    input_.DecrementRecursionDepth();
    return true;
  }

 private:
  static constexpr int32_t kTypeWithoutText = INT32_MAX;

  const TextField* Find(int32_t owner, uint32_t number) const {
    const auto key_of = [](const TextField& field) { return std::pair(field.owner, field.number); };
    const auto found = std::ranges::lower_bound(fields_, std::pair(owner, number), {}, key_of);
    return found != fields_.end() && key_of(*found) == std::pair(owner, number) ? &*found : nullptr;
  }

  bool ScanField(const TextField* field, uint32_t wire_type) {
    uint64_t ignored = 0;
    switch (wire_type) {
      case kVarint:
        return input_.ReadVarint64(&ignored);
      case kFixed64:
        return input_.Skip(sizeof(uint64_t));
      case kFixed32:
        return input_.Skip(sizeof(uint32_t));
      case kStartGroup:
        return ScanMessage(field != nullptr && field->is_group ? field->type : kTypeWithoutText);
      case kSized:
        return ScanSized(field != nullptr && !field->is_group ? field : nullptr);
      default:
        return false;
    }
  }

  bool ScanSized(const TextField* field) {
    int size = 0;
    if (!input_.ReadVarintSizeAsInt(&size) || size > input_.BytesUntilLimit()) return false;
    if (field == nullptr) return input_.Skip(size);
    if (field->type != TextField::kString) {
      const int outer_limit = input_.PushLimit(size);
      const bool is_valid = ScanMessage(field->type) && input_.BytesUntilLimit() == 0;
      input_.PopLimit(outer_limit);
      return is_valid;
    }
    const std::span<const uint8_t> text = bytes_.subspan(input_.CurrentPosition(), size);
    if (utf8::is_valid(text.begin(), text.end())) return input_.Skip(size);
    bad_field_ = field->full_name;
    return false;
  }

  const std::span<const TextField> fields_;
  const std::span<const uint8_t> bytes_;
  google::protobuf::io::CodedInputStream input_;
  const char* bad_field_ = nullptr;
};

}  // namespace

TextCheck::Finding TextCheck::Scan(std::span<const std::byte> message, Instant now) {
  TextScan scan(fields_, message);
  const bool is_valid = scan.ScanMessage(type_);
  if (!is_valid) {
    on_until_.store(now + kTimeOn, std::memory_order_relaxed);
  } else if (Instant until = on_until_.load(std::memory_order_relaxed); until <= now) {
    on_until_.compare_exchange_strong(until, Instant(), std::memory_order_relaxed);
  }
  return {is_valid, scan.bad_field()};
}

}  // namespace flit::internal
