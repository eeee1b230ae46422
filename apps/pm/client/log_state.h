// The implementation of Log. log_writing.cc has its appends and trims, and log_reading.cc the rest.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "flit/apps/pm/client/log_format.h"
#include "flit/apps/pm/client/region_state.h"
#include "flit/apps/pm/log.h"

namespace flit::pm::internal {

class LogState : public std::enable_shared_from_this<LogState> {
 public:
  using Appended = Function<void(absl::StatusOr<uint64_t>)>;

  LogState(Region region, std::shared_ptr<RegionState> state, const LogOptions& options);

  Task<absl::StatusOr<Log>> Recover();
  Task<absl::StatusOr<LogPage>> Read(uint64_t position, size_t max_bytes);

  absl::Status CheckRoom(size_t record_bytes) const;
  void Append(std::string_view record, Appended done);
  Task<absl::Status> Trim(uint64_t position);
  void Close();

  Endpoint& endpoint() const { return state_->endpoint; }
  RegionState& region_state() const { return *state_; }
  Region& region() { return region_; }
  const LogHeader& header() const { return header_; }

 private:
  // Appends that are committed together.
  struct Group {
    std::string bytes;
    std::vector<std::pair<uint64_t, Appended>> appends;
  };

  uint64_t base() const { return state_->info.range.offset; }
  // Calls `visit` with the one or two parts of the region that hold `length` bytes from
  // `position`, and how many of those bytes come before each.
  template <typename Visit>
  void ForEachPart(uint64_t position, uint64_t length, Visit visit) const {
    const uint64_t start = position % header_.capacity;
    const uint64_t first = std::min(length, header_.capacity - start);
    visit(Range{base() + kLogHeaderBytes + start, first}, 0);
    if (first < length) visit(Range{base() + kLogHeaderBytes, length - first}, first);
  }

  Task<absl::Status> CheckBlank();
  Task<absl::Status> Refresh();
  Task<absl::StatusOr<std::string>> ReadRing(uint64_t position, uint64_t length);
  absl::Status CheckPosition(uint64_t position) const;

  void PushFormat();
  void CommitSoon();
  void CommitGroup();

  Region region_;
  const std::shared_ptr<RegionState> state_;
  const LogOptions options_;

  bool formatted_ = false;
  LogHeader header_;          // What is known to be durable.
  uint64_t pushed_head_ = 0;  // Of the latest trim.
  uint64_t next_position_ = 0;
  Group waiting_;
  size_t groups_under_way_ = 0;
  bool commit_due_ = false;
};

}  // namespace flit::pm::internal
