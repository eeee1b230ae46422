// The Pipe of a client that reads a replicated region.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "flit/apps/pm/client/vote.h"

namespace flit::pm::internal {

// A reader's handles on the replicas of a region. It asks them all, and gives what a quorum agrees
// on. Failing that, it fetches their stamps, asks again and holds a Vote.
class ReaderSet final : public Pipe, public std::enable_shared_from_this<ReaderSet> {
 public:
  // There is a link for each of `answers` that is OK. `source` is one of the freshest.
  ReaderSet(Endpoint& endpoint, std::vector<Place> places, Answers answers,
            const std::vector<Link>& links, size_t source);

  void Push(const Operation& operation) override;
  void Commit(Completion done) override;
  void Close(const absl::Status& why, Function<void()> done) override;

  const absl::Status& status() const override { return status_; }
  uint64_t queued_bytes() const override { return 0; }
  void AddStatsTo(RegionStats& stats) const override;

 private:
  // One read, or the pieces of one checksum.
  struct Query {
    std::vector<Operation> operations;
    std::optional<uint32_t> expected;  // For a verify, which the servers see as a checksum.
    Completion done;
    std::vector<std::optional<MsgBuf>> replies;
    size_t awaited = 0;
    bool voting = false;
    std::optional<absl::StatusOr<MsgBuf>> outcome;
  };

  void Send(const Query& query, size_t replica, Completion done);
  void OnReply(Query& query, size_t replica, absl::StatusOr<MsgBuf> reply);
  Task<> Redescribe();
  Task<std::optional<std::vector<std::string>>> AskAll(const Query& query);
  absl::StatusOr<std::string> Merge(const Query& query, const Vote& vote,
                                    const std::vector<std::string>& replies);
  Task<absl::StatusOr<std::string>> HoldVote(const Query& query);
  Task<> Decide(std::shared_ptr<Query> query);
  void Drop(size_t replica, const absl::Status& why);
  void Settle();
  void SettleSoon();

  Endpoint& endpoint_;
  const Mailbox mailbox_;
  const std::vector<Place> places_;
  const uint64_t size_;
  Answers answers_;  // An error for each replica that is out.
  std::vector<std::shared_ptr<Pipe>> pipes_;
  std::vector<size_t> backlogs_;  // Replies still due for queries that have been answered.
  size_t source_;
  // Once an unfinished write has been read from the source, later reads must agree with it too.
  bool follows_source_ = false;

  Query open_;
  std::deque<std::shared_ptr<Query>> queries_;
  absl::Status status_;
};

}  // namespace flit::pm::internal
