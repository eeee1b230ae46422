// What idle sessions cost: in memory, and in the rate of an active one beside them.
#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "flit/apps/bench/calls/call_loop.h"
#include "flit/apps/bench/calls/endpoint_options.h"
#include "flit/apps/bench/calls/methods.h"
#include "flit/apps/bench/commands.h"
#include "flit/apps/bench/sessions/census.h"
#include "flit/apps/bench/workload/figures.h"
#include "flit/apps/bench/workload/payload.h"
#include "flit/apps/bench/workload/plain_bytes.h"
#include "flit/apps/cli/progress.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/harness/own_server.h"
#include "flit/apps/startup/transport_flags.h"
#include "flit/apps/support/errors.h"

namespace flit::bench {
namespace {

constexpr Workload kWorkload = {.size = 32, .window = 64};
// Few enough that their packets fit any receive queue.
constexpr uint64_t kBatch = 128;
// Long enough to touch the devices' buffers, which would otherwise count as the sessions' memory.
constexpr Duration kFirstWarmUp = std::chrono::milliseconds(100);
constexpr Duration kWarmUp = std::chrono::milliseconds(5);
constexpr Duration kSlice = std::chrono::milliseconds(20);
// Twice the time after which an idle client lets the server free its replies.
constexpr Duration kRest = std::chrono::milliseconds(100);
constexpr Duration kPatience = std::chrono::seconds(30);
constexpr Duration kLongestRun = std::chrono::hours(12);

struct SessionsFlags {
  apps::TransportFlags transport;
  uint64_t sessions = 100'000;
  Duration duration = std::chrono::seconds(4);
  bool json = false;
};

class SessionsRun {
 public:
  SessionsRun(const SessionsFlags& flags, apps::OwnServer& server)
      : flags_(flags), server_(server) {}

  absl::StatusOr<apps::Report> Run(const std::string& address) {
    report_.Set("benchmark", "sessions");
    flags_.transport.Describe(report_);
    report_.Set("sessions", flags_.sessions);
    absl::Status status = OpenActiveSessions(address);
    if (status.ok()) status = MeasureMemory(address);
    if (status.ok()) status = CompareRates();
    if (status.ok()) status = CheckCrowdRemains();
    if (!status.ok()) return status;
    return report_;
  }

 private:
  absl::Status CheckGoingOn() {
    return apps::StopRequested() ? absl::CancelledError("interrupted") : server_.CheckAlive();
  }

  absl::Status OpenActiveSessions(const std::string& address) {
    if (absl::Status status = OpenLoop(crowded_, address); !status.ok()) return status;
    const absl::StatusOr<Census> census = TakeCensus();
    if (!census.ok()) return census.status();
    return OpenLoop(empty_,
                    absl::StrCat(address.substr(0, address.rfind(':') + 1), census->empty_port));
  }

  absl::Status OpenLoop(std::optional<CallLoop>& loop, const std::string& address) {
    absl::StatusOr<Endpoint> endpoint =
        Endpoint::Create(WithBenchLimits(flags_.transport.Options()));
    if (!endpoint.ok()) return endpoint.status();
    loop.emplace(*std::move(endpoint), std::vector{address}, kWorkload, server_.shares_cpu(),
                 [this](uint64_t) { return CheckGoingOn(); });
    loop->AwaitSessions(kPatience);
    loop->Run(kFirstWarmUp, UINT64_MAX, nullptr);
    return loop->first_error();
  }

  absl::StatusOr<Census> TakeCensus() {
    const absl::StatusOr<MsgBuf> reply = crowded_->session().CallBlocking(kCensus, {});
    if (!reply.ok()) return apps::WithContext("cannot ask the server", reply.status());
    const std::optional<Census> census = FromBytes<Census>(*reply);
    if (!census) return absl::DataLossError("the server's census is malformed");
    return *census;
  }

  // Waits until the server keeps no reply for any session.
  absl::StatusOr<Census> TakeCensusAtRest() {
    Endpoint& endpoint = crowded_->endpoint();
    for (const Instant start = endpoint.Now(); endpoint.Now() - start < kPatience;) {
      for (const Instant end = endpoint.Now() + kRest; endpoint.Now() < end;) {
        endpoint.RunOnce(kRest / 10);
      }
      if (absl::Status status = CheckGoingOn(); !status.ok()) return status;
      absl::StatusOr<Census> census = TakeCensus();
      if (!census.ok() || census->retained_bytes == 0) return census;
    }
    return absl::DeadlineExceededError("the server still keeps replies for idle sessions");
  }

  absl::Status MeasureMemory(const std::string& address) {
    const absl::StatusOr<Census> server_before = TakeCensusAtRest();
    if (!server_before.ok()) return server_before.status();
    const absl::StatusOr<uint64_t> client_before = ResidentBytes();
    if (!client_before.ok()) return client_before.status();

    if (absl::Status status = OpenCrowd(address); !status.ok()) return status;

    const absl::StatusOr<Census> server_after = TakeCensusAtRest();
    if (!server_after.ok()) return server_after.status();
    const absl::StatusOr<uint64_t> client_after = ResidentBytes();
    if (!client_after.ok()) return client_after.status();
    const auto per_session = [this](uint64_t before, uint64_t after) {
      return static_cast<double>(after - std::min(before, after)) /
             static_cast<double>(flags_.sessions);
    };
    report_.Set("server_bytes_per_session",
                per_session(server_before->resident_bytes, server_after->resident_bytes));
    report_.Set("client_bytes_per_session", per_session(*client_before, *client_after));
    return absl::OkStatus();
  }

  absl::Status OpenCrowd(const std::string& address) {
    apps::Progress progress("connecting");
    Endpoint& endpoint = crowded_->endpoint();
    crowd_.reserve(flags_.sessions);
    const Instant start = Instant::clock::now();
    while (crowd_.size() < flags_.sessions) {
      const uint64_t goal = std::min(crowd_.size() + kBatch, flags_.sessions);
      while (crowd_.size() < goal) OpenAndCall(endpoint, address);
      do {
        if (!endpoint.RunOnce(kRest) || crowd_answered_ == goal)
          crowd_error_.Update(CheckGoingOn());
        if (!crowd_error_.ok()) return crowd_error_;
      } while (crowd_answered_ < goal);
      progress.Show(static_cast<double>(goal) / static_cast<double>(flags_.sessions),
                    absl::StrCat(goal, " sessions"));
    }
    report_.Set("connect_s", apps::Seconds(Instant::clock::now() - start));
    return absl::OkStatus();
  }

  void OpenAndCall(Endpoint& endpoint, const std::string& address) {
    const uint64_t call = crowd_.size();
    MsgBuf request = endpoint.Allocate(kWorkload.size);
    FillPayload(request, call);
    Session& session = crowd_.emplace_back(endpoint.Connect(address));
    session.Call(kEcho, std::move(request), [this, call](absl::StatusOr<MsgBuf> reply) {
      ++crowd_answered_;
      if (!reply.ok()) {
        crowd_error_.Update(apps::WithContext(absl::StrCat("session ", call + 1), reply.status()));
      } else if (reply->size() != kWorkload.size || !IsPayloadOf(*reply, call)) {
        crowd_error_.Update(absl::DataLossError("a call was corrupt"));
      }
    });
  }

  absl::Status CompareRates() {
    apps::Progress progress("calling");
    Series with_crowd(Benchmark::kRate, kWorkload.size), without(Benchmark::kRate, kWorkload.size);
    const Instant start = Instant::clock::now();
    bool crowded_first = true;
    do {
      for (const bool crowded : {crowded_first, !crowded_first}) {
        absl::Status status =
            crowded ? RunSlice(*crowded_, with_crowd) : RunSlice(*empty_, without);
        if (!status.ok()) return status;
      }
      crowded_first = !crowded_first;
      progress.Show(apps::Seconds(Instant::clock::now() - start) / apps::Seconds(flags_.duration),
                    absl::StrCat(with_crowd.total().completed, " calls"));
    } while (Instant::clock::now() - start < flags_.duration);

    with_crowd.WriteHeadline(report_);
    apps::Report baseline;
    without.WriteHeadline(baseline);
    report_.Nest("no_idle_sessions", baseline);
    with_crowd.WriteRatio("ratio_to_no_idle_sessions", without, report_);
    return absl::OkStatus();
  }

  static absl::Status RunSlice(CallLoop& loop, Series& series) {
    // This first call waits until the server has switched to polling this endpoint.
    loop.Run(kWarmUp, 1, nullptr);
    loop.Run(kWarmUp, UINT64_MAX, nullptr);
    const Tally tally = loop.Run(kSlice, UINT64_MAX, nullptr);
    series.AddSlice(tally, apps::Histogram());
    return tally.corrupt != 0 ? absl::DataLossError("a call was corrupt") : loop.first_error();
  }

  // The ratio is meaningless if the idle sessions were closed before the end of the run.
  absl::Status CheckCrowdRemains() {
    const absl::StatusOr<Census> census = TakeCensus();
    if (!census.ok()) return census.status();
    report_.Set("server_sessions", census->sessions);
    const auto connected = static_cast<uint64_t>(
        std::ranges::count(crowd_, SessionState::kConnected, &Session::state));
    const uint64_t open = std::min(connected, census->sessions - 1);
    if (open == flags_.sessions) return absl::OkStatus();
    return absl::AbortedError(absl::StrCat("only ", open, " of the ", flags_.sessions,
                                           " idle sessions were open at the end"));
  }

  const SessionsFlags& flags_;
  apps::OwnServer& server_;
  apps::Report report_;
  uint64_t crowd_answered_ = 0;
  absl::Status crowd_error_;
  // Declared late, because an endpoint's destructor runs the callbacks of unfinished calls.
  std::optional<CallLoop> crowded_;
  std::optional<CallLoop> empty_;
  std::vector<Session> crowd_;
};

absl::Status RunSessions(SessionsFlags flags) {
  if (absl::Status status = flags.transport.CheckForOwnServer("sessions"); !status.ok())
    return status;

  if (flags.duration > kLongestRun) {
    return apps::UsageError("--duration may be at most " + apps::FormatTime(kLongestRun));
  }
  apps::CatchStopSignals();
  // Idle sessions send nothing, so their lease must outlast the run.
  const Duration lease = EndpointOptions().session_lease + flags.duration;
  absl::StatusOr<apps::OwnServer> server = apps::OwnServer::Start(
      "sessions-server", flags.transport.ForChild({"--lease=" + apps::FormatTime(lease)}));
  if (!server.ok()) return server.status();
  const absl::StatusOr<std::string> address = flags.transport.PrepareClient(server->address());
  if (!address.ok()) return address.status();
  if (absl::Status status = server->PinClient(); !status.ok()) return status;

  const absl::StatusOr<apps::Report> report = SessionsRun(flags, *server).Run(*address);
  absl::Status status = server->StopAfter(report.status());
  if (status.ok()) report->Print(flags.json);
  return status;
}

}  // namespace

void AddSessionsCommand(apps::Program& program) {
  auto [command, flags] =
      program.Add("sessions", "Open many idle sessions, and measure what they cost", RunSessions);
  command.Count("--sessions", flags->sessions, 1, kMostIdleSessions, "Idle sessions to open");
  command.Time("--duration", flags->duration, std::chrono::milliseconds(1),
               "How long to compare rates, once they are open");
  command.Flag("--json", flags->json, "Print the report as one JSON object");
  flags->transport.AddTo(command);
}

}  // namespace flit::bench
