#include "flit/apps/harness/server_process.h"

#include <csignal>
#include <utility>

#include "flit/apps/harness/listening.h"

namespace flit::apps {
namespace {

constexpr Duration kPatience = std::chrono::seconds(30);

absl::Status Blame(const absl::Status& status) {
  return {status.code(), "the server process " + std::string(status.message())};
}

}  // namespace

absl::StatusOr<ServerProcess> ServerProcess::Start(const std::vector<std::string>& command) {
  absl::StatusOr<std::unique_ptr<ChildProcess>> process = ChildProcess::Start(command);
  if (!process.ok()) return process.status();
  absl::StatusOr<std::string> address = AwaitListening(**process, kPatience);
  if (!address.ok()) return Blame(address.status());
  ServerProcess server;
  server.process_ = *std::move(process);
  server.address_ = *std::move(address);
  return server;
}

absl::Status ServerProcess::CheckAlive() {
  if (process_->Poll()) return absl::OkStatus();
  const absl::Status outcome = process_->outcome();
  return Blame(outcome.ok() ? absl::AbortedError("stopped before the run was over") : outcome);
}

absl::StatusOr<Report> ServerProcess::Stop() {
  process_->Signal(SIGTERM);
  if (const absl::Status status = process_->Wait(kPatience); !status.ok()) return Blame(status);
  return Report::FromJson(process_->output()).value_or(Report());
}

void ServerProcess::Kill() {
  process_->Signal(SIGKILL);
  process_->Wait(kPatience).IgnoreError();
}

}  // namespace flit::apps
