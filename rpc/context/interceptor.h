// Interceptors: code that sees every call and stream of an endpoint, raw or typed.
#pragma once

#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "flit/rpc/context/metadata.h"
#include "flit/rpc/function.h"
#include "flit/rpc/method.h"
#include "flit/transport/time.h"

namespace flit {

namespace internal {
class Interception;
}

// One call or stream, as interceptors see it. Later releases may add fields.
struct CallInfo {
  using EndHook = Function<void(CallInfo& call, const absl::Status& outcome, Duration elapsed)>;

  // Runs `hook` once, on the endpoint's thread, when the call has ended: at a server before the
  // answer leaves, and at a client before the caller learns of it. The latest hook runs first.
  void OnEnd(EndHook hook) { end_hooks_.push_back(std::move(hook)); }

  MethodId method = 0;
  // "package.Service.Method" if it is typed. Else the server's MethodDefinition::name, or empty.
  std::string_view method_name;
  bool is_stream = false;
  const Peer* peer = nullptr;  // Null at the client.
  Instant deadline = kNever;
  // What the client sends. The server's handler sees it as the interceptors have left it.
  Metadata metadata;
  // At the server, what goes back. At the client, what has come, by the time of OnEnd.
  Metadata reply_metadata;

 private:
  friend internal::Interception;

  std::vector<EndHook> end_hooks_;
};

// It runs on the endpoint's thread, before the call is sent or its handler runs. An error refuses
// the call as "did not run", and the later interceptors do not see it. A Server copies each
// interceptor for each of its threads.
using Interceptor = std::function<absl::Status(CallInfo& call)>;

// Each list runs in order. Health checks are not intercepted, nor a replica set's retries.
struct Interceptors {
  std::vector<Interceptor> client = {};
  std::vector<Interceptor> server = {};
};

namespace internal {

// Thread-safe. These give clients' interceptors the names of typed methods. `name` is a literal.
bool NameMethod(MethodId id, const char* name);
std::string_view NameOfMethod(MethodId id);

}  // namespace internal
}  // namespace flit
