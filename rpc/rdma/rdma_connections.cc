#include "flit/rpc/rdma/rdma_connections.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace flit::internal {
namespace {

using Closure = RdmaUser::Closure;
using State = RdmaQueue::State;

// Well over a device's own timeout. It is needed because Soft-RoCE never times out.
constexpr Duration kLongestStall = std::chrono::seconds(2);

}  // namespace

RdmaConnections::RdmaConnections(const EndpointOptions& options, EndpointStats& stats, Log& log)
    : most_(options.rdma.max_connections),
      // The transfer has to be moving again before its peer gives it up.
      patience_(std::min(options.peer_timeout / 3, kLongestStall)),
      stats_(stats.rdma),
      log_(log) {}

RdmaConnection* RdmaConnections::Find(const Rail& rail, const Route& peer) const {
  const auto found = open_.find(Key(rail.index, peer.bytes));
  return found == open_.end() ? nullptr : found->second.get();
}

RdmaConnection* RdmaConnections::Open(Rail& rail, const Route& peer, Instant now) {
  if (RdmaConnection* known = Find(rail, peer)) return known;
  if (open_.size() >= most_ && !MakeRoom()) return nullptr;
  absl::StatusOr<std::unique_ptr<RdmaQueue>> queue = rail.transport.OpenRdmaQueue(peer);
  if (!queue.ok()) {
    log_.Write(LogLevel::kWarning,
               absl::StrCat("a transfer goes by datagrams: ", queue.status().message()), now);
    return nullptr;
  }
  auto& connection = open_[Key(rail.index, peer.bytes)];
  connection.reset(new RdmaConnection(rail, peer, *std::move(queue)));
  unused_.PushBack(*connection);
  ++stats_.connections_made;
  stats_.connections = open_.size();
  return connection.get();
}

// Evicts an unused connection. The peer is not told, and finds out when it next asks for a loan.
bool RdmaConnections::MakeRoom() {
  RdmaConnection* oldest = unused_.front();
  // Closing one that is being paired could wait for the network.
  while (oldest != nullptr && oldest->pairing()) oldest = unused_.After(*oldest);
  if (oldest == nullptr) return false;
  ++stats_.connections_evicted;
  Close(*oldest);
  return true;
}

bool RdmaConnections::Pair(RdmaConnection& connection, std::string_view peer_address, Instant now) {
  if (connection.state_ != State::kUnpaired) return connection.peer_address_ == peer_address;
  connection.peer_address_ = peer_address;
  connection.state_ = State::kPairing;
  connection.queue_->Pair(peer_address);
  MarkBusy(connection, now);
  return true;
}

void RdmaConnections::Submit(RdmaConnection& connection, uint64_t latest, Instant now) {
  connection.submitted_ = latest;
  connection.queue_->Submit();
  MarkBusy(connection, now);
}

void RdmaConnections::MarkBusy(RdmaConnection& connection, Instant now) {
  if (std::exchange(connection.busy_, true)) return;
  connection.progressed_at_ = now;
  busy_.push_back(&connection);
  has_work_ = true;
}

void RdmaConnections::Close(RdmaConnection& connection) {
  Notify(connection);
  for (RdmaUser* user : connection.users_) user->connection_ = nullptr;
  connection.Unlink();
  std::erase(busy_, &connection);
  open_.erase(Key(connection.rail_.index, connection.peer_.bytes));
  stats_.connections = open_.size();
}

void RdmaConnections::CloseAll(Instant now) {
  while (!open_.empty()) Close(*open_.begin()->second);
  Poll(now);
}

void RdmaConnections::Join(RdmaUser& user, RdmaConnection& connection) {
  user.connection_ = &connection;
  user.closure_ = Closure::kOnPurpose;
  connection.users_.push_back(&user);
  connection.Unlink();
}

void RdmaConnections::Leave(RdmaUser& user) {
  user.Unlink();
  RdmaConnection* connection = std::exchange(user.connection_, nullptr);
  if (connection == nullptr) return;
  std::erase(connection->users_, &user);
  if (connection->users_.empty()) unused_.PushBack(*connection);
}

bool RdmaConnections::Poll(Instant now) {
  TakeCompletions(now);
  const bool changed = !notified_.empty();
  while (RdmaUser* user = notified_.PopFront()) user->OnConnectionChanged(now);
  has_work_ = !busy_.empty();
  return changed;
}

Instant RdmaConnections::PrepareToSleep(Instant now) {
  Instant wake = kNever;
  for (RdmaConnection* connection : busy_) {
    wake = std::min({wake, connection->queue_->Arm(), connection->progressed_at_ + patience_});
  }
  TakeCompletions(now);
  return notified_.empty() ? wake : now;
}

void RdmaConnections::TakeCompletions(Instant now) {
  // Backwards, since each may leave the list.
  for (size_t i = busy_.size(); i-- > 0;) Check(*busy_[i], now);
}

void RdmaConnections::Check(RdmaConnection& connection, Instant now) {
  RdmaQueue& queue = *connection.queue_;
  const State state = queue.Poll();
  if (state == State::kBroken)
    return Break(connection, Closure::kError, std::string(queue.failure().message()), now);
  if (state != connection.state_ || queue.completed() != connection.completed_) {
    connection.state_ = state;
    connection.completed_ = queue.completed();
    connection.progressed_at_ = now;
    Notify(connection);
  } else if (now - connection.progressed_at_ >= patience_) {
    // Pairing has a timeout of its own.
    connection.progressed_at_ = now;
    if (state == State::kPairing) return;
    return Break(connection, Closure::kStall, "its work does not complete", now);
  }
  if (state != State::kReady || connection.completed_ != connection.submitted_) return;
  connection.busy_ = false;
  std::erase(busy_, &connection);
}

void RdmaConnections::Break(RdmaConnection& connection, Closure closure, std::string_view cause,
                            Instant now) {
  for (RdmaUser* user : connection.users_) user->closure_ = closure;
  ++stats_.connections_broken;
  log_.Write(
      LogLevel::kInfo,
      absl::StrCat("closed the RDMA connection to ",
                   connection.rail_.transport.Describe(connection.peer_), ": ", std::string(cause)),
      now);
  Close(connection);
}

void RdmaConnections::Notify(RdmaConnection& connection) {
  for (RdmaUser* user : connection.users_) {
    if (!user->linked()) notified_.PushBack(*user);
    has_work_ = true;
  }
}

absl::StatusOr<Covering> Covering::Of(std::span<std::byte> bytes, bool writable,
                                      const Registration* own, const RdmaConnection& connection,
                                      RegistrationCache& cache) {
  const auto covering = [&](const Registration* all_rails) {
    const Registration* memory =
        all_rails == nullptr ? nullptr : all_rails->OnRail(connection.rail().index);
    return connection.queue().Covers(memory, bytes, writable) ? memory : nullptr;
  };
  if (const Registration* memory = covering(own)) return Covering{memory};
  absl::StatusOr<std::shared_ptr<const Registration>> cached = cache.Find(bytes);
  if (!cached.ok()) return cached.status();
  const Registration* memory = covering(cached->get());
  if (memory == nullptr)
    return absl::FailedPreconditionError("the device can register its memory only for reading");
  return Covering{memory, *std::move(cached)};
}

}  // namespace flit::internal
