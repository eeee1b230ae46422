#include "flit/apps/masstree/bench/traffic.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "flit/apps/cli/progress.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/harness/comparison.h"
#include "flit/apps/support/bytes.h"

namespace flit::masstree::bench {
namespace {

// Sorts as the eight bytes do.
uint64_t NumberOf(std::string_view key) {
  return __builtin_bswap64(apps::LoadField<uint64_t>(key.data()));
}

}  // namespace

Traffic::Traffic(const Workload& workload, Endpoint& endpoint, std::span<Client> clients)
    : workload_(workload),
      endpoint_(endpoint),
      chooser_(workload.mix, workload.keys, workload.seed),
      slots_(workload.window),
      versions_(workload.only_writer && workload.mix.updates > 0 ? workload.keys : 0) {
  for (size_t i = 0; i < slots_.size(); ++i) slots_[i].client = &clients[i % clients.size()];
  if (workload.mix.scans == 0) return;
  sorted_keys_.resize(workload.keys);
  for (uint64_t i = 0; i < workload.keys; ++i) sorted_keys_[i] = NumberOf(KeyOf(i).text());
  std::ranges::sort(sorted_keys_);
}

absl::Status Traffic::Run(Duration duration) {
  gets_ = puts_ = scans_ = {};
  apps::Progress progress("bench");
  const Instant start = Instant::clock::now();
  end_ = start + duration;
  in_flight_ = slots_.size();
  for (Slot& slot : slots_) Start(slot, start);
  for (uint64_t polls = 1; in_flight_ > 0; ++polls) {
    endpoint_.RunOnce();
    if (apps::StopRequested()) status_.Update(absl::CancelledError("interrupted"));
    if (polls % 1024 != 0) continue;
    progress.Show(apps::Microseconds(slots_[0].started - start) / apps::Microseconds(duration), "");
  }
  elapsed_ = Instant::clock::now() - start;
  return status_;
}

void Traffic::Start(Slot& slot, Instant now) {
  slot.operation = chooser_.Next();
  slot.started = now;
  switch (slot.operation.kind) {
    case Operation::Kind::kGet:
      return StartGet(slot);
    case Operation::Kind::kUpdate:
    case Operation::Kind::kInsert:
      return StartPut(slot);
    case Operation::Kind::kScan:
      return StartScan(slot);
  }
}

void Traffic::StartGet(Slot& slot) {
  using Answer = absl::StatusOr<std::optional<std::string_view>>;
  slot.version = versions_.Known(slot.operation.number);
  slot.client->Get(slot.operation.key.text(), [this, &slot](const Answer& value) {
    if (!value.ok()) {
      status_.Update(value.status());
    } else if (!value->has_value()) {
      Wrong(slot, "a GET found nothing");
    } else if (!IsValueOf(slot.operation.key.text(), **value)) {
      Wrong(slot, "a GET gave a wrong value");
    } else if (slot.version && slot.version == versions_.Known(slot.operation.number) &&
               !IsValueOf(slot.operation.key.text(), **value, slot.version)) {
      Wrong(slot, "a GET gave a stale value");
    }
    Finish(slot, gets_);
  });
}

void Traffic::StartPut(Slot& slot) {
  const auto done = [this, &slot](const absl::StatusOr<bool>& existed) {
    status_.Update(existed.status());
    if (slot.operation.kind == Operation::Kind::kUpdate) {
      versions_.EndUpdate(slot.operation.number);
      if (!existed.value_or(true)) Wrong(slot, "an overwrite found nothing");
    }
    Finish(slot, puts_);
  };
  const Operation& put = slot.operation;
  const bool is_update = put.kind == Operation::Kind::kUpdate;
  MakeValue(put.key.text(), is_update ? versions_.BeginUpdate(put.number) : 0, workload_.value_size,
            value_);
  slot.client->Put(put.key.text(), value_, done);
}

void Traffic::StartScan(Slot& slot) {
  const std::string_view start = slot.operation.key.text();
  slot.least = NumberOf(start);
  slot.expected = std::ranges::lower_bound(sorted_keys_, slot.least) - sorted_keys_.begin();
  slot.pairs = 0;
  slot.client->Scan(
      {.start = std::string(start), .count = slot.operation.scan_length},
      [this, &slot](std::span<const Pair> pairs) { return CheckPage(slot, pairs); },
      [this, &slot](const absl::Status& status) {
        status_.Update(status);
        if (slot.pairs < slot.operation.scan_length && slot.expected < sorted_keys_.size()) {
          Wrong(slot, "a scan ended early");
        }
        Finish(slot, scans_);
      });
}

bool Traffic::CheckPage(Slot& slot, std::span<const Pair> pairs) {
  for (const Pair& pair : pairs) {
    if (!IsValueOf(pair.key, pair.value)) {
      Wrong(slot, "a scan gave a wrong value");
      break;
    }
    const uint64_t key = NumberOf(pair.key);
    const uint64_t expected =
        slot.expected < sorted_keys_.size() ? sorted_keys_[slot.expected] : UINT64_MAX;
    if (key < slot.least) Wrong(slot, "a scan was out of order");
    if (key > expected) Wrong(slot, "a scan missed a key");
    slot.expected += key == expected ? 1 : 0;
    slot.least = key + 1;
  }
  slot.pairs += pairs.size();
  return status_.ok();
}

void Traffic::Finish(Slot& slot, apps::Histogram& times) {
  const Instant now = Instant::clock::now();
  if (status_.ok()) times.Record(now - slot.started);
  if (status_.ok() && now < end_) return Start(slot, now);
  --in_flight_;
}

void Traffic::Wrong(const Slot& slot, std::string_view what) {
  status_.Update(absl::DataLossError(
      absl::StrCat(std::string(what), ", for the key ", std::string(slot.operation.key.text()))));
}

void Traffic::Describe(apps::Report& report) const {
  const auto rate = [&](uint64_t count) {
    return static_cast<double>(count) / std::chrono::duration<double>(elapsed_).count();
  };
  const auto describe = [&](const std::string& name, const apps::Histogram& times) {
    if (times.count() == 0) return;
    report.Set(name + ".per_s", rate(times.count()));
    apps::Describe(times, name + ".", report);
  };
  report.Set("operations_per_s", rate(gets_.count() + puts_.count() + scans_.count()));
  describe("get", gets_);
  describe("put", puts_);
  describe("scan", scans_);
}

}  // namespace flit::masstree::bench
