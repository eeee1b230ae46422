#include "flit/tests/rpc/conformance/conformance.h"

#include "flit/tests/rpc/support.h"

namespace flit::testing {

void Conformance::SetUp() {
  if (rig_->RemoteStarter().empty()) Restart();
}

void Conformance::Restart(const Tune& server, const Tune& client) {
  StartClient(client);
  server_.reset();
  EndpointOptions options = rig_->ServerOptions();
  options.peer_timeout = std::chrono::seconds(50);
  if (server) server(options);
  server_ = Must(Endpoint::Create(options));
  server_->Handle(kEcho, Echo);
  session_ = client_->Connect(server_->address());
}

void Conformance::StartClient(const Tune& tune) {
  session_ = {};
  client_.reset();
  EndpointOptions options = rig_->ClientOptions();
  options.default_timeout = kPatience;
  options.peer_timeout = std::chrono::seconds(50);
  if (tune) tune(options);
  client_ = Must(Endpoint::Create(options));
}

std::string Conformance::StartService(const ServiceShape& shape) {
  server_.reset();
  service_.reset();
  const std::string starter = rig_->RemoteStarter();
  if (starter.empty()) {
    return service_.emplace(rig_->ServerOptions(), shape, rig_->HasThreads()).address();
  }
  // The other machine may still be booting.
  Endpoint control =
      Must(Endpoint::Create({.default_timeout = kPatience, .peer_timeout = kPatience}));
  Session session = control.Connect(starter);
  return std::string(Must(session.CallBlocking(kStartService, Pack(control, shape))).text());
}

bool Conformance::RunUntil(const std::function<bool()>& condition) {
  const auto give_up = std::chrono::steady_clock::now() + kPatience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > give_up) return false;
    if (!server_ && client_ && rig_->HasThreads()) {
      // Sleeps, which leaves the processor to the server's threads.
      client_->RunOnce(std::chrono::milliseconds(1));
      continue;
    }
    bool worked = client_ && client_->Poll();
    worked |= server_ && server_->Poll();
    worked |= service_ && service_->Poll();
    if (!worked) rig_->Idle();
  }
  return true;
}

}  // namespace flit::testing
