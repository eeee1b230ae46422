// Replicas on a simulated network, and a client that has a set of them.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "flit/rpc/cluster/replica_set.h"
#include "flit/tests/sim/sim_pair.h"

namespace flit::testing {

// A replica answers kWho with its own number, after its `delay`, unless its `fault` takes the call.
inline constexpr MethodId kWho = 20;

struct SimReplica {
  sim::Host host;
  std::optional<Endpoint> endpoint = {};
  Duration delay = {};
  std::function<void(Request&)> fault = {};
  int calls = 0;
};

struct SimReplicas {
  explicit SimReplicas(int count, uint64_t seed = 1, EndpointOptions all = {})
      : network(Must(sim::Network::Create({.seed = seed}))), options(std::move(all)) {
    options.log = [](LogLevel, std::string_view) {};
    for (int i = 0; i < count; ++i) {
      const std::string name = "r" + std::to_string(i);
      replicas.push_back({Must(network.AddHost(name, {.reports_closed_ports = true}))});
      addresses.push_back(name + ":1");
      Restart(i);
    }
    options.transport = client_host.transport();
    client = Must(Endpoint::Create(options));
    EXPECT_EQ(network.Drive(*client), absl::OkStatus());
  }

  void Restart(int index) {
    SimReplica& replica = replicas[index];
    replica.endpoint.reset();
    EndpointOptions own = options;
    own.transport = replica.host.transport();
    own.listen = addresses[index];
    replica.endpoint = Must(Endpoint::Create(own));
    replica.endpoint->Handle(kWho, [this, index](Request request) { Serve(index, request); });
    EXPECT_EQ(network.Drive(*replica.endpoint), absl::OkStatus());
  }

  void Serve(int index, Request& request) {
    SimReplica& replica = replicas[index];
    ++replica.calls;
    if (replica.fault) return replica.fault(request);
    ++runs[std::string(request.text().substr(0, 12))];
    MsgBuf reply = request.Copy(std::to_string(index));
    if (replica.delay == Duration()) return std::move(request).Reply(std::move(reply));
    replica.endpoint->RunAfter(replica.delay,
                               [request = std::move(request), reply = std::move(reply)]() mutable {
                                 std::move(request).Reply(std::move(reply));
                               });
  }

  // As Server::Shutdown does.
  void Drain(int index) {
    std::optional<Endpoint>& endpoint = replicas[index].endpoint;
    endpoint->BeginShutdown();
    std::ignore = network.RunUntil([&] { return endpoint->IsDrained(); }, std::chrono::seconds(1));
    endpoint.reset();
  }

  ReplicaSet MakeSet(const ReplicaSetOptions& set_options = {}) {
    return Must(ReplicaSet::Create(*client, addresses, set_options));
  }

  sim::Network network;
  EndpointOptions options;
  const sim::Host client_host = Must(network.AddHost("client"));
  std::map<std::string, int> runs;  // By the start of the request.
  std::deque<SimReplica> replicas;
  std::vector<std::string> addresses;
  std::optional<Endpoint> client;
};

class ThreeReplicas : public ::testing::Test, protected SimReplicas {
 protected:
  ThreeReplicas() : SimReplicas(3) {}
  // The callbacks of unfinished calls use this fixture's members.
  ~ThreeReplicas() override {
    stopping_ = true;
    client.reset();
  }

  // The number of the replica that answered, or the error.
  std::string Who(CallOptions call = {}) {
    const absl::StatusOr<MsgBuf> reply = set_.CallBlocking(kWho, {}, std::move(call));
    status_ = reply.status();
    return reply.ok() ? std::string(reply->text()) : status_.ToString();
  }

  // Keeps `lanes` calls going, each a moment after the last.
  void Load(int lanes, bool idempotent = false) {
    for (int i = 0; i < lanes && !stopping_; ++i) {
      set_.Call(kWho, set_.Copy(std::to_string(++started_)), {.idempotent = idempotent},
                [=, this, start = network.Now()](const absl::StatusOr<MsgBuf>& reply) {
                  if (stopping_) return;
                  slowest_ = std::max(slowest_, network.Now() - start);
                  if (!reply.ok()) errors_.push_back(reply.status());
                  client->RunAfter(std::chrono::microseconds(200),
                                   [=, this] { Load(1, idempotent); });
                });
    }
  }

  // Each replica's share of the calls that arrive in the next `time`.
  std::vector<double> SharesOver(Duration time) {
    for (SimReplica& replica : replicas) replica.calls = 0;
    network.RunFor(time);
    double total = 0;
    for (const SimReplica& replica : replicas) total += replica.calls;
    std::vector<double> shares;
    for (const SimReplica& replica : replicas) shares.push_back(replica.calls / total);
    return shares;
  }

  ReplicaState StateOf(int index) { return set_.stats().threads.at(index).state; }

  ReplicaSet set_ = MakeSet();
  absl::Status status_;
  std::vector<absl::Status> errors_;
  Duration slowest_ = {};
  int started_ = 0;
  bool stopping_ = false;
};

}  // namespace flit::testing
