#include "flit/apps/raft/client/feed.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/support/later.h"

namespace flit::raft {
namespace {

constexpr Duration kBetweenTries = std::chrono::milliseconds(25);

}  // namespace

Feed::Feed(Endpoint& endpoint, std::shared_ptr<LeaderSearch> search, Duration timeout,
           Reader reader)
    : endpoint_(endpoint),
      mailbox_(endpoint.mailbox()),
      search_(std::move(search)),
      timeout_(timeout),
      reader_(std::move(reader)),
      served_until_(endpoint.Now()) {}

void Feed::Check() {
  if (search_ == nullptr) return;
  // A listing that has begun is right whoever leads now.
  if (stream_ && search_->leader() != opened_to_ && !(has_started_ && reader_.method == kList))
    Abandon();
  if (!has_started_ && endpoint_.Now() - served_until_ >= timeout_) {
    return End(absl::UnavailableError(
        absl::StrCat("no leader served it in time (", last_refusal_, search_->Describe(), ")")));
  }
  if (!has_started_) stream_ || !search_->has_leader() ? search_->Ask() : Open();
  endpoint_.RunAfter(kBetweenTries, [self = shared_from_this()] { self->Check(); });
}

void Feed::Open() {
  std::string request = reader_.request();
  apps::ByteWriter(request).U64(search_->cluster());
  opened_to_ = search_->leader();
  reign_ = search_->reign();
  ReplicaSet& nodes = search_->nodes();
  stream_ = nodes.OpenStream(reader_.method, {.request = nodes.Copy(request)});
  stream_.ReadAll(
      [self = shared_from_this(), own = tries_](const std::optional<SharedBuf>& message) {
        if (own == self->tries_) self->OnMessage(message);
      });
}

void Feed::OnMessage(const std::optional<SharedBuf>& message) {
  if (message) {
    const absl::Status status = std::exchange(has_started_, true)
                                    ? reader_.on_message(message->text())
                                    : reader_.on_start(apps::ByteReader(message->text()).U64());
    if (!status.ok()) End(status);
    return;
  }
  const absl::Status status = stream_.status();
  if (absl::IsUnimplemented(status)) return End(NeedsUpgrade());
  const bool may_pass = absl::IsUnavailable(status) || absl::IsAborted(status) ||
                        absl::IsCancelled(status) ||
                        (absl::IsResourceExhausted(status) && !MayHaveRun(status));
  if (!may_pass) return End(status);
  last_refusal_ = absl::StrCat(opened_to_, ": ", status.message(), "; ");
  search_->Doubt(reign_);
  Abandon();
}

void Feed::Abandon() {
  ++tries_;
  stream_ = {};
  if (std::exchange(has_started_, false)) served_until_ = endpoint_.Now();
}

void Feed::End(const absl::Status& status) {
  if (std::exchange(search_, nullptr) == nullptr) return;
  ++tries_;
  stream_ = {};
  apps::DeferResult(mailbox_, std::move(reader_.done), status);
}

}  // namespace flit::raft
