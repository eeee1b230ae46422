// A stream from a cluster's leader, which is opened again whenever that changes.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "flit/apps/raft/client/leader_search.h"

namespace flit::raft {

class Feed : public std::enable_shared_from_this<Feed> {
 public:
  struct Reader {
    MethodId method = 0;
    Function<std::string()> request;  // For each try.
    // For a try's first message, and for the others. An error ends the feed.
    Function<absl::Status(Index)> on_start;
    Function<absl::Status(std::string_view)> on_message;
    Function<void(absl::Status)> done;
  };

  // It ends with UNAVAILABLE after `timeout` without a leader that serves it.
  Feed(Endpoint& endpoint, std::shared_ptr<LeaderSearch> search, Duration timeout, Reader reader);

  // It keeps itself alive until it ends.
  void Start() { Check(); }
  // Unless it has ended, `done` gets the status from a poll, and the reader nothing more.
  void End(const absl::Status& status);

 private:
  void Check();
  void Open();
  void OnMessage(const std::optional<SharedBuf>& message);
  void Abandon();

  Endpoint& endpoint_;
  const Mailbox mailbox_;
  std::shared_ptr<LeaderSearch> search_;  // Null once it has ended.
  const Duration timeout_;
  Reader reader_;

  ClientStream stream_;
  uint64_t tries_ = 0;  // Tells this stream's messages from those of earlier ones.
  std::string opened_to_;
  uint64_t reign_ = 0;
  bool has_started_ = false;
  Instant served_until_;
  std::string last_refusal_;
};

}  // namespace flit::raft
