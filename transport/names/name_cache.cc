#include "flit/transport/names/name_cache.h"

#include <algorithm>

namespace flit::internal {
namespace {

constexpr Duration kAnswerLifetime = std::chrono::seconds(2);
constexpr Duration kFailureLifetime = std::chrono::milliseconds(500);
// A look-up waits this long to be collected, so that even a caller that seldom asks gets an answer.
constexpr Duration kUncollectedLifetime = std::chrono::minutes(1);
constexpr int kMostQueriesAtOnce = 16;

}  // namespace

std::optional<NameAnswer> NameCache::Find(const std::string& host, Instant now) {
  const auto found = entries_.find(host);
  if (found == entries_.end() || found->second.query->inherited() ||
      (found->second.delivered && now >= found->second.expiry)) {
    Start(host, now);
    return std::nullopt;
  }
  Entry& entry = found->second;
  const std::optional<NameAnswer>& answer = entry.query->Poll();
  if (!answer) {
    entry.expiry = now + kUncollectedLifetime;
  } else if (!std::exchange(entry.delivered, true)) {
    entry.expiry = now + (answer->ok() ? kAnswerLifetime : kFailureLifetime);
  }
  return answer;
}

void NameCache::Start(const std::string& host, Instant now) {
  std::erase_if(entries_, [now](const auto& item) {
    return now >= item.second.expiry || item.second.query->inherited();
  });
  // Polling them all lets those that nobody asks about any more end, and so free their places.
  const auto running = [](const auto& item) { return !item.second.query->Poll(); };
  // At the limit, this name gets its turn when the caller asks again.
  if (std::ranges::count_if(entries_, running) >= kMostQueriesAtOnce) return;
  entries_[host] = {std::make_unique<NameQuery>(host, servers_), now + kUncollectedLifetime};
}

}  // namespace flit::internal
