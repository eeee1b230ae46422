// The callbacks that handlers have asked to be run if their calls are cancelled. Thread-safe.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <stop_token>

#include "flit/rpc/runtime/inbox.h"
#include "flit/rpc/server/server_call.h"

namespace flit::internal {

class CancelWatches {
 public:
  explicit CancelWatches(Inbox& inbox) : inbox_(inbox) {}

  // Replaces any earlier callback of the call.
  void Add(ServerCall& call, Function<void()> callback);
  // The call's cancellation also stops `children`.
  void Add(ServerCall& call, std::stop_source children);
  // Call before answering a call that is watched. On another thread, it waits for a running
  // callback.
  void Remove(const ServerCall& call);
  // Has the inbox run the call's callback, unless it is removed first.
  void OnCancelled(const ServerCall& call);

 private:
  struct Watch {
    Function<void()> callback;
    std::stop_source children{std::nostopstate};
  };

  template <typename Part>
  void Set(ServerCall& call, Part Watch::* part, Part& value);
  void RunIfCancelled(const ServerCall* call);

  Inbox& inbox_;
  std::mutex mutex_;
  std::condition_variable finished_;
  const ServerCall* running_ = nullptr;  // The call whose callback is running.
  std::map<const ServerCall*, Watch> watches_;
};

}  // namespace flit::internal
