// ReplicaSet: calls that go to whichever of several servers can take them.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "flit/rpc/cluster/replicas.h"
#include "flit/rpc/endpoint.h"

namespace flit {

namespace internal {
class Router;
}

// It has the rules of a Session: use it on its endpoint's thread, and destroy it on any, before or
// after the endpoint. A call that did not run is retried on another replica. One that may have run
// is retried or hedged only if it is `idempotent`. The timeout covers all attempts, and MayHaveRun
// speaks for all of them.
class ReplicaSet {
 public:
  // Does not wait for the servers. INVALID_ARGUMENT: a bad option, address or file, or an empty
  // list. Other codes: the file cannot be read.
  static absl::StatusOr<ReplicaSet> Create(Endpoint& endpoint, Replicas replicas,
                                           const ReplicaSetOptions& options = {});

  // One that was moved from may only be assigned to or destroyed.
  ReplicaSet(ReplicaSet&& other) noexcept;
  ReplicaSet& operator=(ReplicaSet other) noexcept;
  // Completes pending calls with CANCELLED, in the next poll.
  ~ReplicaSet();

  // These behave like the Session functions of the same names.
  CallId Call(MethodId method, Message request, CallOptions options, ReplyCallback done);
  CallId Call(MethodId method, Message request, ReplyCallback done);
  PendingCall CallAsync(MethodId method, Message request, CallLimits limits,
                        MsgBuf reply_buffer = {});
  PendingCall CallAsync(MethodId method, Message request);
  PendingCall CallWithBulk(MethodId method, Message request, std::span<const Bulk> bulk,
                           CallLimits limits = {});
  absl::StatusOr<MsgBuf> CallBlocking(MethodId method, Message request, CallOptions options = {});
  bool Cancel(CallId call);
  // An open that did not run is retried. Once a handler has the stream, and has returned or waited
  // without refusing it, the stream stays with that replica.
  ClientStream OpenStream(MethodId method, StreamOptions options = {});

  // Thread-safe.
  MsgBuf Allocate(size_t size) const { return anchor_.Allocate(size); }
  MsgBuf Allocate(size_t size, Uninitialized) const {
    return anchor_.Allocate(size, kUninitialized);
  }
  absl::StatusOr<MsgBuf> TryAllocate(size_t size) const { return anchor_.TryAllocate(size); }
  absl::StatusOr<MsgBuf> TryAllocate(size_t size, Uninitialized) const {
    return anchor_.TryAllocate(size, kUninitialized);
  }
  MsgBuf Copy(std::span<const std::byte> bytes) const { return anchor_.Copy(bytes); }
  MsgBuf Copy(std::string_view text) const { return anchor_.Copy(text); }

  // For a service that has a leader. Sends all calls to this address while it is listed, connected
  // and not shutting down, whatever its health. An empty address ends that.
  void Pin(std::string_view address);
  // The session to a listed address, for a call that must go there; null if it is not listed. Do
  // not keep the pointer, or Watch the session. The threads after the first are known once that
  // has answered a call.
  Session* session(std::string_view address, int thread = 0);

  ReplicaSetStats stats() const;

 private:
  friend class ReplicaChannel;

  ReplicaSet(Session anchor, std::shared_ptr<internal::Router> router);
  bool MayCall();
  ClientStream OpenFromAnyThread(MethodId method, StreamOptions options) const;
  // Null once the endpoint is gone.
  internal::Router* OwnedRouter(const char* operation) const;

  // A closed session. It keeps the endpoint's memory alive, and refuses calls that break its rules.
  Session anchor_;
  std::shared_ptr<internal::Router> router_;
};

}  // namespace flit
