#include "flit/apps/masstree/tree/limbo.h"

#include <utility>

namespace flit::masstree {
namespace {

// A batch is small enough to free between two calls, and large enough to be worth starting an
// epoch.
constexpr size_t kBatchObjects = 128;
constexpr size_t kBatchBytes = size_t{1} << 20;

size_t DestroyAll(const std::vector<Limbo::Garbage>& all) {
  size_t bytes = 0;
  for (const Limbo::Garbage& garbage : all) {
    garbage.destroy(garbage.object);
    bytes += garbage.bytes;
  }
  return bytes;
}

}  // namespace

Limbo::~Limbo() {
  for (const Bin& bin : bins_) {
    DestroyAll(bin.fresh);
    for (const Batch& batch : bin.waiting) DestroyAll(batch.garbage);
  }
}

bool Limbo::Add(const EpochPin& pin, Garbage garbage) {
  Bin& bin = bins_[pin.thread_number() % bins_.size()];
  const std::lock_guard lock(bin.mutex);
  bin.fresh.push_back(garbage);
  bin.fresh_bytes += garbage.bytes;
  bin.bytes += garbage.bytes;
  return bin.fresh.size() >= kBatchObjects || bin.fresh_bytes >= kBatchBytes;
}

void Limbo::Collect() {
  for (Bin& bin : bins_) {
    if (bin.bytes > 0) Collect(bin);
  }
}

void Limbo::Collect(Bin& bin) {
  std::vector<Batch> due;
  {
    const std::lock_guard lock(bin.mutex);
    if (!bin.fresh.empty()) {
      bin.waiting.push_back(
          {.epoch = EpochPin::Advance(), .garbage = std::exchange(bin.fresh, {})});
      bin.fresh_bytes = 0;
    }
    const uint64_t oldest = EpochPin::Oldest();
    for (; !bin.waiting.empty() && bin.waiting.front().epoch < oldest; bin.waiting.pop_front()) {
      due.push_back(std::move(bin.waiting.front()));
    }
  }
  for (const Batch& batch : due) bin.bytes -= DestroyAll(batch.garbage);
}

size_t Limbo::bytes() const {
  size_t total = 0;
  for (const Bin& bin : bins_) total += bin.bytes;
  return total;
}

}  // namespace flit::masstree
