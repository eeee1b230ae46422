// A closed loop of unary calls through gRPC's asynchronous API, on one thread.
#pragma once

#include <grpcpp/grpcpp.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "flit/apps/harness/histogram.h"
#include "flit/transport/time.h"

namespace flit::apps {

struct GrpcLoad {
  std::string address;
  std::string method;
  uint64_t connections = 1;
  uint64_t window = 64;
  Duration warm_up = std::chrono::seconds(1);
  Duration duration = std::chrono::seconds(3);
  bool spin = false;  // Poll the completion queue, and never sleep in it.
  grpc::ChannelArguments arguments;

  std::function<grpc::ByteBuffer()> make_request;
  std::function<bool(const grpc::ByteBuffer&)> is_right_reply = [](const auto&) { return true; };
};

std::shared_ptr<grpc::Channel> OpenGrpcChannel(const GrpcLoad& load);

// Gives the times of the calls that completed in the `duration` after the warm-up.
absl::StatusOr<Histogram> RunGrpcLoad(const GrpcLoad& load);

// The tag of the next event, or null if there was none for `patience`.
void* NextEvent(grpc::CompletionQueue& queue, bool spin, Duration patience, bool& ok);

}  // namespace flit::apps
