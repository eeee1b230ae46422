// One endpoint of a random scenario, which makes calls and serves them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "flit/rpc/endpoint.h"
#include "flit/tests/sim/bulk_play.h"
#include "flit/tests/sim/dice.h"
#include "flit/tests/sim/ledger.h"
#include "flit/tests/sim/stream_play.h"
#include "flit/transport/sim/network.h"

namespace flit::testing {

// What the nodes of a scenario share.
struct Stage {
  sim::Network network;
  Dice dice;
  Ledger ledger = {};
  BulkPlay bulk = {dice, ledger};
  StreamPlay streams = {dice, ledger};
  std::vector<std::string> addresses = {};
  // Only packets suffer: no pause, restart or tight limit, and no partition that leaves no rail.
  // Calls then have to succeed.
  bool mild = false;
  uint32_t largest_message = 0;
  uint64_t calls_left = 0;
  double plain_share = 0;       // Of the calls, those that are small and have no feature or quirk.
  int64_t wrapped_buffers = 0;  // Not yet released.
  int64_t intercepted = 0;      // Calls and streams whose end an interceptor awaits.
};

// One simulated process: a client of every node, itself included, and a server for them.
class Node {
 public:
  Node(Stage& stage, std::vector<sim::Host> hosts, EndpointOptions options);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  const std::vector<sim::Host>& hosts() const { return hosts_; }  // One for each rail.
  Endpoint& endpoint() { return *endpoint_; }

  void Boot();
  void Stop();
  void ReplaceSession(size_t peer);
  void StartCalls(uint64_t count);
  void OpenStream();
  void ReleaseSilentRequests() { silent_.clear(); }
  void DropSessions() { sessions_.clear(); }

  // One plain call on every session, which has to succeed.
  void CallEveryone();

  void CheckBounds();
  void CheckNothingIsHeld();

 private:
  uint32_t RandomSize();
  Ledger::Entry RandomCall(bool nested);
  CallId Start(size_t peer, Ledger::Entry entry, CallOptions options,
               Function<void(const absl::Status&)> then);
  void StartRandomCall();
  void StartPlainCall();
  MsgBuf Buffer(size_t size);
  void Serve(Request request);
  void Reply(Request request);

  Stage& stage_;
  Dice& dice_;
  Ledger& ledger_;
  const std::vector<sim::Host> hosts_;
  const EndpointOptions options_;
  bool stopping_ = false;
  std::vector<Session> sessions_;
  std::vector<Request> silent_;
  std::optional<Endpoint> endpoint_;
};

}  // namespace flit::testing
