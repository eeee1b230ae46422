// Streams: two ordered sequences of messages between a client and a handler, ended by a status.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flit/rpc/call.h"
#include "flit/rpc/function.h"
#include "flit/rpc/method.h"
#include "flit/rpc/msg_buf.h"
#include "flit/rpc/task.h"

namespace flit {

namespace internal {
class ClientStreams;
class ServerStreams;
class StreamEnd;
struct StreamAccess;
}  // namespace internal

// Later releases may add fields: initialise them by name.
struct StreamOptions {
  // With neither of these, nor a parent that has a deadline, the stream may last for ever.
  std::optional<SaturatingDuration> timeout = {};
  Instant deadline = kNever;
  // These four are as in CallOptions.
  bool wait_for_ready = false;
  std::optional<HashKey> hash_key = {};
  Metadata metadata = {};
  Parent parent = {};
  // The client's only message, for a stream on which just the server writes.
  std::optional<Message> request = {};
};

// What both ends of a stream can do. It is thread-safe, and may outlive its session and endpoint.
//
// Each wait has three forms. A callback runs inside a poll, never inside the function that took it,
// unless the endpoint is gone. A coroutine must run on the endpoint's thread. A blocking form runs
// the endpoint if this thread owns it; inside a poll it ends the stream with FAILED_PRECONDITION.
class Stream {
 public:
  using Reader = Function<void(std::optional<SharedBuf> message)>;

  // False for one that is empty or was moved from, which may only be assigned to or destroyed.
  explicit operator bool() const { return end_ != nullptr; }

  // These give the peer's next message, or nullopt once there will be no more. Then status() tells
  // whether the peer had finished, or the stream broke.
  void Read(Reader done) const;
  Task<std::optional<SharedBuf>> ReadAsync() const;
  std::optional<SharedBuf> ReadBlocking() const;
  // Gives `each` every message, and then nullopt.
  void ReadAll(Reader each) const;

  // Queues the message. Returns false, and sends nothing, if the queue is full or this end can
  // write no more. A message past the session's size limit ends the stream.
  [[nodiscard]] bool TryWrite(const Message& message) const;
  [[nodiscard]] bool TryWrite(std::string_view bytes) const;
  // Runs `ready` once: with true when there is room, or false when this end can write no more.
  void OnWritable(Function<void(bool)> ready) const;
  // These wait for room. They give false if this end can write no more. The argument of WriteAsync
  // need last only until it returns.
  Task<bool> WriteAsync(const Message& message) const;
  Task<bool> WriteAsync(std::string_view bytes) const;
  bool WriteBlocking(const Message& message) const;
  bool WriteBlocking(std::string_view bytes) const;

  // These give the status once the stream has ended, after any read that is waiting. The end comes
  // after the peer's messages, so read them all, or cancel, before you wait for it.
  void OnEnd(Function<void(absl::Status)> done) const;
  Task<absl::Status> EndAsync() const;
  absl::Status EndBlocking() const;

  bool ended() const;
  // OK until the stream has ended.
  absl::Status status() const;
  // Ends it with CANCELLED at each end where it has not ended. Messages on their way are dropped,
  // even those of a handler that has finished.
  void Cancel() const;
  // The same with another error, of which the peer gets only the code.
  void Abort(const absl::Status& error) const;

  // These behave like the Endpoint functions of the same names.
  MsgBuf Allocate(size_t size) const;
  MsgBuf Allocate(size_t size, Uninitialized) const;
  absl::StatusOr<MsgBuf> TryAllocate(size_t size) const;
  absl::StatusOr<MsgBuf> TryAllocate(size_t size, Uninitialized) const;
  MsgBuf Copy(std::span<const std::byte> bytes) const;
  MsgBuf Copy(std::string_view text) const { return Copy(std::as_bytes(std::span(text))); }

 protected:
  Stream() = default;
  explicit Stream(std::shared_ptr<internal::StreamEnd> end) : end_(std::move(end)) {}
  Stream(Stream&& other) noexcept = default;
  Stream& operator=(Stream&& other) noexcept;
  ~Stream();

  internal::StreamEnd& end() const;

 private:
  friend internal::StreamAccess;

  const std::shared_ptr<internal::StreamEnd>& shared() const;

  std::shared_ptr<internal::StreamEnd> end_;
};

// From OpenStream. Destroying it cancels the stream; callbacks that are waiting still run.
class ClientStream : public Stream {
 public:
  ClientStream() = default;

  // Tells the handler that no more messages follow. The stream goes on until the handler ends it.
  void CloseWrites() const;
  // What has come so far: some before the first message, and the rest with the end.
  Metadata reply_metadata() const;

 private:
  friend internal::ClientStreams;
  explicit ClientStream(std::shared_ptr<internal::StreamEnd> end) : Stream(std::move(end)) {}
};

// What a stream's handler gets, and may keep. Destroying it unfinished ends it with INTERNAL.
class ServerStream : public Stream {
 public:
  ServerStream() = default;

  // Ends the stream, unless it has ended. The client gets the messages that were written, and then
  // `status`, as from Request::Fail.
  void Finish(const absl::Status& status = absl::OkStatus()) const;
  // Like Request::Refuse. After a message has been written, it is the same as Finish.
  void Refuse(const absl::Status& status) const;

  // These behave like the Request functions of the same names. Metadata that is added before the
  // first message goes with that message, and the rest with the end.
  MethodId method() const;
  const Peer& peer() const;
  Instant deadline() const;
  const Metadata& metadata() const;
  void AddReplyMetadata(std::string_view key, std::string_view value) const;
  Parent AsParent() const;

 private:
  friend internal::ServerStreams;
  friend StreamHandler AsStreamHandler(Function<Task<>(ServerStream)> coroutine);
  explicit ServerStream(std::shared_ptr<internal::StreamEnd> end) : Stream(std::move(end)) {}
};

// For a coroutine that takes its ServerStream by value. The endpoint owns it as if by Spawn.
StreamHandler AsStreamHandler(Function<Task<>(ServerStream)> coroutine);

namespace internal {

// What typed streams need beyond the above.
struct StreamAccess {
  static std::shared_ptr<StreamEnd> Share(const Stream& stream) { return stream.shared(); }
  // Ends the stream for a message that cannot be used, and drops those that are unread. At a
  // client, `error` becomes the status even if the server has finished.
  static void Reject(StreamEnd& stream, const absl::Status& error);
};

}  // namespace internal
}  // namespace flit

// Rejects a ServerStream&& parameter, which would dangle at the first suspension.
template <typename T, typename... Parameters>
  requires((std::is_same_v<Parameters, flit::ServerStream &&> || ...) &&
           !(std::is_same_v<Parameters, flit::Request &&> || ...))
struct std::coroutine_traits<flit::Task<T>, Parameters...> {
  static_assert(sizeof...(Parameters) == 0,
                "a coroutine must take its flit::ServerStream by value");
};
