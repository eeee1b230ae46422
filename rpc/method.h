// What a server says about its methods, and learns about their callers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "flit/rpc/call.h"
#include "flit/rpc/function.h"

namespace flit {

class Request;
class ServerStream;

// The client of a request. Later releases may add fields.
struct Peer {
  std::string address;   // "host:port", as seen when the session opened.
  uint64_t session = 0;  // Never the same for two sessions of one endpoint.
  std::string key;       // The name, at this end, of the key that it proved. Empty without keys.
};

using Handler = Function<void(Request)>;
using StreamHandler = Function<void(ServerStream)>;
// Gives the serialised FileDescriptorProto of a method's file, and of all that it imports. It runs
// on the endpoint's thread, and its result must last until the poll ends.
using ProtoFiles = Function<std::span<const std::string_view>()>;

enum class RunOn : uint8_t { kDispatchThread, kWorker };
inline constexpr RunOn kOnDispatchThread = RunOn::kDispatchThread;
inline constexpr RunOn kOnWorker = RunOn::kWorker;

// For Endpoint::Register. Later releases may add fields: initialise them by name.
struct MethodDefinition {
  MethodId id = 0;
  std::string name = {};  // For errors and metrics. Any bytes.
  RunOn run_on = kOnDispatchThread;
  Handler handler = {};
  // The most calls of it that may be queued or unanswered on one endpoint; more are refused. Zero:
  // seven eighths of Limits::max_active_handlers. For a method that streams, it counts open
  // streams, and zero sets no limit.
  uint32_t max_active = 0;
  // In place of `handler`, for a method that streams.
  StreamHandler stream_handler = {};
  // For the reflection of a typed method, whose `name` is then its full name. Generated code sets
  // it.
  ProtoFiles proto_files = {};
};

namespace internal {

// The part of a call that Request reads without a function call.
struct RequestView {
  std::span<const std::byte> body;
  Instant deadline;
  MethodId method = 0;
};

}  // namespace internal
}  // namespace flit
