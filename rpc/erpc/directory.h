// The management port: a Flit endpoint on kernel UDP, with a thread of its own, which tells clients
// where this process's Rpc objects are and asks other processes the same. Thread-safe.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "flit/rpc/erpc/uri.h"
#include "flit/rpc/server.h"

namespace erpc::internal {

// Where an Rpc takes its requests.
struct Listing {
  std::string transport;
  std::string address;  // A listing for this process may be ":port", for this host.
};

class Directory {
 public:
  // NOT_FOUND: the peer has no such Rpc.
  using Answer = flit::Function<void(absl::StatusOr<Listing>)>;

  // Falls back to a free port if the one in `uri` is taken. Throws on any other error.
  explicit Directory(const Uri& uri);

  const Uri& uri() const { return uri_; }
  bool port_was_taken() const { return port_was_taken_; }
  // What to put before ":port" to listen where the management port does.
  const std::string& listen_host() const { return listen_host_; }

  // Returns false if the id is listed already.
  bool Add(uint8_t rpc_id, const Listing& listing);
  void Remove(uint8_t rpc_id);

  // `answer` runs on the directory's thread, unless that has stopped.
  void LookUp(const Uri& peer, uint8_t rpc_id, Answer answer);

  void Stop();

 private:
  absl::Status Start(uint16_t port);
  void Serve(flit::Request request);

  Uri uri_;
  std::string listen_host_;
  bool port_was_taken_ = false;
  std::mutex mutex_;
  std::map<uint8_t, std::string> listings_;
  flit::Endpoint* endpoint_ = nullptr;
  std::optional<flit::Mailbox> mailbox_;
  std::optional<flit::Server> server_;  // Last, so that its thread stops first.
};

}  // namespace erpc::internal
