// Finds strings that are not UTF-8 in a serialised message. Protobuf refuses those too, but logs a
// line each time, so a peer could fill stderr and stall the thread that writes to it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "flit/transport/time.h"

namespace flit::internal {

// A field that must be UTF-8, or a message field with such a field somewhere inside it. The plugin
// numbers the message types, and lists the fields in order of `owner` and then `number`.
struct TextField {
  static constexpr int32_t kString = -1;

  int32_t owner;
  uint32_t number;
  int32_t type;
  bool is_group;
  const char* full_name;
};

// There is one for each method's request and response. It is off until a message has been
// refused, and stays on until a minute has passed without another.
class TextCheck {
 public:
  struct Finding {
    bool is_valid;
    const char* bad_field;  // Null unless the fault is a string.
  };

  constexpr TextCheck(std::span<const TextField> fields, int32_t type)
      : fields_(fields), type_(type) {}

  bool is_on() const { return on_until_.load(std::memory_order_relaxed) != Instant(); }

  // Thread-safe. A malformed message is invalid too: Protobuf may read on, and log a string in it.
  Finding Scan(std::span<const std::byte> message, Instant now = Instant::clock::now());

 private:
  const std::span<const TextField> fields_;
  const int32_t type_;
  std::atomic<Instant> on_until_{};
};

}  // namespace flit::internal
