// `flit-bench stream`, which measures streams beside calls: their rate, a push, and idle ones.

#include <algorithm>
#include <deque>
#include <memory>

#include "flit/apps/bench/commands.h"
#include "flit/apps/bench/sessions/census.h"
#include "flit/apps/bench/stream/flows.h"
#include "flit/apps/bench/stream/stream_methods.h"
#include "flit/apps/bench/workload/plain_bytes.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/harness/comparison.h"
#include "flit/apps/harness/cpus.h"
#include "flit/apps/startup/client_flags.h"
#include "flit/apps/support/errors.h"

namespace flit::bench {
namespace stream {
namespace {

constexpr double kSliceSeconds = 0.02;

struct StreamFlags : apps::ClientFlags {
  std::string measure = "flow";
  std::string direction = "request";
  uint64_t size = 32;
  uint64_t window = 0;
  uint64_t streams = 100'000;
  Duration duration = std::chrono::seconds(3);
};

// Each slice moves as many messages as the one before suggests for its time.
apps::Slice RateOf(const std::function<absl::Status(uint64_t)>& move, uint64_t least) {
  return [move, least, count = least](bool) mutable -> absl::StatusOr<double> {
    const Instant start = Instant::clock::now();
    if (absl::Status status = move(count); !status.ok()) return status;
    const double rate =
        1e6 * static_cast<double>(count) / apps::Microseconds(Instant::clock::now() - start);
    count = std::max(least, static_cast<uint64_t>(rate * kSliceSeconds));
    return rate;
  };
}

absl::Status MeasureFlow(const StreamFlags& flags, Endpoint& endpoint, Session& session,
                         apps::Report& report) {
  const uint64_t usual_window = std::clamp<uint64_t>((4 << 20) / flags.size, 2, 64);
  const Flow flow = {flags.size, flags.direction == "request",
                     flags.window != 0 ? flags.window : usual_window};
  Flows flows(endpoint, session, flow);
  const absl::StatusOr<apps::Comparison> rates =
      apps::Compare(apps::Lasting(flags.duration),
                    RateOf(std::bind_front(&Flows::ByStream, &flows), 2 * flow.window),
                    RateOf(std::bind_front(&Flows::ByCalls, &flows), 2 * flow.window));
  if (!rates.ok()) return rates.status();
  const double gigabits = static_cast<double>(flags.size) * 8e-9;
  report.Set("size", flags.size);
  report.Set("direction", flags.direction);
  report.Set("messages_per_s", rates->subject);
  report.Set("gbps", rates->subject * gigabits);
  report.Set("calls.window", flow.window);
  report.Set("calls.calls_per_s", rates->baseline);
  report.Set("calls.gbps", rates->baseline * gigabits);
  report.Set("ratio_to_calls", rates->ratio);
  return absl::OkStatus();
}

// Polls until the stream's last packets have been answered.
void Settle(Endpoint& endpoint, const Session& session) {
  while (endpoint.Poll() || session.stats().calls_in_flight + session.stats().backlog != 0) {
  }
}

// Times messages that the server writes to an idle stream, and calls. Hosts share no clock, so the
// calls also tell the server's, on the assumption that both directions take equally long. Each of
// either follows the same pause.
class PushTimer {
 public:
  PushTimer(Endpoint& endpoint, Session& session, uint64_t size)
      : endpoint_(endpoint), session_(session), size_(size), idle_(session.OpenStream(kIdle)) {
    Settle(endpoint, session);
  }

  // Each gives the median of a slice, in microseconds.
  absl::StatusOr<double> TimeCalls() {
    std::vector<double> times, offsets;
    for (const Instant end = Instant::clock::now() + apps::kLatencySlice;
         Instant::clock::now() < end;) {
      for (const Instant rested = Instant::clock::now() + kPause; Instant::clock::now() < rested;)
        endpoint_.Poll();
      const Instant start = Instant::clock::now();
      const absl::StatusOr<MsgBuf> reply = session_.CallBlocking(kTime, {});
      const Duration round_trip = Instant::clock::now() - start;
      if (!reply.ok()) return reply.status();
      times.push_back(apps::Microseconds(round_trip));
      offsets.push_back(apps::Microseconds(start + round_trip / 2 - TimeIn(*reply)));
    }
    offset_us_ = apps::Median(std::move(offsets));
    return apps::Median(std::move(times));
  }
  absl::StatusOr<double> TimePushes() {
    std::vector<double> times;
    for (const Instant end = Instant::clock::now() + apps::kLatencySlice;
         Instant::clock::now() < end;) {
      const absl::StatusOr<double> time = endpoint_.RunUntilDone(TimePush());
      if (!time.ok()) return time.status();
      times.push_back(*time);
      Settle(endpoint_, session_);
    }
    return apps::Median(std::move(times));
  }

 private:
  static Instant TimeIn(std::span<const std::byte> bytes) {
    return Instant(Duration(
        FromBytes<int64_t>(bytes.first(std::min(bytes.size(), sizeof(int64_t)))).value_or(0)));
  }

  Task<absl::StatusOr<double>> TimePush() {
    const absl::StatusOr<MsgBuf> asked =
        co_await session_.CallAsync(kPush, session_.Copy(BytesOf(size_)));
    if (!asked.ok()) co_return asked.status();
    const std::optional<SharedBuf> message = co_await idle_.ReadAsync();
    if (!message)
      co_return absl::DataLossError("the idle stream has ended: " + idle_.status().ToString());
    co_return apps::Microseconds(Instant::clock::now() - TimeIn(*message)) - offset_us_;
  }

  Endpoint& endpoint_;
  Session& session_;
  const uint64_t size_;
  const ClientStream idle_;
  double offset_us_ = 0;  // This host's clock, less the server's.
};

absl::Status MeasurePush(const StreamFlags& flags, Endpoint& endpoint, Session& session,
                         apps::Report& report) {
  PushTimer timer(endpoint, session, flags.size);
  const absl::StatusOr<apps::Comparison> times = apps::Compare(
      apps::Lasting(flags.duration), [&](bool) { return timer.TimePushes(); },
      [&](bool) { return timer.TimeCalls(); });
  if (!times.ok()) return times.status();
  report.Set("size", flags.size);
  report.Set("p50_us", times->subject);
  report.Set("round_trip_us", times->baseline);
  report.Set("ratio_to_round_trip", times->ratio);
  return absl::OkStatus();
}

// The server's usage, and then this end's.
absl::StatusOr<std::pair<Usage, uint64_t>> UsageOfBoth(Session& session) {
  const absl::StatusOr<MsgBuf> reply = session.CallBlocking(kUsage, {});
  if (!reply.ok()) return reply.status();
  const std::optional<Usage> server = FromBytes<Usage>(*reply);
  if (!server) return absl::DataLossError("the server's usage is malformed");
  const absl::StatusOr<uint64_t> own = ResidentBytes();
  if (!own.ok()) return own.status();
  return std::pair(*server, *own);
}

void Rest(Endpoint& endpoint, Duration time) {
  for (const Instant end = endpoint.Now() + time; endpoint.Now() < end && !apps::StopRequested();)
    endpoint.RunOnce(std::chrono::milliseconds(20));
}

// Each stream has a read waiting at both ends, as a watch would.
absl::Status MeasureIdle(const StreamFlags& flags, Endpoint& endpoint, Session& session,
                         apps::Report& report) {
  constexpr uint64_t kOpensAtOnce = 1000;
  const auto before = UsageOfBoth(session);
  if (!before.ok()) return before.status();
  std::deque<ClientStream> streams;
  while (streams.size() < flags.streams) {
    streams.emplace_back(session.OpenStream(kIdle)).Read([](const std::optional<SharedBuf>&) {});
    if (streams.size() % kOpensAtOnce != 0 && streams.size() != flags.streams) continue;
    Settle(endpoint, session);
    if (streams.back().ended()) return streams.back().status();
  }
  const auto after = UsageOfBoth(session);
  if (!after.ok()) return after.status();
  // By then the session has told the server to forget its calls.
  Rest(endpoint, std::chrono::milliseconds(200));
  const EndpointStats resting = endpoint.stats();
  Rest(endpoint, flags.duration);
  const EndpointStats rested = endpoint.stats();
  if (rested.client_streams != flags.streams)
    return absl::UnavailableError("some idle streams have ended");

  const auto each = [&](uint64_t earlier, uint64_t later) {
    return (static_cast<double>(later) - static_cast<double>(earlier)) /
           static_cast<double>(flags.streams);
  };
  report.Set("streams", after->first.streams - before->first.streams);
  report.Set("client_bytes_each", each(before->second, after->second));
  report.Set("server_bytes_each", each(before->first.resident_bytes, after->first.resident_bytes));
  report.Set("idle_s", apps::Microseconds(flags.duration) / 1e6);
  report.Set("packets_sent", rested.packets_sent - resting.packets_sent);
  report.Set("packets_received", rested.packets_received - resting.packets_received);
  return absl::OkStatus();
}

absl::Status MeasureStreams(const StreamFlags& flags, apps::Client& client) {
  if (!flags.connect.empty()) {
    if (absl::Status status = apps::RunOnCpus({&apps::PickCpus(2).back(), 1}); !status.ok())
      return status;
  }
  Session session = client.endpoint.Connect(client.servers.front());
  apps::Report report;
  flags.transport.Describe(report);
  absl::Status status = session.CallBlocking(kTake, {}).status();
  const auto measure = flags.measure == "flow"   ? MeasureFlow
                       : flags.measure == "push" ? MeasurePush
                                                 : MeasureIdle;
  if (status.ok()) status = measure(flags, client.endpoint, session, report);
  if (!status.ok()) return apps::WithContext("streams to " + session.address(), status);
  report.Print(flags.json);
  return absl::OkStatus();
}

}  // namespace
}  // namespace stream

void AddStreamCommand(apps::Program& program) {
  const auto flags = std::make_shared<stream::StreamFlags>();
  flags->timeout = std::chrono::seconds(30);
  apps::Command command = program.Add("stream", "Measure streams beside calls", [flags] {
    if (flags->size == 0) return apps::UsageError("--size must be at least 1");
    return flags->RunBenchmark("stream-server", {},
                               std::bind_front(stream::MeasureStreams, *flags));
  });
  command.Choice("--measure", flags->measure, {"flow", "push", "idle"},
                 "One stream's rate, a message to an idle stream, or the cost of many idle ones");
  command.Size("--size", flags->size, stream::kLargestMessage, "Each message");
  command.Choice("--direction", flags->direction, {"request", "response"},
                 "Which way the flow goes");
  command.Count("--window", flags->window, 0, 1024,
                "Calls in flight beside the flow; 0: 64, or 4 MiB of them");
  command.Count("--streams", flags->streams, 1, Limits().max_streams_per_session,
                "How many are idle");
  command.Time("--duration", flags->duration, std::chrono::milliseconds(10), "Of the measurement");
  flags->AddJsonTo(command);
  flags->AddForOneServerTo(command, kDefaultPort, "A stream-server; by default, one of its own");
}

}  // namespace flit::bench
