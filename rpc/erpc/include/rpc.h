// eRPC's API on Flit. docs/erpc.md lists the differences.
//
// Everything in this directory must compile as C++11, so it includes none of Flit's own headers.
#pragma once

// Programs rely on getting these through this header.
#include <arpa/inet.h>
#include <fcntl.h>
#include <malloc.h>
#include <netdb.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/types.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <fstream>
#include <functional>
#include <iomanip>
#include <map>
#include <memory>
#include <numeric>
#include <queue>
#include <random>
#include <set>
#include <unordered_map>

#include "erpc/basics.h"
#include "erpc/constants.h"
#include "erpc/msg_buffer.h"
#include "erpc/nexus.h"
#include "erpc/req_handle.h"
#include "erpc/rpc_base.h"
#include "erpc/timely.h"
#include "erpc/types.h"
#include "util/autorun_helpers.h"
#include "util/huge_alloc.h"
#include "util/latency.h"
#include "util/logger.h"
#include "util/math_utils.h"
#include "util/rand.h"
#include "util/timer.h"

namespace erpc {

// One thread's client and server; RpcBase has the members. The transport is chosen at run time, so
// `TTr` changes nothing.
template <class TTr>
class Rpc : public RpcBase {
 public:
  // `context` is passed to every callback. `rpc_id` names this object within its Nexus.
  // `sm_handler` may be null if no session is ever created. Throws std::runtime_error.
  Rpc(Nexus* nexus, void* context, uint8_t rpc_id, sm_handler_t sm_handler, uint8_t phy_port = 0)
      : RpcBase(nexus, context, rpc_id, sm_handler, phy_port) {}
};

}  // namespace erpc
