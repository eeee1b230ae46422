// ReplicaChannel: a set of replicas, for applications that do not poll.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "flit/rpc/channel.h"
#include "flit/rpc/cluster/replica_set.h"

namespace flit {

// A ReplicaSet with an endpoint and one thread of its own, however many replicas there are. It is
// thread-safe, and has the rules of a Channel.
class ReplicaChannel {
 public:
  // The errors are those of Channel::Create and ReplicaSet::Create.
  static absl::StatusOr<ReplicaChannel> Create(Replicas replicas,
                                               const ReplicaSetOptions& options = {},
                                               const EndpointOptions& endpoint = {});

  ReplicaChannel(ReplicaChannel&& other) noexcept;
  ReplicaChannel& operator=(ReplicaChannel&& other) noexcept;
  ~ReplicaChannel();

  CallId Call(MethodId method, Message request, CallOptions options, ReplyCallback done) const;
  CallId Call(MethodId method, Message request, ReplyCallback done) const {
    return Call(method, std::move(request), {}, std::move(done));
  }
  absl::StatusOr<MsgBuf> CallBlocking(MethodId method, Message request,
                                      CallOptions options = {}) const;
  void Cancel(CallId call) const;
  ClientStream OpenStream(MethodId method, StreamOptions options = {}) const;

  MsgBuf Allocate(size_t size) const { return set().Allocate(size); }
  MsgBuf Allocate(size_t size, Uninitialized) const { return set().Allocate(size, kUninitialized); }
  absl::StatusOr<MsgBuf> TryAllocate(size_t size) const { return set().TryAllocate(size); }
  absl::StatusOr<MsgBuf> TryAllocate(size_t size, Uninitialized) const {
    return set().TryAllocate(size, kUninitialized);
  }
  MsgBuf Copy(std::span<const std::byte> bytes) const { return set().Copy(bytes); }
  MsgBuf Copy(std::string_view text) const { return set().Copy(text); }
  absl::StatusOr<MemoryRegion> RegisterMemory(std::span<std::byte> memory,
                                              Pinning pinning = Pinning::kWhole) const;

  // These wait for the channel's thread.
  void Pin(std::string_view address) const;
  ReplicaSetStats stats() const;

 private:
  using Thread = internal::CallerThread<ReplicaSet>;

  explicit ReplicaChannel(std::unique_ptr<Thread> thread);
  Thread& existing() const;
  const ReplicaSet& set() const;

  std::unique_ptr<Thread> thread_;
};

}  // namespace flit
