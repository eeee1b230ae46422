// The streams of typed services. Their members behave like those of the same names in
// flit/rpc/stream.h, with Protobuf messages in place of bytes. A message that cannot be parsed or
// serialised ends the stream with an error.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "flit/rpc/protobuf/codec.h"
#include "flit/rpc/stream.h"

namespace flit {
namespace internal {

struct Streaming;

// How to parse the messages that one end reads.
template <typename Proto>
struct MessageReader {
  std::optional<Proto> operator()(const std::optional<SharedBuf>& bytes) const {
    std::optional<Proto> message;
    if (!bytes) return message;
    if (const absl::Status fault = Decode(subject, *bytes, message.emplace(), *text); !fault.ok())
        [[unlikely]] {
      StreamAccess::Reject(*stream, fault);
      message.reset();
    }
    return message;
  }

  std::shared_ptr<StreamEnd> stream;
  Subject subject;
  TextCheck* text;
};

template <typename Raw>
class TypedStream {
 public:
  explicit operator bool() const { return static_cast<bool>(raw_); }

  void OnEnd(Function<void(absl::Status)> done) const { raw_.OnEnd(std::move(done)); }
  Task<absl::Status> EndAsync() const { return raw_.EndAsync(); }
  absl::Status EndBlocking() const { return raw_.EndBlocking(); }
  bool ended() const { return raw_.ended(); }
  absl::Status status() const { return raw_.status(); }
  void Cancel() const { raw_.Cancel(); }

 protected:
  friend Streaming;
  static constexpr bool kIsClient = std::is_same_v<Raw, ClientStream>;

  template <typename Proto>
  MessageReader<Proto> reader() const {
    return {StreamAccess::Share(raw_),
            {kIsClient ? Subject::kResponse : Subject::kRequest, method_},
            text_};
  }
  template <typename Proto>
  std::optional<Message> Serialise(const Proto& message) const {
    MsgBuf bytes;
    const absl::Status fault =
        Encode({kIsClient ? Subject::kRequest : Subject::kResponse, method_}, message, raw_, bytes);
    if (fault.ok()) [[likely]]
      return Message(std::move(bytes));
    if (!raw_.ended()) StreamAccess::Reject(*StreamAccess::Share(raw_), fault);
    return std::nullopt;
  }

  Raw raw_;
  const char* method_ = nullptr;
  TextCheck* text_ = nullptr;  // For the messages that this end reads.
};

class TypedClientStream : public TypedStream<ClientStream> {
 public:
  Metadata reply_metadata() const { return raw_.reply_metadata(); }
};

class TypedServerStream : public TypedStream<ServerStream> {
 public:
  void Finish(const absl::Status& status = absl::OkStatus()) const { raw_.Finish(status); }
  void Refuse(const absl::Status& status) const { raw_.Refuse(status); }
  const Peer& peer() const { return raw_.peer(); }
  Instant deadline() const { return raw_.deadline(); }
  const Metadata& metadata() const { return raw_.metadata(); }
  void AddReplyMetadata(std::string_view key, std::string_view value) const {
    raw_.AddReplyMetadata(key, value);
  }
  Parent AsParent() const { return raw_.AsParent(); }

 protected:
  friend Streaming;
  RunOn run_on_ = kOnDispatchThread;
};

template <typename Base, typename Proto>
class Reading : public Base {
 public:
  using Reader = Function<void(std::optional<Proto> message)>;

  void Read(Reader done) const {
    this->raw_.Read(
        [parse = parser(), done = std::move(done)](std::optional<SharedBuf> bytes) mutable {
          std::optional<Proto> message = parse(bytes);
          if (done) done(std::move(message));
        });
  }
  Task<std::optional<Proto>> ReadAsync() const { return Parse(this->raw_.ReadAsync(), parser()); }
  std::optional<Proto> ReadBlocking() const { return parser()(this->raw_.ReadBlocking()); }
  void ReadAll(Reader each) const {
    this->raw_.ReadAll(
        [parse = parser(), each = std::move(each)](std::optional<SharedBuf> bytes) mutable {
          std::optional<Proto> message = parse(bytes);
          // The end follows a message that is rejected.
          if (each && message.has_value() == bytes.has_value()) each(std::move(message));
        });
  }

 private:
  MessageReader<Proto> parser() const { return this->template reader<Proto>(); }
  static Task<std::optional<Proto>> Parse(Task<std::optional<SharedBuf>> read,
                                          MessageReader<Proto> parse) {
    const std::optional<SharedBuf> bytes = co_await read;
    co_return parse(bytes);
  }
};

template <typename Base, typename Proto>
class Writing : public Base {
 public:
  [[nodiscard]] bool TryWrite(const Proto& message) const {
    const std::optional<Message> bytes = this->Serialise(message);
    return bytes && this->raw_.TryWrite(*bytes);
  }
  void OnWritable(Function<void(bool)> ready) const { this->raw_.OnWritable(std::move(ready)); }
  // The message is serialised before this returns. One that cannot be has ended the stream, so
  // writing nothing in its place gives false.
  Task<bool> WriteAsync(const Proto& message) const {
    return this->raw_.WriteAsync(this->Serialise(message).value_or(Message()));
  }
  bool WriteBlocking(const Proto& message) const {
    const std::optional<Message> bytes = this->Serialise(message);
    return bytes && this->raw_.WriteBlocking(*bytes);
  }
};

[[gnu::cold]] absl::Status NotOneMessage(Subject subject, size_t count);

// Gathers the one response of a method whose client streams.
template <typename Response>
struct OnlyResponse {
  void Take(const std::optional<SharedBuf>& bytes) {
    if (bytes && ++count == 1) response = parse(bytes);
  }
  absl::StatusOr<Response> Outcome(const absl::Status& status) {
    if (!status.ok()) return status;
    if (count != 1) return NotOneMessage(parse.subject, count);
    return *std::move(response);
  }

  MessageReader<Response> parse;
  size_t count = 0;
  std::optional<Response> response = {};
};

}  // namespace internal

// For `rpc M(Request) returns (stream Response)`.

template <typename Response>
class ClientReader : public internal::Reading<internal::TypedClientStream, Response> {};

template <typename Response>
class ServerWriter : public internal::Writing<internal::TypedServerStream, Response> {};

// For `rpc M(stream Request) returns (Response)`.

template <typename Request, typename Response>
class ClientWriter : public internal::Writing<internal::TypedClientStream, Request> {
 public:
  // These close the writes, and give the response or the error. Use one of them, once.
  void Finish(Function<void(absl::StatusOr<Response>)> done) const {
    this->raw_.OnEnd([only = Gather(), done = std::move(done)](const absl::Status& status) mutable {
      if (done) done(only->Outcome(status));
    });
  }
  Task<absl::StatusOr<Response>> FinishAsync() const {
    auto only = Gather();
    return AwaitOutcome(std::move(only), this->raw_.EndAsync());
  }
  absl::StatusOr<Response> FinishBlocking() const {
    this->raw_.CloseWrites();
    Only only = {this->template reader<Response>()};
    while (const std::optional<SharedBuf> bytes = this->raw_.ReadBlocking()) only.Take(bytes);
    return only.Outcome(this->raw_.EndBlocking());
  }

 private:
  using Only = internal::OnlyResponse<Response>;

  std::shared_ptr<Only> Gather() const {
    this->raw_.CloseWrites();
    auto only = std::make_shared<Only>(Only{this->template reader<Response>()});
    this->raw_.ReadAll([only](const std::optional<SharedBuf>& bytes) { only->Take(bytes); });
    return only;
  }
  static Task<absl::StatusOr<Response>> AwaitOutcome(std::shared_ptr<Only> only,
                                                     Task<absl::Status> end) {
    const absl::Status status = co_await end;
    co_return only->Outcome(status);
  }
};

template <typename Request, typename Response>
class ServerReader : public internal::Reading<internal::TypedServerStream, Request> {
 public:
  // Sends the response, and finishes the stream.
  void Reply(const Response& response) const {
    const std::optional<Message> bytes = this->Serialise(response);
    if (bytes && this->raw_.TryWrite(*bytes)) this->Finish();
  }
};

// For `rpc M(stream Request) returns (stream Response)`.

template <typename Request, typename Response>
class ClientReaderWriter
    : public internal::Writing<internal::Reading<internal::TypedClientStream, Response>, Request> {
 public:
  void CloseWrites() const { this->raw_.CloseWrites(); }
};

template <typename Request, typename Response>
class ServerReaderWriter
    : public internal::Writing<internal::Reading<internal::TypedServerStream, Request>, Response> {
};

}  // namespace flit
