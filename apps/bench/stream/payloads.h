// The messages of the stream benchmark, made as an application would make them.
#pragma once

#include <cstddef>

#include "flit/apps/bench/calls/methods.h"
#include "flit/apps/bench/workload/payload.h"
#include "flit/rpc/endpoint.h"

namespace flit::bench::stream {

// A small one is copied for each use, which a stream does by itself, and a large one is shared.
class Payloads {
 public:
  explicit Payloads(Endpoint& endpoint) : endpoint_(endpoint) {}

  Message Of(size_t size) {
    Prepare(size);
    return size <= kLargestCopiedPayload ? Message(endpoint_.Copy(latest_)) : Message(latest_);
  }

  // Writes `count` of them, or fewer if the stream ends.
  Task<> Write(const Stream& stream, size_t size, uint64_t count) {
    Prepare(size);
    const Message payload = latest_;
    for (bool is_open = true; is_open && count != 0; --count)
      is_open = co_await stream.WriteAsync(payload);
  }

 private:
  void Prepare(size_t size) {
    if (latest_.size() == size) return;
    MsgBuf bytes = endpoint_.Allocate(size, kUninitialized);
    FillPayload(bytes, size);
    latest_ = std::move(bytes).Share();
  }

  Endpoint& endpoint_;
  SharedBuf latest_;
};

}  // namespace flit::bench::stream
