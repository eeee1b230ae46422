#include "flit/apps/raft/client/leader_search.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace flit::raft {
namespace {

constexpr Duration kPatience = std::chrono::seconds(1);
constexpr Duration kBetweenUpdates = std::chrono::seconds(1);
// Each node may be known by the name given and by the one that its peers use.
constexpr size_t kMostContacts = size_t{3} * kMostNodes;

}  // namespace

LeaderSearch::LeaderSearch(Endpoint& endpoint, const std::vector<std::string>& addresses,
                           Function<void()> on_found)
    : endpoint_(endpoint),
      given_(addresses),
      on_found_(std::move(on_found)),
      nodes_(ReplicaSet::Create(endpoint, Replicas::FromResolver([this](Replicas::Publish publish) {
                                  publish_ = std::move(publish);
                                }))
                 .value()) {
  for (const std::string& address : addresses) Add(address);
}

// A set refuses a whole list for one bad address, so each is added alone.
void LeaderSearch::Add(const std::string& address) {
  if (!contacts_.try_emplace(address).second) return;
  listed_.push_back(address);
  publish_(listed_);
  if (nodes_.session(address) != nullptr) return;
  listed_.pop_back();
  contacts_[address].news = "that is not an address";
}

void LeaderSearch::Relist(const std::vector<std::string>& others) {
  const auto is_gone = [&](const std::string& address) {
    return address != leader_ &&
           std::ranges::count(given_, address) + std::ranges::count(others, address) == 0;
  };
  std::erase_if(contacts_, [&](const auto& entry) { return is_gone(entry.first); });
  if (std::erase_if(listed_, is_gone) != 0) publish_(listed_);
  for (const std::string& address : others) {
    if (contacts_.contains(address)) continue;
    Add(address);
    if (!has_leader_) Ask(address);
  }
}

void LeaderSearch::Learn(const NodeStatus& status) {
  if (!status.roster.members.empty() && status.roster.version > roster_version_) {
    roster_version_ = status.roster.version;
    std::vector<std::string> addresses;
    addresses.reserve(status.roster.members.size());
    for (const Member& member : status.roster.members) addresses.push_back(member.address);
    Relist(addresses);
  }
  if (status.role == Role::kLeader || status.leader.empty() || contacts_.size() >= kMostContacts ||
      contacts_.contains(status.leader)) {
    return;
  }
  Add(status.leader);
  Ask(status.leader);
}

void LeaderSearch::KeepUpToDate() {
  endpoint_.RunAfter(kBetweenUpdates, [weak = weak_from_this()] {
    const std::shared_ptr<LeaderSearch> self = weak.lock();
    if (self == nullptr) return;
    if (!self->leader_.empty()) {
      const Contact& leader = self->contacts_[self->leader_];
      leader.leads && !leader.asked ? self->Ask(self->leader_) : self->Ask();
    }
    self->KeepUpToDate();
  });
}

void LeaderSearch::Ask() {
  for (const std::string& address : listed_) Ask(address);
}

void LeaderSearch::Ask(const std::string& address) {
  Session* session = nodes_.session(address);
  if (session == nullptr || std::exchange(contacts_[address].asked, true)) return;
  AskStatus(*session, kPatience,
            [weak = weak_from_this(), address](const absl::StatusOr<NodeStatus>& status) {
              if (const std::shared_ptr<LeaderSearch> self = weak.lock())
                self->OnStatus(address, status);
            });
}

void LeaderSearch::OnStatus(const std::string& address, const absl::StatusOr<NodeStatus>& status) {
  const auto found = contacts_.find(address);
  if (found == contacts_.end()) return;
  Contact& contact = found->second;
  contact.asked = false;
  contact.news = status.ok() ? RoleOf(*status) : std::string(status.status().message());
  const bool is_foreign =
      status.ok() && cluster_.settled && status->cluster.number != cluster_.number;
  const bool leads = status.ok() && status->role == Role::kLeader;
  if (is_foreign && leads) contact.news += " of another cluster than the one this client has used";
  if (std::exchange(contact.leads, leads && !is_foreign) && !leads && address == leader_) Ask();
  if (!status.ok() || is_foreign) return;

  if (leads && !cluster_.settled) cluster_ = status->cluster;
  const bool is_new_leader = leads && (!has_leader_ || status->term > term_);
  if (is_new_leader) {
    has_leader_ = true;
    leader_ = address;
    nodes_.Pin(address);
    term_ = status->term;
    ++reign_;
  }
  Learn(*status);
  if (is_new_leader) on_found_();
}

void LeaderSearch::Doubt(uint64_t reign) {
  if (reign == reign_) has_leader_ = false;
}

std::string LeaderSearch::Describe() const {
  std::string text;
  for (const auto& [address, contact] : contacts_)
    absl::StrAppend(&text, text.empty() ? "" : "; ", address, ": ", contact.news);
  return text;
}

}  // namespace flit::raft
