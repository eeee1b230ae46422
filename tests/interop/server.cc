// The Flit server of these tests.

#include "flit/rpc/server.h"

#include <deque>

#include "flit/apps/cli/command_line.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/support/errors.h"
#include "flit/rpc/security/keyring.h"
#include "tests/interop/probe_service.h"
#include "tests/interop/standard_service.h"

namespace flit::testing {
namespace {

constexpr MethodId kRawEcho = 7;

struct Flags {
  ServerOptions options;
  uint64_t threads = 1;
  bool secretive = false;
  bool standard_only = false;
  std::string key_file;
  std::string token;
  std::string peer;
};

absl::Status AddRawEcho(Endpoint& endpoint) {
  std::vector<MethodDefinition> methods;
  methods.push_back(
      {.id = kRawEcho, .name = "raw\x1b[2J\xc2\x9b\x9b", .handler = [](Request request) {
         const SharedBuf body = request.ShareBody();
         std::move(request).Reply(body);
       }});
  return endpoint.Register(std::move(methods));
}

absl::Status Serve(Flags& flags) {
  apps::CatchStopSignals();
  EndpointOptions& options = flags.options.endpoint;
  flags.options.threads = static_cast<int>(flags.threads);
  options.reflection = options.remote_stats = !flags.secretive;
  if (!flags.key_file.empty()) options.keys = Keyring::Load(flags.key_file).value();
  if (!flags.token.empty()) {
    options.interceptors.server.emplace_back([&](CallInfo& call) {
      return call.metadata.Get("token") == flags.token ? absl::OkStatus()
                                                       : absl::PermissionDeniedError("no token");
    });
  }
  StandardService standard;
  std::deque<ProbeService> probes;
  std::vector<Session> sessions;
  const absl::StatusOr<Server> server = Server::Start(flags.options, [&](Endpoint& endpoint, int) {
    absl::Status status = standard.Register(endpoint);
    if (!flags.standard_only) status.Update(probes.emplace_back(endpoint).Register(endpoint));
    status.Update(AddRawEcho(endpoint));
    if (!flags.peer.empty())
      status.Update(
          sessions.emplace_back(endpoint.Connect(flags.peer)).CallBlocking(kRawEcho, {}).status());
    return status;
  });
  if (!server.ok()) return server.status();
  apps::PrintNote("listening on " + server->address());
  apps::WaitForStop();
  return absl::OkStatus();
}

}  // namespace
}  // namespace flit::testing

int main(int argc, char** argv) {
  flit::testing::Flags flags;
  flags.options.endpoint.transport = "udp";
  flit::apps::Program program("server", "Serves the tests of flit-cli and flit-gateway.");
  flit::apps::Command command = program.AddOnly([&] { return flit::testing::Serve(flags); });
  command.Address("--listen", flags.options.listen, "Where to listen");
  command.Count("--threads", flags.threads, 1, 8, "Dispatch threads");
  command.Flag("--single-port", flags.options.single_port, "All of them on one port");
  command.Flag("--method-stats", flags.options.endpoint.method_stats, "Count each method's calls");
  command.Flag("--secretive", flags.secretive, "Switch reflection and remote statistics off");
  command.Flag("--standard-only", flags.standard_only, "Leave out the probe service");
  command.Text("--key-file", "FILE", flags.key_file, "Its keys");
  command.Text("--token", "TEXT", flags.token, "Refuse calls without this metadata");
  command.Text("--peer", "HOST:PORT", flags.peer, "Keep a session to this server");
  return program.Main(argc, argv);
}
