// Where a replica set finds its servers, how it treats them, and what it reports of them.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/transport/time.h"

namespace flit {

namespace internal {
class Discovery;
}

// Each address is one server's, as Endpoint::Connect takes it. The address of a server's first
// thread stands for all its threads.
class Replicas {
 public:
  // Replaces the set's addresses. An error leaves them as they are. It may be kept, and called any
  // number of times, on any thread, even after the set is gone.
  using Publish = std::function<void(absl::StatusOr<std::vector<std::string>>)>;
  // Runs when the set is made, and then in a poll whenever the addresses are due for a refresh. It
  // must not block, and does not run again until it has published.
  using Resolver = std::function<void(Publish)>;

  Replicas(std::vector<std::string> addresses) : addresses_(std::move(addresses)) {}
  Replicas(std::initializer_list<std::string> addresses) : addresses_(addresses) {}

  // "name:port": a replica for each of the name's A and AAAA records.
  static Replicas FromDns(std::string name_and_port) {
    return Replicas(Source::kDns, std::move(name_and_port), nullptr);
  }
  // A UTF-8 file with an address on each line, and comments from '#'. Changes take effect within
  // half a second. While the file is missing, empty or wrong, the last good list stays in use.
  static Replicas FromFile(std::string path) {
    return Replicas(Source::kFile, std::move(path), nullptr);
  }
  static Replicas FromResolver(Resolver resolver) {
    return Replicas(Source::kResolver, {}, std::move(resolver));
  }

 private:
  friend class internal::Discovery;

  enum class Source : uint8_t { kList, kDns, kFile, kResolver };

  explicit Replicas(Source source, std::string name, Resolver resolver)
      : source_(source), name_(std::move(name)), resolver_(std::move(resolver)) {}

  Source source_ = Source::kList;
  std::vector<std::string> addresses_;
  std::string name_;
  Resolver resolver_;
};

// How a thread is chosen for a call that has no CallOptions::hash_key.
enum class Balancing : uint8_t {
  kLessLoaded,  // Of two at random, the one that has fewer of this set's calls.
  kRoundRobin,
};

// docs/replicas.md explains these. Later releases may add fields: initialise them by name.
struct ReplicaSetOptions {
  Balancing balancing = Balancing::kLessLoaded;
  // How many servers may be given one call, hedges included: from 1 to 100.
  int max_attempts = 4;
  // The budget for retries and hedges, as a share of the calls made.
  double retry_ratio = 0.1;
  // The longest wait before a first retry. It doubles for each further one, up to a second.
  Duration first_backoff = std::chrono::milliseconds(2);
  // An idempotent call that is unanswered for this long is also sent to another replica. Unset:
  // only when its server falls silent.
  std::optional<Duration> hedge_after = {};
  Duration health_interval = std::chrono::seconds(1);
  // For DNS and resolvers. They are also asked, at most once a second, when a server goes down.
  Duration refresh_interval = std::chrono::seconds(5);
};

enum class ReplicaState : uint8_t {
  kJoining,  // It is being connected to, or checked.
  kServing,
  kNotServing,  // Its health check says so, or it is shutting down.
  kEjected,     // It is failing, slow or silent, so it gets calls only if no other is serving.
  kDown,
};

// One dispatch thread of one replica. Later releases may add fields.
struct ReplicaStats {
  std::string address;  // The replica's, as it was listed.
  int thread = 0;
  ReplicaState state = ReplicaState::kJoining;
  uint64_t calls = 0;    // Attempts that it was given.
  absl::Status trouble;  // Why it is not serving.
};

struct ReplicaSetStats {
  std::vector<ReplicaStats> threads;
  uint64_t retries = 0;
  uint64_t hedges = 0;
  uint64_t over_budget = 0;  // Calls that failed because the budget had no retry for them.
  uint64_t ejections = 0;
  uint64_t waiting_calls = 0;  // Now: those that back off, or have no replica to go to.
};

}  // namespace flit
