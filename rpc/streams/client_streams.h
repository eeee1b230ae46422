// The streams that an endpoint opens, and their carriers.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include "flit/rpc/stream.h"
#include "flit/rpc/streams/client_carrier.h"
#include "flit/rpc/streams/client_end.h"

namespace flit::internal {

// A stream is opened by an ordinary call, so a replica set routes and retries it like any other.
// The call carries the first message, and its reply names the carrier that has the stream.
class ClientStreams final : public ClientStreamListener {
 public:
  // Gives the open to a session or a router, on the endpoint's thread.
  using Starter = Function<void(Client&, ClientCall&, const CallOptions&)>;

  explicit ClientStreams(std::shared_ptr<Hub> hub) : hub_(std::move(hub)) {}

  // Thread-safe.
  ClientStream Open(MethodId method, StreamOptions options, Starter starter);
  // Call before the endpoint's last tasks run.
  void Close();

  void OnPush(ClientSession& session, std::span<const std::byte> batch) override;
  void OnRenewed(ClientSession& session) override;
  void OnConnectionLost(ClientSession& session, const absl::Status& why) override;

 private:
  class Opening;
  using Key = std::pair<const ClientSession*, uint64_t>;

  static ClientStream Refused(const absl::Status& why);
  absl::Status CheckLimit() const;
  ClientCarrier& CarrierFor(ClientSession& session, uint64_t id);
  std::vector<std::shared_ptr<ClientCarrier>> CarriersOf(const ClientSession& session) const;

  const std::shared_ptr<Hub> hub_;
  std::map<Key, std::shared_ptr<ClientCarrier>> carriers_;
  uint64_t opened_ = 0;
  bool is_closed_ = false;
};

}  // namespace flit::internal
