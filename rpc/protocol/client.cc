#include "flit/rpc/protocol/client.h"

namespace flit::internal {
namespace {

// These bound the work of one poll.
constexpr int kSessionsPerTransmit = 128;
constexpr int kFailuresPerPoll = 256;

}  // namespace

void Client::Transmit(Instant now) {
  client_.calls_since_transmit = 0;
  for (int i = 0; i < kSessionsPerTransmit && has_ready_sessions(); ++i) {
    client_.ready.front()->Transmit(now);
  }
}

void Client::RetryBlockedSessions() {
  for (int i = 0; i < kSessionsPerTransmit && has_blocked_sessions(); ++i) {
    client_.ready.PushBack(*client_.blocked.PopFront());
  }
}

void Client::RunDeferredWork() {
  while (auto* download = static_cast<Download*>(client_.memory.PopGranted())) {
    download->call->owner->OnReplyMemoryGranted(*download->call);
  }
  for (int i = 0; i < kFailuresPerPoll && !client_.failed.empty(); ++i) {
    ClientCall* call = client_.failed.PopFront();
    ++client_.endpoint.stats.calls_failed;
    if (call->done) call->done(std::move(call->status));
    client_.calls.Delete(call);
  }
}

void Client::OnKeysChanged() {
  const std::vector<SharedKey> newest = client_.endpoint.crypto->NewestKeys(1);
  sessions_.ForEach([&](ClientSession& session) {
    session.OnKeysChanged(newest.empty() ? nullptr : newest[0].get());
  });
}

void Client::CloseAll(const absl::Status& status) {
  sessions_.ForEach([&](ClientSession& session) { session.Close(status); });
}

size_t Client::CountSessionsWithHandles() const {
  size_t count = 0;
  sessions_.ForEach([&](const ClientSession& session) { count += session.abandoned() ? 0 : 1; });
  return count;
}

}  // namespace flit::internal
