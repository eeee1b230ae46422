// An endpoint's reliable RDMA connections, and their users.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "flit/base/intrusive_list.h"
#include "flit/base/log.h"
#include "flit/rpc/link/rail.h"
#include "flit/rpc/memory/registration_cache.h"

namespace flit::internal {

class RdmaUser;

// The reliable connection to one other endpoint, on one rail. All sessions share it, whichever end
// opened them.
class RdmaConnection : public ListNode {
 public:
  RdmaQueue& queue() const { return *queue_; }
  Rail& rail() const { return rail_; }
  bool ready() const { return state_ == RdmaQueue::State::kReady; }
  bool pairing() const { return state_ == RdmaQueue::State::kPairing; }
  const std::string& peer_address() const { return peer_address_; }  // Empty until paired.

 private:
  friend class RdmaConnections;

  RdmaConnection(Rail& rail, const Route& peer, std::unique_ptr<RdmaQueue> queue)
      : rail_(rail), peer_(peer), queue_(std::move(queue)) {}

  Rail& rail_;
  const Route peer_;
  const std::unique_ptr<RdmaQueue> queue_;
  RdmaQueue::State state_ = RdmaQueue::State::kUnpaired;
  std::string peer_address_;
  std::vector<RdmaUser*> users_;
  uint64_t submitted_ = 0;
  uint64_t completed_ = 0;
  bool busy_ = false;
  Instant progressed_at_;
};

// Something that keeps a connection from being evicted, and hears of its changes. Leave the
// connection before destroying it.
class RdmaUser : public ListNode {
 public:
  // Null once the connection is closed. From then on the device touches no memory for this user.
  RdmaConnection* connection() const { return connection_; }
  enum class Closure : uint8_t { kOnPurpose, kError, kStall };
  Closure closure() const { return closure_; }

  // The connection has become ready, has completed work, or is closed. Called from the poll loop,
  // so it may do anything.
  virtual void OnConnectionChanged(Instant now) = 0;

 protected:
  virtual ~RdmaUser() = default;

 private:
  friend class RdmaConnections;

  RdmaConnection* connection_ = nullptr;
  Closure closure_ = Closure::kOnPurpose;
};

// Connections are made on demand, and at the cap the one that has been unused longest is evicted. A
// broken one is not repaired: it is closed, and its users open another.
class RdmaConnections {
 public:
  RdmaConnections(const EndpointOptions& options, EndpointStats& stats, Log& log);

  RdmaConnection* Find(const Rail& rail, const Route& peer) const;
  // Finds or makes a connection. Null if all are in use, or the device refuses.
  RdmaConnection* Open(Rail& rail, const Route& peer, Instant now);
  // Returns false if it is paired with another queue already.
  bool Pair(RdmaConnection& connection, std::string_view peer_address, Instant now);
  // Starts the work that was added to its queue, of which `latest` is the last.
  void Submit(RdmaConnection& connection, uint64_t latest, Instant now);
  // Destroys it at once. Its users hear of that later in the poll.
  void Close(RdmaConnection& connection);
  void CloseAll(Instant now);

  void Join(RdmaUser& user, RdmaConnection& connection);
  void Leave(RdmaUser& user);

  bool has_work() const { return has_work_; }
  // Returns whether anything changed.
  bool Poll(Instant now);
  // Returns when to poll next.
  Instant PrepareToSleep(Instant now);

 private:
  using Key = std::pair<uint32_t, decltype(Route::bytes)>;

  bool MakeRoom();
  void MarkBusy(RdmaConnection& connection, Instant now);
  void TakeCompletions(Instant now);
  void Check(RdmaConnection& connection, Instant now);
  void Break(RdmaConnection& connection, RdmaUser::Closure closure, std::string_view cause,
             Instant now);
  void Notify(RdmaConnection& connection);

  const size_t most_;
  const Duration patience_;
  RdmaStats& stats_;
  Log& log_;
  bool has_work_ = false;
  absl::flat_hash_map<Key, std::unique_ptr<RdmaConnection>> open_;
  IntrusiveList<RdmaConnection> unused_;  // The longest unused comes first.
  std::vector<RdmaConnection*> busy_;     // Being paired, or with work under way.
  IntrusiveList<RdmaUser> notified_;
};

// A registration through which a connection can use some bytes.
struct Covering {
  // Tries `own`, which may be null, before the cache.
  static absl::StatusOr<Covering> Of(std::span<std::byte> bytes, bool writable,
                                     const Registration* own, const RdmaConnection& connection,
                                     RegistrationCache& cache);

  const Registration* memory = nullptr;
  std::shared_ptr<const Registration> cached;
};

}  // namespace flit::internal
