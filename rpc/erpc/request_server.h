// Serves an Rpc's requests.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "erpc/req_handle.h"
#include "flit/rpc/erpc/accepted_sessions.h"
#include "flit/rpc/erpc/buffer_fields.h"
#include "flit/rpc/erpc/event_loop.h"

namespace erpc::internal {

class RequestServer;

// A ReqHandle, with the fields that programs do not see.
struct Handle : ReqHandle {
  explicit Handle(RequestServer& owner) : server(owner) {}

  using ReqHandle::req_msgbuf_;

  flit::Request request;
  std::mutex answering;  // Locked in case one thread responds while the handler throws.
  Handle* next_spare = nullptr;
  RequestServer& server;
  uint64_t client = 0;  // The session whose bytes the buffers below may hold.
  uint64_t uses = 0;    // How often it has been recycled.
  // Programs cast requests to structs, but in a packet they lie anywhere. Those that are misaligned
  // move to one of these.
  alignas(16) std::byte small_request[256];
  flit::MsgBuf large_request;
  std::unique_ptr<std::byte[]> preallocated;
};

class RequestServer {
 public:
  explicit RequestServer(EventLoop& loop);

  // Thread-safe. Inline, for the common case: a preallocated response, on the loop's own thread.
  [[gnu::always_inline]] void Respond(Handle& handle, const MsgBuffer& response) {
    if (BufferFields::AllocationOf(response) != nullptr || !handle.request || !loop_.OnOwnThread())
        [[unlikely]] {
      return RespondAny(handle, response);
    }
    std::move(handle.request).Reply(loop_.endpoint().Copy(BufferFields::Bytes(response)));
    Recycle(handle);
  }

  EventLoop& loop() const { return loop_; }
  AcceptedSessions& sessions() { return sessions_; }

 private:
  Handle& Admit(flit::Request&& request);
  Handle& FindSpare();
  Handle*& SparesFor(uint64_t client) { return spares_[client % spares_.size()]; }
  void Preallocate(Handle& handle);
  void ClearFor(uint64_t client, Handle& handle);
  void FailIfUnanswered(Handle& handle);
  void RespondAny(Handle& handle, const MsgBuffer& response);

  void Recycle(Handle& handle) {
    if (!handle.large_request.empty()) [[unlikely]]
      handle.large_request = {};
    ++handle.uses;
    handle.next_spare = std::exchange(SparesFor(handle.client), &handle);
  }

  EventLoop& loop_;
  std::array<Handle*, 64> spares_ = {};
  std::vector<std::unique_ptr<Handle>> handles_;
  std::deque<Handle*> retired_;
  AcceptedSessions sessions_;
};

}  // namespace erpc::internal
