#include "flit/apps/raft/client/operations.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/support/later.h"
#include "flit/base/copy_bytes.h"
#include "flit/base/environment.h"

namespace flit::raft {
namespace {

// After this long without an answer, the client asks whether there is a new leader.
constexpr Duration kWatchInterval = std::chrono::milliseconds(25);

}  // namespace

Operations::Operations(Endpoint& endpoint, const std::vector<std::string>& addresses,
                       Duration timeout)
    : endpoint_(endpoint),
      mailbox_(endpoint.mailbox()),
      timeout_(timeout),
      search_(std::make_shared<LeaderSearch>(endpoint, addresses, [this] { OnNewLeader(); })) {
  search_->KeepUpToDate();
  // The lowest are used first, which keeps the session small.
  for (size_t lane = kLanes; lane-- > 0;) free_lanes_.push_back(lane);
}

void Operations::Start(MethodId method, std::string request, const absl::Status& check, Done done) {
  if (!check.ok())
    return apps::Defer(mailbox_, [check, done = std::move(done)]() mutable { done(check); });
  const uint64_t id = Add(method, std::move(request), std::move(done));
  table_.rbegin()->second.needs_session = method == kWrite;
  unsent_.push_back(id);
  Watch();
  Pump();
}

uint64_t Operations::Add(MethodId method, std::string request, Done done) {
  const Instant now = endpoint_.Now();
  const Instant deadline = timeout_ < kNever - now ? now + timeout_ : kNever;
  table_.emplace_hint(table_.end(), next_id_,
                      Operation{method, std::move(request), std::move(done), deadline});
  return next_id_++;
}

void Operations::Close() {
  search_.reset();
  unsent_.clear();
  apps::Defer(mailbox_, [table = std::exchange(table_, {})]() mutable {
    for (auto& [id, operation] : table)
      operation.done(absl::CancelledError("the client was destroyed"));
  });
}

void Operations::Pump() {
  for (; !unsent_.empty() && in_flight_ < kLanes; unsent_.pop_front()) {
    const auto found = table_.find(unsent_.front());
    if (found == table_.end()) continue;
    if (!search_->has_leader()) return Search();
    Operation& operation = found->second;
    if (operation.needs_session && !operation.lane) {
      if (!session_) return OpenSession();
      if (free_lanes_.empty()) return;
      operation.lane = free_lanes_.back();
      free_lanes_.pop_back();
      operation.session = *session_;
      Restamp(operation.request, *session_, *operation.lane, ++sequence_);
    }
    Send(found->first, operation);
  }
}

void Operations::OpenSession() {
  if (std::exchange(opening_session_, true)) return;
  const Command command = {.verb = Verb::kOpenSession, .session = internal::RandomNumber()};
  const uint64_t id = Add(kWrite, Encode(command),
                          [self = shared_from_this()](const absl::StatusOr<Answer>& answer) {
                            self->opening_session_ = false;
                            if (answer.ok()) self->session_ = apps::ByteReader(answer->rest).U64();
                          });
  Send(id, table_.at(id));
}

void Operations::Send(uint64_t id, Operation& operation) {
  ++in_flight_;
  ReplicaSet& nodes = search_->nodes();
  MethodId method = operation.method;
  const uint64_t cluster = search_->cluster();
  // Release 0.1 has no methods that name a cluster.
  const bool names_cluster = cluster != 0 || method == kChangeMember;
  MsgBuf request = nodes.Allocate(operation.request.size() + (names_cluster ? sizeof(cluster) : 0),
                                  kUninitialized);
  internal::CopyBytes(apps::AsBytes(operation.request), request.data());
  if (names_cluster) {
    if (method != kChangeMember) method = method == kWrite ? kWriteInCluster : kReadInCluster;
    apps::StoreField(request.data() + operation.request.size(), cluster);
  }
  operation.call = nodes.Call(method, std::move(request), {.timeout = kForever},
                              [self = shared_from_this(), id,
                               reign = search_->reign()](const absl::StatusOr<MsgBuf>& reply) {
                                --self->in_flight_;
                                self->OnReply(id, reign, reply);
                                self->Pump();
                              });
}

void Operations::OnReply(uint64_t id, uint64_t reign, const absl::StatusOr<MsgBuf>& reply) {
  const auto found = table_.find(id);
  if (found == table_.end()) return;
  Operation& operation = found->second;
  operation.call = {};
  if (absl::IsUnimplemented(reply.status()) && operation.method == kChangeMember)
    return Finish(found, NeedsUpgrade());
  if (absl::IsInvalidArgument(reply.status())) return Finish(found, reply.status());

  apps::ByteReader reader(reply.ok() ? reply->text() : "");
  const Outcome outcome = reader.UpTo(Outcome::kFull);
  if (reader.ok() && outcome <= Outcome::kMismatch) {
    progressed_ = true;
    return Finish(found, Answer{outcome, reader.rest()});
  }
  if (reader.ok() && outcome == Outcome::kSessionExpired) {
    if (session_ == operation.session) session_.reset();
    if (operation.may_have_applied) {
      return Finish(found, absl::DeadlineExceededError(
                               "the session expired, and the write may have been applied"));
    }
    FreeLane(operation);
    return unsent_.push_back(id);
  }
  if (reader.ok() && outcome == Outcome::kFull) {
    progressed_ = true;
    const std::string why(reader.rest());
    return Finish(found, operation.may_have_applied
                             ? absl::DeadlineExceededError(
                                   "an earlier try of the write may have been applied, but " + why)
                             : absl::ResourceExhaustedError(why));
  }
  const bool refused =
      reply.ok() ? reader.ok() && (outcome == Outcome::kNotLeader || outcome == Outcome::kBusy)
                 : !MayHaveRun(reply.status());
  operation.may_have_applied |= !refused;
  search_->Doubt(reign);
  unsent_.push_front(id);
}

void Operations::FreeLane(Operation& operation) {
  if (operation.lane) free_lanes_.push_back(*std::exchange(operation.lane, std::nullopt));
}

void Operations::Finish(Table::iterator found, const absl::StatusOr<Answer>& answer) {
  Operation& operation = found->second;
  search_->nodes().Cancel(operation.call);
  FreeLane(operation);
  Done done = std::move(operation.done);
  table_.erase(found);
  done(answer);
}

// Cancelled attempts come back through OnReply, and so are sent again.
void Operations::OnNewLeader() {
  if (std::exchange(sent_to_, search_->leader()) != search_->leader()) {
    for (auto& [id, operation] : table_) search_->nodes().Cancel(operation.call);
  }
  Pump();
}

// Asks at most once in each kWatchInterval, so that a busy leader is not flooded.
void Operations::Search() {
  if (!std::exchange(searched_, true)) search_->Ask();
}

void Operations::Watch() {
  if (table_.empty() || std::exchange(watching_, true)) return;
  endpoint_.RunAfter(kWatchInterval, [weak = weak_from_this()] {
    const std::shared_ptr<Operations> self = weak.lock();
    if (self == nullptr) return;
    self->watching_ = self->searched_ = false;
    self->Expire();
    if (!std::exchange(self->progressed_, false) && !self->table_.empty()) self->Search();
    if (self->search_ != nullptr && self->search_->cluster_is_unsettled()) self->Search();
    self->Pump();
    self->Watch();
  });
}

void Operations::Expire() {
  const Instant now = endpoint_.Now();
  while (!table_.empty() && table_.begin()->second.deadline <= now) {
    const Operation& operation = table_.begin()->second;
    const bool unknown = (operation.needs_session || operation.method == kChangeMember) &&
                         (operation.may_have_applied || operation.call != CallId{});
    Finish(
        table_.begin(),
        absl::Status(unknown ? absl::StatusCode::kDeadlineExceeded : absl::StatusCode::kUnavailable,
                     absl::StrCat("no leader answered in time",
                                  unknown ? ", and the write may yet be applied" : "", " (",
                                  search_->Describe(), ")")));
  }
}

}  // namespace flit::raft
