// Serialises and parses Protobuf messages. These are templates, so that no call is virtual.
#pragma once

#include <google/protobuf/message_lite.h>
#include <google/protobuf/stubs/common.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flit/rpc/msg_buf.h"
#include "flit/rpc/options.h"
#include "flit/rpc/protobuf/text_check.h"

namespace flit::internal {

// In a debug build, Protobuf 3.21 logs each proto2 string that is not UTF-8, and accepts it.
// TextCheck cannot refuse those, so it could not keep a peer from filling stderr.
#if GOOGLE_PROTOBUF_VERSION < 4'000'000 && !defined(NDEBUG)
using QuietIfDebugging = google::protobuf::LogSilencer;
#else
struct QuietIfDebugging {};
#endif

// Names a message in errors, and decides their codes.
struct Subject {
  enum Role : uint8_t { kRequest, kResponse };

  Role role;
  const char* method;
};

[[gnu::cold]] absl::Status LacksFields(Subject subject,
                                       const google::protobuf::MessageLite& message);
[[gnu::cold]] absl::Status TooLarge(Subject subject, size_t size);
[[gnu::cold]] absl::Status Unparsable(Subject subject, const google::protobuf::MessageLite& message,
                                      const char* bad_field);

// Above this, a lack of memory fails the call rather than the process.
inline constexpr size_t kLargestUncheckedAllocation = 4096;

// `buffers` is a Session, Channel or Request.
template <typename Proto, typename Buffers>
[[gnu::always_inline]] inline absl::Status Encode(Subject subject, const Proto& message,
                                                  const Buffers& buffers, MsgBuf& encoded) {
  if (!message.IsInitialized()) [[unlikely]]
    return LacksFields(subject, message);
  const size_t size = message.ByteSizeLong();
  if (size <= kLargestUncheckedAllocation) [[likely]] {
    encoded = buffers.Allocate(size, kUninitialized);
  } else {
    if (size > kMaxMessageBytes) return TooLarge(subject, size);
    absl::StatusOr<MsgBuf> buffer = buffers.TryAllocate(size, kUninitialized);
    if (!buffer.ok()) return buffer.status();
    encoded = *std::move(buffer);
  }
  // Protobuf only logs a string that is not UTF-8. The receiver refuses it.
  [[maybe_unused]] const QuietIfDebugging quiet{};
  static_cast<void>(
      message.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(encoded.data())));
  return absl::OkStatus();
}

// Replaces the contents of `message`.
template <typename Proto>
[[gnu::always_inline]] inline absl::Status Decode(Subject subject, std::span<const std::byte> bytes,
                                                  Proto& message, TextCheck& text) {
  if (text.is_on()) [[unlikely]] {
    const TextCheck::Finding finding = text.Scan(bytes);
    if (!finding.is_valid) return Unparsable(subject, message, finding.bad_field);
  }
  [[maybe_unused]] const QuietIfDebugging quiet{};
  if (!message.ParsePartialFromArray(bytes.data(), static_cast<int>(bytes.size()))) [[unlikely]]
    return Unparsable(subject, message, text.Scan(bytes).bad_field);
  if (!message.IsInitialized()) [[unlikely]]
    return LacksFields(subject, message);
  return absl::OkStatus();
}

}  // namespace flit::internal
