// The handlers of the benchmark's methods.
#pragma once

#include <cstdint>

#include "flit/rpc/endpoint.h"

namespace flit::bench {

// Answers the benchmark calls of one endpoint. It must outlive that endpoint's polling.
class alignas(64) Service {
 public:
  void Serve(Endpoint& endpoint, size_t max_message_bytes);

  // Read it on the endpoint's thread, or after that has ended.
  uint64_t handler_runs() const { return handler_runs_; }

 private:
  absl::Status CheckSize(uint64_t size) const;
  absl::StatusOr<SharedBuf> PayloadFor(const Request& request, bool fill);
  void Source(Request request, bool fill);
  void BulkSink(Request request, bool check);
  void BulkSource(Request request, bool fill);

  size_t max_message_bytes_ = 0;
  uint64_t handler_runs_ = 0;
  SharedBuf source_;  // The reply to every kSource call of its size.
};

}  // namespace flit::bench
