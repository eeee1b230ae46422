#include "flit/rpc/streams/server_end.h"

#include <exception>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/rpc/server/reply_context.h"

namespace flit::internal {

ServerEnd::ServerEnd(std::shared_ptr<Hub> hub, uint64_t id, std::shared_ptr<const Peer> peer,
                     ServerCall& open)
    : StreamEnd(std::move(hub), id, open.owner->max_message()),
      method_(open.method),
      peer_(std::move(peer)),
      metadata_(open.extras->info.metadata),
      reply_metadata_(std::move(open.extras->info.reply_metadata)),
      extras_(std::move(open.extras)),
      stats_(std::exchange(open.stats, nullptr)),
      started_(stats_ != nullptr ? open.started : Instant{}) {
  deadline_ = open.deadline;
  extras_->info.peer = peer_.get();
  if (!extras_->awaits_end()) extras_.reset();
  ++hub_->counts.server_streams;
  hub_->core().server_context().handlers.Activate(method_);
}

void ServerEnd::Finish(const absl::Status& status, bool is_refusal) {
  if (has_ended()) return;
  is_finished_ = true;
  is_refused_ = is_refusal && outflow_.is_unused();
  End(status.ok() ? status : Sendable(status));
  DropUnread();
}

void ServerEnd::Abort(const absl::Status& error) {
  End(error);
  DropUnread();
  if (is_attached()) return Break(error, /*tell_peer=*/true);
  held_reset_ = error.code();
  DropUnsent();
}

void ServerEnd::OnAttached() {
  if (held_reset_ != absl::StatusCode::kOk) return Break({held_reset_, ""}, /*tell_peer=*/true);
  if (is_concluded_) StopClientIfEndWaits();
}

// A client that writes all before it reads would otherwise wait for ever.
void ServerEnd::StopClientIfEndWaits() {
  if (is_attached() && path_ != nullptr && outflow_.queued_bytes() != 0)
    path_->Say({.type = wire::RecordType::kStop, .stream = id_});
}

void ServerEnd::Retire() {
  if (!std::exchange(is_retired_, true)) hub_->core().server_context().handlers.Deactivate(method_);
}

void ServerEnd::Reject(const absl::Status& error) {
  Finish(error, /*is_refusal=*/false);
  DropUnread();
}

void ServerEnd::OnHandleDestroyed() {
  Reject(absl::InternalError(std::uncaught_exceptions() != 0
                                 ? "the handler threw an exception"
                                 : "the handler dropped the stream without finishing it"));
}

void ServerEnd::AddReplyMetadata(std::string_view key, std::string_view value) {
  if (!has_ended()) reply_metadata_.Add(key, value);
}

Parent ServerEnd::AsParent() {
  if (children_ == nullptr) {
    children_ = std::make_unique<Children>();
    if (has_ended() && !is_finished_) children_->source.request_stop();
    children_->lineage =
        std::make_shared<Lineage>(deadline_, children_->source.get_token(), metadata_);
  }
  return Parent(children_->lineage.get());
}

bool ServerEnd::OnMarker(const Inflow::Piece& marker) {
  return marker.type == wire::RecordType::kEnd;
}

absl::Status ServerEnd::CheckReplyMetadata() const {
  const size_t bytes = header_bytes_ + reply_metadata_.bytes();
  const size_t most = std::min<size_t>(
      kMaxMetadataBytes, max_message_ - wire::kBatchOverhead - sizeof(wire::ContextHead));
  if (bytes <= most) return reply_metadata_.Check();
  return absl::InvalidArgumentError(
      absl::StrCat("the metadata of ", bytes, " bytes is past the limit of ", most));
}

void ServerEnd::BeforeFirstMessage() {
  if (reply_metadata_.empty()) return;
  if (const absl::Status fault = CheckReplyMetadata(); !fault.ok())
    return Finish(BadReplyMetadata(fault), /*is_refusal=*/false);
  header_bytes_ = reply_metadata_.bytes();
  const Context headers = {.metadata = std::exchange(reply_metadata_, {})};
  outflow_.AddContext(wire::RecordType::kHeaders, headers.Encode(), hub_->pool());
}

void ServerEnd::OnOversizeMessage(size_t bytes) {
  Finish(absl::ResourceExhaustedError(DescribeOversize(bytes)), /*is_refusal=*/false);
}

absl::Status ServerEnd::ExplainReset(absl::StatusCode code) const {
  return {code, code == absl::StatusCode::kDeadlineExceeded
                    ? "the stream did not end by its deadline"
                    : "the client gave up the stream"};
}

void ServerEnd::Conclude(StreamLock& lock) {
  ServerContext& server = hub_->core().server_context();
  const auto drop_bad_metadata = [this] {
    const absl::Status fault = CheckReplyMetadata();
    if (fault.ok()) return;
    reply_metadata_ = {};
    status_.Update(BadReplyMetadata(fault));
  };
  drop_bad_metadata();
  std::stop_source children =
      children_ == nullptr || is_finished_ ? std::stop_source(std::nostopstate) : children_->source;
  if (extras_ != nullptr || children.stop_possible()) {
    // Now that the stream has ended, no other thread changes what the hooks use.
    lock.unlock();
    children.request_stop();
    if (extras_ != nullptr) {
      extras_->info.reply_metadata = std::move(reply_metadata_);
      extras_->End(status_, server.barrier, server.clock);
      reply_metadata_ = std::move(extras_->info.reply_metadata);
      extras_.reset();
    }
    lock.lock();
    drop_bad_metadata();
  }
  if (stats_ != nullptr) CountAnswer(*stats_, status_.code(), server.clock.Now() - started_);
  server.stats.calls_refused += is_refused_ && !is_opening_ ? 1 : 0;
  if (path_ != nullptr && held_reset_ == absl::StatusCode::kOk) SendEnd();
}

void ServerEnd::SendEnd() {
  Context end = {.metadata = std::move(reply_metadata_),
                 .status = status_,
                 .flags = is_refused_ ? wire::kDidNotRun : uint8_t{0}};
  std::string encoded = end.Encode();
  if (encoded.size() + wire::kBatchOverhead > max_message_) {
    // The longest text of a status fits the smallest batch.
    end.metadata = {};
    end.status = absl::Status(status_.code(), status_.message());
    encoded = end.Encode();
  }
  outflow_.AddContext(wire::RecordType::kEnd, encoded, hub_->pool());
  if (is_refused_ && is_opening_) refusal_ = std::make_unique<Context>(std::move(end));
  StopClientIfEndWaits();
  ReviewPath();
}

}  // namespace flit::internal
