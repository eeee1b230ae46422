#include "flit/apps/raft/client/leader_search.h"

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
    : on_found_(std::move(on_found)),
      nodes_(ReplicaSet::Create(endpoint, Replicas::FromResolver([this](Replicas::Publish publish) {
                                  publish_ = std::move(publish);
                                }))
                 .value()) {
  for (const std::string& address : addresses) Add(address);
}

// A set refuses a whole list for one bad address, so each is added alone.
void LeaderSearch::Add(const std::string& address) {
  if (!members_.try_emplace(address).second) return;
  listed_.push_back(address);
  publish_(listed_);
  if (nodes_.session(address) != nullptr) return;
  listed_.pop_back();
  members_[address].news = "that is not an address";
}

void LeaderSearch::Ask() {
  for (const std::string& address : listed_) Ask(address);
}

void LeaderSearch::Ask(const std::string& address) {
  Session* session = nodes_.session(address);
  if (session == nullptr || std::exchange(members_[address].asked, true)) return;
  AskStatus(*session, kPatience,
            [weak = weak_from_this(), address](const absl::StatusOr<NodeStatus>& status) {
              if (const std::shared_ptr<LeaderSearch> self = weak.lock())
                self->OnStatus(address, status);
            });
}

void LeaderSearch::OnStatus(const std::string& address, const absl::StatusOr<NodeStatus>& status) {
  Member& member = members_[address];
  member.asked = false;
  member.news = status.ok() ? RoleOf(*status) : std::string(status.status().message());
  if (!status.ok()) return;
  if (status->role == Role::kLeader) {
    if (cluster_.settled && status->cluster.number != cluster_.number)
      return absl::StrAppend(&member.news, " of another cluster than the one this client has used");
    if (!cluster_.settled) cluster_ = status->cluster;
    if (has_leader_ && status->term <= term_) return;
    has_leader_ = true;
    leader_ = address;
    nodes_.Pin(address);
    term_ = status->term;
    ++reign_;
    return on_found_();
  }
  if (status->leader.empty() || members_.size() >= kMostMembers ||
      members_.contains(status->leader))
    return;
  Add(status->leader);
  Ask(status->leader);
}

void LeaderSearch::Doubt(uint64_t reign) {
  if (reign == reign_) has_leader_ = false;
}

std::string LeaderSearch::Describe() const {
  std::string text;
  for (const auto& [address, member] : members_)
    absl::StrAppend(&text, text.empty() ? "" : "; ", address, ": ", member.news);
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
