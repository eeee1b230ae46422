// A replica set's sessions: one to each thread of each listed server, kept checked for health.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "flit/base/object_pool.h"
#include "flit/rpc/cluster/replica_thread.h"
#include "flit/rpc/health.h"
#include "flit/rpc/runtime/alarm.h"
#include "flit/rpc/runtime/core.h"

namespace flit::internal {

class Membership {
 public:
  // `on_change` runs when a thread may have changed its state, or the last check has ended. It may
  // run inside a session, so it must only take note.
  Membership(Core& core, Duration health_interval, Function<void()> on_change);
  void Close();

  // A server that is no longer listed still finishes its calls.
  void SetAddresses(const std::vector<std::string>& addresses);

  // Null if that thread is gone.
  ReplicaThread* Find(uint64_t id) const { return threads_.Find(id); }
  ReplicaThread* ThreadAt(std::string_view address, int number) const;
  // The listed servers' threads, in the order of their addresses.
  const std::vector<ReplicaThread*>& listed() const { return listed_; }
  template <typename Visit>
  void ForEachThread(Visit visit) const {
    threads_.ForEach(visit);
  }

  // Checks those that are down too, whose sessions then try at once to connect.
  void CheckAll();
  bool is_checking() const { return checks_ != 0; }
  // Call when a server may have stopped. Its threads take no calls until they have been checked.
  void Doubt(const Replica& replica);

  static ReplicaStats StatsOf(const ReplicaThread& thread);

 private:
  void AddThread(Replica& replica, const std::string& address, int number);
  void Unlist(ReplicaThread& thread);
  void Relist();
  void OnState(ReplicaThread& thread, SessionState state);
  void Check(ReplicaThread& thread);
  void OnHealth(ReplicaThread& thread, absl::StatusOr<Health> health);
  void MatchThreads(Replica& replica, const Health& health);
  void Maintain(Instant now);

  Core& core_;
  const Duration health_interval_;
  Function<void()> on_change_;
  std::map<std::string, Replica, std::less<>> replicas_;
  ObjectPool<ReplicaThread> threads_;
  std::vector<ReplicaThread*> listed_;
  uint64_t replicas_added_ = 0;
  size_t checks_ = 0;  // Under way, of listed threads.
  Instant next_check_of_all_{};
  Instant next_check_of_unready_{};
  Alarm alarm_;
};

}  // namespace flit::internal
