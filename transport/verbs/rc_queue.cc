#include "flit/transport/verbs/rc_queue.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"

namespace flit::internal::verbs {
namespace {

// A window has at most its Bind and its Unbind under way, so these always find room.
constexpr uint32_t kDepth = RdmaQueue::kMostMoves + 2 * RdmaQueue::kMostWindows;
constexpr uint64_t kBound = UINT64_MAX;

}  // namespace

// Shared with the thread that connects the connection.
struct RcQueue::Pairing {
  std::mutex mutex;  // Held while that thread is connecting.
  RcConnection* connection = nullptr;
  absl::StatusOr<WorkQueue> result;
  std::atomic<bool> finished = false;
};

absl::StatusOr<std::unique_ptr<RdmaQueue>> RcQueue::Open(RcPort& port, const Host& peer) {
  absl::StatusOr<std::unique_ptr<RcConnection>> connection = RcConnection::Create(
      port.adapter().device, {.depth = kDepth, .shares_domain = true, .events = port.events()});
  if (!connection.ok()) return connection.status();
  return std::unique_ptr<RdmaQueue>(new RcQueue(port, peer, *std::move(connection)));
}

RcQueue::RcQueue(RcPort& port, const Host& peer, std::unique_ptr<RcConnection> connection)
    : port_(port),
      peer_(peer),
      connection_(std::move(connection)),
      address_(connection_->address().Serialize()) {
  port_.Add(connection_->pair());
}

RcQueue::~RcQueue() {
  port_.Remove(connection_->pair());
  if (pairing_ == nullptr) return;
  const std::lock_guard lock(pairing_->mutex);
  pairing_->connection = nullptr;
  // Work that is still posted must not bind a window after that has been freed.
  ChangeState(connection_->pair(), {.qp_state = IBV_QPS_ERR});
}

void RcQueue::Pair(std::string_view peer) {
  const std::optional<RcAddress> address = RcAddress::Parse(peer);
  if (!address || address->host != peer_) {
    return Check(absl::InvalidArgumentError("the peer named a queue pair that is not on its port"));
  }
  state_ = State::kPairing;
  pairing_ = std::make_shared<Pairing>();
  pairing_->connection = connection_.get();
  Check(port_.adapter().errands->Run(
      [pairing = pairing_, address = *address, done = port_.attention()] {
        const std::lock_guard lock(pairing->mutex);
        if (pairing->connection == nullptr) return;
        pairing->result = pairing->connection->Connect(address, PeerAccess::kReadWrite);
        pairing->finished = true;
        done->Raise();
      }));
}

RdmaQueue::State RcQueue::Poll() {
  if (state_ == State::kPairing && pairing_->finished) {
    state_ = State::kReady;
    Check(pairing_->result.status());
    if (pairing_->result.ok()) work_.emplace(*std::move(pairing_->result));
  }
  if (state_ != State::kReady) return state_;
  // Poll until the queue is empty, since a completion that is left behind raises no event.
  for (uint64_t before = kBound; before != completed() && state_ == State::kReady;) {
    before = completed();
    if (before != work_->added()) Check(work_->Poll());
  }
  while (!moves_.empty() && moves_.front() <= completed()) moves_.pop_front();
  if (has_fences_) DropFences();
  return state_;
}

void RcQueue::DropFences() {
  for (MemoryWindow& window : windows_) {
    if (window.free_after <= completed()) window.fence.reset();
  }
}

Instant RcQueue::Arm() {
  if (const int error = ibv_req_notify_cq(connection_->pair()->send_cq, 0); error != 0) {
    Check(SystemError(error, "cannot arm a completion queue"));
  }
  return kNever;
}

bool RcQueue::Covers(const Registration* memory, std::span<const std::byte> bytes,
                     bool writable) const {
  return RegisteredMemory::Covering(memory, connection_->device(), bytes) != nullptr &&
         (!writable || static_cast<const RegisteredMemory*>(memory)->writable());
}

bool RcQueue::HasRoomToMove(Direction direction) const {
  return moves_.size() < kMostMoves && (direction == Direction::kWrite || work_->has_read_slot());
}

uint64_t RcQueue::Move(Direction direction, std::span<std::byte> local, const Registration* memory,
                       RemoteBytes remote) {
  const Work work = {.verb = direction == Direction::kRead ? Work::Verb::kRead : Work::Verb::kWrite,
                     .remote_address = remote.address,
                     .remote_key = remote.key,
                     .length = static_cast<uint32_t>(local.size()),
                     .local = local.data(),
                     .local_key = static_cast<const RegisteredMemory*>(memory)->region()->lkey};
  return moves_.emplace_back(Add(work));
}

absl::StatusOr<RcQueue::MemoryWindow*> RcQueue::FreeWindow() {
  for (MemoryWindow& window : windows_) {
    if (window.free_after <= completed()) return &window;
  }
  if (windows_.size() == kMostWindows) {
    return absl::ResourceExhaustedError(
        absl::StrCat("a connection has all its ", kMostWindows, " memory windows in use"));
  }
  Owned<ibv_mw> made(ibv_alloc_mw(connection_->device().domain(), IBV_MW_TYPE_2));
  if (made == nullptr) return SystemError(errno, "cannot allocate a memory window");
  const uint32_t key = made->rkey;
  return &windows_.emplace_back(MemoryWindow{nullptr, std::move(made), key});
}

absl::StatusOr<RdmaQueue::Window> RcQueue::Bind(Direction allowed, std::span<std::byte> bytes,
                                                const Registration* memory) {
  const auto& registered = *static_cast<const RegisteredMemory*>(memory);
  const absl::StatusOr<MemoryWindow*> free = FreeWindow();
  if (!free.ok()) return free.status();
  MemoryWindow& window = **free;
  ibv_mr* region = registered.region();
  // Soft-RoCE checks an access against the window's region, and not against the window.
  if (connection_->device().choice().software && region->length != bytes.size()) {
    auto fence = RegisteredMemory::Create(port_.adapter().device, bytes);
    if (!fence.ok()) return fence.status();
    window.fence = *std::move(fence);
    region = window.fence->region();
    has_fences_ = true;
  }
  // libibverbs leaves it to us to keep this up to date, and Soft-RoCE checks it.
  window.window->rkey = window.key;
  window.key = ibv_inc_rkey(window.key);
  window.free_after = kBound;
  const uint64_t work = Add({.verb = Work::Verb::kBind,
                             .remote_key = window.key,
                             .length = static_cast<uint32_t>(bytes.size()),
                             .local = bytes.data(),
                             .window = window.window.get(),
                             .region = region,
                             .writable = allowed == Direction::kWrite});
  return Window{{reinterpret_cast<uintptr_t>(bytes.data()), window.key}, work};
}

uint64_t RcQueue::Unbind(uint32_t key) {
  MemoryWindow& window = *std::ranges::find(windows_, key, &MemoryWindow::key);
  return window.free_after = Add({.verb = Work::Verb::kUnbind, .remote_key = key});
}

uint64_t RcQueue::Add(const Work& work) {
  if (!work_->Add(work)) Check(absl::InternalError("an RC send queue has overflowed"));
  return work_->added();
}

void RcQueue::Submit() { Check(work_->Send()); }

void RcQueue::Check(const absl::Status& status) {
  if (status.ok()) return;
  failure_.Update(status);
  state_ = State::kBroken;
}

}  // namespace flit::internal::verbs
