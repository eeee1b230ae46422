#include "flit/rpc/erpc/request_server.h"

#include <algorithm>

#include "flit/rpc/erpc/buffer_store.h"
#include "flit/rpc/erpc/complaints.h"

namespace erpc {
namespace internal {

[[gnu::always_inline]] inline Handle& RequestServer::Admit(flit::Request&& request) {
  const uint64_t client = request.peer().session;
  Handle*& spare = SparesFor(client);
  if (spare == nullptr) [[unlikely]]
    spare = &FindSpare();
  Handle& handle = *std::exchange(spare, spare->next_spare);
  if (BufferFields::Capacity(handle.pre_resp_msgbuf_) != loop_.rpc().pre_resp_msgbuf_size_)
      [[unlikely]] {
    Preallocate(handle);
  }
  if (client != handle.client) [[unlikely]]
    ClearFor(client, handle);

  const std::span<const std::byte> body = request.body();
  const std::byte* aligned = body.data();
  if (body.size() <= sizeof(handle.small_request)) [[likely]] {
    CopyBytes(body, handle.small_request);
    aligned = handle.small_request;
  } else if (reinterpret_cast<uintptr_t>(aligned) % alignof(uint64_t) != 0) {
    handle.large_request = request.Copy(body);
    aligned = handle.large_request.data();
  }
  BufferFields::Point(handle.req_msgbuf_, aligned, body.size());
  BufferFields::SetType(handle.req_msgbuf_, TypeOfRequest(request.method()));
  handle.request = std::move(request);
  return handle;
}

RequestServer::RequestServer(EventLoop& loop) : loop_(loop), sessions_(loop) {
  loop.OnHandlerThrow([this](const EventLoop::ReadyRequest& failed) {
    Handle& handle = *static_cast<Handle*>(failed.handle);
    if (handle.uses == failed.use) FailIfUnanswered(handle);
  });
  const RequestFunctions& handlers = loop.nexus().FinalHandlers();
  for (size_t req_type = 0; req_type < handlers.size(); ++req_type) {
    const erpc_req_func_t function = handlers[req_type].function;
    if (function == nullptr) continue;
    const auto in_foreground = [this, function](flit::Request&& request) {
      Handle& handle = Admit(std::move(request));
      loop_.Dispatch({function, &handle, handle.uses});
    };
    const auto in_background = [this, function](flit::Request&& request) {
      Handle& handle = Admit(std::move(request));
      const uint64_t use = handle.uses;
      loop_.nexus().background().Submit(
          &loop_, BackgroundThreads::kAny,
          [this, function, &handle, use, context = loop_.context()] {
            if (loop_.CallProgramInBackground([&] { function(&handle, context); })) return;
            loop_.Post([this, &handle, use] {
              if (handle.uses == use) FailIfUnanswered(handle);
            });
          });
    };
    loop.endpoint().Handle(RequestMethod(loop.rpc_id(), req_type),
                           handlers[req_type].type == ReqFuncType::kForeground
                               ? flit::Handler(in_foreground)
                               : flit::Handler(in_background));
  }
}

// Makes new handles until they take a megabyte, so that each client keeps its own and they need no
// clearing. After that, it takes another client's.
Handle& RequestServer::FindSpare() {
  constexpr size_t kAmpleBytes = 1 << 20;
  const auto list = std::ranges::find_if(spares_, [](Handle* first) { return first != nullptr; });
  if (list == spares_.end() ||
      handles_.size() * (sizeof(Handle) + loop_.rpc().pre_resp_msgbuf_size_) < kAmpleBytes) {
    Preallocate(*handles_.emplace_back(std::make_unique<Handle>(*this)));
    return *handles_.back();
  }
  Handle& handle = **list;
  *list = std::exchange(handle.next_spare, nullptr);
  return handle;
}

void RequestServer::Preallocate(Handle& handle) {
  const size_t size = loop_.rpc().pre_resp_msgbuf_size_;
  // Zeroed, since a handler that does not resize its response sends all of it.
  handle.preallocated = std::make_unique<std::byte[]>(size);
  handle.pre_resp_msgbuf_ = {};
  BufferFields::Point(handle.pre_resp_msgbuf_, handle.preallocated.get(), size);
}

// A handler may send bytes that it has not written, or read past a short request.
void RequestServer::ClearFor(uint64_t client, Handle& handle) {
  handle.client = client;
  if (!loop_.rpc().clear_pre_resp_msgbuf_) return;
  std::ranges::fill(handle.small_request, std::byte{0});
  std::fill_n(handle.preallocated.get(), BufferFields::Capacity(handle.pre_resp_msgbuf_),
              std::byte{0});
}

// The program may have kept the handle, and must not answer another client's request through it. So
// it is not reused until 4,096 more have been retired, and until then enqueue_response throws.
void RequestServer::FailIfUnanswered(Handle& handle) {
  constexpr size_t kMostRetired = 4096;
  const std::lock_guard lock(handle.answering);
  if (!handle.request) return;
  handle.dyn_resp_msgbuf_ = {};
  std::move(handle.request).Fail(absl::InternalError("the handler threw an exception"));
  retired_.push_back(&handle);
  if (retired_.size() <= kMostRetired) return;
  Recycle(*retired_.front());
  retired_.pop_front();
}

void RequestServer::RespondAny(Handle& handle, const MsgBuffer& response) {
  loop_.nexus().ThrowIfInherited();
  const std::lock_guard lock(handle.answering);
  if (!handle.request)
    Throw("enqueue_response was called twice for one request, or after its handler threw");
  const bool dynamic =
      &response == &handle.dyn_resp_msgbuf_ && BufferFields::AllocationOf(response) != nullptr;
  flit::MsgBuf reply =
      dynamic ? BufferStore::Take(response) : handle.request.Copy(BufferFields::Bytes(response));
  if (dynamic) handle.dyn_resp_msgbuf_ = {};
  std::move(handle.request).Reply(std::move(reply));
  if (loop_.OnOwnThread()) return Recycle(handle);
  loop_.Post([this, &handle] { Recycle(handle); });
}

}  // namespace internal

uint8_t ReqHandle::get_server_rpc_id() const {
  return static_cast<const internal::Handle*>(this)->server.loop().rpc_id();
}

uint16_t ReqHandle::get_server_session_num() const {
  const auto& handle = *static_cast<const internal::Handle*>(this);
  return handle.server.sessions().NumberOf(handle.request.peer());
}

}  // namespace erpc
