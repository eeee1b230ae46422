// All the endpoints with which one shares memory: how they come and go, and which are worth
// polling.
#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "flit/base/fork.h"
#include "flit/base/object_pool.h"
#include "flit/transport/near_paths.h"
#include "flit/transport/shm/neighbor.h"

namespace flit::internal::shm {

// A near route starts like a socket's address, so that it cannot be taken for a UDP one.
struct NearAddress {
  uint64_t family = AF_UNIX;
  uint64_t id = 0;
};
inline NearAddress NearAddressOf(const Route& route) {
  NearAddress address;
  std::memcpy(static_cast<void*>(&address), route.bytes.data(), sizeof(address));
  return address;
}
inline bool IsNearRoute(const Route& route) { return NearAddressOf(route).family == AF_UNIX; }

// Only *hot* neighbours are polled. One that falls idle is *parked*: it has been asked to ring its
// doorbell, and costs nothing until it does.
class Neighbors {
 public:
  struct Entry : Neighbor {
    using Neighbor::Neighbor;

    bool is_hot = false;
    bool was_used = false;               // Since the last parking.
    bool has_hung_up = false;            // What it wrote before that is still read.
    uint32_t left_to_read = kRingBytes;  // Once it has hung up.
    Route route;
    std::string address;
    std::optional<NearOffer::Id> offer;  // Set if this end is the client.
  };

  // `on_descriptor` gets a descriptor that is readable whenever TakeEvents has work, once there is
  // one.
  explicit Neighbors(std::function<void(int)> on_descriptor)
      : on_descriptor_(std::move(on_descriptor)) {}
  ~Neighbors();

  // Returns false if the system refuses.
  bool Listen(const NearOffer::Id& id);
  NearPaths::Outcome Connect(const NearOffer::Id& id, const std::string& own_address,
                             const std::string& server_address);

  // Null once it has closed.
  Entry* Find(const Route& route) const { return entries_.Find(NearAddressOf(route).id); }
  size_t size() const { return entries_.size(); }
  const std::vector<Entry*>& hot() const { return hot_; }
  bool has_parked() const { return hot_.size() != entries_.size(); }
  size_t server_count() const { return servers_.size(); }
  // Whether the latest TakeEvents may have left some.
  bool has_more_events() const { return has_more_events_; }
  bool HasHotDatagram() const;
  bool HasDatagramOrEvent() const;
  bool may_have_events() const { return epoll_.valid(); }

  void NoteUse(Entry& entry) {
    entry.was_used = true;
    if (!entry.is_hot) [[unlikely]]
      Heat(entry);
  }
  // It is closed by the next TakeEvents.
  void Expel(Entry& entry) {
    entry.has_hung_up = true;
    entry.left_to_read = 0;
    has_leavers_ = true;
  }

  // Takes callers, doorbells and deaths. Returns whether it has closed a neighbour.
  bool TakeEvents();
  // Parks those that have not been used since the last time.
  void ParkIdle();

  bool PrepareToSleep();
  void OnAwake();

 private:
  bool Watch(const UniqueFd& socket, uint64_t id, uint32_t events);
  Entry* Add(UniqueFd socket);
  void Remove(Entry& entry);
  void Heat(Entry& entry);
  void AcceptCallers();
  void OnReadable(Entry& entry);
  void ReadIntroduction(Entry& entry);
  bool CloseLeavers();

  std::vector<Entry*> hot_;
  BacklogBudget budget_;
  ObjectPool<Entry> entries_;
  std::map<NearOffer::Id, Entry*> servers_;
  std::function<void(int)> on_descriptor_;
  UniqueFd epoll_;
  UniqueFd listener_;
  bool has_callers_ = false;
  bool callers_must_wait_ = false;
  bool has_more_events_ = false;
  bool has_leavers_ = false;
  // Held while a descriptor comes or goes. A child's copies would hide this process's death.
  ForkSafeMutex mutex_;
  ForkWatch fork_{[this] {
    epoll_ = UniqueFd();
    listener_ = UniqueFd();
    entries_.ForEach([](Entry& entry) { entry.socket() = UniqueFd(); });
  }};
};

}  // namespace flit::internal::shm
