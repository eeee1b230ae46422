// The callbacks that a program supplies.
#pragma once

#include <stdint.h>

#include <string>

namespace erpc {

class ReqHandle;

// Serves a request. It may return before it has called enqueue_response.
using erpc_req_func_t = void (*)(ReqHandle* req_handle, void* context);

// Ends a call, and gives both of its buffers back. After a failure the response is empty.
using erpc_cont_func_t = void (*)(void* context, void* tag);

// Whether a handler runs in the event loop or on one of the Nexus's background threads.
enum class ReqFuncType : uint8_t { kForeground, kBackground };

enum class SmEventType { kConnected, kConnectFailed, kDisconnected, kDisconnectFailed };

enum class SmErrType : int {
  kNoError,
  kSrvDisconnected,
  kRingExhausted,
  kOutOfMemory,
  kRoutingResolutionFailure,
  kInvalidRemoteRpcId,
  kInvalidTransport,
};

// Reports how create_session or destroy_session ended, inside the client's event loop.
using sm_handler_t = void (*)(int session_num, SmEventType event, SmErrType error, void* context);

std::string sm_event_type_str(SmEventType event);
std::string sm_err_type_str(SmErrType error);

}  // namespace erpc
