#include "flit/apps/raft/server/client_desk.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/base/copy_bytes.h"

namespace flit::raft {
namespace {

// So that clients cannot use up the endpoint's handlers, which peers need too.
constexpr size_t kMostWaiting = 32'768;

}  // namespace

ClientDesk::ClientDesk(Node& node, const StateMachine& machine, const ReplicaOptions& options)
    : node_(node), machine_(machine), options_(options), memory_limit_(options.memory_limit) {}

void ClientDesk::Answer(Request request, Outcome outcome, std::string_view rest) {
  MsgBuf reply = request.Allocate(1 + rest.size(), kUninitialized);
  internal::CopyBytes(apps::AsBytes(rest),
                      apps::StoreField(reply.data(), static_cast<uint8_t>(outcome)));
  std::move(request).Reply(std::move(reply));
}

void ClientDesk::SetMemoryLimit(NodeId node, size_t bytes) {
  if (std::exchange(memory_limits_[node], bytes) != bytes) FindTightest();
}

void ClientDesk::ForgetLimitsOfRemovedNodes() {
  const auto is_removed = [this](const auto& entry) {
    return node_.roster().Find(entry.first) == nullptr;
  };
  if (std::erase_if(memory_limits_, is_removed) != 0) FindTightest();
}

void ClientDesk::FindTightest() {
  memory_limit_ = options_.memory_limit;
  tightest_ = kNobody;
  for (const auto& [node, limit] : memory_limits_) {
    if (limit < memory_limit_) std::tie(tightest_, memory_limit_) = std::pair(node, limit);
  }
}

std::optional<size_t> ClientDesk::FindRoom(Request& request, const Command& command) {
  const Store& store = machine_.store();
  const size_t limit = memory_limit_;
  const size_t room = limit - std::min(limit, store.footprint());
  // A new leader has yet to apply the entries that it inherited, which may add or free anything.
  const Index inherited = node_.log().last_index() - machine_.applied() - writes_.size();
  const size_t pending =
      pending_growth_ +
      (inherited == 0 ? 0 : node_.log().bytes() + inherited * Store::MostGrowthBy({}));
  if (const size_t most = Store::MostGrowthBy(command); pending + most <= room) return most;

  const size_t growth = store.GrowthBy(command);
  if (growth == 0 || pending + growth <= room) return growth;
  if (growth <= room || inherited > 0) {
    Answer(std::move(request), Outcome::kBusy);
  } else {
    Answer(std::move(request), Outcome::kFull,
           absl::StrCat("the store is full: it takes ", store.footprint(), " bytes, and node ",
                        tightest_ == kNobody ? node_.id() : tightest_, "'s limit is ", limit,
                        "; delete keys, or serve with a higher --memory-limit"));
  }
  return std::nullopt;
}

bool ClientDesk::Admit(Request& request, bool busy) {
  CheckLeadership();
  if (node_.role() != Role::kLeader) {
    Answer(std::move(request), Outcome::kNotLeader);
  } else if (busy || write_bytes_ >= options_.uncommitted_bytes ||
             writes_.size() + reads_.size() >= kMostWaiting) {
    Answer(std::move(request), Outcome::kBusy);
  } else {
    return true;
  }
  return false;
}

void ClientDesk::OnWrite(Request request, size_t bytes, bool disk_is_behind) {
  const std::string_view encoded = request.text().substr(0, bytes);
  const std::optional<Command> command = ParseCommand(encoded);
  const absl::Status status =
      command ? CheckSizes(*command) : absl::InvalidArgumentError("the command is malformed");
  if (!status.ok()) return std::move(request).Fail(status);
  if (!Admit(request, disk_is_behind || node_.is_handing_over())) return;
  const std::optional<size_t> growth = FindRoom(request, *command);
  if (!growth) return;
  pending_growth_ += *growth;
  write_bytes_ += request.body().size();
  const Index index =
      command->verb == Verb::kOpenSession ? ProposeSession(*command) : node_.Propose(encoded);
  writes_.push_back({index, *growth, std::move(request)});
}

// The limit goes in the log, so that all nodes expire the same sessions whatever their options.
Index ClientDesk::ProposeSession(Command command) {
  command.sequence = options_.most_sessions;
  return node_.Propose(Encode(command));
}

void ClientDesk::OnRead(Request request, size_t bytes) {
  if (const absl::Status status = CheckSizes({.key = request.text().substr(0, bytes)});
      !status.ok()) {
    return std::move(request).Fail(status);
  }
  if (Admit(request)) reads_.push_back({node_.StartRead(), bytes, std::move(request)});
}

void ClientDesk::WhenReadable(Function<void(bool)> then) {
  CheckLeadership();
  if (node_.role() != Role::kLeader || tasks_.size() >= kMostWaiting) return then(false);
  tasks_.push_back({node_.StartRead(), std::move(then)});
}

void ClientDesk::CheckLeadership() {
  if (node_.role() != Role::kLeader || node_.term() != term_) TurnAway();
  term_ = node_.term();
}

void ClientDesk::TurnAway() {
  for (; !writes_.empty(); writes_.pop_front())
    Answer(std::move(writes_.front().request), Outcome::kUncommitted);
  for (; !reads_.empty(); reads_.pop_front())
    Answer(std::move(reads_.front().request), Outcome::kNotLeader);
  write_bytes_ = pending_growth_ = 0;
  if (tasks_.empty()) return;
  for (PendingTask& task : std::exchange(tasks_, {})) task.then(false);
}

void ClientDesk::OnApplied(Index index, const Store::Result& result) {
  if (writes_.empty() || writes_.front().index != index) return;
  Request request = std::move(writes_.front().request);
  pending_growth_ -= writes_.front().growth;
  writes_.pop_front();
  write_bytes_ -= request.body().size();
  const std::string_view session = apps::AsText(std::as_bytes(std::span(&result.session, 1)));
  Answer(std::move(request), result.outcome, result.session == 0 ? std::string_view() : session);
}

void ClientDesk::AnswerReads() {
  if (reads_.empty() && tasks_.empty()) return;
  const uint64_t confirmed = node_.ConfirmedRound();
  const auto is_reached = [&](ReadPoint point) {
    return point.round <= confirmed && point.index <= machine_.applied();
  };
  while (!tasks_.empty() && is_reached(tasks_.front().point)) {
    Function<void(bool)> then = std::move(tasks_.front().then);
    tasks_.pop_front();
    then(true);
  }
  for (; !reads_.empty(); reads_.pop_front()) {
    PendingRead& read = reads_.front();
    if (!is_reached(read.point)) return;
    const std::string* const value =
        machine_.store().Find(read.request.text().substr(0, read.key_bytes));
    if (value == nullptr) {
      Answer(std::move(read.request), Outcome::kAbsent);
    } else {
      Answer(std::move(read.request), Outcome::kDone, *value);
    }
  }
}

}  // namespace flit::raft
