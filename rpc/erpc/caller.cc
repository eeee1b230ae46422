#include "flit/rpc/erpc/caller.h"

#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/rpc/erpc/complaints.h"

namespace erpc::internal {

bool Caller::StoreResponse(const ClientSession& session, const absl::StatusOr<flit::MsgBuf>& reply,
                           MsgBuffer& response) {
  const size_t capacity = BufferFields::Capacity(response);
  if (reply.ok() && reply->size() <= capacity) {
    BufferFields::SetSize(response, reply->size());
    if (reply->data() != BufferFields::Bytes(response).data()) CopyBytes(*reply, response.buf_);
    return true;
  }
  const bool stays_pending =
      absl::IsUnavailable(reply.status()) && session.loop.settings().waits_for_lost_peers;
  if (!stays_pending) BufferFields::SetSize(response, 0);
  std::string cause(reply.status().message());
  if (reply.ok()) {
    cause = absl::StrCat("its response of ", reply->size(),
                         " bytes does not fit the response buffer of ", capacity);
  } else if (absl::IsUnimplemented(reply.status())) {
    cause = "the server has no handler for its request type";
  }
  Warn(absl::StrCat("a request to Rpc ", session.peer_rpc_id, " at ", session.peer.ToString(),
                    stays_pending ? " stays pending: " : " failed: ", cause));
  return !stays_pending;
}

void Caller::EnqueueAny(Call call) {
  loop_.nexus().ThrowIfInherited();
  const BackgroundThreads& background = loop_.nexus().background();
  if (call.thread == kInvalidBgETid) {
    call.thread = background.Current();
  } else if (call.thread >= background.size()) {
    Throw(absl::StrCat("cont_etid ", call.thread, " is not a background thread"));
  }
  if (loop_.OnOwnThread()) return Start(call);
  loop_.Post([this, call] {
    if (!loop_.closing()) Start(call);
  });
}

void Caller::Start(const Call& call) {
  ClientSession* session = sessions_.FindConnected(call.session_number);
  // A handler may run, and call on, while its thread is still waiting to connect.
  if (session == nullptr && sessions_.IsConnecting(call.session_number)) {
    loop_.endpoint().RunAfter(std::chrono::milliseconds(1), [this, call] { Start(call); });
    return;
  }
  if (session == nullptr) {
    Warn(absl::StrCat("a request failed: session ", call.session_number, " is not connected"));
    return loop_.Post([this, call] {
      if (loop_.closing()) return;
      BufferFields::SetSize(*call.response, 0);
      Continue(call);
    });
  }

  // The call ends with the last of two events: its reply, and the release of a lent request.
  struct Progress {
    Call call;
    int events_left = 1;
  };
  const auto progress = std::make_shared<Progress>(Progress{call});
  const auto count_event = [this, session, progress] {
    if (loop_.closing() || --progress->events_left != 0) return;
    --session->pending_calls;
    Continue(progress->call);
  };

  const std::span<const std::byte> bytes = BufferFields::Bytes(*call.request);
  const size_t capacity = BufferFields::Capacity(*call.response);
  flit::MsgBuf request;
  flit::CallOptions options;
  if (bytes.size() >= kLeastLentBytes) {
    request = buffers_.Lend(*call.request, bytes.size(), count_event);
  }
  if (request.empty()) {
    request = loop_.endpoint().Copy(bytes);
  } else {
    ++progress->events_left;
  }
  if (capacity >= kLeastLentBytes)
    options.reply_buffer = buffers_.Lend(*call.response, capacity, {});

  ++session->pending_calls;
  session->link->Call(
      RequestMethod(session->peer_rpc_id, call.req_type), std::move(request), std::move(options),
      [session, response = call.response, count_event](absl::StatusOr<flit::MsgBuf> reply) {
        if (session->loop.closing()) return;
        if (!StoreResponse(*session, reply, *response)) {
          --session->pending_calls;
          return;
        }
        // The continuation may free the buffer that the reply wraps.
        reply = flit::MsgBuf();
        count_event();
      });
}

void Caller::Continue(const Call& call) {
  if (call.thread == kInvalidBgETid) return loop_.Dispatch(call.continuation, call.tag);
  const auto run = [continuation = call.continuation, context = loop_.context(), tag = call.tag] {
    continuation(context, tag);
  };
  loop_.nexus().background().Submit(&loop_, call.thread,
                                    [&loop = loop_, run] { loop.CallProgramInBackground(run); });
}

}  // namespace erpc::internal
