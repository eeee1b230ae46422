#include "flit/tests/raft/sim_files.h"

#include <algorithm>
#include <deque>
#include <utility>

namespace flit::testing {

class SimFiles::File final : public raft::File {
 public:
  File(SimFiles& owner, std::shared_ptr<Contents> contents)
      : owner_(owner), contents_(std::move(contents)) {}

  absl::Status Write(uint64_t offset, std::string_view bytes) override {
    if (absl::Status status = owner_.Step(); !status.ok()) return status;
    std::string& cached = contents_->cached;
    cached.resize(std::max(cached.size(), offset + bytes.size()));
    cached.replace(offset, bytes.size(), bytes);
    return absl::OkStatus();
  }

  absl::Status Sync() override {
    ++owner_.syncs;
    absl::Status status = owner_.Step();
    // A disk that ignores syncs still writes back now and then. If it never did, its node would
    // come back empty, and so do no harm.
    const bool written = !owner_.ignores_syncs || owner_.syncs % 32 == 8;
    if (status.ok() && written) contents_->durable = contents_->cached;
    return status;
  }

 private:
  SimFiles& owner_;
  const std::shared_ptr<Contents> contents_;
};

class SimFiles::Directory final : public raft::Directory {
 public:
  explicit Directory(SimFiles& owner) : owner_(owner) {}

  absl::StatusOr<std::optional<std::string>> Read(const std::string& name) override {
    if (!owner_.files.contains(name)) return std::nullopt;
    return owner_.files[name]->cached;
  }

  absl::StatusOr<std::unique_ptr<raft::File>> Create(const std::string& name) override {
    if (absl::Status status = owner_.Step(); !status.ok()) return status;
    return std::make_unique<File>(owner_, owner_.files[name] = std::make_shared<Contents>());
  }

  absl::StatusOr<std::unique_ptr<raft::File>> Reopen(const std::string& name) override {
    owner_.durable_files_ = owner_.files;
    return std::make_unique<File>(owner_, owner_.files.at(name));
  }

  absl::StatusOr<uint64_t> Fingerprint(const std::string& /*name*/) override {
    return owner_.fingerprint;
  }

  absl::Status Rename(const std::string& from, const std::string& to) override {
    if (absl::Status status = owner_.Step(); !status.ok()) return status;
    owner_.files[to] = owner_.files.at(from);
    owner_.files.erase(from);
    if (absl::Status status = owner_.Step(); !status.ok()) return status;
    if (owner_.ignores_syncs) owner_.files[to]->durable = owner_.files[to]->cached;
    owner_.durable_files_ = owner_.files;
    return absl::OkStatus();
  }

  void Remove(const std::string& name) override { owner_.files.erase(name); }
  bool outlasts_power() const override { return true; }

 private:
  SimFiles& owner_;
};

class SimFiles::Background final : public apps::Background {
 public:
  Background(SimFiles& owner, Endpoint& endpoint, Dice& dice, Duration slowest)
      : owner_(owner), endpoint_(endpoint), dice_(dice), slowest_(slowest) {
    owner_.backgrounds_.push_back(this);
  }
  ~Background() override { std::erase(owner_.backgrounds_, this); }

  void Run(Function<void()> work, Function<void()> then) override {
    jobs_.emplace_back(std::move(work), std::move(then));
    if (jobs_.size() == 1) Start();
  }

  void Work() {
    if (!jobs_.empty()) jobs_.front().first();
  }

 private:
  bool stalled() const {
    return owner_.backgrounds_.front() == this ? owner_.log_stalled : owner_.snapshots_stalled;
  }

  void Start() { FinishAfter(owner_.delay + dice_.Time(slowest_)); }

  void FinishAfter(Duration time) {
    endpoint_.RunAfter(time, [this] {
      if (stalled()) return FinishAfter(std::chrono::milliseconds(20));
      Work();
      jobs_.front().second();
      jobs_.pop_front();
      if (!jobs_.empty()) Start();
    });
  }

  SimFiles& owner_;
  Endpoint& endpoint_;
  Dice& dice_;
  const Duration slowest_;
  std::deque<std::pair<Function<void()>, Function<void()>>> jobs_;
};

std::unique_ptr<raft::Directory> SimFiles::Open() { return std::make_unique<Directory>(*this); }

std::unique_ptr<apps::Background> SimFiles::NewBackground(Endpoint& endpoint, Dice& dice,
                                                          Duration slowest) {
  return std::make_unique<Background>(*this, endpoint, dice, slowest);
}

absl::Status SimFiles::Step() {
  if (steps_left == 0) return absl::ResourceExhaustedError("no space left on device");
  --steps_left;
  return absl::OkStatus();
}

void SimFiles::Interrupt(Dice& dice) {
  for (Background* const background : backgrounds_) {
    steps_left = dice.Scale(20) - 1;
    background->Work();
  }
  steps_left = UINT64_MAX;
}

void SimFiles::CutPower(Dice& dice) {
  if (dice.Chance(0.5)) files = durable_files_;
  durable_files_ = files;
  for (const auto& [name, contents] : files) {
    auto& [cached, durable] = *contents;
    // A node would notice torn sectors and stop voting, so the most harmful such disk loses its
    // whole cache.
    if (ignores_syncs) cached = durable;
    const double kept = dice.OneOf({0.0, 0.5, 0.9});
    const auto unit = dice.OneOf<size_t>({16, 512});
    durable.resize(durable.size() + dice.Below(cached.size() - durable.size() + 1));
    for (size_t offset = 0; offset < durable.size(); offset += unit) {
      const size_t length = std::min(unit, durable.size() - offset);
      if (dice.Chance(kept)) durable.replace(offset, length, cached, offset, length);
    }
    cached = durable;
  }
}

void SimFiles::Wipe() {
  files.clear();
  durable_files_.clear();
}

size_t SimFiles::bytes() const {
  size_t total = 0;
  for (const auto& [name, contents] : files) total += contents->cached.size();
  return total;
}

}  // namespace flit::testing
