#include "flit/rpc/erpc/accepted_sessions.h"

#include <cstring>
#include <utility>

namespace erpc::internal {
namespace {

constexpr size_t kMostRemembered = UINT16_MAX;

}  // namespace

AcceptedSessions::AcceptedSessions(EventLoop& loop) {
  for (const bool open : {true, false}) {
    loop.endpoint().Handle(
        open ? OpenMethod(loop.rpc_id()) : CloseMethod(loop.rpc_id()),
        [this, open](flit::Request request) { Serve(std::move(request), open); });
  }
  loop.endpoint().HandleStream(PresenceMethod(loop.rpc_id()), [this](flit::ServerStream presence) {
    return ForgetAtEnd(std::move(presence));
  });
}

flit::Task<> AcceptedSessions::ForgetAtEnd(flit::ServerStream presence) {
  const uint64_t client = presence.peer().session;
  (co_await presence.EndAsync()).IgnoreError();
  std::erase_if(clients_, [client](const auto& entry) { return entry.second == client; });
}

void AcceptedSessions::Serve(flit::Request request, bool open) {
  SessionToken token = 0;
  if (request.body().size() != sizeof(token)) {
    return std::move(request).Fail(absl::InvalidArgumentError("a session's token has 8 bytes"));
  }
  std::memcpy(&token, request.body().data(), sizeof(token));
  if (open) {
    if (clients_.size() == kMostRemembered) clients_.erase(clients_.begin());
    clients_[token] = request.peer().session;
  } else {
    clients_.erase(token);
  }
  std::move(request).Reply();
}

uint16_t AcceptedSessions::NumberOf(const flit::Peer& client) {
  const std::lock_guard lock(mutex_);
  if (numbers_.size() == kMostRemembered && !numbers_.contains(client.session)) numbers_.clear();
  return numbers_.emplace(client.session, numbers_.size()).first->second;
}

}  // namespace erpc::internal
