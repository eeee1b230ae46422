// Passes a gRPC client's call to a Flit server. Each message waits until the one before has been
// taken, so a slow end holds back the other.

#include <utility>

#include "flit/apps/gateway/grpc_services.h"
#include "flit/rpc/client/not_run.h"

namespace flit::apps::gateway {
namespace {

// Flit's own limits do not count requests that wait to be sent, nor replies that a client is slow
// to take.
constexpr size_t kMostHeldBytes = 256 << 20;

class HeldBytes {
 public:
  HeldBytes(FlitBackend& backend, size_t bytes) : total_(backend.held_bytes), bytes_(bytes) {
    total_ += bytes_;
  }
  HeldBytes(const HeldBytes&) = delete;
  HeldBytes& operator=(const HeldBytes&) = delete;
  ~HeldBytes() { total_ -= bytes_; }

 private:
  size_t& total_;
  const size_t bytes_;
};

Task<absl::StatusOr<MsgBuf>> TakeRequest(FlitBackend& backend, GrpcCall& call) {
  grpc::ByteBuffer bytes;
  absl::Status status = co_await call.ReadRequest(bytes);
  if (backend.held_bytes >= kMostHeldBytes)
    status.Update(absl::ResourceExhaustedError("the gateway holds too many bytes of other calls"));
  if (!status.ok()) co_return internal::NotRun(status);
  co_return ToFlitBytes(bytes, backend.endpoint());
}

Task<absl::StatusOr<grpc::ByteBuffer>> CallFlit(FlitBackend& backend, GrpcCall& call,
                                                FlitBackend::Method method,
                                                Metadata& reply_metadata) {
  absl::StatusOr<MsgBuf> request = co_await TakeRequest(backend, call);
  if (!request.ok()) co_return request.status();
  const HeldBytes held(backend, request->size());
  const Metadata metadata = call.metadata();
  PendingCall pending =
      backend.replicas().CallAsync(method.id, *std::move(request),
                                   {.timeout = call.time_left(),
                                    .idempotent = method.shape.idempotent,
                                    .metadata = metadata.empty() ? nullptr : &metadata,
                                    .reply_metadata = &reply_metadata});
  absl::StatusOr<MsgBuf> reply = co_await call.Await(std::move(pending));
  if (!reply.ok()) co_return reply.status();
  co_return ShareWithGrpc(std::move(*reply).Share());
}

Task<> RelayUnary(FlitBackend& backend, GrpcCall& call, FlitBackend::Method method) {
  Metadata metadata;
  const absl::StatusOr<grpc::ByteBuffer> reply = co_await CallFlit(backend, call, method, metadata);
  backend.NoteOutcome(call, reply.status());
  call.AddTrailers(metadata);
  if (!reply.ok()) co_return co_await call.Finish(reply.status());
  const HeldBytes held(backend, reply->Length());
  call.AddHeaders(metadata);
  co_await call.FinishWith(*reply);
}

// It goes on reading after the handler has stopped, since the client may write all before it reads.
Task<> PassRequestsToFlit(GrpcCall& call, const ClientStream& stream) {
  while (true) {
    grpc::ByteBuffer bytes;
    const absl::StatusOr<bool> has_read = co_await call.Read(bytes);
    if (!has_read.ok()) co_return stream.Abort(has_read.status());
    if (!*has_read) co_return stream.CloseWrites();
    const Message message = ToFlitBytes(bytes, stream);
    bytes.Clear();
    co_await stream.WriteAsync(message);
  }
}

Task<> PassResponsesToGrpc(const ClientStream& stream, GrpcCall& call) {
  bool has_written = false;
  while (const std::optional<SharedBuf> message = co_await stream.ReadAsync()) {
    if (!std::exchange(has_written, true)) call.AddHeaders(stream.reply_metadata());
    const bool is_open = co_await call.Write(ShareWithGrpc(*message));
    if (!is_open) stream.Cancel();
  }
  const absl::Status status = co_await stream.EndAsync();
  if (!has_written && status.ok()) call.AddHeaders(stream.reply_metadata());
  call.AddTrailers(stream.reply_metadata());
  co_await call.Finish(status);
}

Task<> RelayStream(FlitBackend& backend, GrpcCall& call, FlitBackend::Method method) {
  StreamOptions options;
  if (!method.shape.client_streams) {
    absl::StatusOr<MsgBuf> request = co_await TakeRequest(backend, call);
    if (!request.ok()) co_return co_await call.Finish(request.status());
    options.request = *std::move(request);
  }
  options.timeout = call.time_left();
  options.metadata = call.metadata();
  const ClientStream stream = backend.replicas().OpenStream(method.id, std::move(options));
  const GrpcCall::OnCancel canceller(call, [&stream] { stream.Cancel(); });
  Task<> requests;
  if (method.shape.client_streams) requests = PassRequestsToFlit(call, stream);
  co_await PassResponsesToGrpc(stream, call);
  backend.NoteOutcome(call, stream.status());
  co_await requests;
}

}  // namespace

Task<> RelayToFlit(FlitBackend& backend, GrpcCall& call) {
  const absl::StatusOr<FlitBackend::Method> method = co_await backend.FindMethod(call);
  if (!method.ok()) co_return co_await call.Finish(method.status());
  Task<> relay = (method->shape.streams() ? RelayStream : RelayUnary)(backend, call, *method);
  co_await relay;
}

}  // namespace flit::apps::gateway
