// The sessions that an Rpc has created as a client.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "erpc/timely.h"
#include "erpc/types.h"
#include "flit/rpc/erpc/event_loop.h"
#include "flit/rpc/erpc/methods.h"
#include "util/rand.h"

namespace erpc::internal {

// One eRPC session, at its client.
struct ClientSession {
  enum class State : uint8_t { kConnecting, kConnected, kDisconnecting };

  EventLoop& loop;
  const int number;
  const Uri peer;
  const uint8_t peer_rpc_id;
  const SessionToken token;
  State state = State::kConnecting;
  bool warned_of_waiting = false;
  size_t pending_calls = 0;
  std::shared_ptr<flit::Session> link;  // Shared by all sessions to the same Rpc.
  uint64_t retransmits_at_reset = 0;
  Timely timely{this};
};

// Session numbers are never reused. A session connects in two steps: it looks up its server's
// endpoint at the management port, and then announces itself there, which proves the data path.
class Sessions {
 public:
  Sessions(EventLoop& loop, sm_handler_t handler) : loop_(loop), handler_(handler) {}

  // As Rpc::create_session and Rpc::destroy_session.
  int Create(const std::string& uri, uint8_t rpc_id);
  int Destroy(int number);

  // Null unless the session is connected.
  ClientSession* FindConnected(int number) const {
    if (static_cast<size_t>(number) >= sessions_.size()) return nullptr;
    ClientSession* session = sessions_[number].get();
    return session != nullptr && session->state == ClientSession::State::kConnected ? session
                                                                                    : nullptr;
  }

  bool IsConnecting(int number) const {
    return static_cast<size_t>(number) < sessions_.size() && sessions_[number] != nullptr &&
           sessions_[number]->state == ClientSession::State::kConnecting;
  }

  // From now on, a new session is disconnected as soon as its server has accepted it.
  void RefuseRoutes() { refuses_routes_ = true; }

  size_t active() const { return active_; }

 private:
  void LookUp(ClientSession& session);
  void OnListing(ClientSession& session, const absl::StatusOr<Listing>& listing);
  void Open(ClientSession& session, const std::string& address);
  void Close(ClientSession& session);
  void Retry(ClientSession& session, const absl::Status& cause);
  void FailToConnect(ClientSession& session, SmErrType error, const absl::Status& cause);
  void End(ClientSession& session, SmEventType event, SmErrType error);
  void Report(int number, SmEventType event, SmErrType error);

  EventLoop& loop_;
  const sm_handler_t handler_;
  std::vector<std::unique_ptr<ClientSession>> sessions_;
  size_t active_ = 0;
  bool refuses_routes_ = false;
  std::map<std::string, std::weak_ptr<flit::Session>> links_;
  SlowRand tokens_;
};

}  // namespace erpc::internal
