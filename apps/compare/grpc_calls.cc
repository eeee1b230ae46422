#include "flit/apps/compare/grpc_calls.h"

#include <grpcpp/generic/generic_stub.h>

#include <memory>
#include <optional>
#include <vector>

namespace flit::apps {
namespace {

// A deadline on each call would cost both sides a timer.
constexpr Duration kLongestSilence = std::chrono::seconds(30);

// One place in the window.
struct Slot {
  void Start(const GrpcLoad& load, grpc::CompletionQueue& queue) {
    call.reset();  // The call lives in the old context's memory, so it must go first.
    started = Instant::clock::now();
    call = stub->PrepareUnaryCall(&context.emplace(), load.method, load.make_request(), &queue);
    call->StartCall();
    call->Finish(&reply, &status, this);
  }

  absl::Status Outcome(const GrpcLoad& load) const {
    if (!status.ok()) return absl::UnavailableError("a call failed: " + status.error_message());
    return load.is_right_reply(reply) ? absl::OkStatus() : absl::DataLossError("a reply was wrong");
  }

  grpc::GenericStub* stub = nullptr;
  std::optional<grpc::ClientContext> context;
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> call;
  grpc::ByteBuffer reply;
  grpc::Status status;
  Instant started;
};

}  // namespace

std::shared_ptr<grpc::Channel> OpenGrpcChannel(const GrpcLoad& load) {
  grpc::ChannelArguments arguments = load.arguments;
  // Otherwise channels to one address share a connection.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Retries are off, so that the client does no extra work.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  arguments.SetInt(GRPC_ARG_MINIMAL_STACK, 1);
  return grpc::CreateCustomChannel(load.address, grpc::InsecureChannelCredentials(), arguments);
}

void* NextEvent(grpc::CompletionQueue& queue, bool spin, Duration patience, bool& ok) {
  using Clock = std::chrono::system_clock;
  const Clock::time_point give_up = Clock::now() + patience;
  void* tag = nullptr;
  while (queue.AsyncNext(&tag, &ok, spin ? Clock::time_point() : give_up) !=
         grpc::CompletionQueue::GOT_EVENT) {
    if (Clock::now() >= give_up) return nullptr;
  }
  return tag;
}

absl::StatusOr<Histogram> RunGrpcLoad(const GrpcLoad& load) {
  grpc::CompletionQueue queue;
  std::vector<grpc::GenericStub> stubs;
  stubs.reserve(load.connections);
  while (stubs.size() < load.connections) stubs.emplace_back(OpenGrpcChannel(load));
  std::vector<Slot> slots(load.window);
  for (size_t i = 0; i < slots.size(); ++i) {
    slots[i].stub = &stubs[i % stubs.size()];
    slots[i].Start(load, queue);
  }

  const Instant start = Instant::clock::now() + load.warm_up;
  const Instant end = start + load.duration;
  Histogram times;
  absl::Status failure;
  for (size_t in_flight = slots.size(); in_flight > 0;) {
    bool ok = false;
    auto* const slot = static_cast<Slot*>(NextEvent(queue, load.spin, kLongestSilence, ok));
    if (slot == nullptr) {
      failure.Update(absl::DeadlineExceededError("the server has stopped answering"));
      for (Slot& stuck : slots) {
        if (stuck.context) stuck.context->TryCancel();
      }
      continue;
    }
    failure.Update(slot->Outcome(load));
    const Instant now = Instant::clock::now();
    if (now >= start && now < end) times.Record(now - slot->started);
    if (now < end && failure.ok()) {
      slot->Start(load, queue);
    } else {
      --in_flight;
    }
  }
  if (!failure.ok()) return failure;
  if (times.count() == 0) return absl::DeadlineExceededError("no call completed in that time");
  return times;
}

}  // namespace flit::apps
