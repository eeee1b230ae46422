// A server or a client for faults_test, on the public API. It prints its figures as a line of JSON
// whenever they have changed, and runs until SIGTERM.
//
//   peer server ADDRESS PEER_TIMEOUT SESSION_LEASE
//   peer client ADDRESS PEER_TIMEOUT [CALLS REQUEST_BYTES REPLY_BYTES]...
//
// A client makes those calls all at once, and again on the same Session at each SIGUSR1. The later
// calls wait for the server, since a session goes on failing calls for a moment after an outage.

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "flit/apps/cli/report.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/cli/units.h"
#include "flit/rpc/endpoint.h"
#include "flit/tests/rpc/pattern.h"

namespace flit::testing {
namespace {

using Arguments = std::vector<std::string>;

constexpr MethodId kExchange = 1;
constexpr Duration kReportInterval = std::chrono::milliseconds(10);

// The header of every request. The rest is the pattern of `id`, and the reply is that of `~id`.
struct Order {
  uint64_t id;
  uint64_t request_bytes;
  uint64_t reply_bytes;
};

volatile std::sig_atomic_t rounds_wanted = 1;

// `step` runs between polls, and adds the figures of the role.
void RunAndReport(Endpoint& endpoint, const std::function<void(apps::Report&)>& step) {
  std::string printed;
  while (!apps::StopRequested()) {
    apps::Report report;
    step(report);
    const EndpointStats stats = endpoint.stats();
    report.Set("packets_received", stats.packets_received);
    report.Set("reassembly_bytes", stats.reassembly_bytes);
    report.Set("retained_bytes", stats.retained_bytes);
    report.Set("server_sessions", stats.server_sessions);
    report.Set("active_handlers", stats.active_handlers);
    report.Set("buffers_in_use", stats.buffers_in_use);
    report.Set("loss_timeouts", stats.loss_timeouts);
    if (std::string line = report.ToJson(); line != printed) {
      printed = std::move(line);
      std::fputs(printed.c_str(), stdout);
      std::fflush(stdout);
    }
    const Instant next = endpoint.Now() + kReportInterval;
    while (endpoint.Now() < next) endpoint.RunOnce(kReportInterval);
  }
}

void RunServer(EndpointOptions options, const std::string& address, const Arguments& rest) {
  options.listen = address;
  options.session_lease = apps::ParseTime(rest.at(0)).value();
  std::set<uint64_t> served;
  uint64_t runs = 0, corrupt = 0;
  Endpoint endpoint = Endpoint::Create(options).value();
  endpoint.Handle(kExchange, [&](Request request) {
    ++runs;
    const std::span<const std::byte> body = request.body();
    Order order{};
    if (body.size() >= sizeof(order)) std::memcpy(&order, body.data(), sizeof(order));
    if (body.size() < sizeof(order) || body.size() != order.request_bytes ||
        !HasPattern(body.subspan(sizeof(order)), order.id)) {
      ++corrupt;
      return std::move(request).Fail(absl::DataLossError("the request is corrupt"));
    }
    served.insert(order.id);
    MsgBuf reply = request.Allocate(order.reply_bytes);
    FillPattern(reply, ~order.id);
    std::move(request).Reply(std::move(reply));
  });
  RunAndReport(endpoint, [&](apps::Report& report) {
    report.Set("handler_runs", runs);
    report.Set("repeated", runs - corrupt - served.size());
    report.Set("corrupt", corrupt);
  });
}

// How a client's calls have ended.
class Outcomes {
 public:
  void Add(const Order& order, const absl::StatusOr<MsgBuf>& reply) {
    if (!ended_.insert(order.id).second) ++repeated_;
    if (reply.ok()) {
      ++succeeded_;
      if (reply->size() != order.reply_bytes || !HasPattern(*reply, ~order.id)) ++corrupt_;
      return;
    }
    last_error_ = reply.status().ToString();
    if (absl::IsUnavailable(reply.status())) ++unavailable_;
    if (MayHaveRun(reply.status())) ++may_have_run_;
  }

  void WriteTo(apps::Report& report) const {
    report.Set("ended", uint64_t{ended_.size()});
    report.Set("succeeded", succeeded_);
    report.Set("unavailable", unavailable_);
    report.Set("may_have_run", may_have_run_);
    report.Set("repeated", repeated_);
    report.Set("corrupt", corrupt_);
    report.Set("last_error", last_error_);
  }

 private:
  std::set<uint64_t> ended_;
  uint64_t succeeded_ = 0;
  uint64_t unavailable_ = 0;
  uint64_t may_have_run_ = 0;
  uint64_t repeated_ = 0;
  uint64_t corrupt_ = 0;
  std::string last_error_;
};

void RunClient(const EndpointOptions& options, const std::string& address, const Arguments& rest) {
  std::vector<Order> round;
  for (size_t i = 0; i < rest.size(); i += 3) {
    round.insert(round.end(), apps::ParseCount(rest[i]).value(),
                 {.request_bytes = apps::ParseSize(rest.at(i + 1)).value(),
                  .reply_bytes = apps::ParseSize(rest.at(i + 2)).value()});
  }
  std::signal(SIGUSR1, [](int) { rounds_wanted = rounds_wanted + 1; });

  Outcomes outcomes;
  Endpoint endpoint = Endpoint::Create(options).value();
  Session session = endpoint.Connect(address);
  uint64_t next_id = static_cast<uint64_t>(getpid()) << 32;  // Unlike any other client's.
  const auto call = [&](Order order, bool wait_for_ready) {
    order.id = next_id++;
    MsgBuf request = endpoint.Allocate(std::max(order.request_bytes, sizeof(order)));
    std::memcpy(request.data(), &order, sizeof(order));
    FillPattern(std::span(request).subspan(sizeof(order)), order.id);
    session.Call(kExchange, std::move(request), {.wait_for_ready = wait_for_ready},
                 [&outcomes, order](absl::StatusOr<MsgBuf> reply) { outcomes.Add(order, reply); });
  };
  int rounds_started = 0;
  RunAndReport(endpoint, [&](apps::Report& report) {
    for (; rounds_started < rounds_wanted; ++rounds_started) {
      for (const Order& order : round) call(order, /*wait_for_ready=*/rounds_started != 0);
    }
    outcomes.WriteTo(report);
    const SessionStats stats = session.stats();
    report.Set("packet_bytes", stats.packet_bytes);
    report.Set("retransmits", stats.retransmits);
    report.Set("reconnects", stats.reconnects);
  });
}

}  // namespace
}  // namespace flit::testing

int main(int argc, char** argv) {
  const flit::testing::Arguments words(argv + 1, argv + argc);
  if (words.size() < 4) {
    std::fputs("usage: peer server|client ADDRESS PEER_TIMEOUT ARGUMENT...\n", stderr);
    return 2;
  }
  flit::apps::CatchStopSignals();
  // With no deadlines, only the detection of a fault can fail a call.
  const flit::EndpointOptions options = {.default_timeout = flit::kForever,
                                         .peer_timeout = flit::apps::ParseTime(words[2]).value()};
  const flit::testing::Arguments rest(words.begin() + 3, words.end());
  if (words[0] == "server") {
    flit::testing::RunServer(options, words[1], rest);
  } else {
    flit::testing::RunClient(options, words[1], rest);
  }
  return 0;
}
