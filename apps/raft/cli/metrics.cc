#include "flit/apps/raft/cli/metrics.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace flit::raft::cli {
namespace {

class MetricsPage {
 public:
  void Begin(const char* name, const char* type, const char* help) {
    name_ = absl::StrCat("flit_raft_", name);
    absl::StrAppend(&text_, "# HELP ", name_, " ", help, "\n# TYPE ", name_, " ", type, "\n");
  }
  void Sample(const absl::AlphaNum& value, const char* suffix = "") {
    absl::StrAppend(&text_, name_, suffix, " ", value, "\n");
  }
  void Sample(const char* label, const absl::AlphaNum& which, uint64_t value,
              const char* suffix = "") {
    absl::StrAppend(&text_, name_, suffix, "{", label, "=\"", which, "\"} ", value, "\n");
  }
  void Gauge(const char* name, const char* help, uint64_t value) {
    Begin(name, "gauge", help);
    Sample(value);
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::string name_;
};

std::string InSeconds(Duration time) {
  return absl::StrFormat("%.15g", std::chrono::duration<double>(time).count());
}

void AddFollowers(MetricsPage& page, const Node& leader) {
  page.Begin("follower_lag_entries", "gauge",
             "Entries of the leader's that the node has yet to store.");
  for (const Follower& follower : leader.followers())
    page.Sample("node", follower.id, leader.log().last_index() - follower.match);
  page.Begin("follower_up", "gauge", "Whether the node answers, and counts towards a quorum.");
  for (const Follower& follower : leader.followers())
    page.Sample("node", follower.id, follower.has_answered && leader.IsUp(follower) ? 1 : 0);
}

void AddSyncTimes(MetricsPage& page, const SyncTimes& times) {
  page.Begin("sync_seconds", "histogram", "One write to the log, with its sync.");
  uint64_t count = 0;
  for (size_t i = 0; i < SyncTimes::kBuckets; ++i) {
    const bool last = i + 1 == SyncTimes::kBuckets;
    page.Sample("le", last ? "+Inf" : InSeconds(SyncTimes::BoundOf(i)), count += times.counts[i],
                "_bucket");
  }
  page.Sample(InSeconds(times.total), "_sum");
  page.Sample(count, "_count");
}

}  // namespace

std::string FormatMetrics(const Replica& replica) {
  const NodeStatus status = replica.status();
  MetricsPage page;
  page.Begin("role", "gauge", "1 for the node's role.");
  for (const char* const role : kRoleNames)
    page.Sample("role", role, std::string_view(role) == RoleOf(status) ? 1 : 0);
  page.Gauge("has_leader", "Whether the node knows of a leader.",
             replica.node().leader() != kNobody ? 1 : 0);
  page.Gauge("term", "The node's term.", status.term);
  page.Gauge("commit_index", "The last entry that it knows to be committed.", status.commit);
  page.Gauge("applied_index", "The last entry that it has applied.", status.applied);
  page.Gauge("last_index", "The last entry of its log.", status.last_index);
  page.Gauge("keys", "Keys in the store.", status.keys);
  page.Gauge("store_bytes", "What the store counts against its memory limit.", replica.footprint());
  page.Gauge("watches", "Watches that it serves.", replica.watches());
  page.Begin("members", "gauge", "The cluster's nodes.");
  for (const Seat seat : {Seat::kVoting, Seat::kJoining, Seat::kLeaving})
    page.Sample("state", NameOf(seat),
                std::ranges::count(status.roster.members, seat, &Member::seat));
  page.Begin("snapshots_received_total", "counter", "Snapshots that leaders have sent it.");
  page.Sample(status.snapshots_installed);
  if (status.role == Role::kLeader) AddFollowers(page, replica.node());
  AddSyncTimes(page, replica.sync_times());
  return page.text();
}

}  // namespace flit::raft::cli
