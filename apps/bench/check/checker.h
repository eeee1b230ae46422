// Makes calls to `flit-bench server`, and verifies every byte of each.
#pragma once

#include <cstdint>
#include <random>
#include <string>

#include "absl/status/status.h"
#include "flit/rpc/endpoint.h"

namespace flit::bench {

class Checker {
 public:
  // Which way a call's payload goes, and how.
  enum class Kind : uint8_t { kBothWays, kRequest, kReply, kBulkRequest, kBulkReply };

  Checker(Endpoint endpoint, const std::string& server, uint64_t seed)
      : endpoint_(std::move(endpoint)), session_(endpoint_.Connect(server)), random_(seed) {}

  // Waits until fewer than `window` calls are under way, and starts one. With `cancel_after`, it
  // cancels the call after that many polls, and then checks that its memory is left alone.
  void Start(Kind kind, size_t size, size_t window, int cancel_after = -1);
  // Waits for all calls, and then for their buffers to come back.
  void Finish();
  void Idle(Duration time);

  // Sizes up to `most`, with each power of two about as likely.
  size_t RandomSize(size_t most);
  uint64_t Random(uint64_t bound) { return random_() % bound; }

  void Fail(const absl::Status& status) { status_.Update(status); }
  // The first failure.
  const absl::Status& status() const { return status_; }
  uint64_t verified_calls() const { return verified_calls_; }
  uint64_t verified_bytes() const { return verified_bytes_; }
  uint64_t cancelled_calls() const { return cancelled_calls_; }
  Endpoint& endpoint() { return endpoint_; }
  Session& session() { return session_; }

 private:
  struct Call {
    Kind kind;
    size_t size;
    uint64_t number;
    bool may_be_cancelled;
  };

  void OnReply(const Call& call, const absl::StatusOr<MsgBuf>& reply, MsgBuf exposed);
  void RunOnce(Duration longest);
  void CheckPoisonedMemory();

  // These are declared first, since the endpoint completes its last calls as it is destroyed.
  absl::Status status_;
  std::vector<MsgBuf> poisoned_;  // What cancelled calls had exposed.
  size_t under_way_ = 0;
  uint64_t verified_calls_ = 0;
  uint64_t verified_bytes_ = 0;
  uint64_t cancelled_calls_ = 0;
  Endpoint endpoint_;
  Session session_;
  std::mt19937_64 random_;
};

}  // namespace flit::bench
