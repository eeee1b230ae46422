// One call of a gRPC client, as the gateway serves it.
#pragma once

#include <grpcpp/generic/async_generic_service.h>

#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "flit/apps/gateway/operation.h"
#include "flit/apps/gateway/translate.h"
#include "flit/rpc/pending_call.h"

namespace flit::apps::gateway {

// One read and one write may be under way at a time. Await End() before destroying it.
class GrpcCall {
 public:
  // Runs `cancel` when the client cancels, times out or goes, or at once if it has.
  class OnCancel {
   public:
    OnCancel(GrpcCall& call, Function<void()> cancel);
    OnCancel(const OnCancel&) = delete;
    OnCancel& operator=(const OnCancel&) = delete;
    ~OnCancel() { call_.on_cancel_ = {}; }

   private:
    GrpcCall& call_;
  };

  explicit GrpcCall(size_t max_message) : max_message_(max_message) {}

  // Waits for a client. After false the server has shut down, and nothing else may be called.
  Task<bool> Accept(grpc::AsyncGenericService& service, grpc::ServerCompletionQueue& queue);

  const std::string& path() const { return context_.method(); }
  Metadata metadata() const { return ToFlitMetadata(context_.client_metadata()); }
  Duration time_left() const { return TimeLeft(context_.deadline()); }
  bool cancelled() const { return is_cancelled_; }

  // Gives false only if the client has half-closed. A stream that breaks gives an error.
  Task<absl::StatusOr<bool>> Read(grpc::ByteBuffer& message);
  // The same for a method that takes one request.
  Task<absl::Status> ReadRequest(grpc::ByteBuffer& message);
  // Waits for a call that is made for this one, and cancels it with this one.
  Task<absl::StatusOr<MsgBuf>> Await(PendingCall pending);

  // Call it before the first write. The key grpc-encoding turns compression on.
  void AddHeaders(const Metadata& metadata);
  void AddTrailers(const Metadata& metadata);
  Task<bool> Write(grpc::ByteBuffer message);
  Task<> Finish(absl::Status status);
  Task<> FinishWith(grpc::ByteBuffer message);
  // Gives the task that ends when gRPC is done with the call.
  Task<>& End() { return end_; }

 private:
  Task<> WatchEnd();

  const size_t max_message_;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  Operation read_;
  Operation write_;
  Operation done_;
  Task<> end_;
  Function<void()> on_cancel_;
  bool is_cancelled_ = false;
};

}  // namespace flit::apps::gateway
