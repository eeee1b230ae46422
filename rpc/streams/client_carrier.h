// A client's carrier: it makes the exchanges that move its streams' records, both ways.
#pragma once

#include <array>
#include <cstdint>
#include <list>

#include "flit/rpc/client/client_session.h"
#include "flit/rpc/streams/carrier.h"

namespace flit::internal {

inline absl::Status MalformedAnswer() {
  return absl::InternalError("the server broke the protocol of streams");
}

// It makes an exchange when it has something to send, and when the server has said that it has.
// While its streams are idle it only pings now and then, which keeps the session's lease and finds
// a dead server.
class ClientCarrier final : public Carrier {
 public:
  // `forget` runs once, when the carrier has no more use or its connection is lost.
  ClientCarrier(Hub& hub, ClientSession& session, uint64_t id, Function<void()> forget);

  // These take the two parts of a batch from the server, in either order.
  void TakeHead(const wire::BatchHead& head, int exchanges_if_more);
  void TakeRecords(std::span<const std::byte> records, const SharedBuf& batch);
  // Makes an exchange, from which the server learns which session has the carrier now.
  void Rebind();
  // Ends its streams without a word to the server.
  void Close(const absl::Status& error);

  void Run(StreamLock& lock) override;

 private:
  enum Lane : uint8_t { kSmall, kLarge };

  struct Exchange {
    Lane lane;
    Message request;              // Kept, since sending records twice does no harm.
    CallId call = {};             // None while it waits to be tried again.
    uint64_t stream = 0;          // Whose large message it has, if any.
    Instant give_up_at = kNever;  // On that message, if the server keeps refusing it.
  };
  using Exchanges = std::list<Exchange>;

  bool OnClientRecord(const wire::RecordHead&, StreamEnd*) override { return false; }
  int MostUnderWay(Lane lane) const;
  Message Pack(Lane lane);
  void Send(Exchanges::iterator exchange);
  void OnAnswer(Exchanges::iterator exchange, absl::StatusOr<MsgBuf> answer);
  void OnFailure(Exchange& exchange, const absl::Status& error);
  void Retry();
  void KeepAlive(Instant now);

  ClientSession* session_;  // Null once closed.
  Function<void()> forget_;
  Exchanges exchanges_;
  std::array<int, 2> under_way_ = {};  // By lane.
  std::array<int, 2> asked_for_ = {};
  size_t latest_large_bytes_ = 1 << 20;
  bool server_has_forgotten_ = false;
  const Duration ping_interval_;
  Duration backoff_;
  Alarm retry_alarm_;
  Alarm ping_alarm_;
};

}  // namespace flit::internal
