#include "flit/tests/raft/observer.h"

#include <algorithm>
#include <map>

namespace flit::testing {

Observer::Observer(SimCluster& cluster, std::string prefix)
    : cluster_(cluster), prefix_(std::move(prefix)) {
  OpenOn(cluster.network, cluster.network.AddHost("observer").value(), {}, endpoint_);
  client_.emplace(*endpoint_, cluster.options.peers);
}

void Observer::Look() {
  client_->List(
      prefix_, /*with_values=*/true,
      [this, least = cluster_.committed.size()](const absl::StatusOr<raft::Listing>& listing) {
        if (!listing.ok()) return;
        saw_stale_listing_ |= listing->index < least;
        listings_.push_back(*listing);
        if (!client_ || std::exchange(is_watching_, true)) return;
        watches_.push_back({listing->index});
        client_->Watch(prefix_, listing->index,
                       {.on_change =
                            [this](const raft::Change& change) {
                              watches_.back().changes.emplace_back(change.index, change.deleted,
                                                                   change.key, change.value);
                              return absl::OkStatus();
                            },
                        .done = [this](const absl::Status&) { is_watching_ = false; }});
      });
}

std::vector<Observer::Change> Observer::CommittedChanges() const {
  std::vector<Change> changes;
  raft::Store store;
  for (raft::Index index = 1; index <= cluster_.committed.size(); ++index) {
    const std::string& text = cluster_.committed[index - 1].entry.command;
    const std::optional<raft::Command> command = raft::ParseCommand(text);
    const auto value_now = [&]() -> std::optional<std::string> {
      const std::string* const value = command ? store.Find(command->key) : nullptr;
      return value == nullptr ? std::nullopt : std::optional(*value);
    };
    // No value is written twice, so every change shows.
    const std::optional<std::string> before = value_now();
    store.Apply(index, text);
    const std::optional<std::string> after = value_now();
    if (command && after != before && command->key.starts_with(prefix_))
      changes.emplace_back(index, !after, command->key, after.value_or(""));
  }
  return changes;
}

bool Observer::IsUpToDate() const {
  if (!is_watching_) return true;
  const auto is_due = [&](const Change& change) {
    return std::get<0>(change) > watches_.back().after;
  };
  return std::ranges::count_if(CommittedChanges(), is_due) == std::ssize(watches_.back().changes);
}

std::string Observer::Check() const {
  if (saw_stale_listing_) return "unsafe: a listing was out of date";
  const std::vector<Change> all = CommittedChanges();
  for (const raft::Listing& listing : listings_) {
    std::map<std::string, std::string> pairs;
    for (const auto& [index, deleted, key, value] : all) {
      if (index > listing.index) break;
      pairs[key] = value;
      if (deleted) pairs.erase(key);
    }
    if (decltype(listing.pairs)(pairs.begin(), pairs.end()) != listing.pairs)
      return "unsafe: a listing is not the store at its index";
  }
  for (const Watch& watch : watches_) {
    const auto first = std::ranges::find_if(
        all, [&](const Change& change) { return std::get<0>(change) > watch.after; });
    if (std::mismatch(watch.changes.begin(), watch.changes.end(), first, all.end()).first !=
        watch.changes.end())
      return "unsafe: a watch skipped, repeated or made up a change";
  }
  return "";
}

size_t Observer::changes_seen() const {
  size_t count = 0;
  for (const Watch& watch : watches_) count += watch.changes.size();
  return count;
}

}  // namespace flit::testing
