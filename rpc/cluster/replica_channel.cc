#include "flit/rpc/cluster/replica_channel.h"

#include <utility>

#include "flit/rpc/api/caller_thread.h"

namespace flit {

absl::StatusOr<ReplicaChannel> ReplicaChannel::Create(Replicas replicas,
                                                      const ReplicaSetOptions& options,
                                                      const EndpointOptions& endpoint) {
  absl::StatusOr<Endpoint> own = Endpoint::Create(endpoint);
  if (!own.ok()) return own.status();
  absl::StatusOr<ReplicaSet> set = ReplicaSet::Create(*own, std::move(replicas), options);
  if (!set.ok()) return set.status();
  auto thread = Thread::Create(*std::move(own), *std::move(set), endpoint);
  if (!thread.ok()) return thread.status();
  return ReplicaChannel(*std::move(thread));
}

ReplicaChannel::ReplicaChannel(std::unique_ptr<Thread> thread) : thread_(std::move(thread)) {}

ReplicaChannel::ReplicaChannel(ReplicaChannel&& other) noexcept = default;

ReplicaChannel& ReplicaChannel::operator=(ReplicaChannel&& other) noexcept {
  if (this != &other) {
    Thread::Destroy(thread_);
    thread_ = std::move(other.thread_);
  }
  return *this;
}

ReplicaChannel::~ReplicaChannel() { Thread::Destroy(thread_); }

ReplicaChannel::Thread& ReplicaChannel::existing() const {
  if (thread_ == nullptr) internal::Die("a moved-from ReplicaChannel was used");
  return *thread_;
}

const ReplicaSet& ReplicaChannel::set() const { return existing().link(); }

CallId ReplicaChannel::Call(MethodId method, Message request, CallOptions options,
                            ReplyCallback done) const {
  return existing().Call(method, std::move(request), std::move(options), std::move(done));
}

absl::StatusOr<MsgBuf> ReplicaChannel::CallBlocking(MethodId method, Message request,
                                                    CallOptions options) const {
  return existing().CallBlocking(method, std::move(request), std::move(options));
}

void ReplicaChannel::Cancel(CallId call) const { existing().Cancel(call); }

ClientStream ReplicaChannel::OpenStream(MethodId method, StreamOptions options) const {
  return set().OpenFromAnyThread(method, std::move(options));
}

absl::StatusOr<MemoryRegion> ReplicaChannel::RegisterMemory(std::span<std::byte> memory,
                                                            Pinning pinning) const {
  return existing().endpoint().RegisterMemory(memory, pinning);
}

void ReplicaChannel::Pin(std::string_view address) const {
  existing().Ask([address](ReplicaSet& set) { set.Pin(address); });
}

ReplicaSetStats ReplicaChannel::stats() const { return existing().Ask(&ReplicaSet::stats); }

}  // namespace flit
