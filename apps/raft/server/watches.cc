#include "flit/apps/raft/server/watches.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "flit/apps/support/later.h"

namespace flit::raft {
namespace {

constexpr size_t kMostWatches = 1024;
constexpr size_t kEntriesPerStep = 16'384;  // For all watches together.
constexpr size_t kChangeBytesPerMessage = 64 << 10;
// A watch of quiet keys is told how far it has got, so that it can go on from there with another
// leader, whose log may start later. That happens this often, and at each change of members.
constexpr size_t kReportsPerKeptLog = 32;
constexpr uint64_t kTicksPerReport = 5;

}  // namespace

Task<absl::Status> Watches::Serve(const ServerStream& stream, WatchRequest request) {
  if (watches_.size() == kMostWatches)
    co_return absl::ResourceExhaustedError(
        absl::StrCat("a cluster serves at most ", kMostWatches, " watches"));
  const Index start = request.after == WatchRequest::kNow ? machine_.applied() : request.after;
  if (start > machine_.applied())
    co_return absl::OutOfRangeError(
        absl::StrCat("the cluster has reached only index ", machine_.applied()));
  const auto place = watches_.insert(watches_.end(), {stream, start});
  const absl::Cleanup forget = [this, place] { watches_.erase(place); };
  Watch& watch = *place;
  const Term term = node_.term();

  std::string message;
  apps::ByteWriter(message).U64(start);
  while (!stream.ended() && node_.role() == Role::kLeader && node_.term() == term) {
    if (watch.reached < node_.log().base().index) {
      co_return absl::OutOfRangeError(absl::StrCat("the log no longer has the changes after index ",
                                                   watch.reached, "; list the keys again"));
    }
    if (message.empty()) message = NextMessage(watch, request.prefix);
    if (!message.empty()) {
      if (!co_await stream.WriteAsync(std::exchange(message, {}))) break;
    }
    if (watch.reached < machine_.applied()) step_soon_();
    const apps::Later<bool> turn;
    watch.wake = turn.Callback();
    co_await turn;
  }
  co_return absl::UnavailableError("it no longer leads");
}

std::string Watches::NextMessage(Watch& watch, std::string_view prefix) const {
  std::string message;
  apps::ByteWriter writer(message);
  const Index until =
      std::min(machine_.applied(), watch.reached + kEntriesPerStep / watches_.size());
  while (watch.reached < until && message.size() < kChangeBytesPerMessage) {
    const Entry& entry = node_.log()[++watch.reached];
    watch.unreported_bytes += Log::BytesOf(entry);
    watch.must_report |= entry.command.starts_with(kRosterVerb) ||
                         watch.unreported_bytes > kept_bytes_ / kReportsPerKeptLog;
    if (!machine_.Changed(watch.reached)) continue;
    const std::optional<Command> command = ParseCommand(entry.command);
    if (command && command->key.starts_with(prefix))
      Write(writer,
            Change{watch.reached, command->verb == Verb::kDelete, command->key, command->value});
  }
  if (!std::exchange(watch.must_report, false) && message.empty()) return {};
  watch.unreported_bytes = 0;
  writer.U64(watch.reached);
  return message;
}

// A watch that is woken may end, and leave the list.
template <typename Condition>
void Watches::WakeIf(Condition condition) {
  for (auto next = watches_.begin(); next != watches_.end();) {
    Watch& watch = *next++;
    if (watch.wake && condition(watch)) std::exchange(watch.wake, nullptr)(true);
  }
}

void Watches::Advance() {
  WakeIf([this](const Watch& watch) {
    return watch.reached < machine_.applied() || node_.role() != Role::kLeader;
  });
}

void Watches::Tick() {
  const bool reports = ++ticks_ % kTicksPerReport == 0;
  WakeIf([reports](Watch& watch) {
    watch.must_report |= reports && watch.unreported_bytes != 0;
    return watch.must_report || watch.stream.ended();
  });
}

void Watches::EndAll() {
  for (const Watch& watch : watches_) watch.stream.Finish(absl::UnavailableError("it is stopping"));
  WakeIf([](const Watch&) { return true; });
}

Index Watches::wanted_after() const {
  Index least = UINT64_MAX;
  for (const Watch& watch : watches_) {
    if (watch.reached >= node_.log().base().index) least = std::min(least, watch.reached);
  }
  return least;
}

}  // namespace flit::raft
