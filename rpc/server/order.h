// An order: one pull or push that a handler makes through a bulk handle.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/base/intrusive_list.h"
#include "flit/rpc/function.h"
#include "flit/rpc/transfer/manifest.h"
#include "flit/rpc/transfer/reassembly.h"
#include "flit/rpc/wire/wire.h"

namespace flit::internal {

struct CallBulks;
struct ServerCall;

struct Order {
  Order(size_t bulk_index, uint64_t bulk_offset, size_t bytes, BulkAccess needed)
      : bulk(bulk_index), offset(bulk_offset), length(bytes), access(needed) {}

  bool is_push() const { return access == BulkAccess::kWrite; }
  void Fail(const absl::Status& why) {
    if (done) done(why);
  }

  const size_t bulk;
  const uint64_t offset;
  const size_t length;
  const BulkAccess access;
  std::shared_ptr<CallBulks> bulks;
  uint32_t part = 0;
  Reassembly pulled;
  Message pushed;
  absl::Status status;  // Set when the order finishes.
  Function<void(absl::StatusOr<MsgBuf>)> done;
};

// What a call and its bulk handles share. Only the first two members are for any thread.
struct CallBulks : ListNode {
  explicit CallBulks(ServerCall& of, std::vector<manifest::Entry> manifest = {})
      : entries(std::move(manifest)), call(&of) {}

  const std::vector<manifest::Entry> entries;
  std::atomic<bool> answer_given = false;  // The answer may still be in the inbox.

  ServerCall* call;  // Null once the call has been answered.
  // Indexed by part minus `floor`; null where finished. The client knows the first kOrderWindow.
  std::deque<std::unique_ptr<Order>> orders;
  uint32_t floor = wire::kFirstOrderPart;
  size_t unreported = 0;  // Orders whose callbacks have yet to run.
  bool answer_waits = false;
  absl::Status unheeded_failure;  // An order's error that the handler could not see.
};

inline absl::Status NoSuchHandle() {
  return absl::InvalidArgumentError("the call has no such bulk handle");
}

}  // namespace flit::internal
