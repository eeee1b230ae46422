#include "flit/transport/shm/neighbors.h"

#include <poll.h>
#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

#include "flit/base/environment.h"
#include "flit/transport/address.h"

namespace flit::internal::shm {
namespace {

constexpr uint64_t kListenerId = 0;
constexpr int kEventsAtOnce = 64;
// Polling this few costs less than having them ring.
constexpr size_t kAlwaysHot = 4;

}  // namespace

Neighbors::~Neighbors() {
  entries_.ForEach([this](Entry& entry) { Remove(entry); });
  // Callers that still wait are taken one by one, since a stranger's socket can be slow to close.
  if (!listener_.valid()) return;
  shutdown(listener_.get(), SHUT_RDWR);
  while (AcceptCaller(listener_, callers_must_wait_)) continue;
}

bool Neighbors::HasHotDatagram() const {
  return std::ranges::any_of(hot_, [](Entry* entry) { return entry->reader().HasDatagram(); });
}

bool Neighbors::HasDatagramOrEvent() const {
  pollfd events = {.fd = epoll_.get(), .events = POLLIN};
  return HasHotDatagram() || (has_parked() && poll(&events, 1, 0) > 0);
}

bool Neighbors::Watch(const UniqueFd& socket, uint64_t id, uint32_t events) {
  if (!epoll_.valid()) {
    epoll_ = UniqueFd(epoll_create1(EPOLL_CLOEXEC));
    if (epoll_.valid()) on_descriptor_(epoll_.get());
  }
  epoll_event event = {.events = events, .data = {.u64 = id}};
  return epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket.get(), &event) == 0;
}

bool Neighbors::Listen(const NearOffer::Id& id) {
  const std::lock_guard lock(mutex_);
  listener_ = shm::Listen(id);
  // By edges, so that a caller for whom there is no descriptor does not keep this end awake.
  return listener_.valid() && Watch(listener_, kListenerId, EPOLLIN | EPOLLET);
}

// Requires the lock. Null if the system refuses.
Neighbors::Entry* Neighbors::Add(UniqueFd socket) {
  Entry* entry = entries_.New(std::move(socket), budget_);
  const uint64_t id = ObjectPool<Entry>::IdOf(entry);
  entry->route = PackRoute(NearAddress{.id = id});
  if (Watch(entry->socket(), id, EPOLLIN)) return entry;
  entries_.Delete(entry);
  return nullptr;
}

void Neighbors::Remove(Entry& entry) {
  if (entry.is_hot) std::erase(hot_, &entry);
  if (entry.offer) servers_.erase(*entry.offer);
  const std::lock_guard lock(mutex_);
  // Closing would do neither while a process that is being spawned has a copy of the socket.
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, entry.socket().get(), nullptr);
  shutdown(entry.socket().get(), SHUT_RDWR);
  entries_.Delete(&entry);
}

void Neighbors::Heat(Entry& entry) {
  entry.is_hot = true;
  entry.reader().StopAwaiting();
  hot_.push_back(&entry);
}

NearPaths::Outcome Neighbors::Connect(const NearOffer::Id& id, const std::string& own_address,
                                      const std::string& server_address) {
  if (const auto known = servers_.find(id); known != servers_.end()) return {known->second->route};
  const std::lock_guard lock(mutex_);
  Connection connection = shm::Connect(id);
  if (!connection.socket.valid()) return {.why_not = connection.why_not};
  Entry* entry = Add(std::move(connection.socket));
  if (entry == nullptr) return {.why_not = "the system refused to watch a Unix socket"};

  // An empty ring is zeros, and no mark may be zero.
  Introduction introduction = {.secret = RandomNumber() >> 1 | 1};
  own_address.copy(introduction.address.data(), introduction.address.size() - 1);
  const UniqueFd file = Segment::NewFile();
  const bool has_memory = entry->Open(file, introduction.secret, /*is_server=*/false);
  if (!has_memory || !SendIntroduction(entry->socket(), introduction, file)) {
    epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, entry->socket().get(), nullptr);
    entries_.Delete(entry);
    return {.why_not = has_memory ? "the server declined it" : "the system refused shared memory"};
  }
  entry->address = server_address;
  entry->offer = id;
  servers_.emplace(id, entry);
  NoteUse(*entry);
  return {entry->route};
}

bool Neighbors::TakeEvents() {
  std::array<epoll_event, kEventsAtOnce> events;
  const int count = std::max(epoll_wait(epoll_.get(), events.data(), events.size(), 0), 0);
  has_more_events_ = count == kEventsAtOnce;
  has_callers_ |= callers_must_wait_;
  for (const epoll_event& event : std::span(events).first(count)) {
    if (event.data.u64 == kListenerId) {
      has_callers_ = true;
    } else if (Entry* entry = entries_.Find(event.data.u64)) {
      entry->is_open() ? OnReadable(*entry) : ReadIntroduction(*entry);
    }
  }
  if (has_callers_) AcceptCallers();
  return has_leavers_ && CloseLeavers();
}

void Neighbors::AcceptCallers() {
  for (int i = 0; i < kEventsAtOnce && has_callers_; ++i) {
    std::unique_lock lock(mutex_);
    std::optional<Connection> caller = AcceptCaller(listener_, callers_must_wait_);
    has_callers_ = caller.has_value();
    Entry* entry = caller && caller->socket.valid() ? Add(std::move(caller->socket)) : nullptr;
    lock.unlock();
    if (entry != nullptr) ReadIntroduction(*entry);
  }
}

void Neighbors::ReadIntroduction(Entry& entry) {
  Introduction introduction;
  std::unique_lock lock(mutex_);
  std::optional<UniqueFd> file = ReceiveIntroduction(entry.socket(), introduction);
  if (!file) return;
  const bool is_open = entry.Open(*file, introduction.secret, /*is_server=*/true);
  file.reset();
  lock.unlock();

  introduction.address.back() = '\0';
  const absl::StatusOr<HostPort> address = ParseHostPort(introduction.address.data());
  if (!is_open || !address.ok() || !IsOwnAddress(FormatHostPort(*address))) return Remove(entry);
  entry.address = FormatHostPort(*address);
  NoteUse(entry);
}

void Neighbors::OnReadable(Entry& entry) {
  NoteUse(entry);
  if (!AnswerDoorbell(entry.socket())) entry.has_hung_up = has_leavers_ = true;
}

bool Neighbors::CloseLeavers() {
  std::vector<Entry*> done;
  has_leavers_ = false;
  for (Entry* entry : hot_) {
    if (!entry->has_hung_up) continue;
    if (entry->left_to_read != 0 && entry->reader().HasDatagram()) {
      has_leavers_ = true;
    } else {
      done.push_back(entry);
    }
  }
  for (Entry* entry : done) Remove(*entry);
  return !done.empty();
}

void Neighbors::ParkIdle() {
  if (hot_.size() <= kAlwaysHot) return;
  std::erase_if(hot_, [](Entry* entry) {
    if (std::exchange(entry->was_used, false) || entry->has_hung_up) return false;
    entry->is_hot = !entry->AskToBeWoken();
    return !entry->is_hot;
  });
}

bool Neighbors::PrepareToSleep() {
  return !has_callers_ && !has_leavers_ && std::ranges::all_of(hot_, &Entry::AskToBeWoken);
}

void Neighbors::OnAwake() {
  for (Entry* entry : hot_) entry->reader().StopAwaiting();
}

}  // namespace flit::internal::shm
