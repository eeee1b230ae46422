// The state behind a Nexus. Its Rpc objects share it, so that they may outlive it. Thread-safe.
#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <mutex>
#include <thread>

#include "erpc/constants.h"
#include "erpc/types.h"
#include "flit/base/fork.h"
#include "flit/rpc/erpc/background_threads.h"
#include "flit/rpc/erpc/directory.h"

namespace erpc::internal {

struct RequestFunction {
  erpc_req_func_t function = nullptr;
  ReqFuncType type = ReqFuncType::kForeground;
};
using RequestFunctions = std::array<RequestFunction, kReqTypeArraySize>;

class NexusState {
 public:
  NexusState(const Uri& uri, size_t background_threads)
      : directory_(uri), background_(background_threads) {}

  // As Nexus::register_req_func.
  int Register(uint8_t req_type, RequestFunction handler);
  // Ends registration.
  const RequestFunctions& FinalHandlers();

  // The calling thread's number. These follow the background threads' numbers, and never change.
  size_t NumberThisThread();

  // Whether this is a child of the process that made it.
  bool inherited() const { return fork_.inherited(); }
  void ThrowIfInherited() const;

  Directory& directory() { return directory_; }
  BackgroundThreads& background() { return background_; }

 private:
  Directory directory_;
  BackgroundThreads background_;
  std::mutex mutex_;
  RequestFunctions handlers_;
  bool handlers_final_ = false;
  std::map<std::thread::id, size_t> thread_numbers_;
  flit::internal::ForkWatch fork_;
};

}  // namespace erpc::internal
