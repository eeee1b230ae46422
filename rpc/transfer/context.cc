#include "flit/rpc/transfer/context.h"

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "flit/base/text.h"
#include "flit/rpc/wire/wire.h"

namespace flit::internal {
namespace {

template <typename Fields>
void AppendFields(std::string& to, const Fields& fields) {
  to.append(reinterpret_cast<const char*>(&fields), sizeof(fields));
}

void AppendEntry(std::string& to, const std::string& key, const std::string& value) {
  AppendFields(to, wire::ContextEntry{static_cast<uint16_t>(key.size()),
                                      static_cast<uint16_t>(value.size())});
  absl::StrAppend(&to, key, value);
}

std::string_view TakeText(std::span<const std::byte>& bytes, size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), size);
  bytes = bytes.subspan(size);
  return text;
}

// Calls `take` with each key and value. Returns false if they do not fill `bytes` exactly.
template <typename Take>
bool ReadEntries(std::span<const std::byte> bytes, Take take) {
  while (bytes.size() >= sizeof(wire::ContextEntry)) {
    const auto entry = wire::Load<wire::ContextEntry>(bytes.data());
    bytes = bytes.subspan(sizeof(entry));
    if (size_t{entry.key_bytes} + entry.value_bytes > bytes.size()) return false;
    const std::string_view key = TakeText(bytes, entry.key_bytes);
    take(key, TakeText(bytes, entry.value_bytes));
  }
  return bytes.empty();
}

size_t PayloadBytes(const absl::Status& status) {
  size_t bytes = 0;
  status.ForEachPayload([&](absl::string_view type, const absl::Cord& payload) {
    if (type != kNotRunPayload) bytes += sizeof(wire::ContextEntry) + type.size() + payload.size();
  });
  return bytes;
}

}  // namespace

std::optional<Context> Context::Read(std::span<const std::byte>& bytes) {
  if (bytes.size() < sizeof(wire::ContextHead)) return std::nullopt;
  const auto head = wire::Load<wire::ContextHead>(bytes.data());
  bytes = bytes.subspan(sizeof(head));
  if (size_t{head.metadata_bytes} + head.payload_bytes + head.text_bytes > bytes.size() ||
      head.payload_bytes > kMaxMetadataBytes) {
    return std::nullopt;
  }
  const std::span<const std::byte> metadata = bytes.first(head.metadata_bytes);
  const std::span<const std::byte> payloads = bytes.subspan(metadata.size(), head.payload_bytes);
  bytes = bytes.subspan(metadata.size() + payloads.size());
  const std::string_view text = TakeText(bytes, head.text_bytes);

  Context context = {.flags = head.flags};
  if (head.code != 0)
    context.status = absl::Status(wire::ErrorCodeOf(head.code), std::string(text));
  const auto add_metadata = [&](std::string_view key, std::string_view value) {
    context.metadata.Add(key, value);
  };
  const auto add_payload = [&](std::string_view type, std::string_view payload) {
    if (type != kNotRunPayload)
      context.status.SetPayload(std::string(type),
                                absl::Cord(absl::string_view(payload.data(), payload.size())));
  };
  if (!ReadEntries(metadata, add_metadata) || !ReadEntries(payloads, add_payload) ||
      !context.metadata.Check().ok()) {
    return std::nullopt;
  }
  return context;
}

std::string Context::Encode() const {
  std::string bytes;
  AppendFields(bytes,
               wire::ContextHead{.metadata_bytes = static_cast<uint16_t>(metadata.bytes()),
                                 .payload_bytes = static_cast<uint16_t>(PayloadBytes(status)),
                                 .text_bytes = static_cast<uint16_t>(status.message().size()),
                                 .code = static_cast<uint8_t>(status.code()),
                                 .flags = flags});
  for (const auto& [key, value] : metadata) AppendEntry(bytes, key, value);
  status.ForEachPayload([&](absl::string_view type, const absl::Cord& payload) {
    if (type != kNotRunPayload) AppendEntry(bytes, std::string(type), std::string(payload));
  });
  absl::StrAppend(&bytes, status.message());
  return bytes;
}

absl::Status Sendable(const absl::Status& error) {
  const size_t payload_bytes = PayloadBytes(error);
  const bool keeps_payloads = payload_bytes <= kMaxMetadataBytes;
  const std::string note =
      keeps_payloads ? ""
                     : absl::StrCat(" (its payloads of ", payload_bytes,
                                    " bytes are past the limit of ", kMaxMetadataBytes, ")");
  const std::string_view text = CutBetweenCharacters(
      {error.message().data(), error.message().size()}, wire::kMaxFailureText - note.size());
  absl::Status sendable(error.code(), std::string(text) + note);
  // A nested call's "did not run" is not true of the call that passes its error on.
  error.ForEachPayload([&](absl::string_view type, const absl::Cord& payload) {
    if (keeps_payloads && type != kNotRunPayload) sendable.SetPayload(type, payload);
  });
  return sendable;
}

bool HasPayloads(const absl::Status& status) { return PayloadBytes(status) != 0; }

Message WithFront(std::string_view front, const Message& message, BufferPool& pool) {
  MsgBuf prefix = pool.Allocate(front.size() + message.prefix().size());
  CopyBytes(std::as_bytes(std::span(front)), prefix.data());
  CopyBytes(message.prefix(), prefix.data() + front.size());
  return {std::move(prefix), message.body()};
}

}  // namespace flit::internal
