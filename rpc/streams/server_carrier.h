// A server's carrier: it answers its client's exchanges, and pushes when none is on its way.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>

#include "flit/rpc/server/server_calls.h"
#include "flit/rpc/streams/carrier.h"

namespace flit::internal {

// A push is one packet that nobody asked for, so only a few may be unacknowledged. One that is
// overdue is not sent again: an empty push asks for an exchange, whose answer has its records.
class ServerCarrier final : public Carrier {
 public:
  class Owner {
   public:
    // The carrier has no more use. It is in no session afterwards.
    virtual void Forget(ServerCarrier& carrier) = 0;

   protected:
    ~Owner() = default;
  };

  ServerCarrier(Hub& hub, Owner& owner, uint64_t id, const ServerCalls& first_session);

  const std::shared_ptr<const Peer>& peer() const { return peer_; }
  ServerCalls* session() const { return session_; }
  // With null, it waits for its client's next session, for as long as a lease lasts.
  void SetSession(ServerCalls* session);
  // The answer to an exchange whose records have been unpacked.
  Message Answer(bool is_large_lane);
  // Ends its streams without a word to the client.
  void Close(const absl::Status& error);
  bool is_closed() const { return is_closed_; }

  void Run(StreamLock& lock) override;
  bool SendAtOnce(StreamEnd& stream, std::span<const std::byte> front,
                  std::span<const std::byte> back) override;

 private:
  struct Push {
    wire::BatchHead head;
    std::string records;
    Instant due;
  };

  bool OnClientRecord(const wire::RecordHead& record, StreamEnd* stream) override;
  // The flags that tell the client of what is left to send, and of `also`.
  uint32_t AnnounceMore(uint32_t also = 0);
  bool has_unannounced() const;
  size_t largest_push() const;
  uint32_t NumberPush() { return latest_push_ = std::max(latest_push_ + 1, 1U); }
  void KeepUntilAcknowledged(const wire::BatchHead& head, std::string records);
  void SendPush(const wire::BatchHead& head, std::span<const std::byte> records);
  void OnAlarm(Instant now);

  Owner& owner_;
  std::shared_ptr<const Peer> peer_;  // Of the latest session.
  ServerCalls* session_ = nullptr;
  Instant session_due_ = kNever;
  // The kinds of exchange that the client has been asked for, and has not made since.
  uint32_t announced_ = 0;
  uint32_t latest_push_ = 0;
  std::deque<Push> pushes_;
  Instant reminder_due_ = kNever;
  Duration reminder_wait_{};
  bool is_closed_ = false;
  Alarm alarm_;
};

}  // namespace flit::internal
