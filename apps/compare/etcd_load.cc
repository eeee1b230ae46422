// Keeps a window of PUTs in flight to one member of etcd, through its gRPC API.

#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

#include <chrono>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "flit/apps/common/command_line.h"
#include "flit/apps/common/histogram.h"
#include "flit/apps/common/report.h"

namespace flit::apps {
namespace {

constexpr uint64_t kKeys = 1'000'000;
constexpr int kKeyBytes = 16;
constexpr int kValueBytes = 64;
constexpr auto kLongestSilence = std::chrono::seconds(30);

struct Flags {
  std::string connect;
  uint64_t connections = 1;
  uint64_t window = 64;
  Duration warm_up = std::chrono::seconds(1);
  Duration duration = std::chrono::seconds(3);
};

// A Protobuf field of bytes, few enough that their count fits in one byte.
std::string ShortField(int number, const std::string& bytes) {
  constexpr int kLengthDelimited = 2;
  return std::string{static_cast<char>(number << 3 | kLengthDelimited),
                     static_cast<char>(bytes.size())} +
         bytes;
}

// A PutRequest has its key in field 1 and its value in field 2.
grpc::ByteBuffer EncodePut(uint64_t key) {
  const grpc::Slice bytes(ShortField(1, absl::StrFormat("%0*d", kKeyBytes, key)) +
                          ShortField(2, std::string(kValueBytes, 'v')));
  return {&bytes, 1};
}

grpc::GenericStub Connect(const std::string& address) {
  grpc::ChannelArguments arguments;
  // Otherwise channels to one address share a connection.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // The client's time comes out of the servers' cores, so it does no more than it must.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  arguments.SetInt(GRPC_ARG_MINIMAL_STACK, 1);
  return grpc::GenericStub(
      grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));
}

// One place in the window.
struct Slot {
  grpc::GenericStub* stub = nullptr;
  std::optional<grpc::ClientContext> context;
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> call;
  grpc::ByteBuffer response;
  grpc::Status status;
  Instant started;
};

void StartPut(Slot& slot, uint64_t key, grpc::CompletionQueue& queue) {
  slot.call.reset();  // It lives in the old context's memory.
  slot.started = Instant::clock::now();
  slot.call = slot.stub->PrepareUnaryCall(&slot.context.emplace(), "/etcdserverpb.KV/Put",
                                          EncodePut(key), &queue);
  slot.call->StartCall();
  slot.call->Finish(&slot.response, &slot.status, &slot);
}

// Null if etcd has gone silent. A deadline on each call would cost both sides a timer.
Slot* NextCompleted(grpc::CompletionQueue& queue) {
  void* tag = nullptr;
  bool ok = false;
  const auto event = queue.AsyncNext(&tag, &ok, std::chrono::system_clock::now() + kLongestSilence);
  return event == grpc::CompletionQueue::GOT_EVENT ? static_cast<Slot*>(tag) : nullptr;
}

// Gives the times of the PUTs that completed in the `duration` after the warm-up.
absl::StatusOr<Histogram> Measure(const Flags& flags) {
  grpc::CompletionQueue queue;
  std::vector<grpc::GenericStub> stubs;
  stubs.reserve(flags.connections);
  while (stubs.size() < flags.connections) stubs.push_back(Connect(flags.connect));
  std::mt19937_64 random(std::random_device{}());
  std::vector<Slot> slots(flags.window);
  for (size_t i = 0; i < slots.size(); ++i) {
    slots[i].stub = &stubs[i % stubs.size()];
    StartPut(slots[i], random() % kKeys, queue);
  }

  const Instant start = Instant::clock::now() + flags.warm_up;
  const Instant end = start + flags.duration;
  Histogram times;
  absl::Status failure;
  for (size_t in_flight = slots.size(); in_flight > 0;) {
    Slot* const slot = NextCompleted(queue);
    if (slot == nullptr) {
      failure.Update(absl::DeadlineExceededError("etcd has stopped answering"));
      for (Slot& stuck : slots) {
        if (stuck.context) stuck.context->TryCancel();
      }
      continue;
    }
    if (!slot->status.ok()) {
      failure.Update(absl::UnavailableError("a PUT failed: " + slot->status.error_message()));
    }
    const Instant now = Instant::clock::now();
    if (now >= start && now < end) times.Record(now - slot->started);
    if (now < end && failure.ok()) {
      StartPut(*slot, random() % kKeys, queue);
    } else {
      --in_flight;
    }
  }
  if (!failure.ok()) return failure;
  if (times.count() == 0) return absl::DeadlineExceededError("no PUT completed in that time");
  return times;
}

absl::Status Run(const Flags& flags) {
  using Seconds = std::chrono::duration<double>;
  using Microseconds = std::chrono::duration<double, std::micro>;
  const absl::StatusOr<Histogram> times = Measure(flags);
  if (!times.ok()) return times.status();
  Report report;
  report.Set("puts", times->count());
  report.Set("puts_per_s", static_cast<double>(times->count()) / Seconds(flags.duration).count());
  report.Set("p50_us", Microseconds(times->Percentile(0.5)).count());
  report.Set("p99_us", Microseconds(times->Percentile(0.99)).count());
  report.Print(/*json=*/true);
  return absl::OkStatus();
}

}  // namespace
}  // namespace flit::apps

int main(int argc, char** argv) {
  flit::apps::Flags flags;
  flit::apps::Program program("etcd-load", "Measures etcd, for tools/compare.");
  flit::apps::Command put = program.Add("put", "Overwrites a million keys, at random",
                                        [&] { return flit::apps::Run(flags); });
  put.Address("--connect", flags.connect, "The leader");
  put.Require("--connect");
  put.Count("--connections", flags.connections, 1, 4096, "How many the PUTs are spread over");
  put.Count("--window", flags.window, 1, 4096, "PUTs in flight");
  put.Time("--warm-up", flags.warm_up, {}, "Not measured");
  put.Time("--duration", flags.duration, std::chrono::milliseconds(1), "Measured");
  return program.Main(argc, argv);
}
