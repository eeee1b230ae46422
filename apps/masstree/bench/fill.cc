#include "flit/apps/masstree/bench/fill.h"

#include <algorithm>
#include <string>

#include "flit/apps/cli/progress.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/masstree/bench/dataset.h"
#include "flit/apps/support/later.h"

namespace flit::masstree::bench {
namespace {

constexpr uint64_t kWindow = 64;

absl::Status CheckHoldsNoData(Endpoint& endpoint, Client& client) {
  bool ours = true;
  const auto read = [&](std::span<const Pair> pairs) {
    ours = std::ranges::all_of(pairs, [](Pair pair) { return IsValueOf(pair.key, pair.value); });
    return ours && !apps::StopRequested();
  };
  const auto status = apps::Block<absl::Status>(
      endpoint, [&](auto done) { client.Scan({}, read, std::move(done)); });
  if (!status.ok() || ours) return status;
  return absl::FailedPreconditionError(
      "the store holds data that bench did not write; bench needs a server of its own");
}

}  // namespace

absl::Status Fill(Endpoint& endpoint, Client& client, uint64_t keys, size_t value_size) {
  absl::Status status = CheckHoldsNoData(endpoint, client);
  apps::Progress progress("storing keys");
  std::string value;
  uint64_t sent = 0;
  uint64_t answered = 0;
  for (;; endpoint.RunOnce()) {
    if (apps::StopRequested()) status.Update(absl::CancelledError("interrupted"));
    for (; status.ok() && sent < std::min(keys, answered + kWindow); ++sent) {
      const Word key = KeyOf(sent);
      MakeValue(key.text(), 0, value_size, value);
      client.Put(key.text(), value, [&](const absl::StatusOr<bool>& existed) {
        ++answered;
        status.Update(existed.status());
      });
    }
    if (answered == sent) return status;
    progress.Show(static_cast<double>(answered) / static_cast<double>(keys), "");
  }
}

}  // namespace flit::masstree::bench
