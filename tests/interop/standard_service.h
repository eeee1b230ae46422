// The server's side of gRPC's interoperability cases, as a Flit service.
#pragma once

#include <string>

#include "tests/interop/standard.flit.h"

namespace flit::testing {

class StandardService final : public grpc::testing::TestService::Service {
  using Empty = grpc::testing::Empty;
  using Input = grpc::testing::StreamingInputCallRequest;
  using Total = grpc::testing::StreamingInputCallResponse;
  using Wish = grpc::testing::StreamingOutputCallRequest;
  using Output = grpc::testing::StreamingOutputCallResponse;

  template <typename Served>
  static void EchoMetadata(const Served& served) {
    for (const auto& [key, value] : served.metadata()) {
      if (key.starts_with("x-grpc-test-echo-")) served.AddReplyMetadata(key, value);
    }
  }

  static absl::Status StatusOf(const grpc::testing::EchoStatus& wanted) {
    return {static_cast<absl::StatusCode>(wanted.code()), wanted.message()};
  }

  template <typename Stream>
  static Task<> Grant(const Wish& wish, Stream& stream) {
    for (const grpc::testing::ResponseParameters& parameters : wish.response_parameters()) {
      if (parameters.compressed().value()) stream.AddReplyMetadata("grpc-encoding", "gzip");
      Output output;
      output.mutable_payload()->mutable_body()->resize(parameters.size());
      co_await stream.WriteAsync(output);
    }
  }

  absl::Status EmptyCallBlocking(const CallContext&, const Empty&, Empty&) override {
    return absl::OkStatus();
  }

  absl::Status UnaryCallBlocking(const CallContext& context,
                                 const grpc::testing::SimpleRequest& request,
                                 grpc::testing::SimpleResponse& response) override {
    EchoMetadata(context);
    if (request.response_compressed().value()) context.AddReplyMetadata("grpc-encoding", "gzip");
    response.mutable_payload()->mutable_body()->resize(request.response_size());
    return StatusOf(request.response_status());
  }

  Task<absl::StatusOr<Total>> StreamingInputCallAsync(ServerReader<Input, Total>& stream) override {
    Total total;
    while (const std::optional<Input> input = co_await stream.ReadAsync())
      total.set_aggregated_payload_size(total.aggregated_payload_size() +
                                        input->payload().body().size());
    co_return total;
  }

  Task<absl::Status> StreamingOutputCallAsync(const Wish& wish,
                                              ServerWriter<Output>& stream) override {
    co_await Grant(wish, stream);
    co_return StatusOf(wish.response_status());
  }

  Task<absl::Status> FullDuplexCallAsync(ServerReaderWriter<Wish, Output>& stream) override {
    EchoMetadata(stream);
    while (const std::optional<Wish> wish = co_await stream.ReadAsync()) {
      if (wish->has_response_status()) co_return StatusOf(wish->response_status());
      co_await Grant(*wish, stream);
    }
    co_return absl::OkStatus();
  }
};

}  // namespace flit::testing
