// Serialises and parses Protobuf messages. These are templates, so that no call is virtual.
#pragma once

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/message_lite.h>
#include <google/protobuf/parse_context.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flit/rpc/msg_buf.h"
#include "flit/rpc/options.h"
#include "flit/rpc/protobuf/log_capture.h"

#if GOOGLE_PROTOBUF_VERSION / 1000 != 3021
#error "typed services need Protobuf 3.21, whose messages' own entry points they call"
#endif

namespace flit::internal {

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
                                      std::string_view logged);

// Above this, a lack of memory fails the call rather than the process.
inline constexpr size_t kLargestUncheckedAllocation = 4096;

// These two do what SerializeWithCachedSizesToArray and ParsePartialFromArray do, by the entry
// points that generated messages have. Going through the shared library costs a small call 10%
// more.
template <typename Proto>
[[gnu::always_inline]] inline void SerializeMeasured(const Proto& message, MsgBuf& buffer) {
  namespace io = google::protobuf::io;
  auto* start = reinterpret_cast<uint8_t*>(buffer.data());
  io::EpsCopyOutputStream stream(start, static_cast<int>(buffer.size()),
                                 io::CodedOutputStream::IsDefaultSerializationDeterministic());
  message._InternalSerialize(start, &stream);
}

template <typename Proto>
[[gnu::always_inline]] inline bool ParsePartial(std::span<const std::byte> bytes, Proto& message) {
  namespace pb = google::protobuf;
  message.Clear();
  if (bytes.empty()) return true;
  const char* start = nullptr;
  pb::internal::ParseContext context(
      pb::io::CodedInputStream::GetDefaultRecursionLimit(), /*aliasing=*/false, &start,
      pb::StringPiece(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
  return message._InternalParse(start, &context) != nullptr && context.EndedAtLimit();
}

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
  // A string that is not UTF-8 is only logged here. The receiver refuses it.
  const LogCapture quiet;
  SerializeMeasured(message, encoded);
  return absl::OkStatus();
}

// Replaces the contents of `message`.
template <typename Proto>
[[gnu::always_inline]] inline absl::Status Decode(Subject subject, std::span<const std::byte> bytes,
                                                  Proto& message) {
  const LogCapture log;
  if (!ParsePartial(bytes, message)) [[unlikely]]
    return Unparsable(subject, message, log.text());
  if (!message.IsInitialized()) [[unlikely]]
    return LacksFields(subject, message);
  return absl::OkStatus();
}

}  // namespace flit::internal
