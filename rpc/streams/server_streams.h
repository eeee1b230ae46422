// The streams that others open to an endpoint, and their carriers.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "flit/rpc/stream.h"
#include "flit/rpc/streams/handler_threads.h"
#include "flit/rpc/streams/server_carrier.h"
#include "flit/rpc/streams/server_end.h"

namespace flit::internal {

// It belongs to the endpoint's thread.
class ServerStreams final : public ServerStreamListener, private ServerCarrier::Owner {
 public:
  explicit ServerStreams(std::shared_ptr<Hub> hub);

  // The handler of every method that streams.
  void OnOpen(Request request);
  void Close();
  bool has_handler_threads() const { return !threads_.empty(); }

  void OnSessionClosed(const ServerCalls& session, bool is_renewing) override;
  bool IsDrained() override { return carriers_.empty(); }
  bool AwaitsRenewal() override { return std::ssize(carriers_) > bound_; }

 private:
  void OnExchange(Request request);
  // These need the hub's lock.
  absl::Status WhyNotAccept(const ServerCall& open, const Method& method, uint64_t stream) const;
  std::shared_ptr<ServerCarrier> CarrierFor(ServerCalls& session);
  void Bind(ServerCarrier& carrier, ServerCalls* session);
  void Forget(ServerCarrier& carrier) override;
  // This needs it released.
  void RunHandler(Method& method, const std::shared_ptr<ServerEnd>& stream);

  const std::shared_ptr<Hub> hub_;
  ServerContext& server_;
  absl::flat_hash_map<uint64_t, std::shared_ptr<ServerCarrier>> carriers_;
  // A session has a second carrier only if it opens a stream before it takes over an earlier one.
  absl::flat_hash_map<const ServerCalls*, std::vector<ServerCarrier*>> by_session_;
  int64_t bound_ = 0;  // Carriers that have a session.
  HandlerThreads threads_;
};

}  // namespace flit::internal
