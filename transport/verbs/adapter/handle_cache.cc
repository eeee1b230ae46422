#include "flit/transport/verbs/adapter/handle_cache.h"

#include <algorithm>
#include <utility>

#include "flit/base/thread.h"

namespace flit::internal::verbs {
namespace {

constexpr size_t kMostOrders = 1024;
constexpr Duration kFailureLifetime = std::chrono::milliseconds(100);
constexpr Duration kRecent = std::chrono::seconds(10);

}  // namespace

absl::StatusOr<std::unique_ptr<HandleCache>> HandleCache::Start(
    std::shared_ptr<const Device> device, size_t capacity) {
  std::unique_ptr<HandleCache> cache(new HandleCache(std::move(device), capacity));
  for (std::jthread& maker : cache->makers_) {
    const bool last = &maker == &cache->makers_.back();
    absl::StatusOr<std::jthread> thread =
        StartThread("flit-handles", [self = cache.get(), last] { self->MakeHandles(last); });
    if (!thread.ok()) return thread.status();
    maker = *std::move(thread);
  }
  return cache;
}

HandleCache::~HandleCache() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  ordered_.notify_all();
}

absl::StatusOr<SharedHandle> HandleCache::Find(const Host& host,
                                               const std::shared_ptr<WakeSignal>& waiter) {
  const std::lock_guard lock(mutex_);
  if (orders_.size() >= kMostOrders && !entries_.contains(host)) {
    return absl::UnavailableError("too many address handles are being made");
  }
  Entry& entry = entries_[host];
  if (entry.handle != nullptr) return entry.handle;
  if (!entry.failure.ok()) {
    // A failure is kept from when it is first reported, so that even a rare caller hears of it.
    const Instant now = Instant::clock::now();
    entry.retry_at = std::min(entry.retry_at, now + kFailureLifetime);
    if (now < entry.retry_at) return entry.failure;
  }
  Order(host, entry);
  if (waiter != nullptr && std::ranges::count(entry.waiters, waiter) == 0) {
    entry.waiters.push_back(waiter);
  }
  return SharedHandle();
}

void HandleCache::Renew(const Host& host) {
  const std::lock_guard lock(mutex_);
  for (const Host& variant : {host, host.WithEcn()}) {
    const auto found = entries_.find(variant);
    if (found == entries_.end() || found->second.handle == nullptr) continue;
    if (Instant::clock::now() - found->second.made_at >= kRecent) Order(variant, found->second);
  }
}

void HandleCache::Retire(const Host& host) {
  Graveyard graveyard;
  const std::lock_guard lock(mutex_);
  if (const auto found = entries_.find(host); found != entries_.end()) {
    Bury(found->second, graveyard);
  }
}

void HandleCache::RetireAll() {
  Graveyard graveyard;
  const std::lock_guard lock(mutex_);
  ++path_changes_;
  for (auto& [host, entry] : entries_) {
    Bury(entry, graveyard);
    entry.failure = absl::OkStatus();
  }
}

size_t HandleCache::size() {
  const std::lock_guard lock(mutex_);
  return entries_.size();
}

void HandleCache::Order(const Host& host, Entry& entry) {
  if (std::exchange(entry.making, true)) return;
  entry.failure = absl::OkStatus();
  (entry.has_failed ? retries_ : orders_).push_back(host);
  ordered_.notify_all();
}

void HandleCache::MakeHandles(bool takes_retries) {
  for (;;) {
    Graveyard graveyard;
    std::unique_lock lock(mutex_);
    ordered_.wait(lock, [&] {
      return stopping_ || !orders_.empty() || (takes_retries && !retries_.empty());
    });
    if (stopping_) return;
    std::deque<Host>& queue = orders_.empty() ? retries_ : orders_;
    const Host host = queue.front();
    queue.pop_front();
    const uint64_t path_changes = path_changes_;

    lock.unlock();
    absl::StatusOr<Owned<ibv_ah>> made = device_->CreateHandle(host);
    lock.lock();

    if (path_changes != path_changes_) {
      queue.push_back(host);
      continue;
    }
    Deliver(host, std::move(made), graveyard);
    if (entries_.size() > capacity_) EvictOldest(graveyard);
  }
}

void HandleCache::Deliver(const Host& host, absl::StatusOr<Owned<ibv_ah>> made,
                          Graveyard& graveyard) {
  Entry& entry = entries_[host];
  entry.making = false;
  entry.has_failed = !made.ok();
  entry.made_at = Instant::clock::now();
  if (made.ok()) {
    Bury(entry, graveyard);
    entry.handle = std::make_shared<AddressHandle>(device_, host, *std::move(made));
  } else if (entry.handle == nullptr) {
    entry.failure = made.status();
    entry.retry_at = kNever;
  }
  for (const auto& waiter : std::exchange(entry.waiters, {})) waiter->Raise();
}

// Evicts many at once, since each eviction makes every endpoint scan its own handles. The cache
// cannot see use, so a busy host may lose its handle; its packets then wait for a new one.
void HandleCache::EvictOldest(Graveyard& graveyard) {
  std::vector<std::pair<Instant, Host>> idle;
  for (const auto& [host, entry] : entries_) {
    if (!entry.making) idle.emplace_back(entry.made_at, host);
  }
  std::ranges::sort(idle, {}, [](const auto& item) { return item.first; });
  idle.resize(std::min(idle.size(), capacity_ / 8 + 1));
  for (const auto& [made_at, host] : idle) {
    Bury(entries_[host], graveyard);
    entries_.erase(host);
  }
}

void HandleCache::Bury(Entry& entry, Graveyard& graveyard) {
  if (entry.handle == nullptr) return;
  entry.handle->retired.store(true, std::memory_order_relaxed);
  generation_.fetch_add(1, std::memory_order_release);
  graveyard.push_back(std::move(entry.handle));
}

}  // namespace flit::internal::verbs
