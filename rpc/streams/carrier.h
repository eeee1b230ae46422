// The streams that one session carries, at either end. They take turns to fill batches.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "flit/rpc/runtime/alarm.h"
#include "flit/rpc/streams/stream_end.h"

namespace flit::internal {

// Small records and large messages go in separate lanes, so that neither waits for the other. All
// members need the hub's lock.
class Carrier : public Hub::Job, public StreamEnd::Path {
 public:
  Carrier(Hub& hub, uint64_t id, size_t max_message);

  uint64_t id() const { return id_; }
  size_t stream_count() const { return streams_.size(); }
  bool Has(uint64_t stream) const { return streams_.contains(stream); }
  void Add(const std::shared_ptr<StreamEnd>& stream);
  // Gives records to their streams. Returns false if one breaks the protocol. `batch` may be the
  // buffer in which they lie.
  bool Unpack(std::span<const std::byte> records, const SharedBuf& batch);
  // Adds what one stream can send in the small lane, attached or not.
  static void PackAlone(StreamEnd& stream, BatchWriter& batch);

  void Review(StreamEnd& stream) final;
  void Say(const wire::RecordHead& record) final;
  void Remove(StreamEnd& stream) final;

 protected:
  // Takes a kAttach or a record of a later type. Returns false if it does not belong here.
  virtual bool OnClientRecord(const wire::RecordHead& record, StreamEnd* stream) = 0;

  bool has_small() const { return !said_.empty() || !small_.empty(); }
  bool has_large() const { return !large_.empty(); }
  // Returns whether it packed anything of a stream's sequence.
  bool PackSmall(BatchWriter& batch);
  // Requires has_large().
  uint64_t next_large_stream() const { return large_.First().id(); }
  Message PackLarge(const wire::BatchHead& head);
  StreamEnd* Find(uint64_t stream) const;
  void BreakAll(const absl::Status& error, bool tell_peer);
  // Call on the endpoint's thread, before it is destroyed.
  void StopTimers() { forfeit_alarm_.Stop(); }

  Hub& hub_;
  const uint64_t id_;
  const size_t max_message_;

 private:
  void ReviewSurplus(Instant now);

  absl::flat_hash_map<uint64_t, std::shared_ptr<StreamEnd>> streams_;
  std::deque<wire::RecordHead> said_;
  IntrusiveList<StreamEnd> small_;
  IntrusiveList<StreamEnd> large_;
  std::set<uint64_t> with_surplus_;  // Streams whose readers have set memory aside for them.
  Alarm forfeit_alarm_;
};

}  // namespace flit::internal
