#include "flit/apps/compare/grpc_streams.h"

#include <grpcpp/support/method_handler.h>
#include <grpcpp/support/sync_stream.h>

#include <memory>

namespace flit::apps {
namespace {

using grpc::ByteBuffer;
using grpc::internal::RpcMethod;

constexpr char kStreamMethod[] = "/flit.CompareStreams/Flow";

grpc::WriteOptions WriteOptionsFor(bool coalesce) {
  return coalesce ? grpc::WriteOptions().set_buffer_hint() : grpc::WriteOptions();
}

}  // namespace

GrpcStreamService::GrpcStreamService(const ByteBuffer& reply, bool coalesce) {
  const auto serve = [reply, coalesce](GrpcStreamService*, grpc::ServerContext*,
                                       grpc::ServerReaderWriter<ByteBuffer, ByteBuffer>* stream) {
    // A first write that may wait would hold these back, and never finish.
    stream->SendInitialMetadata();
    ByteBuffer message;
    while (reply.Length() == 0 ? stream->Read(&message)
                               : stream->Write(reply, WriteOptionsFor(coalesce))) {
    }
    return grpc::Status::OK;
  };
  AddMethod(new grpc::internal::RpcServiceMethod(
      kStreamMethod, RpcMethod::BIDI_STREAMING,
      new grpc::internal::BidiStreamingHandler<GrpcStreamService, ByteBuffer, ByteBuffer>(serve,
                                                                                          this)));
}

absl::StatusOr<double> RunGrpcStream(const GrpcLoad& load, const ByteBuffer& request,
                                     bool coalesce) {
  const std::shared_ptr<grpc::Channel> channel = OpenGrpcChannel(load);
  grpc::ClientContext context;
  const std::unique_ptr<grpc::ClientReaderWriter<ByteBuffer, ByteBuffer>> stream(
      grpc::internal::ClientReaderWriterFactory<ByteBuffer, ByteBuffer>::Create(
          channel.get(), RpcMethod(kStreamMethod, RpcMethod::BIDI_STREAMING), &context));
  const Instant start = Instant::clock::now() + load.warm_up;
  const Instant end = start + load.duration;
  uint64_t count = 0;
  ByteBuffer reply;
  for (Instant now = {}; now < end; count += now >= start ? 1 : 0) {
    const bool moved = request.Length() != 0 ? stream->Write(request, WriteOptionsFor(coalesce))
                                             : stream->Read(&reply) && load.is_right_reply(reply);
    if (!moved) {
      context.TryCancel();
      return absl::UnavailableError("the stream broke, or a message was wrong: " +
                                    stream->Finish().error_message());
    }
    now = Instant::clock::now();
  }
  context.TryCancel();
  return static_cast<double>(count) / std::chrono::duration<double>(load.duration).count();
}

}  // namespace flit::apps
