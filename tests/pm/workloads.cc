#include "flit/tests/pm/workloads.h"

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "flit/apps/pm/log.h"

namespace flit::testing {
namespace {

// Write n stores n in each word that it covers. Word 0 is the commit pointer: every write up to
// that number is durable.
class WordWorkload final : public Workload {
 public:
  WordWorkload(Dice& dice, uint64_t size, pm::FlushType drains)
      : dice_(dice), drains_(drains), recovered_(size / 8) {}

  bool Recover(pm::Region region) override {
    region_ = std::move(region);
    std::vector<uint64_t> words(recovered_.size());
    if (!region_->Read(0, std::as_writable_bytes(std::span(words))).ok()) return false;
    std::vector<uint64_t> least = recovered_;
    for (const auto& [number, write] : writes_) {
      if (number > std::max(drained_, words[0])) break;
      std::fill_n(&least[write.offset], write.length, number);
    }
    if (words[0] < pointed_)
      violation = absl::StrCat("the pointer went back from ", pointed_, " to ", words[0]);
    for (uint64_t word = 1; word < words.size(); ++word) {
      const auto write = writes_.find(words[word]);
      const bool later =
          words[word] > least[word] && write != writes_.end() && write->second.Contains({word, 1});
      if (words[word] == least[word] || later) continue;
      violation = absl::StrCat("word ", word, " holds write ", words[word], ", not ", least[word]);
    }
    // What a new writer has seen stays, acknowledged or not.
    recovered_ = words;
    pointed_ = words[0];
    writes_.clear();
    return true;
  }

  void Step() override {
    for (uint64_t count = 1 + dice_.Below(3); count > 0; --count) {
      const uint64_t length = dice_.Scale(recovered_.size() / 2);
      const pm::Range words = {1 + dice_.Below(recovered_.size() - length), length};
      writes_[++latest_] = words;
      const std::vector<uint64_t> data(length, latest_);
      region_->Write(words.offset * 8, std::as_bytes(std::span(data))).IgnoreError();
    }
    if (dice_.Chance(0.3)) return;
    Drain(drained_);
    if (dice_.Chance(0.5)) return;
    region_->AtomicWrite(0, latest_).IgnoreError();
    Drain(pointed_);
  }

  pm::Region* region() override { return region_ ? &*region_ : nullptr; }
  void Drop() override { region_.reset(); }

 private:
  void Drain(uint64_t& promised) {
    ++under_way;
    region_->Drain(drains_, [this, &promised, number = latest_](const absl::Status& status) {
      --under_way;
      if (!status.ok()) return;
      if (number < promised) violation = "drains completed out of order";
      promised = number;
      ++acknowledged;
    });
  }

  Dice& dice_;
  const pm::FlushType drains_;
  std::vector<uint64_t> recovered_;
  std::map<uint64_t, pm::Range> writes_;  // Since then.
  uint64_t latest_ = 0;
  uint64_t drained_ = 0;
  uint64_t pointed_ = 0;
  std::optional<pm::Region> region_;
};

class LogWorkload final : public Workload {
 public:
  explicit LogWorkload(Dice& dice) : dice_(dice) {}

  bool Recover(pm::Region region) override {
    absl::StatusOr<pm::Log> log = pm::Log::Open(std::move(region), {.verify = dice_.Chance(0.5)});
    if (!log.ok()) return Failed(log.status());
    log_ = *std::move(log);
    if (log_->begin() < trimmed_ || log_->begin() > trimming_ || log_->end() < durable_) {
      violation = absl::StrCat("the log runs from ", log_->begin(), " to ", log_->end(),
                               ", but was trimmed to ", trimmed_, " and durable to ", durable_);
    }
    auto expected = records_.find(log_->begin());
    for (uint64_t position = log_->begin(); position < log_->end();) {
      const absl::StatusOr<pm::LogPage> page = log_->Read(position, dice_.Scale(1 << 16));
      if (!page.ok()) return Failed(page.status());
      for (const pm::LogRecord& record : page->records) {
        if (expected == records_.end() || expected->first != record.position ||
            expected->second != record.bytes) {
          violation = absl::StrCat("the record at ", record.position, " is not the one appended");
          return true;
        }
        ++expected;
      }
      position = page->next;
    }
    trimmed_ = trimming_ = log_->begin();
    durable_ = next_ = log_->end();
    std::erase_if(records_, [&](const auto& record) {
      return record.first < trimmed_ || record.first >= next_;
    });
    return true;
  }

  void Step() override {
    for (uint64_t count = dice_.Scale(8); count > 0; --count) {
      std::string record = absl::StrCat(++serial_);
      record.resize(dice_.Scale(log_->capacity() / 8) - 1, static_cast<char>(serial_));
      if (!log_->CheckRoom(record.size()).ok()) return Trim();
      const uint64_t position = std::exchange(next_, next_ + 8 + (record.size() + 7) / 8 * 8);
      records_[position] = record;
      ++under_way;
      log_->Append(record, [this, position, end = next_](const absl::StatusOr<uint64_t>& placed) {
        --under_way;
        if (!placed.ok()) return;
        if (*placed != position || position != durable_)
          violation = "an append completed out of place";
        durable_ = end;
        ++acknowledged;
      });
    }
  }

  pm::Region* region() override { return log_ ? &log_->region() : nullptr; }
  void Drop() override { log_.reset(); }

 private:
  bool Failed(const absl::Status& status) {
    if (absl::IsDataLoss(status) || absl::IsFailedPrecondition(status))
      violation = status.ToString();
    return false;
  }

  void Trim() {
    const auto kept = records_.lower_bound(trimmed_ + dice_.Below(log_->capacity()));
    const uint64_t position = kept == records_.end() ? durable_ : std::min(kept->first, durable_);
    trimming_ = std::max(trimming_, position);
    ++under_way;
    log_->Trim(position, [this, position](const absl::Status& status) {
      --under_way;
      if (status.ok()) trimmed_ = std::max(trimmed_, position);
      if (absl::IsInvalidArgument(status)) violation = status.ToString();
    });
  }

  Dice& dice_;
  std::map<uint64_t, std::string> records_;
  uint64_t serial_ = 0;
  uint64_t trimmed_ = 0;
  uint64_t trimming_ = 0;
  uint64_t durable_ = 0;
  uint64_t next_ = 0;
  std::optional<pm::Log> log_;
};

}  // namespace

std::unique_ptr<Workload> NewWordWorkload(Dice& dice, uint64_t size, pm::FlushType drains) {
  return std::make_unique<WordWorkload>(dice, size, drains);
}

std::unique_ptr<Workload> NewLogWorkload(Dice& dice) { return std::make_unique<LogWorkload>(dice); }

}  // namespace flit::testing
