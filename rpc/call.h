// The types with which a client makes a call: IDs, options and the reply callback.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flit/rpc/bulk.h"
#include "flit/rpc/context/metadata.h"
#include "flit/rpc/context/parent.h"
#include "flit/rpc/function.h"
#include "flit/rpc/msg_buf.h"
#include "flit/transport/time.h"

namespace flit {

using MethodId = uint32_t;

// Ids from here up belong to Flit. Applications cannot handle them, and can call only those named
// here.
inline constexpr MethodId kFirstReservedMethod = 0xFFFF'FF00;
inline constexpr MethodId kHealthMethod = kFirstReservedMethod + 1;  // See health.h.
// These two take metadata and pass through interceptors. docs/protocol.md has their messages.
inline constexpr MethodId kReflectionMethod = kFirstReservedMethod + 3;
inline constexpr MethodId kStatsMethod = kFirstReservedMethod + 4;

// Names a call for Session::Cancel. Harmless once the call has completed; CallId{} names none.
enum class CallId : uint64_t {};

// What a replica set hashes to choose a call's replica: a number, or any bytes.
class HashKey {
 public:
  template <std::integral Number>
  constexpr HashKey(Number number) : value_(static_cast<uint64_t>(number)) {}
  // 64-bit FNV-1a. Clients must agree on it, so it never changes.
  template <std::convertible_to<std::string_view> Bytes>
  constexpr HashKey(const Bytes& bytes) : value_(0xCBF2'9CE4'8422'2325) {
    for (const char byte : std::string_view(bytes))
      value_ = (value_ ^ static_cast<uint8_t>(byte)) * 0x100'0000'01B3;
  }

  constexpr uint64_t value() const { return value_; }

 private:
  uint64_t value_;
};

struct CallOptions {
  // Counted from the next poll, which is when a call first can leave. kForever: none. With neither
  // this nor a deadline, the endpoint's `default_timeout` applies.
  std::optional<SaturatingDuration> timeout = {};
  // The call also fails at this time. Pass Request::deadline() to bound a nested call.
  Instant deadline = kNever;
  // A reply that fits this buffer's capacity is received into it and handed to the callback. A
  // larger one arrives in a buffer from the pool.
  MsgBuf reply_buffer = {};
  // Memory for the handler to read or write: `bulk[i]` is its Request::bulk(i). Each adds 16 bytes
  // to the request, plus its contents if it is sent inline (see `inline_bulk_bytes`).
  std::vector<Bulk> bulk = {};
  // While its server is known to be down, the call waits until its deadline rather than fail.
  bool wait_for_ready = false;
  // Running it twice does no harm, so a replica set may retry or hedge it when it may have run.
  bool idempotent = false;
  // A replica set sends the calls that have one key to one thread of one replica.
  std::optional<HashKey> hash_key = {};
  // For the server's interceptors and handler. Past kMaxMetadataBytes the call is refused.
  Metadata metadata = {};
  // If set, it gets the server's metadata just before the callback runs, and must last until then.
  Metadata* reply_metadata = nullptr;
  // The request or stream that is being served, whose deadline, cancellation and trace it inherits.
  Parent parent = {};
};

// CallOptions without the memory, for coroutines and typed calls. It must stay trivial to destroy:
// GCC 12 destroys twice the members of a braced aggregate inside a co_await expression.
struct CallLimits {
  std::optional<SaturatingDuration> timeout = {};
  Instant deadline = kNever;
  bool wait_for_ready = false;
  bool idempotent = false;
  std::optional<HashKey> hash_key = {};
  // These two are copied as the call begins.
  const Metadata* metadata = nullptr;
  std::span<const Bulk> bulk = {};
  Metadata* reply_metadata = nullptr;
  ParentRef parent = {};
};

namespace internal {
[[gnu::cold]] void CopyContext(const CallLimits& from, CallOptions& to);

[[gnu::always_inline]] inline CallOptions OptionsOf(const CallLimits& limits,
                                                    MsgBuf reply_buffer = {}) {
  CallOptions options = {limits.timeout,        limits.deadline,   std::move(reply_buffer), {},
                         limits.wait_for_ready, limits.idempotent, limits.hash_key,         {},
                         limits.reply_metadata};
  if (limits.metadata != nullptr || !limits.bulk.empty() || limits.parent.lineage() != nullptr)
      [[unlikely]]
    CopyContext(limits, options);
  return options;
}
}  // namespace internal

using ReplyCallback = Function<void(absl::StatusOr<MsgBuf>)>;

// False only if the call that ended with `status` certainly did not run its handler and never
// will, so that it is safe to retry. An error that a handler passed on from a call of its own
// counts as having run.
bool MayHaveRun(const absl::Status& status);

}  // namespace flit
