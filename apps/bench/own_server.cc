#include "flit/apps/bench/own_server.h"

#include <csignal>
#include <utility>

#include "flit/apps/common/cpus.h"
#include "flit/apps/common/listening.h"
#include "flit/apps/common/report.h"

namespace flit::bench {
namespace {

constexpr Duration kPatience = std::chrono::seconds(30);

absl::Status Blame(const absl::Status& status) {
  return {status.code(), "the server process " + std::string(status.message())};
}

}  // namespace

absl::StatusOr<OwnServer> OwnServer::Start(const std::vector<std::string>& flags,
                                           const std::string& subcommand) {
  OwnServer server;
  const std::vector<int> cpus = apps::PickCpus(2);
  server.client_cpu_ = cpus.back();
  server.server_cpu_ = cpus.front();

  std::vector<std::string> command = {apps::OwnExecutable(),
                                      subcommand,
                                      "--json",
                                      "--listen",
                                      "127.0.0.1:0",
                                      "--cpu",
                                      std::to_string(server.server_cpu_)};
  // On a shared CPU, spinning only keeps the client from sending.
  command.emplace_back(server.shares_cpu() ? "--spin=0s" : "--busy-poll");
  command.insert(command.end(), flags.begin(), flags.end());
  absl::StatusOr<std::unique_ptr<apps::ChildProcess>> process = apps::ChildProcess::Start(command);
  if (!process.ok()) return process.status();
  server.process_ = std::move(*process);

  absl::StatusOr<std::string> address = apps::AwaitListening(*server.process_, kPatience);
  if (!address.ok()) return Blame(address.status());
  server.address_ = std::move(*address);
  return server;
}

absl::Status OwnServer::PinClient() const { return apps::RunOnCpus({&client_cpu_, 1}); }

absl::Status OwnServer::CheckAlive() {
  if (process_->Poll()) return absl::OkStatus();
  const absl::Status outcome = process_->outcome();
  return Blame(outcome.ok() ? absl::AbortedError("stopped before the run was over") : outcome);
}

absl::StatusOr<uint64_t> OwnServer::Stop() {
  process_->Signal(SIGTERM);
  if (const absl::Status status = process_->Wait(kPatience); !status.ok()) return Blame(status);
  const absl::StatusOr<apps::Report> report = apps::Report::FromJson(process_->output());
  const std::optional<uint64_t> runs = report.ok() ? report->Count("handler_runs") : std::nullopt;
  if (!runs) return Blame(absl::DataLossError("gave no report"));
  return *runs;
}

}  // namespace flit::bench
