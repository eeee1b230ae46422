// `flit-bench stream-server`, which `stream` measures against.

#include <algorithm>
#include <memory>

#include "flit/apps/bench/commands.h"
#include "flit/apps/bench/sessions/census.h"
#include "flit/apps/bench/stream/payloads.h"
#include "flit/apps/bench/stream/stream_methods.h"
#include "flit/apps/bench/workload/plain_bytes.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/harness/listening.h"
#include "flit/apps/startup/server_flags.h"

namespace flit::bench {
namespace stream {
namespace {

absl::Status BadSize() { return absl::InvalidArgumentError("not a size of up to 32 MiB"); }

class StreamService {
 public:
  explicit StreamService(Endpoint& endpoint) : endpoint_(endpoint), payloads_(endpoint) {
    endpoint.Handle(kTake, [](Request&& request) { std::move(request).Reply(); });
    endpoint.Handle(kGive, [this](Request&& request) { Give(std::move(request), /*push=*/false); });
    endpoint.Handle(kPush, [this](Request&& request) { Give(std::move(request), /*push=*/true); });
    endpoint.Handle(kTime, [this](Request&& request) {
      std::move(request).Reply(endpoint_.Copy(BytesOf(Time())));
    });
    endpoint.Handle(kUsage, [this](Request&& request) { ReportUsage(std::move(request)); });
    endpoint.HandleStream(kTakeMany, TakeMany);
    endpoint.HandleStream(kGiveMany,
                          [this](ServerStream stream) { return GiveMany(std::move(stream)); });
    endpoint.HandleStream(kIdle, [this](ServerStream stream) {
      const auto kept = std::make_shared<ServerStream>(std::move(stream));
      latest_idle_ = kept;
      kept->Read([kept](const std::optional<SharedBuf>&) { kept->Finish(); });
    });
  }

 private:
  void Give(Request request, bool push) {
    const std::optional<uint64_t> size = FromBytes<uint64_t>(request.body());
    if (!size || *size > kLargestMessage) return std::move(request).Fail(BadSize());
    if (!push) return std::move(request).Reply(payloads_.Of(*size));
    endpoint_.RunAfter(kPause, [this, bytes = *size] { Push(bytes); });
    std::move(request).Reply();
  }

  void Push(size_t size) {
    const std::shared_ptr<ServerStream> idle = latest_idle_.lock();
    if (idle == nullptr) return;
    MsgBuf message = endpoint_.Allocate(std::max(size, sizeof(int64_t)));
    std::ranges::copy(BytesOf(Time()), message.begin());
    if (!idle->TryWrite(std::move(message))) idle->Cancel();
  }

  static int64_t Time() { return Instant::clock::now().time_since_epoch().count(); }

  void ReportUsage(Request request) {
    const absl::StatusOr<uint64_t> resident = ResidentBytes();
    if (!resident.ok()) return std::move(request).Fail(resident.status());
    std::move(request).Reply(
        endpoint_.Copy(BytesOf(Usage{*resident, endpoint_.stats().server_streams})));
  }

  static void TakeMany(ServerStream given) {
    const auto stream = std::make_shared<ServerStream>(std::move(given));
    stream->ReadAll([stream, count = uint64_t{0}](const std::optional<SharedBuf>& message) mutable {
      if (message && !message->empty()) {
        ++count;
      } else if (!message || !stream->TryWrite(stream->Copy(BytesOf(std::exchange(count, 0))))) {
        stream->Finish();
      }
    });
  }

  Task<> GiveMany(ServerStream stream) {
    while (const std::optional<SharedBuf> message = co_await stream.ReadAsync()) {
      const std::optional<Batch> batch = FromBytes<Batch>(*message);
      if (!batch || batch->size > kLargestMessage) {
        stream.Finish(BadSize());
      } else {
        co_await payloads_.Write(stream, batch->size, batch->count);
      }
    }
    stream.Finish();
  }

  Endpoint& endpoint_;
  Payloads payloads_;
  std::weak_ptr<ServerStream> latest_idle_;
};

absl::Status ServeStreams(const apps::ServerFlags& flags) {
  const absl::StatusOr<EndpointOptions> options = flags.PrepareThisThread();
  if (!options.ok()) return options.status();
  // The endpoint's last callbacks use the service, which must therefore go after it.
  std::optional<StreamService> service;
  absl::StatusOr<Endpoint> endpoint = Endpoint::Create(*options);
  if (!endpoint.ok()) return endpoint.status();
  service.emplace(*endpoint);
  apps::AnnounceListening(endpoint->address());
  while (!apps::StopRequested()) endpoint->RunOnce(std::chrono::milliseconds(50));

  apps::Report report;
  report.Set("messages_read", endpoint->stats().stream_messages_read);
  report.Set("messages_written", endpoint->stats().stream_messages_written);
  report.Print(flags.json);
  return absl::OkStatus();
}

}  // namespace
}  // namespace stream

void AddStreamServerCommand(apps::Program& program) {
  auto [command, flags] =
      program.Add("stream-server", "The server that stream calls", stream::ServeStreams);
  flags->AddTo(command, kDefaultPort);
}

}  // namespace flit::bench
