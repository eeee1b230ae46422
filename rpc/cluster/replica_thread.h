// What a replica set knows of each server, and of each of its dispatch threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "flit/rpc/client/client_session.h"
#include "flit/rpc/cluster/replicas.h"
#include "flit/rpc/session.h"

namespace flit::internal {

struct Replica;

// How many of the latest events were bad. Older ones count for less and less.
struct RecentShare {
  void Add(double events, double bad_ones) {
    all += events;
    bad += bad_ones;
    const double kept = std::min(1.0, kMostEvents / std::max(all, 1.0));
    all *= kept;
    bad *= kept;
  }

  void operator+=(const RecentShare& other) {
    all += other.all;
    bad += other.bad;
  }

  static constexpr double kMostEvents = 100;
  double all = 0;
  double bad = 0;
};

// How a thread has treated its calls lately. Outliers keeps this.
struct Conduct {
  // The present run of failures, and how many calls had finished before it.
  uint32_t failures = 0;
  uint64_t finished_before = 0;
  // `failing` is brought up to date at each tick.
  RecentShare failing;
  uint64_t finished_at_tick = 0;
  uint32_t failures_since_tick = 0;

  // One call at a time is timed, to the nearest tick.
  CallId timed_call = {};
  Instant timed_since = kNever;
  std::optional<Duration> usual_time;
  int slow_calls = 0;  // In a row.
  RecentShare lagging;

  bool is_ejected = false;
  bool seemed_overloaded = false;  // That may be why it was ejected.
  int ejections = 0;               // Those that came soon after one another.
  Instant ejected_until = {};
};

struct ReplicaThread {
  uint64_t finished() const { return started - std::min<uint64_t>(started, inner->load()); }
  bool is_open() const {
    return (inner->state() == SessionState::kConnected || inner->is_renewing()) &&
           !inner->server_is_draining();
  }
  // Whether it is open, and a health check on this connection has found it serving.
  bool is_ready() const;

  // Every call uses these.
  ClientSession* inner;
  uint64_t id = 0;
  uint64_t started = 0;
  Conduct conduct = {};

  Session session;
  Replica* replica;  // Null once it is no longer listed. It then only finishes its calls.
  int number;
  // From the latest health check on this connection. No instance: there has been none.
  std::optional<uint64_t> instance = {};
  bool serving = false;
  absl::Status trouble = {};
  CallId health_check = {};  // The one under way.
  bool needs_check = true;
  bool is_silent = false;
  bool takes_calls = false;  // The Picker has it.
};

struct Replica {
  std::string address;
  uint64_t hash;                             // Of the address, and so the same in every client.
  uint64_t bit;                              // For Routing::tried.
  std::vector<ReplicaThread*> threads = {};  // The first is at the listed address.
  bool single_port = false;
  // The first thread's. A further port that answers with another belongs to some other server.
  uint64_t instance = 0;
};

inline bool ReplicaThread::is_ready() const {
  return replica != nullptr && is_open() && serving && instance == replica->instance;
}

// Spreads the bits of a number. It is SplitMix64's last step, and clients must agree on it.
inline uint64_t Mix(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xBF58'476D'1CE4'E5B9;
  bits = (bits ^ bits >> 27) * 0x94D0'49BB'1331'11EB;
  return bits ^ bits >> 31;
}

}  // namespace flit::internal
