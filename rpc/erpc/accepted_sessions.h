// A server's record of its clients' sessions. Requests do not depend on it, so it can forget some,
// as it must when clients of release 0.1 keep dying without closing theirs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>

#include "flit/rpc/erpc/event_loop.h"
#include "flit/rpc/erpc/methods.h"

namespace erpc::internal {

class AcceptedSessions {
 public:
  explicit AcceptedSessions(EventLoop& loop);

  size_t active() const { return clients_.size(); }

  // Thread-safe. Numbers clients from 0, in the order in which they are asked about.
  uint16_t NumberOf(const flit::Peer& client);

 private:
  void Serve(flit::Request request, bool open);
  flit::Task<> ForgetAtEnd(flit::ServerStream presence);

  std::map<SessionToken, uint64_t> clients_;  // The Flit session that opened each.
  std::mutex mutex_;
  std::map<uint64_t, uint16_t> numbers_;
};

}  // namespace erpc::internal
