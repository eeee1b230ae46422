// Implements BulkHandle, by posting orders to the endpoint's thread.
#include "flit/rpc/bulk_handle.h"

#include <future>
#include <optional>

#include "flit/rpc/runtime/inbox.h"
#include "flit/rpc/server/server_calls.h"

namespace flit {
namespace {

using internal::Order;

// Lets a coroutine await a callback. Either of the two may be destroyed first.
template <typename Result>
class Outcome {
 public:
  Outcome() = default;
  Outcome(const Outcome&) = delete;
  Outcome& operator=(const Outcome&) = delete;
  ~Outcome() { shared_->waiter = nullptr; }

  Function<void(Result)> Callback() const {
    return [shared = shared_](Result result) {
      shared->result.emplace(std::move(result));
      if (shared->waiter) shared->waiter.resume();
    };
  }

  bool await_ready() const { return shared_->result.has_value(); }
  void await_suspend(std::coroutine_handle<> waiter) { shared_->waiter = waiter; }
  Result await_resume() { return *std::move(shared_->result); }

 private:
  struct Shared {
    std::optional<Result> result;
    std::coroutine_handle<> waiter;
  };

  const std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

template <typename Result>
Function<void(Result)> Fulfil(std::future<Result>& future) {
  std::promise<Result> promise;
  future = promise.get_future();
  return [promise = std::move(promise)](Result result) mutable {
    promise.set_value(std::move(result));
  };
}

}  // namespace

uint64_t BulkHandle::size() const { return *this ? bulks_->entries[index_].size : 0; }

bool BulkHandle::readable() const { return Allows(BulkAccess::kRead); }

bool BulkHandle::writable() const { return Allows(BulkAccess::kWrite); }

bool BulkHandle::Allows(BulkAccess access) const {
  return bulks_ != nullptr && index_ < bulks_->entries.size() &&
         internal::Permits(bulks_->entries[index_].access, access);
}

void BulkHandle::Pull(uint64_t offset, MsgBuf into, PullCallback done) const {
  auto order = std::make_unique<Order>(index_, offset, into.size(), BulkAccess::kRead);
  order->pulled.Start(std::move(into));
  order->done = std::move(done);
  Start(std::move(order));
}

void BulkHandle::Push(uint64_t offset, Message bytes, PushCallback done) const {
  auto order = std::make_unique<Order>(index_, offset, bytes.size(), BulkAccess::kWrite);
  order->pushed = std::move(bytes);
  if (done) {
    order->done = [done = std::move(done)](const absl::StatusOr<MsgBuf>& result) mutable {
      done(result.status());
    };
  }
  Start(std::move(order));
}

// Orders go through the inbox even on the dispatch thread, as the call's answer does. So neither
// overtakes the other, and a handle depends on nothing that dies with its endpoint.
void BulkHandle::Start(std::unique_ptr<Order> order) const {
  if (bulks_ == nullptr) return order->Fail(internal::NoSuchHandle());
  Order& posted = *order;
  order->bulks = bulks_;
  internal::Inbox::Task task = [order = std::move(order)]() mutable {
    internal::ServerCalls::StartOrder(std::move(order));
  };
  if (!inbox_->Post(std::move(task), internal::Inbox::Sender::kFlit)) {
    posted.Fail(absl::CancelledError("the endpoint was destroyed"));
  }
}

Task<absl::StatusOr<MsgBuf>> BulkHandle::PullAsync(uint64_t offset, MsgBuf into) const {
  Outcome<absl::StatusOr<MsgBuf>> outcome;
  Pull(offset, std::move(into), outcome.Callback());
  co_return co_await outcome;
}

Task<absl::Status> BulkHandle::PushAsync(uint64_t offset, Message bytes) const {
  Outcome<absl::Status> outcome;
  Push(offset, std::move(bytes), outcome.Callback());
  co_return co_await outcome;
}

absl::Status BulkHandle::CheckMayBlock() const {
  if (inbox_ == nullptr || !inbox_->IsRunByThisThread()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "a blocking transfer was made on the dispatch thread; use a callback or a coroutine");
}

absl::StatusOr<MsgBuf> BulkHandle::PullBlocking(uint64_t offset, MsgBuf into) const {
  if (absl::Status status = CheckMayBlock(); !status.ok()) return status;
  std::future<absl::StatusOr<MsgBuf>> result;
  Pull(offset, std::move(into), Fulfil(result));
  return result.get();
}

absl::Status BulkHandle::PushBlocking(uint64_t offset, Message bytes) const {
  if (absl::Status status = CheckMayBlock(); !status.ok()) return status;
  std::future<absl::Status> result;
  Push(offset, std::move(bytes), Fulfil(result));
  return result.get();
}

}  // namespace flit
