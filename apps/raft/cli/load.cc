#include "flit/apps/raft/cli/load.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/cli/progress.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/support/errors.h"

namespace flit::raft::cli {
namespace {

constexpr std::string_view kKeyPrefix = "~bench/";
constexpr size_t kRememberedKeys = 1000;

Instant Now() { return Instant::clock::now(); }

}  // namespace

absl::Status Workload::Check() const {
  const size_t least = kKeyPrefix.size() + absl::StrCat(keys - 1).size();
  if (key_size >= least) return absl::OkStatus();
  return apps::UsageError(absl::StrCat("--key-size must be at least ", least, " for ", keys,
                                       " keys that start with ", std::string(kKeyPrefix)));
}

Load::Load(const Workload& workload, Client& client, std::function<void()> poll)
    : workload_(workload),
      client_(client),
      poll_(std::move(poll)),
      key_(kKeyPrefix),
      value_(workload.value_size, 'v') {
  key_.resize(workload.key_size);
}

absl::Status Load::Begin() {
  Put(0, [this](const absl::Status& status) { status_ = status; });
  while (under_way_ > 0) poll_();
  puts_ = 0;
  return status_;
}

apps::FractionDone Load::FractionDone() const {
  if (workload_.count == 0) return apps::Lasting(workload_.duration);
  return [this] { return static_cast<double>(started_) / static_cast<double>(workload_.count); };
}

absl::Status Load::RunAll() {
  apps::Progress progress("bench");
  const apps::FractionDone done = FractionDone();
  Run(workload_.count == 0 ? workload_.duration : kForever, [&] {
    poll_();
    progress.Show(done(), "");
  });
  return apps::StopRequested() ? absl::CancelledError("interrupted") : status_;
}

absl::StatusOr<double> Load::RunSlice(Duration length) {
  std::vector<double> times;
  slice_times_ = &times;
  Run(length, poll_);
  slice_times_ = nullptr;
  if (!status_.ok()) return status_;
  return apps::Median(std::move(times));
}

void Load::Run(Duration length, const std::function<void()>& wait) {
  const Instant start = Now();
  end_ = length < kNever - start ? start + length : kNever;
  for (uint64_t i = 0; i < workload_.window; ++i) StartOne(start);
  while (under_way_ > 0) wait();
  elapsed_ += Now() - start;
}

void Load::StartOne(Instant now) {
  const bool counted_out = workload_.count != 0 && started_ == workload_.count;
  if (now >= end_ || counted_out || !status_.ok() || apps::StopRequested()) return;
  ++started_;
  const auto done = [this, now](const absl::Status& status) { Finish(now, status); };
  if (std::bernoulli_distribution(workload_.reads)(random_)) {
    Get(written_[random_() % written_.size()], done);
  } else {
    Put(random_() % workload_.keys, done);
  }
}

void Load::Finish(Instant start, const absl::Status& status) {
  if (!status.ok()) {
    ++failed_;
    return status_.Update(status);
  }
  const Duration time = Now() - start;
  times_.Record(time);
  if (slice_times_ != nullptr) slice_times_->push_back(apps::Microseconds(time));
  StartOne(Now());
}

void Load::Put(uint64_t number, Client::Done done) {
  ++under_way_;
  client_.Put(KeyOf(number), ValueOf(number),
              [this, number, done = std::move(done)](const absl::Status& status) mutable {
                --under_way_;
                if (status.ok()) {
                  if (written_.size() < kRememberedKeys)
                    written_.push_back(number);
                  else
                    written_[puts_ % kRememberedKeys] = number;
                  ++puts_;
                }
                done(status);
              });
}

void Load::Get(uint64_t number, Client::Done done) {
  ++under_way_;
  client_.Get(KeyOf(number), [this, number, done = std::move(done)](
                                 const absl::StatusOr<std::string>& value) mutable {
    --under_way_;
    if (!value.ok() && !absl::IsNotFound(value.status())) return done(value.status());
    if (value.ok() && *value == ValueOf(number)) return done(absl::OkStatus());
    done(absl::DataLossError(
        absl::StrCat("'", std::string(KeyOf(number)), "' does not hold what was written")));
  });
}

absl::Status Load::ReadBack() {
  for (size_t read = 0; under_way_ > 0 || (status_.ok() && read < written_.size());) {
    if (status_.ok() && read < written_.size() && under_way_ < kLanes) {
      Get(written_[read++], [this](const absl::Status& status) { status_.Update(status); });
    } else {
      poll_();
    }
  }
  return status_;
}

void Load::Describe(apps::Report& report) const {
  apps::Describe(times_, "", report);
  report.Set("failed", failed_);
  const double seconds = std::chrono::duration<double>(elapsed_).count();
  report.Set("puts_per_s", static_cast<double>(puts_) / seconds);
  if (workload_.reads > 0) {
    report.Set("gets_per_s", static_cast<double>(times_.count() - puts_) / seconds);
  }
}

std::string Load::SampleRequest() {
  return Encode({.verb = Verb::kPut, .key = KeyOf(0), .value = ValueOf(0)});
}

std::string_view Load::KeyOf(uint64_t number) {
  for (size_t at = key_.size(); at-- > kKeyPrefix.size(); number /= 10) {
    key_[at] = static_cast<char>('0' + number % 10);
  }
  return key_;
}

std::string_view Load::ValueOf(uint64_t number) {
  std::memcpy(value_.data(), &number, std::min(sizeof(number), value_.size()));
  return value_;
}

}  // namespace flit::raft::cli
