// One end of one stream: its two halves, its outcome, and whoever waits for them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "flit/base/intrusive_list.h"
#include "flit/base/timers.h"
#include "flit/rpc/streams/hub.h"
#include "flit/rpc/streams/inflow.h"
#include "flit/rpc/streams/outflow.h"

namespace flit::internal {

// Any thread may end a stream. The endpoint's thread then concludes it, which runs the
// interceptors' hooks, and only after that do waiters learn of the end. All members need the hub's
// lock. As a ListNode, it is in its carrier's list of streams that have something to send.
class StreamEnd : public Hub::Job, public ListNode, private Timer {
 public:
  // What takes the stream's records to its peer.
  class Path {
   public:
    // Call when what the stream can send may have changed.
    virtual void Review(StreamEnd& stream) = 0;
    // Sends a record that has no place in a stream's sequence.
    virtual void Say(const wire::RecordHead& record) = 0;
    virtual void Remove(StreamEnd& stream) = 0;
    // Sends a small message, given in two parts, without queueing it. False if it cannot now.
    virtual bool SendAtOnce(StreamEnd& /*stream*/, std::span<const std::byte> /*front*/,
                            std::span<const std::byte> /*back*/) {
      return false;
    }

    uint64_t queued_bytes = 0;  // What its streams have yet to send.

   protected:
    ~Path() = default;
  };

  enum class Need : uint8_t { kMessage, kRoom, kEnd, kTurn };
  // Woken once, without the lock, when its need is met or never can be.
  struct Waiter : ListNode {
    explicit Waiter(Need needed) : need(needed) {}
    virtual ~Waiter() = default;
    virtual void Wake() = 0;

    const Need need;
  };

  enum class Attempt : uint8_t { kDone, kMustWait, kOver };

  StreamEnd(std::shared_ptr<Hub> hub, uint64_t id, size_t max_message)
      : hub_(std::move(hub)), id_(id), max_message_(max_message) {}

  Hub& hub() const { return *hub_; }  // It needs no lock.
  uint64_t id() const { return id_; }

  // For the application.

  Attempt TryRead(SharedBuf& message);
  // Give either `bytes`, of at most Outflow::kLargestCopied, or else `message`.
  Attempt TryWrite(std::span<const std::byte> bytes, const Message* message);
  bool is_writing() const { return !has_ended_ && !has_closed_writes_; }
  bool is_concluded() const { return is_concluded_; }
  bool has_ended() const { return has_ended_; }
  const absl::Status& status() const { return status_; }
  bool IsMet(Need need) const;
  // Once the endpoint is gone, this wakes the waiter itself.
  void Wait(Waiter& waiter, StreamLock& lock);
  // Unless it has ended, ends it at both ends and drops what it holds.
  virtual void Abort(const absl::Status& error);
  // See StreamAccess::Reject.
  virtual void Reject(const absl::Status& error) = 0;
  // The application has let go of it.
  virtual void OnHandleDestroyed() = 0;

  // For its carrier, on the endpoint's thread.

  Outflow& outflow() { return outflow_; }
  // Whether both ends know of it, so that it may send more than its open or the open's reply holds.
  bool is_attached() const { return is_attached_; }
  void SetPath(Path& path, size_t max_message);
  void Attach();
  // Returns false if the record breaks the protocol. `batch` is as for Inflow::Add.
  bool OnRecord(const wire::Record& record, const SharedBuf& batch);
  void OnSent();
  // Ends it, unless it has ended, and takes it off its path.
  void Break(const absl::Status& error, bool tell_peer);

  void Run(StreamLock& lock) final;

  bool is_in_large_lane = false;  // The carrier's, while the stream is in one of its lists.

 protected:
  virtual void OnAttached() {}
  // Takes a kStop. Returns false if this end should get none.
  virtual bool OnStop() { return false; }
  virtual void OnPathLeft() {}
  // Runs on the endpoint's thread, once or more, when it has concluded and has left its path.
  virtual void Retire() {}
  // Takes a kHeaders or a kEnd. Returns false if it is malformed.
  virtual bool OnMarker(const Inflow::Piece& marker) = 0;
  virtual void BeforeFirstMessage() {}
  virtual void OnOversizeMessage(size_t bytes) = 0;
  // Runs once, on the endpoint's thread, after the end. It may release the lock for a while.
  virtual void Conclude(StreamLock& lock) = 0;
  // Whether the peer's end of messages is known before the stream has concluded.
  virtual bool ReadsEndEarly() const = 0;
  // What a kReset with this code means.
  virtual absl::Status ExplainReset(absl::StatusCode code) const = 0;

  void End(const absl::Status& status);
  void LeavePath();
  void DropUnread();
  void DropUnsent();
  void ReviewPath() {
    if (path_ != nullptr) path_->Review(*this);
  }
  // The stream breaks at `deadline`, or at `attach_by` unless it is attached by then.
  void SetDeadline(Instant deadline, Instant attach_by = kNever);
  std::string DescribeOversize(size_t bytes) const;

  const std::shared_ptr<Hub> hub_;
  const uint64_t id_;
  Path* path_ = nullptr;
  Instant deadline_ = kNever;
  Inflow inflow_;
  Outflow outflow_;
  absl::Status status_;
  uint32_t max_message_;
  bool has_closed_writes_ = false;
  bool is_concluded_ = false;

 private:
  void OnTimer(Instant now) final;
  void Grant();
  void RecountQueue();
  bool HasWaiterFor(Need need) const;
  void QueueIfAwaited();
  void WakeWaiters(bool for_end, StreamLock& lock);

  bool has_ended_ = false;
  bool is_attached_ = false;
  // Once the endpoint is gone: whether Wait is running it, and has to do so again.
  bool is_running_inline_ = false;
  bool has_inline_work_ = false;
  uint64_t counted_queue_ = 0;
  IntrusiveList<Waiter> waiters_;
};

}  // namespace flit::internal
