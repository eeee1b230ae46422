// What the Rpc objects of a process share: handlers, background threads, and the management port
// through which clients find them. Thread-safe.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <memory>
#include <string>

#include "erpc/types.h"

namespace erpc {

namespace internal {
class NexusState;
}

class Nexus {
 public:
  // `local_uri` is "host:port", the management port; port 0 picks one. If that port is taken, this
  // Nexus warns, and can only call out. Throws std::runtime_error.
  Nexus(const std::string& local_uri, size_t numa_node = 0, size_t num_bg_threads = 0);
  Nexus(const Nexus&) = delete;
  Nexus& operator=(const Nexus&) = delete;
  ~Nexus();

  // Gives 0, or: -EPERM once an Rpc has been made, or for a background handler with no background
  // threads; -EEXIST; -EINVAL for a null handler. Throws std::runtime_error if the management port
  // was taken, since no client could reach the handler.
  int register_req_func(uint8_t req_type, erpc_req_func_t req_func,
                        ReqFuncType req_func_type = ReqFuncType::kForeground);

  // Not in eRPC: `local_uri` with the port that was bound.
  std::string get_uri() const;

 private:
  friend class RpcBase;

  std::shared_ptr<internal::NexusState> state_;
};

}  // namespace erpc
