// Endpoints on simulated machines that may have several rails, and RDMA.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "flit/tests/sim/sim_pair.h"

namespace flit::testing {

class Machines : public ::testing::Test {
 protected:
  struct Machine {
    Endpoint* operator->() { return &*endpoint; }

    std::vector<sim::Host> rails;
    std::optional<Endpoint> endpoint;
    std::vector<Request> held;
    std::string log;
  };

  // It serves kEcho and kHold, and has a rail for each of `links`.
  Machine& Add(const std::vector<sim::HostOptions>& links, EndpointOptions options = {}) {
    Machine& machine = machines_.emplace_back();
    for (const sim::HostOptions& link : links) {
      const std::string name =
          "m" + std::to_string(machines_.size()) + "r" + std::to_string(machine.rails.size());
      const sim::Host& host = machine.rails.emplace_back(Must(network_.AddHost(name, link)));
      options.rails.push_back({host.transport(), name + ":1"});
    }
    options.transport = *options.rails[0].transport;
    options.listen = options.rails[0].address;
    options.rails.erase(options.rails.begin());
    options.log = [&machine](LogLevel, std::string_view line) { machine.log += line; };
    machine.endpoint = Must(Endpoint::Create(options));
    EXPECT_EQ(network_.Drive(*machine.endpoint), absl::OkStatus());
    machine->Handle(kEcho, Echo);
    machine->Handle(kHold,
                    [&machine](Request request) { machine.held.push_back(std::move(request)); });
    return machine;
  }

  void Cut(const Machine& a, const Machine& b, size_t rail) {
    network_.Block(a.rails[rail], b.rails[rail]);
    network_.Block(b.rails[rail], a.rails[rail]);
  }

  static Outcome StartEcho(Session& session, size_t size) {
    MsgBuf request = session.Allocate(size);
    FillPattern(request, size);
    return Start(session, kEcho, std::move(request));
  }

  void FinishEcho(const Outcome& call) {
    SIM_AWAIT(call.done());
    ASSERT_EQ(call.status(), absl::OkStatus());
    EXPECT_TRUE(!call.reply().empty() && HasPattern(call.reply(), call.reply().size()));
  }

  // Gives how long it took.
  Duration EchoOn(Session& session, size_t size) {
    const Instant start = network_.Now();
    FinishEcho(StartEcho(session, size));
    return network_.Now() - start;
  }

  sim::Network network_ = Must(sim::Network::Create());
  std::deque<Machine> machines_;
};

}  // namespace flit::testing
