#include "flit/apps/gateway/relay_to_grpc.h"

#include <algorithm>
#include <utility>

#include "flit/rpc/protobuf/method_id.h"

namespace flit::apps::gateway {
namespace {

absl::Status GatewayIsStopping() { return absl::UnavailableError("the gateway is shutting down"); }

// `Served` is a Request or a ServerStream, here and below.
template <typename Served>
void Inherit(const Served& served, grpc::ClientContext& context) {
  context.set_deadline(ToGrpcDeadline(served.deadline()));
  for (const auto& [key, value] : ToGrpcMetadata(served.metadata()))
    context.AddMetadata(key, value);
}

// Flit has one list for both, so a trailer that repeats a header is left out.
template <typename Served>
void AddUnlessAmong(const Metadata& headers, const Metadata& entries, const Served& served) {
  for (const Metadata::Entry& entry : entries) {
    if (std::ranges::find(headers, entry) == headers.end())
      served.AddReplyMetadata(entry.key, entry.value);
  }
}

Task<> CancelAtEnd(const ServerStream& stream, grpc::ClientContext& context) {
  (co_await stream.EndAsync()).IgnoreError();
  context.TryCancel();
}

// It goes on reading after the server has stopped, since the client may write all before it reads.
Task<> PassRequestsToGrpc(const ServerStream& stream, grpc::GenericClientAsyncReaderWriter& call) {
  Operation write;
  bool is_open = true;
  while (const std::optional<SharedBuf> message = co_await stream.ReadAsync()) {
    if (!is_open) continue;
    call.Write(ShareWithGrpc(*message), &write);
    is_open = co_await write;
  }
  if (!is_open || stream.ended()) co_return;
  call.WritesDone(&write);
  co_await write;
}

// Gives the headers.
Task<Metadata> PassResponsesToFlit(grpc::GenericClientAsyncReaderWriter& call,
                                   grpc::ClientContext& context, const ServerStream& stream) {
  Operation read;
  call.ReadInitialMetadata(&read);
  co_await read;
  const Metadata headers = ToFlitMetadata(context.GetServerInitialMetadata());
  AddUnlessAmong({}, headers, stream);
  while (true) {
    grpc::ByteBuffer bytes;
    call.Read(&bytes, &read);
    const bool has_read = co_await read;
    if (!has_read) co_return headers;
    const Message message = ToFlitBytes(bytes, stream);
    bytes.Clear();
    co_await stream.WriteAsync(message);
  }
}

}  // namespace

GrpcRelay::GrpcRelay(Endpoint& endpoint, std::shared_ptr<grpc::Channel> channel,
                     std::stop_token stop)
    : endpoint_(endpoint),
      channel_(std::move(channel)),
      stop_(std::move(stop)),
      stub_(channel_),
      pump_(queue_, endpoint.mailbox()) {}

absl::Status GrpcRelay::Serve(std::shared_ptr<const Schema> schema) {
  schema_ = std::move(schema);
  std::vector<MethodDefinition> methods;
  for (const auto& [name, shape] : schema_->methods()) {
    if (!registered_.contains(name)) methods.push_back(Define(name, shape));
  }
  if (absl::Status status = endpoint_.Register(std::move(methods)); !status.ok()) return status;
  for (const auto& [name, shape] : schema_->methods()) registered_.insert(name);
  return absl::OkStatus();
}

MethodDefinition GrpcRelay::Define(const std::string& name, const MethodShape& shape) {
  MethodDefinition method = {.id = MethodIdOf(name), .name = name};
  method.proto_files = [this, name] {
    return schema_->methods().contains(name) ? schema_->files()
                                             : std::span<const std::string_view>();
  };
  if (shape.streams()) {
    method.stream_handler = AsStreamHandler([this, path = PathOf(name)](ServerStream stream) {
      return RelayStream(path, std::move(stream));
    });
  } else {
    method.handler = AsHandler([this, path = PathOf(name)](Request request) {
      return RelayCall(path, std::move(request));
    });
  }
  return method;
}

absl::Status GrpcRelay::CheckReady() const {
  if (stop_.stop_requested()) return GatewayIsStopping();
  if (channel_->GetState(/*try_to_connect=*/true) != GRPC_CHANNEL_TRANSIENT_FAILURE)
    return absl::OkStatus();
  return absl::UnavailableError("the gateway cannot reach any gRPC server");
}

absl::Status GrpcRelay::OutcomeOf(const grpc::Status& status) const {
  const bool was_stopped =
      status.error_code() == grpc::StatusCode::CANCELLED && stop_.stop_requested();
  return was_stopped ? GatewayIsStopping() : ToFlitStatus(status);
}

Task<> GrpcRelay::RelayCall(std::string path, Request request) {
  if (const absl::Status refusal = CheckReady(); !refusal.ok())
    co_return std::move(request).Refuse(refusal);
  ++calls_;
  grpc::ClientContext context;
  Inherit(request, context);
  const auto call =
      stub_.PrepareUnaryCall(&context, path, ShareWithGrpc(request.ShareBody()), &queue_);
  grpc::ByteBuffer reply;
  grpc::Status status;
  Operation finish;
  call->StartCall();
  call->Finish(&reply, &status, &finish);
  request.OnCancel([&context] { context.TryCancel(); });
  const std::stop_callback on_stop(stop_, [&context] { context.TryCancel(); });
  co_await finish;

  const Metadata headers = ToFlitMetadata(context.GetServerInitialMetadata());
  AddUnlessAmong({}, headers, request);
  AddUnlessAmong(headers, ToFlitMetadata(context.GetServerTrailingMetadata()), request);
  if (!status.ok()) {
    std::move(request).Fail(OutcomeOf(status));
  } else if (!reply.Valid()) {
    std::move(request).Fail(absl::InternalError("the gRPC server sent no response"));
  } else {
    MsgBuf bytes = ToFlitBytes(reply, request);
    std::move(request).Reply(std::move(bytes));
  }
  --calls_;
}

Task<> GrpcRelay::RelayStream(std::string path, ServerStream stream) {
  if (const absl::Status refusal = CheckReady(); !refusal.ok()) co_return stream.Refuse(refusal);
  ++calls_;
  grpc::ClientContext context;
  Inherit(stream, context);
  const auto call = stub_.PrepareCall(&context, path, &queue_);
  const Task<> canceller = CancelAtEnd(stream, context);
  const std::stop_callback on_stop(stop_, [&stream] { stream.Abort(GatewayIsStopping()); });
  Operation operation;
  call->StartCall(&operation);
  co_await operation;

  Task<> requests = PassRequestsToGrpc(stream, *call);
  const Metadata headers = co_await PassResponsesToFlit(*call, context, stream);
  grpc::Status status;
  call->Finish(&status, &operation);
  co_await operation;
  AddUnlessAmong(headers, ToFlitMetadata(context.GetServerTrailingMetadata()), stream);
  stream.Finish(OutcomeOf(status));
  co_await requests;
  --calls_;
}

}  // namespace flit::apps::gateway
