#include "flit/transport/udp/name_cache.h"

#include <algorithm>
#include <atomic>

#include "flit/base/thread.h"

namespace flit::internal {
namespace {

constexpr Duration kAnswerLifetime = std::chrono::seconds(2);
constexpr Duration kFailureLifetime = std::chrono::milliseconds(500);
// An answer waits this long to be collected, so that even a caller that seldom asks gets one.
constexpr Duration kUncollectedLifetime = std::chrono::minutes(1);
constexpr int kMaxThreads = 16;

}  // namespace

struct NameCache::Lookup {
  absl::StatusOr<HostAddresses> answer;
  std::atomic<bool> done = false;
};

std::optional<absl::StatusOr<HostAddresses>> NameCache::Find(const std::string& host, Instant now) {
  const auto found = entries_.find(host);
  if (found == entries_.end() || (found->second.delivered && now >= found->second.expiry)) {
    if (absl::Status started = Start(host, now); !started.ok()) return started;
    return std::nullopt;
  }
  Entry& entry = found->second;
  if (!entry.lookup->done.load(std::memory_order_acquire)) return std::nullopt;
  if (!entry.delivered) {
    entry.delivered = true;
    entry.expiry = now + (entry.lookup->answer.ok() ? kAnswerLifetime : kFailureLifetime);
  }
  return entry.lookup->answer;
}

absl::Status NameCache::Start(const std::string& host, Instant now) {
  const auto running = [](const auto& item) { return !item.second.lookup->done.load(); };
  std::erase_if(entries_,
                [&](const auto& item) { return !running(item) && now >= item.second.expiry; });
  // The caller asks again, and so gets its turn.
  if (std::ranges::count_if(entries_, running) >= kMaxThreads) return absl::OkStatus();

  auto lookup = std::make_shared<Lookup>();
  absl::StatusOr<std::jthread> thread = StartThread("flit-names", [lookup, host] {
    lookup->answer = LookUpHost(host);
    lookup->done.store(true, std::memory_order_release);
  });
  if (!thread.ok()) return thread.status();
  thread->detach();
  entries_[host] = {.lookup = std::move(lookup), .expiry = now + kUncollectedLifetime};
  return absl::OkStatus();
}

}  // namespace flit::internal
