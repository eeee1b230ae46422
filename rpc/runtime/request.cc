// Implements Request.
#include "flit/rpc/request.h"

#include <exception>

#include "flit/rpc/runtime/core.h"

namespace flit {
namespace {

using internal::Dispatcher;
using internal::ServerCall;

ServerCall& CallOf(internal::RequestView* view) {
  if (view == nullptr) [[unlikely]]
    internal::DieOfEmptyRequest();
  return *static_cast<ServerCall*>(view);
}

internal::Core& CoreOf(internal::RequestView* view) { return Dispatcher::Of(CallOf(view)).core(); }

[[gnu::always_inline]] inline void Answer(ServerCall& call) {
  Dispatcher& dispatcher = Dispatcher::Of(call);
  if (!dispatcher.Answer(call)) [[unlikely]]
    dispatcher.core().DropHandle();
}

[[gnu::cold, gnu::noinline]] MsgBuf CopyToHeap(std::span<const std::byte> bytes) {
  MsgBuf copy = internal::AllocateUnpooled(bytes.size());
  internal::CopyBytes(bytes, copy.data());
  return copy;
}

[[gnu::noinline]] void AnswerWith(ServerCall& call, Message& reply) {
  call.reply = std::move(reply);
  Answer(call);
}

}  // namespace

void internal::DieOfEmptyRequest() {
  Die("a Request was used after it had been answered or moved from");
}

SharedBuf Request::ShareBody() const {
  const SharedBuf& storage = CallOf(call_).storage;
  return storage.empty() ? Copy(body()).Share() : storage;
}

size_t Request::bulk_count() const {
  const auto& bulks = CallOf(call_).bulks;
  return bulks == nullptr ? 0 : bulks->entries.size();
}

BulkHandle Request::bulk(size_t index) const {
  ServerCall& call = CallOf(call_);
  // Make empty bulks, so that a push to a caller who exposed nothing fails the call as usual.
  call.SetBare(false);
  if (call.bulks == nullptr) call.bulks = std::make_shared<internal::CallBulks>(call);
  return {CoreOf(call_).inbox(), call.bulks, index};
}

const Peer& Request::peer() const { return CallOf(call_).owner->peer(); }

const Metadata& Request::metadata() const {
  static const Metadata* const kNone = new Metadata();
  const ServerCall& call = CallOf(call_);
  return call.extras == nullptr ? *kNone : call.extras->info.metadata;
}

void Request::AddReplyMetadata(std::string_view key, std::string_view value) const {
  CallOf(call_).EnsureExtras().info.reply_metadata.Add(key, value);
}

Parent Request::AsParent() const {
  ServerCall& call = CallOf(call_);
  internal::ServerExtras& extras = call.EnsureExtras();
  if (extras.lineage == nullptr) {
    std::stop_source source;
    if (call.cancelled) source.request_stop();
    extras.lineage =
        std::make_shared<internal::Lineage>(deadline(), source.get_token(), extras.info.metadata);
    Dispatcher::Of(call).Watch(call, std::move(source));
  }
  return Parent(extras.lineage.get());
}

bool Request::cancelled() const {
  return CallOf(call_).cancelled.load(std::memory_order_relaxed) ||
         deadline() <= CoreOf(call_).latest_poll();
}

void Request::OnCancel(Function<void()> callback) const {
  Dispatcher::Of(CallOf(call_)).Watch(CallOf(call_), std::move(callback));
}

MsgBuf Request::Allocate(size_t size) const {
  return internal::Zeroed(Allocate(size, kUninitialized));
}

absl::StatusOr<MsgBuf> Request::TryAllocate(size_t size) const {
  return internal::Zeroed(TryAllocate(size, kUninitialized));
}

MsgBuf Request::Allocate(size_t size, Uninitialized) const {
  internal::BufferPool* pool = CallOf(call_).reply_pool;
  return pool != nullptr ? pool->Allocate(size) : internal::AllocateUnpooled(size);
}

absl::StatusOr<MsgBuf> Request::TryAllocate(size_t size, Uninitialized) const {
  return CoreOf(call_).pool().TryAllocate(size);
}

MsgBuf Request::Copy(std::span<const std::byte> bytes) const {
  internal::BufferPool* pool = CallOf(call_).reply_pool;
  return pool != nullptr ? pool->Copy(bytes) : CopyToHeap(bytes);
}

void Request::Reply(Message reply) && {
  ServerCall& call = CallOf(std::exchange(call_, nullptr));
  const bool on_dispatch_thread = call.reply_pool != nullptr && call.reply_pool->OnOwnerThread();
  if (!on_dispatch_thread || !call.owner->AnswerIfBare(call, reply)) [[unlikely]]
    AnswerWith(call, reply);
}

void Request::Fail(const absl::Status& status) && {
  ServerCall& call = CallOf(std::exchange(call_, nullptr));
  call.failure = status.ok() ? absl::InternalError("the handler failed the call with OK")
                             : internal::Sendable(status);
  Answer(call);
}

void Request::Refuse(const absl::Status& status) && {
  CallOf(call_).is_refused = true;
  std::move(*this).Fail(status);
}

Handler AsHandler(CoroutineHandler coroutine) {
  if (!coroutine) return {};
  return [coroutine = std::move(coroutine)](Request request) mutable {
    internal::Core& core = CoreOf(request.call_);
    if (!core.guard().IsOwner()) [[unlikely]]
      internal::Die("a coroutine handler was run on a worker; register it for the dispatch thread");
    core.spawned_tasks().Add(coroutine(std::move(request)));
  };
}

void Request::Abandon() {
  std::move(*this).Fail(absl::InternalError(
      std::uncaught_exceptions() != 0 ? "the handler threw an exception"
                                      : "the handler dropped the request without answering"));
}

}  // namespace flit
