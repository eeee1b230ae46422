#include "flit/rpc/erpc/sessions.h"

#include <cerrno>
#include <chrono>
#include <climits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/rpc/erpc/complaints.h"

namespace erpc::internal {
namespace {

using State = ClientSession::State;

constexpr flit::Duration kRetryInterval = std::chrono::milliseconds(20);

struct Link {
  flit::Session session;
  flit::ClientStream presence = {};
};

std::string Describe(const ClientSession& session, const absl::Status& cause) {
  return absl::StrCat("Rpc ", session.peer_rpc_id, " at ", session.peer.ToString(), ": ",
                      cause.message());
}

flit::MsgBuf TokenOf(const ClientSession& session) {
  return session.link->Copy(std::as_bytes(std::span(&session.token, 1)));
}

}  // namespace

int Sessions::Create(const std::string& uri, uint8_t rpc_id) {
  const auto refuse = [&](int error, const char* cause) {
    return Refuse(error, absl::StrCat("cannot create a session to '", uri, "': ", cause));
  };
  loop_.nexus().ThrowIfInherited();
  if (!loop_.OnOwnThread()) return refuse(EPERM, "this thread did not make the Rpc");
  if (handler_ == nullptr) return refuse(EINVAL, "the Rpc has no sm_handler");
  const std::optional<Uri> peer = Uri::Parse(uri);
  if (!peer || peer->port == 0) return refuse(EINVAL, "the URI must be host:port");
  if (rpc_id == loop_.rpc_id() && peer->ToString() == loop_.nexus().directory().uri().ToString()) {
    return refuse(EINVAL, "that is this very Rpc; give each process a management port of its own");
  }
  if (active_ == RpcBase::get_max_num_sessions() || sessions_.size() == INT_MAX) {
    return refuse(ENOMEM, "the Rpc has too many");
  }
  const int number = static_cast<int>(sessions_.size());
  sessions_.emplace_back(new ClientSession{loop_, number, *peer, rpc_id, tokens_.next_u64()});
  ++active_;
  ++loop_.connect_progress().created;
  LookUp(*sessions_.back());
  return number;
}

void Sessions::LookUp(ClientSession& session) {
  // The answer comes on the directory's thread, perhaps after this Rpc has gone.
  loop_.nexus().directory().LookUp(
      session.peer, session.peer_rpc_id,
      [this, &session, mailbox = loop_.mailbox()](absl::StatusOr<Listing> listing) {
        mailbox
            .Post([this, &session, listing = std::move(listing)] { OnListing(session, listing); })
            .IgnoreError();
      });
}

void Sessions::OnListing(ClientSession& session, const absl::StatusOr<Listing>& listing) {
  if (loop_.closing()) return;
  const absl::Status& status = listing.status();
  if (listing.ok()) {
    const std::string& own = loop_.settings().transport;
    if (listing->transport == own) return Open(session, listing->address);
    FailToConnect(session, SmErrType::kInvalidTransport,
                  absl::FailedPreconditionError(
                      absl::StrCat("it uses ", listing->transport, ", and this Rpc uses ", own)));
  } else if (absl::IsNotFound(status)) {
    if (loop_.rpc().retry_connect_on_invalid_rpc_id_) return Retry(session, absl::OkStatus());
    FailToConnect(session, SmErrType::kInvalidRemoteRpcId, status);
  } else if (absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status)) {
    Retry(session, status);
  } else {
    FailToConnect(session, SmErrType::kRoutingResolutionFailure, status);
  }
}

void Sessions::Open(ClientSession& session, const std::string& address) {
  session.link = links_[address].lock();
  if (session.link == nullptr) {
    const auto link = std::make_shared<Link>(loop_.endpoint().Connect(address));
    link->presence = link->session.OpenStream(PresenceMethod(session.peer_rpc_id));
    session.link = {link, &link->session};
    std::erase_if(links_, [](const auto& entry) { return entry.second.expired(); });
    links_[address] = session.link;
  }
  const auto done = [this, &session](const absl::StatusOr<flit::MsgBuf>& reply) {
    if (loop_.closing()) return;
    loop_.CountManagement(-1);
    const absl::Status& status = reply.status();
    if (status.ok() && refuses_routes_) {
      Close(session);
    } else if (status.ok()) {
      session.state = State::kConnected;
      session.retransmits_at_reset = session.link->stats().retransmits;
      Report(session.number, SmEventType::kConnected, SmErrType::kNoError);
    } else if (absl::IsUnavailable(status) || absl::IsUnimplemented(status) ||
               absl::IsDeadlineExceeded(status)) {
      // The server is not yet in its event loop, or has restarted since the look-up.
      Retry(session, status);
    } else if (absl::IsResourceExhausted(status)) {
      FailToConnect(session, SmErrType::kRingExhausted, status);
    } else {
      FailToConnect(session, SmErrType::kRoutingResolutionFailure, status);
    }
    // The loop may end only once the program has been told.
    loop_.DispatchOther([this] { --loop_.connect_progress().opening; });
  };
  loop_.CountManagement(1);
  ++loop_.connect_progress().found;
  ++loop_.connect_progress().opening;
  session.link->Call(OpenMethod(session.peer_rpc_id), TokenOf(session),
                     {.timeout = loop_.settings().management_timeout}, done);
}

void Sessions::Retry(ClientSession& session, const absl::Status& cause) {
  if (!cause.ok() && !std::exchange(session.warned_of_waiting, true)) {
    Warn("still trying to connect to " + Describe(session, cause));
  }
  session.link = nullptr;
  loop_.endpoint().RunAfter(kRetryInterval, [this, &session] { LookUp(session); });
}

void Sessions::FailToConnect(ClientSession& session, SmErrType error, const absl::Status& cause) {
  Warn("cannot connect to " + Describe(session, cause));
  End(session, SmEventType::kConnectFailed, error);
}

int Sessions::Destroy(int number) {
  const auto refuse = [number](int error, const char* cause) {
    return Refuse(error, absl::StrCat("cannot destroy session ", number, ": ", cause));
  };
  loop_.nexus().ThrowIfInherited();
  if (!loop_.OnOwnThread()) return refuse(EPERM, "this thread did not make the Rpc");
  if (static_cast<size_t>(number) >= sessions_.size()) return refuse(EINVAL, "there is none");
  if (sessions_[number] == nullptr) return refuse(EPERM, "it has ended already");
  ClientSession& session = *sessions_[number];
  if (session.pending_calls != 0) return refuse(EBUSY, "it has requests pending");
  if (session.state == State::kConnecting) return refuse(EPERM, "it is still connecting");
  if (session.state == State::kDisconnecting) return refuse(EALREADY, "it is disconnecting");

  Close(session);
  return 0;
}

// A server that does not answer has no session left to close.
void Sessions::Close(ClientSession& session) {
  session.state = State::kDisconnecting;
  loop_.CountManagement(1);
  session.link->Call(CloseMethod(session.peer_rpc_id), TokenOf(session),
                     {.timeout = loop_.settings().management_timeout},
                     [this, &session](const absl::StatusOr<flit::MsgBuf>&) {
                       if (loop_.closing()) return;
                       loop_.CountManagement(-1);
                       End(session, SmEventType::kDisconnected, SmErrType::kNoError);
                     });
}

void Sessions::End(ClientSession& session, SmEventType event, SmErrType error) {
  const int number = session.number;
  sessions_[number] = nullptr;
  --active_;
  Report(number, event, error);
}

void Sessions::Report(int number, SmEventType event, SmErrType error) {
  loop_.DispatchOther([=, this] { handler_(number, event, error, loop_.context()); });
}

}  // namespace erpc::internal
