// Implements Channel.
#include "flit/rpc/channel.h"

#include <utility>

#include "flit/rpc/api/caller_thread.h"
#include "flit/rpc/memory/block.h"

namespace flit {

absl::StatusOr<Channel> Channel::Create(std::string_view address, const EndpointOptions& options) {
  absl::StatusOr<Endpoint> endpoint = Endpoint::Create(options);
  if (!endpoint.ok()) return endpoint.status();
  Session session = endpoint->Connect(address);
  auto thread = Thread::Create(*std::move(endpoint), std::move(session), options);
  if (!thread.ok()) return thread.status();
  return Channel(*std::move(thread));
}

Channel::Channel(std::unique_ptr<Thread> thread) : thread_(std::move(thread)) {}

Channel::Channel(Channel&& other) noexcept = default;

Channel& Channel::operator=(Channel&& other) noexcept {
  if (this != &other) {
    Thread::Destroy(thread_);
    thread_ = std::move(other.thread_);
  }
  return *this;
}

Channel::~Channel() { Thread::Destroy(thread_); }

Channel::Thread& Channel::existing() const {
  if (thread_ == nullptr) internal::Die("a moved-from Channel was used");
  return *thread_;
}

CallId Channel::Call(MethodId method, Message request, CallOptions options,
                     ReplyCallback done) const {
  return existing().Call(method, std::move(request), std::move(options), std::move(done));
}

absl::StatusOr<MsgBuf> Channel::CallBlocking(MethodId method, Message request,
                                             CallOptions options) const {
  return existing().CallBlocking(method, std::move(request), std::move(options));
}

ClientStream Channel::OpenStream(MethodId method, StreamOptions options) const {
  return existing().link().OpenFromAnyThread(method, std::move(options));
}

void Channel::Cancel(CallId call) const { existing().Cancel(call); }

MsgBuf Channel::Allocate(size_t size) const {
  return internal::Zeroed(Allocate(size, kUninitialized));
}

absl::StatusOr<MsgBuf> Channel::TryAllocate(size_t size) const {
  return internal::Zeroed(TryAllocate(size, kUninitialized));
}

MsgBuf Channel::Allocate(size_t size, Uninitialized) const {
  return existing().link().Allocate(size, kUninitialized);
}

absl::StatusOr<MsgBuf> Channel::TryAllocate(size_t size, Uninitialized) const {
  return existing().link().TryAllocate(size, kUninitialized);
}

absl::StatusOr<MemoryRegion> Channel::RegisterMemory(std::span<std::byte> memory,
                                                     Pinning pinning) const {
  return existing().endpoint().RegisterMemory(memory, pinning);
}

MsgBuf Channel::Copy(std::span<const std::byte> bytes) const {
  return existing().link().Copy(bytes);
}

const std::string& Channel::address() const { return existing().link().address(); }

SessionState Channel::state() const { return existing().Ask(&Session::state); }

void Channel::Watch(Function<void(SessionState)> watcher) const {
  existing().Ask([&](Session& session) { session.Watch(std::move(watcher)); });
}

SessionStats Channel::stats() const { return existing().Ask(&Session::stats); }

}  // namespace flit
