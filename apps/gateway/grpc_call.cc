#include "flit/apps/gateway/grpc_call.h"

#include "absl/strings/str_cat.h"
#include "flit/rpc/call.h"

namespace flit::apps::gateway {

GrpcCall::OnCancel::OnCancel(GrpcCall& call, Function<void()> cancel) : call_(call) {
  call.on_cancel_ = std::move(cancel);
  if (call.is_cancelled_) call.on_cancel_();
}

Task<bool> GrpcCall::Accept(grpc::AsyncGenericService& service,
                            grpc::ServerCompletionQueue& queue) {
  context_.AsyncNotifyWhenDone(&done_);
  service.RequestCall(&context_, &stream_, &queue, &queue, &read_);
  const bool has_come = co_await read_;
  if (has_come) end_ = WatchEnd();
  co_return has_come;
}

Task<> GrpcCall::WatchEnd() {
  co_await done_;
  is_cancelled_ = context_.IsCancelled();
  if (is_cancelled_ && on_cancel_) on_cancel_();
}

Task<absl::StatusOr<bool>> GrpcCall::Read(grpc::ByteBuffer& message) {
  stream_.Read(&message, &read_);
  const bool has_read = co_await read_;
  if (has_read && message.Length() > max_message_) {
    co_return absl::ResourceExhaustedError(absl::StrCat("the message of ", message.Length(),
                                                        " bytes is past the gateway's limit of ",
                                                        max_message_));
  }
  if (has_read) co_return true;
  // gRPC fails a read alike for a half-close and for a broken call, and may report the break later.
  if (is_cancelled_ || grpc_call_failed_before_recv_message(context_.c_call()) != 0)
    co_return absl::CancelledError("the gRPC client's stream has broken");
  co_return false;
}

Task<absl::Status> GrpcCall::ReadRequest(grpc::ByteBuffer& message) {
  const absl::StatusOr<bool> has_read = co_await Read(message);
  if (!has_read.ok() || *has_read) co_return has_read.status();
  co_return absl::InternalError("the method takes one request, and the client sent none");
}

Task<absl::StatusOr<MsgBuf>> GrpcCall::Await(PendingCall pending) {
  const OnCancel canceller(*this, [&pending] { pending.Cancel(); });
  co_return co_await pending;
}

void GrpcCall::AddHeaders(const Metadata& metadata) {
  // A level, unlike an algorithm, picks among those that the client accepts. This one prefers gzip.
  if (metadata.Get("grpc-encoding") == "gzip")
    context_.set_compression_level(GRPC_COMPRESS_LEVEL_LOW);
  for (const auto& [key, value] : ToGrpcMetadata(metadata)) context_.AddInitialMetadata(key, value);
}

void GrpcCall::AddTrailers(const Metadata& metadata) {
  for (const auto& [key, value] : ToGrpcMetadata(metadata))
    context_.AddTrailingMetadata(key, value);
}

Task<bool> GrpcCall::Write(grpc::ByteBuffer message) {
  stream_.Write(message, &write_);
  co_return co_await write_;
}

Task<> GrpcCall::Finish(absl::Status status) {
  if (!status.ok() && !MayHaveRun(status)) context_.AddTrailingMetadata(kDidNotRunKey, "true");
  stream_.Finish(ToGrpcStatus(status), &write_);
  co_await write_;
}

Task<> GrpcCall::FinishWith(grpc::ByteBuffer message) {
  stream_.WriteAndFinish(message, grpc::WriteOptions(), grpc::Status::OK, &write_);
  co_await write_;
}

}  // namespace flit::apps::gateway
