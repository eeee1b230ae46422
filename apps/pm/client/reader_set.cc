#include "flit/apps/pm/client/reader_set.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "flit/apps/support/later.h"

namespace flit::pm::internal {
namespace {

// A replica that is this many queries behind the quorum drops out.
constexpr size_t kLongestBacklog = 65'536;
// If the replicas disagree with different bytes this many times in a row, someone is writing there.
constexpr int kMostVotes = 8;

absl::Status CheckSum(std::string_view sum, uint32_t expected) {
  const uint32_t found = apps::ByteReader(sum).U32();
  if (found == expected) return absl::OkStatus();
  return absl::DataLossError(absl::StrFormat(
      "verify failed: the persistent copy has the CRC32C %08x, not %08x", found, expected));
}

}  // namespace

ReaderSet::ReaderSet(Endpoint& endpoint, std::vector<Place> places, Answers answers,
                     const std::vector<Link>& links, size_t source)
    : endpoint_(endpoint),
      mailbox_(endpoint.mailbox()),
      places_(std::move(places)),
      size_(links[source].info.size),
      answers_(std::move(answers)),
      backlogs_(links.size()),
      source_(source) {
  for (const Link& link : links) pipes_.push_back(link.pipe);
}

void ReaderSet::Push(const Operation& operation) {
  if (!status_.ok()) return;
  open_.operations.push_back(operation);
  if (operation.kind != Kind::kVerify) return;
  open_.operations.back().kind = Kind::kChecksum;
  open_.expected = operation.value;
}

void ReaderSet::Commit(Completion done) {
  const auto query = queries_.emplace_back(std::make_shared<Query>(std::exchange(open_, {})));
  query->done = std::move(done);
  if (!status_.ok() || query->operations.empty()) query->outcome.emplace(MsgBuf());
  query->replies.resize(pipes_.size());
  for (size_t i = 0; i < pipes_.size() && !query->outcome; ++i) {
    if (backlogs_[i] > kLongestBacklog)
      Drop(i, absl::ResourceExhaustedError("it fell too far behind"));
    if (!answers_[i].ok()) continue;
    ++query->awaited;
    Send(*query, i, [self = shared_from_this(), query, i](absl::StatusOr<MsgBuf> reply) {
      self->OnReply(*query, i, std::move(reply));
      self->Settle();
    });
  }
  if (query->awaited == 0) SettleSoon();
}

void ReaderSet::Send(const Query& query, size_t replica, Completion done) {
  for (const Operation& operation : query.operations) pipes_[replica]->Push(operation);
  pipes_[replica]->Commit(std::move(done));
}

void ReaderSet::OnReply(Query& query, size_t replica, absl::StatusOr<MsgBuf> reply) {
  --query.awaited;
  if (!reply.ok()) return Drop(replica, reply.status());
  if (query.outcome) {
    --backlogs_[replica];
    return;
  }
  query.replies[replica] = *std::move(reply);
  const auto agrees = [&](size_t i) {
    // A blank region that has replaced a lost one does not count.
    return answers_[i].ok() && answers_[i]->stamp.generation != 0 && query.replies[i] &&
           query.replies[i]->text() == query.replies[replica]->text();
  };
  size_t agreeing = 0;
  for (size_t i = 0; i < pipes_.size(); ++i) agreeing += agrees(i) ? 1 : 0;
  if (agreeing < QuorumOf(places_) || (follows_source_ && !agrees(source_))) return;
  for (size_t i = 0; i < pipes_.size(); ++i) backlogs_[i] += query.replies[i] ? 0 : 1;
  query.outcome.emplace(*std::move(query.replies[replica]));
  query.replies.clear();
}

Task<> ReaderSet::Redescribe() {
  std::vector<Task<absl::StatusOr<Description>>> asked(places_.size());
  for (size_t i = 0; i < places_.size(); ++i) {
    if (answers_[i].ok()) asked[i] = Describe(endpoint_, places_[i]);
  }
  for (size_t i = 0; i < places_.size(); ++i) {
    if (!asked[i]) continue;
    const absl::StatusOr<Description> answer = co_await asked[i];
    if (!answer.ok()) Drop(i, answer.status());
    if (answers_[i].ok()) answers_[i] = answer;
  }
}

// Gives nothing if a replica has dropped out meanwhile.
Task<std::optional<std::vector<std::string>>> ReaderSet::AskAll(const Query& query) {
  const std::vector<apps::Later<absl::StatusOr<MsgBuf>>> asked(pipes_.size());
  std::vector<size_t> present;
  for (size_t i = 0; i < pipes_.size(); ++i) {
    if (!answers_[i].ok()) continue;
    present.push_back(i);
    Send(query, i, asked[i].Callback());
  }
  const Operation& last = query.operations.back();
  std::vector<std::string> replies(pipes_.size());
  for (const size_t i : present) {
    const absl::StatusOr<MsgBuf> reply = co_await asked[i];
    if (!reply.ok()) {
      Drop(i, reply.status());
    } else if (reply->size() != (last.kind == Kind::kRead ? last.length : sizeof(uint32_t))) {
      Drop(i, absl::InternalError("its answer has the wrong size"));
    } else {
      replies[i] = reply->text();
    }
  }
  for (const size_t i : present) {
    if (!answers_[i].ok()) co_return std::nullopt;
  }
  co_return replies;
}

// A read is judged chunk by chunk, and a checksum as a whole.
absl::StatusOr<std::string> ReaderSet::Merge(const Query& query, const Vote& vote,
                                             const std::vector<std::string>& replies) {
  const bool reads = query.operations.back().kind == Kind::kRead;
  const uint64_t start = query.operations.front().offset;
  const uint64_t end = query.operations.back().range().end();
  const uint64_t chunk = ChunkBytes(size_);
  std::string merged;
  uint64_t at = start;
  do {
    const Range range = {at, (reads ? std::min(at / chunk * chunk + chunk, end) : end) - at};
    std::vector<std::string_view> held(replies.begin(), replies.end());
    for (std::string_view& bytes : held) {
      if (reads && !bytes.empty()) bytes = bytes.substr(at - start, range.length);
    }
    const absl::StatusOr<Vote::Verdict> verdict = vote.Judge(range, held, source_);
    if (!verdict.ok()) return verdict.status();
    follows_source_ |= verdict->reason == Vote::Reason::kBeingWritten;
    merged += held[verdict->replica];
    at = range.end();
  } while (at < end);
  return merged;
}

// A write that begins after the stamps were fetched looks like a tie, so only a tie that comes
// twice with the same bytes counts.
Task<absl::StatusOr<std::string>> ReaderSet::HoldVote(const Query& query) {
  std::vector<std::string> tied;
  for (int votes = 0;;) {
    co_await Redescribe();
    const absl::StatusOr<size_t> freshest = ChooseFreshest(places_, answers_);
    if (!freshest.ok()) co_return freshest.status();
    std::optional<std::vector<std::string>> replies = co_await AskAll(query);
    if (!replies) continue;
    const Vote vote(places_, answers_, *freshest);
    if (!vote.IsFreshest(source_)) source_ = *freshest;
    absl::StatusOr<std::string> merged = Merge(query, vote, *replies);
    if (merged.ok() || *replies == tied) co_return merged;
    tied = *std::move(replies);
    if (++votes < kMostVotes) continue;
    follows_source_ = true;
    co_return tied[source_];
  }
}

Task<> ReaderSet::Decide(std::shared_ptr<Query> query) {
  const std::shared_ptr<ReaderSet> self = shared_from_this();
  const absl::StatusOr<std::string> bytes = co_await HoldVote(*query);
  if (bytes.ok()) {
    query->outcome.emplace(endpoint_.Copy(*bytes));
  } else {
    query->outcome.emplace(bytes.status());
  }
  SettleSoon();
}

void ReaderSet::Drop(size_t replica, const absl::Status& why) {
  if (!answers_[replica].ok()) return;
  answers_[replica] = why;
  pipes_[replica]->Close(why, {});
}

void ReaderSet::Settle() {
  while (!queries_.empty()) {
    const std::shared_ptr<Query> query = queries_.front();
    if (status_.ok() && !query->outcome) {
      if (query->awaited == 0 && !std::exchange(query->voting, true))
        endpoint_.Spawn(Decide(query));
      return;
    }
    queries_.pop_front();
    if (status_.ok()) status_ = query->outcome->status();
    if (status_.ok() && query->expected)
      status_ = CheckSum((*query->outcome)->text(), *query->expected);
    if (Completion done = std::move(query->done)) {
      done(status_.ok() ? *std::move(query->outcome) : absl::StatusOr<MsgBuf>(status_));
    }
  }
}

void ReaderSet::SettleSoon() {
  apps::Defer(mailbox_, [self = shared_from_this()] { self->Settle(); });
}

void ReaderSet::Close(const absl::Status& why, Function<void()> done) {
  status_.Update(why);
  const auto last = std::make_shared<WhenAllHaveClosed>(std::move(done));
  apps::Defer(mailbox_, [self = shared_from_this(), last] { self->Settle(); });
  for (size_t i = 0; i < pipes_.size(); ++i) {
    if (!answers_[i].ok()) continue;
    answers_[i] = why;
    pipes_[i]->Close(why, [last] {});
  }
}

void ReaderSet::AddStatsTo(RegionStats& stats) const {
  for (const std::shared_ptr<Pipe>& pipe : pipes_) {
    if (pipe != nullptr) pipe->AddStatsTo(stats);
  }
}

}  // namespace flit::pm::internal
