// Implements eRPC's small public types.
#include "erpc/types.h"

namespace erpc {

std::string sm_event_type_str(SmEventType event) {
  switch (event) {
    case SmEventType::kConnected:
      return "[Connected]";
    case SmEventType::kConnectFailed:
      return "[Connect failed]";
    case SmEventType::kDisconnected:
      return "[Disconnected]";
    case SmEventType::kDisconnectFailed:
      return "[Disconnect failed]";
  }
  return "[Unknown event]";
}

std::string sm_err_type_str(SmErrType error) {
  switch (error) {
    case SmErrType::kNoError:
      return "[No error]";
    case SmErrType::kSrvDisconnected:
      return "[Server disconnected]";
    case SmErrType::kRingExhausted:
      return "[Server has too many sessions]";
    case SmErrType::kOutOfMemory:
      return "[Out of memory]";
    case SmErrType::kRoutingResolutionFailure:
      return "[Routing resolution failure]";
    case SmErrType::kInvalidRemoteRpcId:
      return "[Invalid remote Rpc ID]";
    case SmErrType::kInvalidTransport:
      return "[Invalid transport]";
  }
  return "[Unknown error]";
}

}  // namespace erpc
