// The context: metadata and a status, which go in front of a request or a reply that needs them.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "flit/rpc/context/metadata.h"
#include "flit/rpc/memory/buffer_pool.h"

namespace flit::internal {

// The type of the status payload that says "did not run". It is never sent: see MayHaveRun.
inline constexpr char kNotRunPayload[] = "flit.handler";

struct Context {
  // Takes a context off the front of `bytes`. Nullopt if it is malformed.
  static std::optional<Context> Read(std::span<const std::byte>& bytes);

  // The metadata must pass its Check, and the status must come from Sendable.
  std::string Encode() const;

  Metadata metadata = {};
  absl::Status status = {};
  uint8_t flags = 0;  // Those of wire::ContextHead.
};

// What a peer gets of a handler's error: its code, the start of its text, and its payloads if they
// are within the limit.
absl::Status Sendable(const absl::Status& error);
bool HasPayloads(const absl::Status& status);

// `message`, with `front` before it. The body is not copied.
Message WithFront(std::string_view front, const Message& message, BufferPool& pool);

}  // namespace flit::internal
