#include "flit/apps/masstree/bench/mix.h"

#include <algorithm>
#include <cmath>

namespace flit::masstree::bench {
namespace {

constexpr double kSkew = 0.99;

double WeightOf(uint64_t rank) { return std::pow(static_cast<double>(rank + 1), -kSkew); }

}  // namespace

Mix Mix::Named(std::string_view name) {
  if (name == "paper") return {.scans = 0.01};
  if (name == "a") return {.updates = 0.5, .zipfian = true};
  if (name == "b") return {.updates = 0.05, .zipfian = true};
  if (name == "c") return {.zipfian = true};
  if (name != "e") return {};
  return {.inserts = 0.05,
          .scans = 0.95,
          .scan_length = 100,
          .scan_length_varies = true,
          .zipfian = true};
}

Zipfian::Zipfian(uint64_t count) : count_(count) {
  for (uint64_t rank = 0; rank < count; ++rank) total_weight_ += WeightOf(rank);
  eta_ = (1 - std::pow(2 / static_cast<double>(count), 1 - kSkew)) /
         (1 - (WeightOf(0) + WeightOf(1)) / total_weight_);
}

uint64_t Zipfian::Draw(Random& random) const {
  const double unit = random.Unit();
  if (unit * total_weight_ < WeightOf(0)) return 0;
  if (unit * total_weight_ <= WeightOf(0) + WeightOf(1)) return 1;
  const double share = std::pow(eta_ * unit - eta_ + 1, 1 / (1 - kSkew));
  return std::min(static_cast<uint64_t>(share * static_cast<double>(count_)), count_ - 1);
}

Chooser::Chooser(const Mix& mix, uint64_t keys, uint64_t seed)
    : mix_(mix), keys_(keys), random_(seed) {
  if (mix.zipfian) zipfian_.emplace(keys);
}

Operation Chooser::Next() {
  using Kind = Operation::Kind;
  double lot = random_.Unit();
  if ((lot -= mix_.inserts) < 0) {
    return {.kind = Kind::kInsert, .key = KeyOf(keys_ + random_.Below(Word::kMask - keys_))};
  }
  const uint64_t number = zipfian_ ? zipfian_->Draw(random_) : random_.Below(keys_);
  Operation operation = {.number = number, .key = KeyOf(number)};
  if ((lot -= mix_.updates) < 0) {
    operation.kind = Kind::kUpdate;
  } else if (lot < mix_.scans) {
    operation.kind = Kind::kScan;
    operation.scan_length =
        mix_.scan_length - (mix_.scan_length_varies ? random_.Below(mix_.scan_length) : 0);
  }
  return operation;
}

}  // namespace flit::masstree::bench
