#include "flit/rpc/streams/client_end.h"

#include <utility>

#include "flit/rpc/client/not_run.h"
#include "flit/rpc/transfer/context.h"

namespace flit::internal {

ClientEnd::ClientEnd(std::shared_ptr<Hub> hub, uint64_t id, size_t max_message)
    : StreamEnd(std::move(hub), id, max_message) {
  ++hub_->counts.client_streams;
}

void ClientEnd::CloseWrites() {
  if (!is_writing()) return;
  has_closed_writes_ = true;
  outflow_.AddContext(wire::RecordType::kEnd, {}, hub_->pool());
  ReviewPath();
  // A writer may be waiting for room.
  hub_->QueueStream(*this);
}

void ClientEnd::Abort(const absl::Status& error) {
  StreamEnd::Abort(has_started_ ? MaybeRun(error) : NotRun(error));
}

void ClientEnd::Reject(const absl::Status& error) {
  Abort(error);
  DropUnread();
  status_ = error;
}

void ClientEnd::OnHandleDestroyed() {
  const absl::Status destroyed = absl::CancelledError("the stream was destroyed");
  Abort(destroyed);
  // A reader that is cut short must not be told that all is well.
  if (inflow_.has_message()) status_.Update(destroyed);
  DropUnread();
}

void ClientEnd::OnOpenStarted(CallId call) {
  has_started_ = true;
  open_call_ = call;
}

void ClientEnd::OnOpenEnded(const Metadata& of_failure) {
  open_call_ = {};
  if (!has_ended()) reply_metadata_ = of_failure;
}

void ClientEnd::EndAtOnce(const absl::Status& error) {
  Abort(error);
  --hub_->counts.client_streams;
  is_concluded_ = true;
}

bool ClientEnd::OnMarker(const Inflow::Piece& marker) {
  std::span<const std::byte> bytes = marker.bytes;
  const std::optional<Context> context = Context::Read(bytes);
  if (!context || reply_metadata_.bytes() + context->metadata.bytes() > kMaxMetadataBytes)
    return false;
  reply_metadata_.Add(context->metadata);
  if (marker.type == wire::RecordType::kHeaders) return true;
  const bool did_not_run = (context->flags & wire::kDidNotRun) != 0 && !context->status.ok();
  Break(did_not_run ? NotRun(context->status) : context->status, /*tell_peer=*/false);
  return true;
}

bool ClientEnd::OnStop() {
  has_closed_writes_ = true;
  DropUnsent();
  return true;
}

void ClientEnd::OnOversizeMessage(size_t bytes) {
  Abort(absl::InvalidArgumentError(DescribeOversize(bytes)));
}

absl::Status ClientEnd::ExplainReset(absl::StatusCode code) const {
  return {code, code == absl::StatusCode::kDeadlineExceeded
                    ? "the stream did not end by its deadline"
                    : "the server gave up the stream"};
}

void ClientEnd::Conclude(StreamLock& lock) {
  --hub_->counts.client_streams;
  Client& client = hub_->core().client();
  if (ClientCall* open = client.context().calls.Find(static_cast<uint64_t>(open_call_))) {
    if (open->is_routed) open->routing.is_final = true;
    // An open that has been sent goes on, since only its reply says where to send the reset.
    if (!open->wholly_sent && client.Cancel(open_call_)) status_ = NotRun(status_);
  }
  if (extras_ == nullptr) return;
  std::unique_ptr<ClientExtras> extras = std::move(extras_);
  extras->info.reply_metadata = reply_metadata_;
  const absl::Status outcome = status_;
  lock.unlock();
  extras->End(outcome, client.context().barrier, client.context().clock);
  Metadata edited = std::move(extras->info.reply_metadata);
  extras.reset();
  lock.lock();
  reply_metadata_ = std::move(edited);
}

}  // namespace flit::internal
