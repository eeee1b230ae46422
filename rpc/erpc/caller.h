// Makes an Rpc's requests.
#pragma once

#include <cstddef>
#include <cstdint>

#include "erpc/msg_buffer.h"
#include "erpc/types.h"
#include "flit/rpc/erpc/buffer_fields.h"
#include "flit/rpc/erpc/buffer_store.h"
#include "flit/rpc/erpc/event_loop.h"
#include "flit/rpc/erpc/sessions.h"

namespace erpc::internal {

// A program reuses its request buffer as soon as the continuation runs, while Flit may hold a
// request for the device after its call has ended. So a small request is copied, and for a large
// one that is sent in place the continuation also waits for the buffer's release.
class Caller {
 public:
  struct Call {
    int session_number;
    uint8_t req_type;
    MsgBuffer* request;
    MsgBuffer* response;
    erpc_cont_func_t continuation;
    void* tag;
    size_t thread;  // The background thread to continue on, or kInvalidBgETid.
  };

  Caller(EventLoop& loop, Sessions& sessions, BufferStore& buffers)
      : loop_(loop), sessions_(sessions), buffers_(buffers) {}

  // Thread-safe. Inline, for the common case: small buffers, on the loop's own thread.
  [[gnu::always_inline]] void Enqueue(int session_number, uint8_t req_type, MsgBuffer* request,
                                      MsgBuffer* response, erpc_cont_func_t continuation, void* tag,
                                      size_t thread) {
    BufferFields::SetType(*request, req_type);
    ClientSession* session =
        loop_.OnOwnThread() ? sessions_.FindConnected(session_number) : nullptr;
    if (session == nullptr || thread != kInvalidBgETid ||
        (request->get_data_size() | BufferFields::Capacity(*response)) >= kLeastLentBytes)
        [[unlikely]] {
      return EnqueueAny({session_number, req_type, request, response, continuation, tag, thread});
    }
    ++session->pending_calls;
    session->link->Call(
        RequestMethod(session->peer_rpc_id, req_type),
        loop_.endpoint().Copy(BufferFields::Bytes(*request)),
        [session, response, continuation, tag](absl::StatusOr<flit::MsgBuf>&& reply) {
          EventLoop& loop = session->loop;
          if (loop.closing()) [[unlikely]]
            return;
          --session->pending_calls;
          if (reply.ok() && reply->size() <= BufferFields::Capacity(*response)) [[likely]] {
            loop.Dispatch(continuation, tag, response, *std::move(reply));
          } else if (StoreResponse(*session, reply, *response)) {
            loop.Dispatch(continuation, tag);
          }
        });
  }

 private:
  // Below this, a copy costs less than lending does. Enqueue() needs it to be a power of two.
  static constexpr size_t kLeastLentBytes = 16 << 10;

  // On a failure, warns and leaves `response` empty. Returns false if the request stays pending.
  static bool StoreResponse(const ClientSession& session, const absl::StatusOr<flit::MsgBuf>& reply,
                            MsgBuffer& response);

  void EnqueueAny(Call call);
  void Start(const Call& call);
  void Continue(const Call& call);

  EventLoop& loop_;
  Sessions& sessions_;
  BufferStore& buffers_;
};

}  // namespace erpc::internal
