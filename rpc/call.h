// The types with which a client makes a call: IDs, options and the reply callback.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flit/rpc/bulk.h"
#include "flit/rpc/function.h"
#include "flit/rpc/msg_buf.h"
#include "flit/transport/time.h"

namespace flit {

using MethodId = uint32_t;

// Ids from here up belong to Flit. Applications can neither handle nor call them.
inline constexpr MethodId kFirstReservedMethod = 0xFFFF'FF00;

// Names a call for Session::Cancel. Harmless once the call has completed; CallId{} names none.
enum class CallId : uint64_t {};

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
};

// CallOptions without the memory, for coroutines and typed calls. It must stay trivial to destroy:
// GCC 12 destroys twice the members of a braced aggregate inside a co_await expression.
struct CallLimits {
  std::optional<SaturatingDuration> timeout = {};
  Instant deadline = kNever;
};

using ReplyCallback = Function<void(absl::StatusOr<MsgBuf>)>;

// False only if the call that ended with `status` certainly did not run its handler and never
// will, so that it is safe to retry. An error that a handler passed on from a call of its own
// counts as having run.
bool MayHaveRun(const absl::Status& status);

}  // namespace flit
