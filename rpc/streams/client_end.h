// The client's end of a stream.
#pragma once

#include <memory>

#include "flit/rpc/client/client_extras.h"
#include "flit/rpc/streams/stream_end.h"

namespace flit::internal {

class ClientEnd final : public StreamEnd {
 public:
  ClientEnd(std::shared_ptr<Hub> hub, uint64_t id, size_t max_message);

  void CloseWrites();
  const Metadata& reply_metadata() const { return reply_metadata_; }
  void Abort(const absl::Status& error) override;
  void Reject(const absl::Status& error) override;
  void OnHandleDestroyed() override;

  // These follow the call that opens it.
  void SetExtras(std::unique_ptr<ClientExtras> extras) { extras_ = std::move(extras); }
  void OnOpenStarted(CallId call);
  void OnOpenEnded(const Metadata& of_failure);
  using StreamEnd::SetDeadline;
  // For a stream that has no endpoint's thread to conclude it.
  void EndAtOnce(const absl::Status& error);

 private:
  bool OnMarker(const Inflow::Piece& marker) override;
  bool OnStop() override;
  void OnOversizeMessage(size_t bytes) override;
  void Conclude(StreamLock& lock) override;
  bool ReadsEndEarly() const override { return false; }
  absl::Status ExplainReset(absl::StatusCode code) const override;

  bool has_started_ = false;
  CallId open_call_ = {};
  Metadata reply_metadata_;
  std::unique_ptr<ClientExtras> extras_;  // Only with a parent or interceptors' hooks.
};

}  // namespace flit::internal
