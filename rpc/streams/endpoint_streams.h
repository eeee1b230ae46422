// An endpoint's streams, in both roles.
#pragma once

#include <memory>
#include <thread>

#include "flit/rpc/streams/client_streams.h"
#include "flit/rpc/streams/server_streams.h"

namespace flit::internal {

class EndpointStreams final : public StreamService {
 public:
  explicit EndpointStreams(Core& core) : hub_(std::make_shared<Hub>(core)) {
    core.client().SetStreamListener(client_);
    core.server_context().streams = &server_;
  }

  static EndpointStreams& Of(Core& core) { return static_cast<EndpointStreams&>(core.streams()); }

  ClientStreams& client() { return client_; }
  ServerStreams& server() { return server_; }

  void Close() override {
    client_.Close();
    server_.Close();
  }
  bool AwaitHandlers(Duration patience) override {
    if (!server_.has_handler_threads()) return true;
    std::this_thread::sleep_for(patience);
    return false;
  }
  void OnEndpointGone() override {
    const StreamLock lock = hub_->Lock();
    hub_->OnEndpointGone();
  }
  void AddStats(EndpointStats& stats) override {
    const StreamLock lock = hub_->Lock();
    stats.client_streams = hub_->counts.client_streams;
    stats.server_streams = hub_->counts.server_streams;
    stats.stream_messages_written = hub_->counts.messages_written;
    stats.stream_messages_read = hub_->counts.messages_read;
    stats.stream_queued_bytes = hub_->counts.queued_bytes;
    stats.stream_bytes = hub_->counts.window_bytes;
  }

 private:
  const std::shared_ptr<Hub> hub_;
  ClientStreams client_{hub_};
  ServerStreams server_{hub_};
};

}  // namespace flit::internal
