#include "flit/apps/startup/client_flags.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/harness/own_server.h"
#include "flit/apps/support/errors.h"
#include "flit/transport/address.h"

namespace flit::apps {
namespace {

std::string Loopback(uint16_t port) { return absl::StrCat("127.0.0.1:", port); }

}  // namespace

absl::Status ParseServers(std::string_view text, std::vector<std::string>& servers) {
  servers = absl::StrSplit(std::string(text), ',');
  for (const std::string& server : servers) {
    if (absl::Status status = internal::ParseHostPort(server).status(); !status.ok()) return status;
    if (std::ranges::count(servers, server) > 1) {
      return absl::InvalidArgumentError(absl::StrCat("'", server, "' is named twice"));
    }
  }
  return absl::OkStatus();
}

void ClientFlags::AddTo(Command& command, uint16_t port) {
  command.Option("--connect", "HOST:PORT[,...]", "",
                 absl::StrCat("The server, if not ", Loopback(port), "; or several, with commas"),
                 [this](std::string_view text) { return ParseServers(text, connect); });
  AddOthersTo(command, port);
}

void ClientFlags::AddForOneServerTo(Command& command, uint16_t port, const std::string& help) {
  command.Option("--connect", "HOST:PORT", "", help, [this](std::string_view text) {
    const absl::Status status = ParseServers(text, connect);
    return connect.size() > 1 ? absl::InvalidArgumentError("this takes one address") : status;
  });
  AddOthersTo(command, port);
}

void ClientFlags::AddOthersTo(Command& command, uint16_t port) {
  default_port = port;
  command.Time("--timeout", timeout, std::chrono::milliseconds(1),
               "How long an operation may go unanswered");
  transport.AddTo(command);
}

void ClientFlags::AddJsonTo(Command& command) {
  command.Flag("--json", json, "Print one JSON object");
}

absl::StatusOr<Client> ClientFlags::Start(Duration spin) const {
  std::vector<std::string> servers = connect;
  if (servers.empty()) servers.push_back(Loopback(default_port));
  if (servers.size() > 1 && transport.UsesMemif()) {
    return UsageError("memif reaches only one server; use UDP, or name a NIC with --dpdk-eal");
  }
  absl::StatusOr<std::string> first = transport.PrepareClient(servers.front());
  if (!first.ok()) return first.status();
  servers.front() = *std::move(first);

  EndpointOptions options = transport.Options();
  options.default_timeout = timeout;
  options.spin = spin;
  options.log = [](LogLevel, std::string_view) {};
  absl::StatusOr<Endpoint> endpoint = Endpoint::Create(options);
  if (!endpoint.ok()) return endpoint.status();
  return Client{*std::move(endpoint), std::move(servers)};
}

absl::Status ClientFlags::RunBenchmark(const std::string& subcommand,
                                       std::vector<std::string> server_flags,
                                       const std::function<absl::Status(Client&)>& measure) const {
  CatchStopSignals();
  if (!connect.empty()) {
    absl::StatusOr<Client> client = Start();
    return client.ok() ? measure(*client) : client.status();
  }
  if (absl::Status status = transport.CheckReachesChild(); !status.ok()) return status;

  absl::StatusOr<OwnServer> server =
      OwnServer::Start(subcommand, transport.ForChild(std::move(server_flags)));
  if (!server.ok()) return server.status();
  ClientFlags flags = *this;
  flags.connect = {server->address()};
  // The client is destroyed on return, while the server can still hear it disconnect.
  const auto run = [&] {
    absl::StatusOr<Client> client =
        flags.Start(server->shares_cpu() ? Duration::zero() : EndpointOptions().spin);
    const absl::Status status = client.ok() ? server->PinClient() : client.status();
    return status.ok() ? measure(*client) : status;
  };
  return server->StopAfter(run());
}

}  // namespace flit::apps
