// The server's end of a stream. It ends when its handler finishes it, and stays on its path until
// the client has been sent all that was written.
#pragma once

#include <memory>
#include <stop_token>

#include "flit/rpc/server/server_call.h"
#include "flit/rpc/streams/stream_end.h"
#include "flit/rpc/transfer/context.h"

namespace flit::internal {

class ServerEnd final : public StreamEnd {
 public:
  // Takes over what the call that opens it has of metadata, hooks and statistics.
  ServerEnd(std::shared_ptr<Hub> hub, uint64_t id, std::shared_ptr<const Peer> peer,
            ServerCall& open);

  // These four need no lock.
  MethodId method() const { return method_; }
  const Peer& peer() const { return *peer_; }
  Instant deadline() const { return deadline_; }
  const Metadata& metadata() const { return metadata_; }

  void Finish(const absl::Status& status, bool is_refusal);
  void AddReplyMetadata(std::string_view key, std::string_view value);
  Parent AsParent();
  // After Finish, it still drops what the client has yet to be sent.
  void Abort(const absl::Status& error) override;
  void Reject(const absl::Status& error) override;
  void OnHandleDestroyed() override;

  // Call once it has a path.
  void AwaitAttach(Instant by) { SetDeadline(deadline_, by); }
  // Call just before the open is answered. Gives the handler's refusal, if it has given one by now,
  // for that answer to carry.
  std::unique_ptr<Context> EndOpening() {
    is_opening_ = false;
    return std::move(refusal_);
  }

 private:
  struct Children {
    std::stop_source source;
    std::shared_ptr<const Lineage> lineage;
  };

  void OnAttached() override;
  void Retire() override;
  void OnPathLeft() override { --hub_->counts.server_streams; }
  bool OnMarker(const Inflow::Piece& marker) override;
  void BeforeFirstMessage() override;
  void OnOversizeMessage(size_t bytes) override;
  void Conclude(StreamLock& lock) override;
  bool ReadsEndEarly() const override { return !has_ended(); }
  absl::Status ExplainReset(absl::StatusCode code) const override;
  // Why the reply metadata cannot be sent, if it cannot.
  absl::Status CheckReplyMetadata() const;
  void SendEnd();
  void StopClientIfEndWaits();

  const MethodId method_;
  uint32_t header_bytes_ = 0;
  bool is_opening_ = true;
  bool is_finished_ = false;  // By the handler.
  bool is_refused_ = false;
  bool is_retired_ = false;
  // The code of a reset that waits for the attach, before which the client might not know the
  // stream.
  absl::StatusCode held_reset_ = absl::StatusCode::kOk;
  const std::shared_ptr<const Peer> peer_;
  const Metadata metadata_;
  Metadata reply_metadata_;               // What has not been sent.
  std::unique_ptr<ServerExtras> extras_;  // Only with interceptors' hooks.
  std::unique_ptr<Children> children_;
  std::unique_ptr<Context> refusal_;
  MethodStats* const stats_;
  const Instant started_;
};

}  // namespace flit::internal
