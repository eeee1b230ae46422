#include "flit/transport/sim/rdma_queue.h"

#include <algorithm>
#include <cstring>

namespace flit::internal {
namespace {

constexpr Duration kPairingTime = std::chrono::microseconds(50);
constexpr Duration kLocalWorkTime = std::chrono::microseconds(1);
constexpr Duration kRetryInterval = std::chrono::milliseconds(2);
constexpr size_t kMostReads = 16;

bool Contains(std::span<const std::byte> outer, uint64_t address, size_t size) {
  const uint64_t offset = address - reinterpret_cast<uintptr_t>(outer.data());
  return offset <= outer.size() && size <= outer.size() - offset;
}

}  // namespace

SimRdmaQueue::SimRdmaQueue(SimWorld& world, const SimWorld::Socket& socket, uint32_t host,
                           uint32_t peer_host)
    : world_(world),
      socket_(socket),
      host_(host),
      peer_host_(peer_host),
      address_("queue " + std::to_string(++world.stats.rdma_queues_made)) {
  world_.rdma_queues[address_] = this;
}

SimRdmaQueue::~SimRdmaQueue() { world_.rdma_queues.erase(address_); }

void SimRdmaQueue::Pair(std::string_view peer) {
  peer_ = peer;
  state_ = State::kPairing;
  paired_at_ = world_.now() + kPairingTime;
}

RdmaQueue::State SimRdmaQueue::Poll() {
  if (state_ == State::kPairing && world_.now() >= paired_at_) state_ = State::kReady;
  while (state_ == State::kReady && !work_.empty() && work_.front().due <= world_.now()) {
    if (!Execute(work_.front())) {
      work_.front().due = world_.now() + kRetryInterval;
      break;
    }
    work_.pop_front();
    ++completed_;
  }
  return state_;
}

Instant SimRdmaQueue::Arm() {
  return state_ == State::kPairing ? paired_at_ : work_.empty() ? kNever : work_.front().due;
}

bool SimRdmaQueue::Covers(const Registration* memory, std::span<const std::byte> bytes,
                          bool /*writable*/) const {
  const auto* registered = dynamic_cast<const SimRegistration*>(memory);
  return registered != nullptr &&
         Contains(registered->bytes, reinterpret_cast<uintptr_t>(bytes.data()), bytes.size());
}

bool SimRdmaQueue::HasRoomToMove(Direction direction) const {
  return moves_ < (direction == Direction::kRead ? kMostReads : kMostMoves);
}

uint64_t SimRdmaQueue::Move(Direction direction, std::span<std::byte> local,
                            const Registration* /*memory*/, RemoteBytes remote) {
  ++moves_;
  const bool writes = direction == Direction::kWrite;
  SimWire& out = world_.host(writes ? host_ : peer_host_).uplink;
  SimWire& in = world_.host(writes ? peer_host_ : host_).downlink;
  const Instant through =
      std::max(out.Transmit(world_.now(), local.size()), in.Transmit(world_.now(), local.size()));
  return Add({Work::Verb::kMove, direction, local, remote},
             through + 2 * (out.link.delay + in.link.delay));
}

absl::StatusOr<RdmaQueue::Window> SimRdmaQueue::Bind(Direction allowed, std::span<std::byte> bytes,
                                                     const Registration* /*memory*/) {
  if (windows_in_use_ == kMostWindows) {
    return absl::ResourceExhaustedError("a connection has all its memory windows in use");
  }
  ++windows_in_use_;
  const RemoteBytes remote = {reinterpret_cast<uintptr_t>(bytes.data()), ++latest_key_};
  return Window{remote,
                Add({Work::Verb::kBind, allowed, bytes, remote}, world_.now() + kLocalWorkTime)};
}

uint64_t SimRdmaQueue::Unbind(uint32_t key) {
  return Add({.verb = Work::Verb::kUnbind, .remote = {.key = key}}, world_.now() + kLocalWorkTime);
}

uint64_t SimRdmaQueue::Add(Work work, Instant due) {
  work.due = due;
  work_.push_back(work);
  return completed_ + work_.size();
}

bool SimRdmaQueue::Execute(const Work& work) {
  switch (work.verb) {
    case Work::Verb::kMove:
      return ExecuteMove(work);
    case Work::Verb::kBind:
      windows_.emplace(work.remote.key, work);
      break;
    case Work::Verb::kUnbind:
      windows_.erase(work.remote.key);
      --windows_in_use_;
      break;
  }
  return true;
}

bool SimRdmaQueue::ExecuteMove(const Work& work) {
  SimRdmaQueue* peer = ReachPeer();
  if (peer == nullptr) return false;
  const auto window = peer->windows_.find(work.remote.key);
  if (window == peer->windows_.end() || window->second.direction != work.direction ||
      !Contains(window->second.local, work.remote.address, work.local.size())) {
    peer->Break("a peer's access was refused");
    Break("remote access error");
    return false;
  }
  const bool fails = world_.Chance(world_.faults.rdma_failure);
  const size_t size = fails ? world_.Draw() % work.local.size() : work.local.size();
  auto* remote = reinterpret_cast<std::byte*>(work.remote.address);
  const bool writes = work.direction == Direction::kWrite;
  std::memmove(writes ? remote : work.local.data(), writes ? work.local.data() : remote, size);
  if (fails) {
    (world_.Chance(0.7) ? this : peer)->Break("a simulated fault");
    return false;
  }
  --moves_;
  return true;
}

SimRdmaQueue* SimRdmaQueue::ReachPeer() const {
  const auto found = world_.rdma_queues.find(peer_);
  if (found == world_.rdma_queues.end()) return nullptr;
  SimRdmaQueue* peer = found->second;
  const bool answers = peer->state_ == State::kReady && peer->peer_ == address_ &&
                       peer->host_ == peer_host_ && !peer->socket_.crashed();
  const bool cut = world_.blocked.contains({host_, peer_host_}) ||
                   world_.blocked.contains({peer_host_, host_}) || socket_.crashed();
  return answers && !cut ? peer : nullptr;
}

void SimRdmaQueue::Break(const char* cause) {
  state_ = State::kBroken;
  failure_ = absl::UnavailableError(std::string("RDMA work failed: ") + cause);
}

}  // namespace flit::internal
