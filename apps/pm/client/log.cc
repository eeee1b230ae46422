// The public methods of Log, which LogState implements.

#include "flit/apps/pm/log.h"

#include <utility>

#include "flit/apps/pm/client/log_state.h"
#include "flit/apps/support/later.h"

namespace flit::pm {

absl::StatusOr<Log> Log::Open(Region region, const LogOptions& options) {
  return apps::Block<absl::StatusOr<Log>>(
      region.state_->endpoint, [&](auto done) { Open(std::move(region), options, done); });
}

void Log::Open(Region region, const LogOptions& options, Function<void(absl::StatusOr<Log>)> done) {
  const std::shared_ptr<internal::RegionState> opened = region.state_;
  const auto state = std::make_shared<internal::LogState>(std::move(region), opened, options);
  opened->Deliver(state->Recover(), std::move(done));
}

Log& Log::operator=(Log&& other) noexcept {
  Log replaced(std::move(other));
  state_.swap(replaced.state_);
  return *this;
}

Log::~Log() {
  if (state_ != nullptr) state_->Close();
}

absl::StatusOr<uint64_t> Log::Append(std::string_view record) {
  return apps::Block<absl::StatusOr<uint64_t>>(state_->endpoint(),
                                               [&](auto done) { Append(record, done); });
}

void Log::Append(std::string_view record, Function<void(absl::StatusOr<uint64_t>)> done) {
  state_->Append(record, std::move(done));
}

absl::Status Log::CheckRoom(size_t record_bytes) const { return state_->CheckRoom(record_bytes); }

absl::StatusOr<LogPage> Log::Read(uint64_t position, size_t max_bytes) {
  return state_->endpoint().RunUntilDone(state_->Read(position, max_bytes));
}

void Log::Read(uint64_t position, size_t max_bytes, Function<void(absl::StatusOr<LogPage>)> done) {
  state_->region_state().Deliver(state_->Read(position, max_bytes), std::move(done));
}

absl::Status Log::Trim(uint64_t position) {
  return state_->endpoint().RunUntilDone(state_->Trim(position));
}

void Log::Trim(uint64_t position, Region::Done done) {
  state_->region_state().Deliver(state_->Trim(position), std::move(done));
}

uint64_t Log::begin() const { return state_->header().head; }
uint64_t Log::end() const { return state_->header().tail; }
uint64_t Log::capacity() const { return state_->header().capacity; }
Region& Log::region() { return state_->region(); }

}  // namespace flit::pm
