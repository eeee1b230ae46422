// The service's calls, as docs/services/pm-formats.md describes them. Each method's comment gives
// its request and then its reply. Readers ignore bytes after the fields that they know, except in a
// batch.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "flit/apps/pm/protocol/operation.h"
#include "flit/apps/pm/protocol/stamp.h"
#include "flit/apps/support/bytes.h"
#include "flit/base/copy_bytes.h"
#include "flit/rpc/call.h"

namespace flit::pm::internal {

inline constexpr MethodId kDescribe = 0x504D'0001;  // A region's name; a Description.
inline constexpr MethodId kOpen = 0x504D'0002;      // OpenRequest; OpenReply.
inline constexpr MethodId kExecute = 0x504D'0003;   // A batch; what its last operation gives.
inline constexpr MethodId kClose = 0x504D'0004;     // A handle; nothing.

struct Description {
  uint64_t size = 0;
  uint64_t epoch = 0;
  Durability durability = Durability::kNone;
  bool written = false;  // It has been opened to write, other than as a replica.
  Stamp stamp;
};

// How a writer's epoch follows from the region's and from OpenRequest::epoch.
enum class EpochRule : uint8_t {
  kNext = 0,
  kNextIfStill = 1,
  kReplicaAbove = 2,   // The one asked for, which must be higher.
  kReplicaResume = 3,  // An equal epoch is allowed too, for the writer that won it on a majority.
};

struct OpenRequest {
  std::string region;
  Access access = Access::kRead;
  std::optional<Range> range;
  EpochRule rule = EpochRule::kNext;
  uint64_t epoch = 0;
  Path least_path = Path::kRpc;
  Path best_path = Path::kRpc;
  std::string offer;

  bool as_replica() const { return rule >= EpochRule::kReplicaAbove; }
};

struct OpenReply {
  uint64_t handle = 0;
  Description region;
  Range range;
  Path path = Path::kRpc;
  std::string path_reason;  // Empty if the path is `best_path`.
  std::string answer;
};

std::string Encode(const Description& description);
std::string Encode(const OpenRequest& request);
std::string Encode(const OpenReply& reply);
std::optional<Description> ParseDescription(std::string_view bytes);
std::optional<OpenRequest> ParseOpenRequest(std::string_view bytes);
std::optional<OpenReply> ParseOpenReply(std::string_view bytes);

// A batch is a handle, a sequence number that counts from zero, and operations.
inline constexpr size_t kBatchHeaderBytes = 16;
inline constexpr size_t kOperationBytes = 21;
// Batches of a handle that may be under way.
inline constexpr uint64_t kBatchWindow = 256;

// A measure of the server's work. A batch takes no more operations once it has cost kMostData.
inline uint32_t CostOf(const Operation& operation) { return kOperationBytes + operation.length; }

// Needs kOperationBytes, and room for the data.
inline void StoreOperation(const Operation& operation, std::byte* to) {
  to = apps::StoreField(to, static_cast<uint8_t>(operation.kind));
  to = apps::StoreField(to, operation.length);
  to = apps::StoreField(to, operation.offset);
  to = apps::StoreField(to, operation.value);
  flit::internal::CopyBytes(operation.bytes(), to);
}

// The data stays where it is.
std::optional<Operation> ParseOperation(apps::ByteReader& reader);

// The errors for bad operations. Client and server share them, so that the messages match.
absl::Status OutsideError(Range granted, Range range);
absl::Status ReadOnlyError();
absl::Status MisalignedError(uint64_t offset);
absl::Status VolatileError();
absl::Status MovedOnError(uint64_t epoch);

// OK, or why an operation on `range` lies outside `granted`.
inline absl::Status CheckWithin(Range granted, Range range) {
  return granted.Contains(range) ? absl::OkStatus() : OutsideError(granted, range);
}

}  // namespace flit::pm::internal
