// `flit-bench api`, which measures what typed calls, coroutines and a replica set cost over raw
// callbacks, and the server that it calls.

#include <array>
#include <memory>

#include "apps/bench/api/echo.flit.h"
#include "flit/apps/bench/api/callers.h"
#include "flit/apps/bench/calls/methods.h"
#include "flit/apps/bench/commands.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/harness/comparison.h"
#include "flit/apps/harness/cpus.h"
#include "flit/apps/harness/listening.h"
#include "flit/apps/startup/client_flags.h"
#include "flit/apps/startup/server_flags.h"
#include "flit/apps/support/errors.h"

namespace flit::bench {
namespace api {
namespace {

constexpr Duration kSliceLength = std::chrono::milliseconds(10);
constexpr std::array<const char*, 4> kStyleNames = {"raw", "typed", "coroutine", "replica_set"};

struct Flags : apps::ClientFlags {
  Load load;
  Duration duration = std::chrono::seconds(6);
};

absl::Status CompareStyles(const Flags& flags, apps::Client& client) {
  if (!flags.connect.empty()) {
    if (absl::Status status = apps::RunOnCpus({&apps::PickCpus(2).back(), 1}); !status.ok())
      return status;
  }
  Session session = client.endpoint.Connect(client.servers.front());
  absl::StatusOr<ReplicaSet> set = ReplicaSet::Create(client.endpoint, {client.servers.front()});
  if (!set.ok()) return set.status();
  std::array<uint64_t, kStyleNames.size()> completed = {};
  uint64_t rounds = 0;
  const auto slice_of = [&](Style style) -> apps::Slice {
    return [&, style](bool warming_up) -> absl::StatusOr<double> {
      const auto slice = RunSlice(style, client.endpoint, session, *set, flags.load, kSliceLength);
      if (!slice.ok()) return apps::WithContext("a call to " + session.address(), slice.status());
      if (!warming_up) completed[static_cast<size_t>(style)] += slice->calls;
      if (!warming_up && style == Style::kRaw) ++rounds;
      return slice->calls_per_s;
    };
  };
  const double wanted =
      apps::Microseconds(flags.duration) / apps::Microseconds(kSliceLength * kStyleNames.size());
  const auto rates = apps::CompareEach(
      [&] { return static_cast<double>(rounds) / wanted; },
      {slice_of(Style::kTyped), slice_of(Style::kCoroutine), slice_of(Style::kReplicaSet)},
      slice_of(Style::kRaw));
  if (!rates.ok()) return rates.status();

  apps::Report report;
  flags.transport.Describe(report);
  report.Set("size", flags.load.size);
  report.Set("window", flags.load.window);
  report.Set("rounds", rounds);
  for (size_t style = 0; style < kStyleNames.size(); ++style) {
    const std::string name = kStyleNames[style];
    report.Set(name + ".completed", completed[style]);
    report.Set(name + ".calls_per_s",
               style == 0 ? rates->front().baseline : (*rates)[style - 1].subject);
    if (style != 0) report.Set(name + ".ratio_to_raw", (*rates)[style - 1].ratio);
  }
  report.Print(flags.json);
  return absl::OkStatus();
}

class TypedEcho final : public Mirror::Service {
  absl::Status EchoBlocking(const CallContext&, const Payload& request,
                            Payload& response) override {
    response.set_data(request.data());
    return absl::OkStatus();
  }
};

absl::Status ServeEchoes(const apps::ServerFlags& flags) {
  const absl::StatusOr<EndpointOptions> options = flags.PrepareThisThread();
  if (!options.ok()) return options.status();
  TypedEcho typed;
  absl::StatusOr<Endpoint> endpoint = Endpoint::Create(*options);
  if (!endpoint.ok()) return endpoint.status();
  endpoint->Handle(kRawEcho, [](Request&& request) {
    MsgBuf reply = request.Copy(request.body());
    std::move(request).Reply(std::move(reply));
  });
  if (absl::Status status = typed.Register(*endpoint); !status.ok()) return status;
  apps::AnnounceListening(endpoint->address());
  while (!apps::StopRequested()) endpoint->RunOnce(std::chrono::milliseconds(50));

  apps::Report report;
  report.Set("packets_received", endpoint->stats().packets_received);
  report.Set("packets_sent", endpoint->stats().packets_sent);
  report.Print(flags.json);
  return absl::OkStatus();
}

}  // namespace
}  // namespace api

void AddApiCommands(apps::Program& program) {
  const auto flags = std::make_shared<api::Flags>();
  flags->timeout = std::chrono::seconds(30);
  apps::Command command = program.Add(
      "api", "Compare the call rates of raw callbacks, typed calls, coroutines and a replica set",
      [flags] {
        return flags->RunBenchmark("api-server", {}, std::bind_front(api::CompareStyles, *flags));
      });
  command.Size("--size", flags->load.size, 1 << 20, "The payload of each request and reply");
  command.Count("--window", flags->load.window, 1, 1024, "Calls in flight");
  command.Time("--duration", flags->duration, api::kSliceLength, "For all the styles together");
  flags->AddJsonTo(command);
  flags->AddForOneServerTo(command, kDefaultPort, "An api-server; by default, one of its own");

  auto [serve, server] = program.Add("api-server", "The server that api calls", api::ServeEchoes);
  server->AddTo(serve, kDefaultPort);
}

}  // namespace flit::bench
