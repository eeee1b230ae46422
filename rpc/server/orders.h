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

class ServerCalls;
class ServerLink;
struct CallBulks;
struct ServerCall;
struct ServerContext;

// One pull or push through a bulk handle.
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
  absl::Status status;  // Once finished.
  Function<void(absl::StatusOr<MsgBuf>)> done;
};

// What a call and its bulk handles share. Only the first two members are for any thread.
struct CallBulks : ListNode {
  explicit CallBulks(ServerCall& of, std::vector<manifest::Entry> manifest = {})
      : entries(std::move(manifest)), call(&of) {}

  const std::vector<manifest::Entry> entries;
  std::atomic<bool> answer_given = false;  // It may still be in the inbox.

  ServerCall* call;  // Null once it has been answered.
  // By part, from the floor up; null where one has finished. The client knows of a window of them.
  std::deque<std::unique_ptr<Order>> orders;
  uint32_t floor = wire::kFirstOrderPart;
  size_t unreported = 0;  // Orders whose callbacks have yet to run.
  bool answer_waits = false;
  absl::Status unheeded_failure;  // Of an order, and the handler could not have seen it.
};

absl::Status NoSuchHandle();
absl::Status CallerHasGone();

// The orders of one server session. The server only says what it wants: the client then sends or
// pulls the bytes as it does those of a message, and asks again if it may have missed an order.
class Orders {
 public:
  Orders(ServerContext& server, ServerCalls& calls) : server_(server), calls_(calls) {}

  // On the dispatch thread, with any order.
  static void Start(std::unique_ptr<Order> order);
  // Runs a finished order's callback, and sends the answer if that was waiting for it.
  static void Report(std::unique_ptr<Order> order, Instant now);

  bool empty() const { return ordering_.empty(); }
  // Null unless the client has been told of it, and it has not finished.
  static Order* Find(const ServerCall& call, uint32_t part);

  void Repeat(const CallBulks& bulks);
  // For an order that the client asks about, and that is gone.
  void SendWithdrawal(wire::CallRef call, uint32_t part);
  static void SendPieces(const Order& order, const wire::PartRange& range, ServerLink& link);

  void Finish(Order& order);
  void FailAll(CallBulks& bulks, const absl::Status& status);
  void FailAll(const absl::Status& status);

 private:
  void Add(std::unique_ptr<Order> order);
  void Send(const Order& order);

  ServerContext& server_;
  ServerCalls& calls_;
  IntrusiveList<CallBulks> ordering_;
};

}  // namespace flit::internal
