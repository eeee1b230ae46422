// `flit-raft member add`, `remove` and `list`.

#include <algorithm>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "flit/apps/cli/output.h"
#include "flit/apps/raft/cli/commands.h"
#include "flit/apps/raft/cli/connection.h"
#include "flit/apps/raft/cli/survey.h"
#include "flit/apps/support/errors.h"
#include "flit/apps/support/later.h"
#include "flit/transport/address.h"

namespace flit::raft::cli {
namespace {

constexpr Duration kBetweenLooks = std::chrono::milliseconds(20);
constexpr Duration kPatienceToSettle = std::chrono::seconds(2);

struct MemberFlags : apps::ClientFlags {
  std::string node;
};

// One command's view of the cluster, through its leader.
class Members {
 public:
  Members(const MemberFlags& flags, apps::Client& link, Client& client)
      : flags_(flags), endpoint_(link.endpoint), client_(client) {}

  absl::Status Add() {
    const std::string& address = flags_.node;
    if (const absl::Status status = internal::ParsePeerAddress(address).status(); !status.ok())
      return apps::UsageError(std::string(status.message()));
    if (absl::Status status = AwaitIdentity(); !status.ok()) return status;
    const absl::StatusOr<NodeStatus> newcomer = AskNode(address);
    if (leader_.roster.At(address) == nullptr) {
      if (absl::Status status = CheckNewcomer(newcomer); !status.ok())
        return apps::WithContext(address, status);
    }
    const auto id = apps::Block<absl::StatusOr<NodeId>>(
        endpoint_, [&](auto done) { client_.AddMember(address, std::move(done)); });
    if (!id.ok()) return id.status();
    if (absl::Status status = newcomer.ok() ? AwaitVote(*id) : Look(); !status.ok()) return status;
    if (leader_.roster.Votes(*id))
      return Say(*id, address, "voting",
                 newcomer.ok() ? "votes" : "is a member already, but is not up");
    return Say(
        *id, address, "joining",
        "is not up; it votes once it has been started on an empty directory, with `flit-raft "
        "serve --listen ADDRESS --dir DIRECTORY`, and has caught up");
  }

  absl::Status Remove() {
    if (absl::Status status = AwaitIdentity(); !status.ok()) return status;
    const Member* member = leader_.roster.At(flags_.node);
    NodeId id = member != nullptr ? member->id : kNobody;
    if (member == nullptr && absl::SimpleAtoi(flags_.node, &id)) member = leader_.roster.Find(id);
    if (member == nullptr) {
      return absl::NotFoundError(absl::StrCat("no member has the id or address '", flags_.node,
                                              "'; see `flit-raft member list`"));
    }
    const std::string address = member->address;
    absl::Status status = apps::Block<absl::Status>(
        endpoint_, [&](auto done) { client_.RemoveMember(id, std::move(done)); });
    for (const Instant start = endpoint_.Now(); status.ok() && (status = Look()).ok(); Pause()) {
      if (leader_.roster.HasRemoved(id))
        return Say(id, address, "removed", "is removed, and may be stopped");
      if (endpoint_.Now() - start >= flags_.timeout) {
        return absl::DeadlineExceededError(absl::StrCat(
            "node ", id, " is still a member; it leaves once a majority of the others are up"));
      }
    }
    return status;
  }

  absl::Status List() {
    if (absl::Status status = Look(); !status.ok()) return status;
    if (leader_.roster.members.empty()) return NeedsUpgrade();
    std::vector<std::string> addresses;
    int width = 0;
    for (const Member& member : leader_.roster.members) {
      addresses.push_back(member.address);
      width = std::max(width, static_cast<int>(member.address.size()));
    }
    const Survey survey = Survey::Take(endpoint_, addresses);
    std::vector<apps::Report> reports;
    std::string table =
        absl::StrFormat("%2s  %-*s  %-7s  %s\n", "id", width, "address", "state", "role");
    for (const Member& member : leader_.roster.members) {
      const absl::StatusOr<NodeStatus>& status = survey.Find(member.address)->status;
      const char* const role = status.ok() ? RoleOf(*status) : "unreachable";
      reports.push_back(Describe(member.id, member.address, NameOf(member.seat)));
      reports.back().Set("role", role);
      absl::StrAppendFormat(&table, "%2d  %-*s  %-7s  %s\n", member.id, width,
                            apps::OneLine(member.address), NameOf(member.seat), role);
    }
    return apps::Emit(flags_.json ? apps::Report().ToJsonWith("members", reports) : table);
  }

 private:
  static apps::Report Describe(NodeId id, const std::string& address, const char* state) {
    apps::Report report;
    report.Set("id", uint64_t{id});
    report.Set("address", address);
    report.Set("state", state);
    return report;
  }

  absl::Status Say(NodeId id, const std::string& address, const char* state,
                   const char* words) const {
    return apps::Emit(
        flags_.json ? Describe(id, address, state).ToJson()
                    : absl::StrCat("node ", id, " at ", apps::OneLine(address), " ", words, "\n"));
  }

  void Pause() { endpoint_.RunUntilDone(endpoint_.Sleep(kBetweenLooks)); }

  absl::StatusOr<NodeStatus> AskNode(const std::string& address) {
    Session session = endpoint_.Connect(address);
    return apps::Block<absl::StatusOr<NodeStatus>>(
        endpoint_, [&](auto done) { AskStatus(session, Survey::kPatience, std::move(done)); });
  }

  // After a read, the leader knows all that is committed.
  absl::Status Look() {
    for (const Instant start = endpoint_.Now();; Pause()) {
      const auto read = apps::Block<absl::StatusOr<std::string>>(
          endpoint_, [&](auto done) { client_.Get("", std::move(done)); });
      if (!read.ok() && !absl::IsNotFound(read.status())) return read.status();
      const absl::StatusOr<NodeStatus> status = AskNode(client_.leader());
      if (status.ok()) leader_ = *status;
      if (status.ok() || endpoint_.Now() - start >= flags_.timeout) return status.status();
    }
  }

  absl::Status AwaitIdentity() {
    for (const Instant start = endpoint_.Now(); endpoint_.Now() - start < kPatienceToSettle;
         Pause()) {
      if (absl::Status status = Look(); !status.ok() || leader_.cluster.settled) return status;
    }
    return absl::FailedPreconditionError(
        "the members can change only once every node has been up with this release; start one that "
        "is gone for good on an empty directory");
  }

  // One that is not up yet may be added.
  absl::Status CheckNewcomer(const absl::StatusOr<NodeStatus>& node) const {
    if (absl::IsUnavailable(node.status()) || absl::IsDeadlineExceeded(node.status()))
      return absl::OkStatus();
    if (!node.ok() || (node->last_index == 0 && node->catching_up)) return node.status();
    if (node->cluster == leader_.cluster && !leader_.roster.HasRemoved(node->id))
      return absl::AlreadyExistsError(
          absl::StrCat("that is node ", node->id, ", a member under another address"));
    return absl::FailedPreconditionError(
        "that node has data, or is of release 0.1; start it with this one, on an empty directory");
  }

  // A large store takes long to copy, so the timeout counts only while the node makes no progress.
  absl::Status AwaitVote(NodeId id) {
    std::pair<Index, uint64_t> progress;
    for (Instant moved = endpoint_.Now(); endpoint_.Now() - moved < flags_.timeout; Pause()) {
      if (absl::Status status = Look(); !status.ok()) return status;
      if (leader_.roster.HasRemoved(id))
        return absl::AbortedError(absl::StrCat("node ", id, " was removed meanwhile"));
      const absl::StatusOr<NodeStatus> node = AskNode(flags_.node);
      if (!node.ok()) continue;
      if (leader_.roster.Votes(id) && !node->catching_up) return absl::OkStatus();
      const std::pair now(node->last_index, node->pieces_received);
      if (std::exchange(progress, now) != now) moved = endpoint_.Now();
    }
    return absl::DeadlineExceededError(
        absl::StrCat("node ", id,
                     " is added, but is not catching up, and so does not vote; see its "
                     "output and the leader's, or remove it"));
  }

  const MemberFlags& flags_;
  Endpoint& endpoint_;
  Client& client_;
  NodeStatus leader_;
};

template <absl::Status (Members::*kAction)()>
absl::Status RunMemberCommand(const MemberFlags& flags) {
  return WithClient(flags, [&](apps::Client& link, Client& client) {
    return (Members(flags, link, client).*kAction)();
  });
}

}  // namespace

void AddMemberCommands(apps::Program& program) {
  program.AddGroup("member", "Add, remove or list the cluster's nodes");
  auto add =
      program.Add("member add", "Add an empty node, and wait until it has caught up and votes",
                  RunMemberCommand<&Members::Add>);
  add.first.Operand("ADDRESS", add.second->node, "HOST:PORT, as the other nodes reach it");
  auto remove = program.Add("member remove", "Remove a node; a leader first hands over",
                            RunMemberCommand<&Members::Remove>);
  remove.first.Operand("NODE", remove.second->node, "Its id, or its address");
  auto list = program.Add("member list", "Print the nodes", RunMemberCommand<&Members::List>);
  for (auto [command, flags] : {add, remove, list}) {
    flags->AddJsonTo(command);
    flags->AddTo(command, kDefaultPort);
  }
}

}  // namespace flit::raft::cli
