#include "flit/apps/masstree/cli/put_all.h"

#include <algorithm>

#include "flit/apps/cli/progress.h"
#include "flit/apps/cli/stop_signal.h"

namespace flit::masstree::cli {
namespace {

constexpr size_t kWindow = 256;
// Large values would otherwise spend their timeout waiting for each other.
constexpr size_t kWindowBytes = size_t{1} << 20;

size_t BytesOf(const Pair& pair) { return pair.key.size() + pair.value.size(); }

}  // namespace

PutOutcome PutAll(Endpoint& endpoint, Client& client, std::span<const Pair> pairs) {
  PutOutcome outcome = {.reached = pairs.size()};
  size_t started = 0;
  size_t finished = 0;
  size_t bytes_in_flight = 0;
  const auto finish = [&](size_t index, const absl::StatusOr<bool>& existed) {
    ++finished;
    bytes_in_flight -= BytesOf(pairs[index]);
    if (existed.ok()) {
      ++outcome.stored;
      outcome.replaced += *existed ? 1 : 0;
    } else {
      outcome.status.Update(existed.status());
      outcome.reached = std::min(outcome.reached, index);
    }
  };

  apps::Progress progress("load");
  while (finished < pairs.size()) {
    if (apps::StopRequested() && started < pairs.size()) {
      outcome.status.Update(absl::CancelledError("interrupted"));
    }
    while (outcome.status.ok() && started < pairs.size() && started - finished < kWindow &&
           bytes_in_flight < kWindowBytes) {
      const size_t index = started++;
      bytes_in_flight += BytesOf(pairs[index]);
      client.Put(pairs[index].key, pairs[index].value,
                 [&finish, index](const absl::StatusOr<bool>& existed) { finish(index, existed); });
    }
    if (finished == started) break;
    endpoint.RunOnce();
    progress.Show(static_cast<double>(finished) / static_cast<double>(pairs.size()), "");
  }
  outcome.reached = std::min(outcome.reached, started);
  return outcome;
}

}  // namespace flit::masstree::cli
