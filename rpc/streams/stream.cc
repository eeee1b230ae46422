// Implements Stream, ClientStream and ServerStream.
#include "flit/rpc/stream.h"

#include <tuple>
#include <utility>

#include "flit/rpc/streams/client_end.h"
#include "flit/rpc/streams/server_end.h"
#include "flit/rpc/streams/waiting.h"

namespace flit {
namespace {

using internal::ClientEnd;
using internal::NeedAwaiter;
using internal::ServerEnd;
using internal::StreamEnd;
using internal::StreamLock;
using Attempt = StreamEnd::Attempt;
using Need = StreamEnd::Need;
using SharedEnd = std::shared_ptr<StreamEnd>;

Attempt AttemptRead(StreamEnd& stream, std::optional<SharedBuf>& message) {
  SharedBuf bytes;
  const StreamLock lock = stream.hub().Lock();
  const Attempt attempt = stream.TryRead(bytes);
  if (attempt == Attempt::kDone) message.emplace(std::move(bytes));
  return attempt;
}

Attempt AttemptWrite(StreamEnd& stream, const Message& message) {
  const StreamLock lock = stream.hub().Lock();
  return stream.TryWrite({}, &message);
}

Attempt AttemptWrite(StreamEnd& stream, std::string_view text) {
  const std::span<const std::byte> bytes = std::as_bytes(std::span(text));
  if (bytes.size() > internal::Outflow::kLargestCopied) [[unlikely]]
    return AttemptWrite(stream, stream.hub().pool().Copy(bytes));
  const StreamLock lock = stream.hub().Lock();
  return stream.TryWrite(bytes, nullptr);
}

absl::Status StatusOf(StreamEnd& stream) {
  const StreamLock lock = stream.hub().Lock();
  return stream.status();
}

template <typename Callback, typename Argument>
void Tell(StreamEnd& stream, Callback& callback, Argument&& argument) {
  if (callback)
    stream.hub().RunApplicationCode([&] { callback(std::forward<Argument>(argument)); });
}

// Whoever waits holds the stream, since its handle may be moved or destroyed meanwhile.
SharedEnd Hold(const SharedEnd& stream) { return stream; }

// A Task starts at once, so these may use their references until they first wait.

Task<std::optional<SharedBuf>> AwaitMessage(const SharedEnd& of) {
  std::optional<SharedBuf> message;
  if (!of->hub().TurnIsOver() && AttemptRead(*of, message) != Attempt::kMustWait) co_return message;
  const SharedEnd stream = Hold(of);
  do {
    co_await NeedAwaiter(*stream, Need::kMessage);
  } while (AttemptRead(*stream, message) == Attempt::kMustWait);
  co_return message;
}

Message Keep(StreamEnd& /*stream*/, const Message& message) { return message; }
Message Keep(StreamEnd& stream, std::string_view bytes) {
  return stream.hub().pool().Copy(std::as_bytes(std::span(bytes)));
}

template <typename Bytes>
Task<bool> AwaitWrite(const SharedEnd& to, const Bytes& bytes) {
  Attempt attempt = AttemptWrite(*to, bytes);
  if (attempt != Attempt::kMustWait && !to->hub().TurnIsOver()) co_return attempt == Attempt::kDone;
  const SharedEnd stream = Hold(to);
  if (attempt != Attempt::kMustWait) {
    co_await NeedAwaiter(*stream, Need::kTurn);
    co_return attempt == Attempt::kDone;
  }
  const Message message = Keep(*stream, bytes);
  for (; attempt == Attempt::kMustWait; attempt = AttemptWrite(*stream, message))
    co_await NeedAwaiter(*stream, Need::kRoom);
  co_return attempt == Attempt::kDone;
}

template <typename Bytes>
bool BlockToWrite(const SharedEnd& to, const Bytes& bytes) {
  const SharedEnd stream = Hold(to);
  Attempt attempt = AttemptWrite(*stream, bytes);
  if (attempt == Attempt::kMustWait) {
    const Message message = Keep(*stream, bytes);
    StreamLock lock = stream->hub().Lock();
    while (attempt == Attempt::kMustWait && WaitBlocking(*stream, Need::kRoom, lock))
      attempt = stream->TryWrite({}, &message);
  }
  PollIfOwn(stream->hub(), Duration::zero());
  return attempt == Attempt::kDone;
}

Task<absl::Status> AwaitEnd(SharedEnd stream) {
  co_await NeedAwaiter(*stream, Need::kEnd);
  co_return StatusOf(*stream);
}

void LetGo(SharedEnd stream) {
  if (stream == nullptr) return;
  if (stream->hub().inherited()) {
    // A child of fork() frees nothing of its parent's endpoint.
    std::ignore = new SharedEnd(std::move(stream));
    return;
  }
  const StreamLock lock = stream->hub().Lock();
  stream->OnHandleDestroyed();
}

}  // namespace

Stream& Stream::operator=(Stream&& other) noexcept {
  if (this != &other) LetGo(std::exchange(end_, std::move(other.end_)));
  return *this;
}

Stream::~Stream() { LetGo(std::move(end_)); }

StreamEnd& Stream::end() const {
  if (end_ == nullptr) [[unlikely]]
    internal::Die("an empty or moved-from stream was used");
  if (end_->hub().inherited()) [[unlikely]]
    internal::Die("a stream was used in a child of fork(); it stays the parent's");
  return *end_;
}

const SharedEnd& Stream::shared() const {
  end();
  return end_;
}

void Stream::Read(Reader done) const {
  WaitByCallback(shared(), Need::kMessage, [done = std::move(done)](StreamEnd& stream) mutable {
    std::optional<SharedBuf> message;
    if (AttemptRead(stream, message) == Attempt::kMustWait) return false;
    Tell(stream, done, std::move(message));
    return true;
  });
}

void Stream::ReadAll(Reader each) const {
  WaitByCallback(shared(), Need::kMessage, [each = std::move(each)](StreamEnd& stream) mutable {
    do {
      std::optional<SharedBuf> message;
      const Attempt attempt = AttemptRead(stream, message);
      if (attempt == Attempt::kMustWait) return false;
      Tell(stream, each, std::move(message));
      if (attempt == Attempt::kOver) return true;
    } while (!stream.hub().TurnIsOver());
    return false;
  });
}

Task<std::optional<SharedBuf>> Stream::ReadAsync() const { return AwaitMessage(shared()); }

std::optional<SharedBuf> Stream::ReadBlocking() const {
  constexpr Duration kBetweenPolls = std::chrono::microseconds(100);
  const SharedEnd stream = shared();
  PollIfOwn(stream->hub(), kBetweenPolls);
  SharedBuf message;
  StreamLock lock = stream->hub().Lock();
  Attempt attempt = stream->TryRead(message);
  while (attempt == Attempt::kMustWait && WaitBlocking(*stream, Need::kMessage, lock))
    attempt = stream->TryRead(message);
  if (attempt != Attempt::kDone) return std::nullopt;
  return message;
}

bool Stream::TryWrite(const Message& message) const {
  return AttemptWrite(end(), message) == Attempt::kDone;
}

bool Stream::TryWrite(std::string_view bytes) const {
  return AttemptWrite(end(), bytes) == Attempt::kDone;
}

void Stream::OnWritable(Function<void(bool)> ready) const {
  WaitByCallback(shared(), Need::kRoom, [ready = std::move(ready)](StreamEnd& stream) mutable {
    StreamLock lock = stream.hub().Lock();
    if (!stream.IsMet(Need::kRoom)) return false;
    const bool is_writing = stream.is_writing();
    lock.unlock();
    Tell(stream, ready, is_writing);
    return true;
  });
}

Task<bool> Stream::WriteAsync(const Message& message) const {
  return AwaitWrite(shared(), message);
}

Task<bool> Stream::WriteAsync(std::string_view bytes) const { return AwaitWrite(shared(), bytes); }

bool Stream::WriteBlocking(const Message& message) const { return BlockToWrite(shared(), message); }

bool Stream::WriteBlocking(std::string_view bytes) const { return BlockToWrite(shared(), bytes); }

void Stream::OnEnd(Function<void(absl::Status)> done) const {
  WaitByCallback(shared(), Need::kEnd, [done = std::move(done)](StreamEnd& stream) mutable {
    Tell(stream, done, StatusOf(stream));
    return true;
  });
}

Task<absl::Status> Stream::EndAsync() const { return AwaitEnd(shared()); }

absl::Status Stream::EndBlocking() const {
  const SharedEnd stream = shared();
  StreamLock lock = stream->hub().Lock();
  if (!stream->is_concluded()) WaitBlocking(*stream, Need::kEnd, lock);
  return stream->status();
}

bool Stream::ended() const {
  const StreamLock lock = end().hub().Lock();
  return end_->has_ended();
}

absl::Status Stream::status() const { return StatusOf(end()); }

void Stream::Cancel() const { Abort(absl::CancelledError("the stream was cancelled")); }

void Stream::Abort(const absl::Status& error) const {
  const StreamLock lock = end().hub().Lock();
  end_->Abort(error.ok() ? absl::InternalError("the stream was aborted with OK") : error);
}

MsgBuf Stream::Allocate(size_t size) const {
  return internal::Zeroed(Allocate(size, kUninitialized));
}

MsgBuf Stream::Allocate(size_t size, Uninitialized) const {
  return end().hub().pool().Allocate(size);
}

absl::StatusOr<MsgBuf> Stream::TryAllocate(size_t size) const {
  return internal::Zeroed(TryAllocate(size, kUninitialized));
}

absl::StatusOr<MsgBuf> Stream::TryAllocate(size_t size, Uninitialized) const {
  return end().hub().pool().TryAllocate(size);
}

MsgBuf Stream::Copy(std::span<const std::byte> bytes) const {
  return end().hub().pool().Copy(bytes);
}

void ClientStream::CloseWrites() const {
  const StreamLock lock = end().hub().Lock();
  static_cast<ClientEnd&>(end()).CloseWrites();
}

Metadata ClientStream::reply_metadata() const {
  const StreamLock lock = end().hub().Lock();
  return static_cast<ClientEnd&>(end()).reply_metadata();
}

void ServerStream::Finish(const absl::Status& status) const {
  const StreamLock lock = end().hub().Lock();
  static_cast<ServerEnd&>(end()).Finish(status, /*is_refusal=*/false);
}

void ServerStream::Refuse(const absl::Status& status) const {
  const StreamLock lock = end().hub().Lock();
  static_cast<ServerEnd&>(end()).Finish(
      status.ok() ? absl::InternalError("the handler refused the stream with OK") : status,
      /*is_refusal=*/true);
}

MethodId ServerStream::method() const { return static_cast<ServerEnd&>(end()).method(); }

const Peer& ServerStream::peer() const { return static_cast<ServerEnd&>(end()).peer(); }

Instant ServerStream::deadline() const { return static_cast<ServerEnd&>(end()).deadline(); }

const Metadata& ServerStream::metadata() const { return static_cast<ServerEnd&>(end()).metadata(); }

void ServerStream::AddReplyMetadata(std::string_view key, std::string_view value) const {
  const StreamLock lock = end().hub().Lock();
  static_cast<ServerEnd&>(end()).AddReplyMetadata(key, value);
}

Parent ServerStream::AsParent() const {
  const StreamLock lock = end().hub().Lock();
  return static_cast<ServerEnd&>(end()).AsParent();
}

void internal::StreamAccess::Reject(StreamEnd& stream, const absl::Status& error) {
  const StreamLock lock = stream.hub().Lock();
  stream.Reject(error);
}

StreamHandler AsStreamHandler(Function<Task<>(ServerStream)> coroutine) {
  if (!coroutine) return {};
  return [coroutine = std::move(coroutine)](ServerStream stream) mutable {
    internal::Hub& hub = stream.end().hub();
    if (!hub.OnEndpointThread()) [[unlikely]]
      internal::Die("a coroutine handler was run on a worker; register it for the dispatch thread");
    hub.core().spawned_tasks().Add(coroutine(std::move(stream)));
  };
}

}  // namespace flit
