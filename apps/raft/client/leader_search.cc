#include "flit/apps/raft/client/leader_search.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace flit::raft {
namespace {

constexpr Duration kPatience = std::chrono::seconds(1);
// Each node may be known by the name given and by the one that its peers use.
constexpr size_t kMostMembers = size_t{2} * kMostNodes;

}  // namespace

LeaderSearch::LeaderSearch(Endpoint& endpoint, const std::vector<std::string>& addresses,
                           Function<void()> on_found)
    : endpoint_(endpoint), on_found_(std::move(on_found)) {
  for (const std::string& address : addresses) members_.push_back({endpoint.Connect(address)});
}

void LeaderSearch::Ask() {
  for (Member& member : members_) Ask(member);
}

void LeaderSearch::Ask(Member& member) {
  if (std::exchange(member.asked, true)) return;
  AskStatus(member.session, kPatience,
            [weak = weak_from_this(), &member](const absl::StatusOr<NodeStatus>& status) {
              if (const std::shared_ptr<LeaderSearch> self = weak.lock())
                self->OnStatus(member, status);
            });
}

void LeaderSearch::OnStatus(Member& member, const absl::StatusOr<NodeStatus>& status) {
  member.asked = false;
  member.news = status.ok() ? RoleOf(*status) : std::string(status.status().message());
  if (!status.ok()) return;
  if (status->role == Role::kLeader) {
    if (cluster_.settled && status->cluster.number != cluster_.number)
      return absl::StrAppend(&member.news, " of another cluster than the one this client has used");
    if (!cluster_.settled) cluster_ = status->cluster;
    if (leader_ != nullptr && status->term <= term_) return;
    leader_ = &member.session;
    term_ = status->term;
    ++reign_;
    return on_found_();
  }
  const auto names_leader = [&](const Member& other) {
    return other.session.address() == status->leader;
  };
  if (status->leader.empty() || members_.size() >= kMostMembers ||
      std::ranges::any_of(members_, names_leader))
    return;
  members_.push_back({endpoint_.Connect(status->leader)});
  Ask(members_.back());
}

void LeaderSearch::Doubt(uint64_t reign) {
  if (reign == reign_) leader_ = nullptr;
}

std::string LeaderSearch::Describe() const {
  std::string text;
  for (const Member& member : members_) {
    absl::StrAppend(&text, text.empty() ? "" : "; ", member.session.address(), ": ", member.news);
  }
  return text;
}

void AskStatus(Session& session, Duration timeout,
               Function<void(absl::StatusOr<NodeStatus>)> done) {
  session.Call(kStatus, {}, {.timeout = timeout},
               [done = std::move(done)](const absl::StatusOr<MsgBuf>& reply) mutable {
                 if (absl::IsUnimplemented(reply.status()))
                   return done(absl::UnimplementedError("it is not a flit-raft node"));
                 if (!reply.ok()) return done(reply.status());
                 apps::ByteReader reader(reply->text());
                 NodeStatus status = ReadNodeStatus(reader);
                 reader.ok() ? done(std::move(status))
                             : done(absl::InternalError("its answer is malformed"));
               });
}

}  // namespace flit::raft
