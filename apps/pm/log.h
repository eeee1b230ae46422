// A durable log of records in a remote region. docs/services/pm.md shows how to use it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flit/apps/pm/region.h"

namespace flit::pm {

namespace internal {
class LogState;
}

// Later releases may add fields to these structs: initialise them by name.

struct LogOptions {
  // Has the server check the persistent copy of the records before the tail moves over them. On the
  // native path that takes a call, and so more than one round trip.
  bool verify = true;
};

struct LogRecord {
  uint64_t position = 0;
  std::string bytes;
};

struct LogPage {
  std::vector<LogRecord> records;  // Empty only at the log's end.
  uint64_t next = 0;               // Where to read on from.
};

// Records in a ring, over the whole range of a region's handle. After any crash it holds a prefix
// of what was appended, with every record that was acknowledged and not trimmed. Positions only
// grow, though space is reused. Threads, blocking and `done` are as for Region.
class Log {
 public:
  static constexpr size_t kMaxRecordBytes = size_t{16} << 20;

  // A blank region becomes a log at its first append. FAILED_PRECONDITION: it holds something else.
  // DATA_LOSS: the header is damaged.
  static absl::StatusOr<Log> Open(Region region, const LogOptions& options = {});
  static void Open(Region region, const LogOptions& options,
                   Function<void(absl::StatusOr<Log>)> done);

  Log(Log&&) noexcept = default;
  Log& operator=(Log&& other) noexcept;
  // Appends that are under way fail with CANCELLED.
  ~Log();

  // Gives the record's position once it is durable. Appends that wait together are committed
  // together, and complete in order. A record that does not fit is refused, with
  // RESOURCE_EXHAUSTED or past kMaxRecordBytes INVALID_ARGUMENT, and the log goes on. After any
  // other error the record may or may not be there, and the region must be opened anew.
  absl::StatusOr<uint64_t> Append(std::string_view record);
  void Append(std::string_view record, Function<void(absl::StatusOr<uint64_t>)> done);

  // Why an append of this many bytes would be refused now, or OK.
  absl::Status CheckRoom(size_t record_bytes) const;

  // Whole records from `position`: at least one, and more up to about `max_bytes`. It sees what
  // another client has appended since. OUT_OF_RANGE: trimmed, or past the end. DATA_LOSS: no intact
  // record starts there.
  absl::StatusOr<LogPage> Read(uint64_t position, size_t max_bytes = 1 << 20);
  void Read(uint64_t position, size_t max_bytes, Function<void(absl::StatusOr<LogPage>)> done);

  // Drops every record before `position`, which is a record's or end(), and frees their space.
  absl::Status Trim(uint64_t position);
  void Trim(uint64_t position, Region::Done done);

  // The first record's position, and the one after the last durable record, as last seen.
  uint64_t begin() const;
  uint64_t end() const;
  // A record takes its length, rounded up to a multiple of 8, plus 8.
  uint64_t capacity() const;

  // For its info, statistics, Repair and Close. Writing through it would damage the log.
  Region& region();

 private:
  friend class internal::LogState;

  explicit Log(std::shared_ptr<internal::LogState> state) : state_(std::move(state)) {}

  std::shared_ptr<internal::LogState> state_;
};

}  // namespace flit::pm
