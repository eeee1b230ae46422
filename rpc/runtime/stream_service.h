// What a Core needs of the layer above it that has the endpoint's streams.
#pragma once

#include "flit/rpc/stats.h"

namespace flit::internal {

class StreamService {
 public:
  virtual ~StreamService() = default;

  // Call once all sessions are closed. Streams that are opened later end at once.
  virtual void Close() = 0;
  // Returns false if a handler is still running on its own thread after `patience`.
  virtual bool AwaitHandlers(Duration patience) = 0;
  // Call last, while the pool is still there.
  virtual void OnEndpointGone() = 0;
  virtual void AddStats(EndpointStats& stats) = 0;
};

}  // namespace flit::internal
