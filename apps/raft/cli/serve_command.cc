// `flit-raft serve`, which runs one node.

#include <algorithm>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/harness/plain_call.h"
#include "flit/apps/raft/cli/commands.h"
#include "flit/apps/raft/cli/metrics.h"
#include "flit/apps/raft/cli/node_flags.h"
#include "flit/apps/raft/cli/survey.h"
#include "flit/apps/raft/server/replica.h"
#include "flit/apps/startup/client_flags.h"
#include "flit/apps/startup/storing_server.h"
#include "flit/apps/support/errors.h"

namespace flit::raft::cli {
namespace {

// What a node takes for its code and stacks before it holds any data.
constexpr uint64_t kProgramBytes = 64 << 20;
constexpr Duration kLongestHandover = std::chrono::seconds(2);

struct ServeFlags : apps::StoringServerFlags, NodeFlags {
  bool in_memory = false;
  bool allow_volatile = false;
  std::optional<uint64_t> memory_limit;
};

// A node may need five times its data, so a tenth of its allowance leaves half for the rest. The
// default backlogs and buffers suit a large machine, and are cut down to fit in that half.
void FitMemory(const ServeFlags& flags, ReplicaOptions& replica, Limits& limits) {
  const apps::MemoryAllowance allowance = apps::PrepareServerMemory();
  const uint64_t allowed = allowance.bytes() - std::min(allowance.bytes() / 2, kProgramBytes);
  replica.memory_limit = flags.memory_limit.value_or(allowed / 10);
  const auto fit = [](size_t& bytes, size_t share) {
    bytes = std::min(bytes, std::max(share, 2 * kMaxValueBytes));
  };
  if (replica.snapshot_bytes == ReplicaOptions().snapshot_bytes)
    fit(replica.snapshot_bytes, allowed / 16);
  fit(replica.kept_bytes, allowed / 32);
  fit(replica.catch_up_bytes, allowed / 32);
  fit(replica.uncommitted_bytes, allowed / 32);
  apps::CapCallBuffers(limits, std::max(allowed / 32, 8 * kMaxValueBytes));
}

// Holds lines back until the one that says where the server listens, which scripts read first.
class Events {
 public:
  void Add(const std::string& line) {
    const std::lock_guard lock(mutex_);
    released_ ? apps::PrintNote(line) : held_.push_back(line);
  }

  void Release() {
    const std::lock_guard lock(mutex_);
    released_ = true;
    for (const std::string& line : std::exchange(held_, {})) apps::PrintNote(line);
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> held_;
  bool released_ = false;
};

absl::Status Check(const ServeFlags& flags) {
  if (flags.directory.empty() && !flags.in_memory) {
    return apps::UsageError("give --dir DIRECTORY, or --in-memory to keep nothing");
  }
  if (flags.replica.peers.empty() && flags.listen.empty()) {
    return apps::UsageError(
        "give --id and --peers; or --listen, for a node that has its data or is to join a cluster");
  }
  if (absl::Status status = flags.CheckNode(); !status.ok()) return status;
  if (flags.replica.peers.size() == 1) return absl::OkStatus();
  if (!flags.transport.UsesMemif()) return absl::OkStatus();
  return apps::UsageError(
      "memif reaches only one peer, so it cannot join several nodes; use UDP, or name a NIC with "
      "--dpdk-eal");
}

class NodeServer {
 public:
  explicit NodeServer(const ServeFlags& flags) : flags_(flags) {}

  absl::Status Run() {
    absl::Status status = apps::RunStoringServer(
        flags_, {.open = [this](ServerOptions& server) { return Open(server); },
                 .serve = [this](Endpoint& at, int) { Serve(at); },
                 .announced = [this] { Announce(); },
                 .metrics = [this] { return FormatMetrics(*replica_); },
                 .before_shutdown = [this](const Server& server) { Retire(server); }});
    events_.Release();
    status.Update(NameDirectory(failure_));
    if (replica_ != nullptr) status.Update(NameDirectory(replica_->Close()));
    if (status.ok() && flags_.json) ReportOf(replica_->status()).Print(/*json=*/true);
    return status;
  }

 private:
  absl::Status NameDirectory(const absl::Status& status) const {
    return flags_.in_memory ? status : apps::WithContext(flags_.directory, status);
  }

  absl::Status Open(ServerOptions& server) {
    ReplicaOptions options = flags_.replica;
    FitMemory(flags_, options, server.endpoint.limits);
    options.on_event = [this](const std::string& line) { events_.Add(line); };
    options.on_failure = [this](const absl::Status& status) {
      failure_ = status;
      apps::RequestStop();
    };
    auto directory =
        flags_.in_memory ? std::unique_ptr<Directory>() : OpenDirectory(flags_.directory);
    if (!directory.ok()) return NameDirectory(directory.status());
    if (!flags_.in_memory && !(*directory)->outlasts_power() && !flags_.allow_volatile) {
      return NameDirectory(absl::FailedPreconditionError(
          "it is in volatile memory, so a restart of the machine would lose acknowledged writes; "
          "use a disk, or give --volatile"));
    }
    auto replica = Replica::Open(std::move(options), *std::move(directory));
    if (!replica.ok()) return NameDirectory(replica.status());
    replica_ = *std::move(replica);
    durable_ = replica_->status().durable;
    return absl::OkStatus();
  }

  void Serve(Endpoint& endpoint) {
    replica_->Serve(endpoint);
    apps::ServePlainCalls(endpoint);
  }

  void Announce() {
    if (!durable_) {
      apps::PrintNote(absl::StrCat(
          "warning: ", flags_.in_memory ? "this node" : flags_.directory,
          " is in volatile memory, so acknowledged writes can be lost if most nodes lose theirs"));
    }
    events_.Release();
  }

  void Retire(const Server& server) {
    const Instant give_up =
        Instant::clock::now() + std::min(2 * flags_.replica.election_timeout, kLongestHandover);
    const auto holds = [&](const std::function<bool()>& condition) {
      return apps::RunOnShard(
                 server, 0,
                 [&] { return condition() ? absl::OkStatus() : absl::UnavailableError(""); })
          .ok();
    };
    holds([this] {
      replica_->Retire();
      return true;
    });
    while (!holds([this] { return replica_->HasRetired(); }) && Instant::clock::now() < give_up)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

  const ServeFlags& flags_;
  Events events_;
  absl::Status failure_;  // Read once the dispatch thread has ended.
  bool durable_ = false;
  std::shared_ptr<Replica> replica_;
};

absl::Status Serve(ServeFlags& flags) {
  if (absl::Status status = Check(flags); !status.ok()) return status;
  if (flags.listen.empty()) flags.listen = flags.replica.peers[flags.replica.id];
  return NodeServer(flags).Run();
}

}  // namespace

void AddServeCommand(apps::Program& program) {
  auto [command, flags] = program.Add("serve", "Run one node until SIGINT or SIGTERM", Serve);
  ReplicaOptions& replica = flags->replica;
  flags->AddNodeTo(command);
  command.Flag("--in-memory", flags->in_memory,
               "Keep nothing on disk; the data lasts while a majority of the nodes run");
  command.Exclusive("--dir", "--in-memory");
  command.Flag("--volatile", flags->allow_volatile,
               "Allow a --dir that does not outlast the power, such as tmpfs");
  command.Flag("--bootstrap", replica.bootstrap,
               "For the first start only: start a new cluster once every node is up and empty");
  command.Flag("--accept-loss", replica.accept_loss,
               "Go on from this node's data although most nodes have lost theirs");
  command.Time("--heartbeat", replica.heartbeat, std::chrono::microseconds(100),
               "How often a leader calls its followers");
  command.Time("--election-timeout", replica.election_timeout, std::chrono::microseconds(300),
               "An election starts after one to two times this without a leader");
  command.OptionalSize(
      "--memory-limit", flags->memory_limit, 1,
      "Refuse more data from this size; by default, about a tenth of the allowed memory");
  command.Size("--snapshot-bytes", replica.snapshot_bytes, SIZE_MAX,
               "Take a snapshot when the log has grown by this, or by the data's size if more");
  flags->AddTo(command, /*port=*/0);
}

}  // namespace flit::raft::cli
