// The interface between the protocol and a device. A transport moves unreliable datagrams, each of
// which is a buffer of the device's and an optional tail: payload that is sent from where it lies.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/base/environment.h"
#include "flit/transport/rdma_queue.h"
#include "flit/transport/time.h"

namespace flit::internal {

// How many transports one endpoint can have, and how many paths one session.
inline constexpr size_t kMostRails = 8;

// Where a datagram goes or came from. Only the transport that made it can read it; unused bytes
// are zero, so that routes compare and hash as bytes.
struct Route {
  alignas(8) std::array<std::byte, 32> bytes{};

  // The default comparison compiles to a loop over single bytes.
  friend bool operator==(const Route& a, const Route& b) {
    return std::memcmp(&a, &b, sizeof(Route)) == 0;
  }
};

// The route whose first bytes are those of `address`.
template <typename Address>
Route PackRoute(const Address& address) {
  static_assert(sizeof(Address) <= sizeof(Route));
  Route route;
  std::memcpy(route.bytes.data(), &address, sizeof(address));
  return route;
}

// What the protocol needs to know of a device. Sizes count datagram payload, not link headers.
struct TransportProperties {
  // The largest datagram, tail included. Every transmit buffer holds this much.
  uint32_t max_packet = 0;
  // Payloads from this size up are cheaper to send as a tail than to copy. UINT32_MAX: never.
  uint32_t gather_threshold = UINT32_MAX;
  // Sending once this many frames are staged lets both hosts work at the same time.
  uint32_t flush_frames = 16;
  // Sending once this many bytes are staged does the same for large messages.
  uint32_t flush_bytes = 64 * 1024;
  // While large packets stream in, their acknowledgement may wait for this many bytes.
  uint32_t bytes_per_ack = 0;
  // Bytes in flight that keep one session at full speed: a few bursts.
  uint32_t session_credit = 128 * 1024;
  // Bytes that all peers together may have in flight without overflowing the receive queue.
  uint32_t receive_budget = 256 * 1024;
  // The floor of the loss timer.
  Duration min_loss_timeout = std::chrono::microseconds(200);
  // Delay in this device's own send and wake-up paths, which no timestamp can tell from a queue in
  // the network. It is added to Timely's thresholds.
  Duration timing_noise = {};
  // Where an empty Receive() is cheaper than the rest of a poll, a spinning endpoint tries this
  // many in a row.
  uint32_t receives_per_spin = 1;
  // How long a caller that waits on Descriptor() may go without calling Receive().
  Duration max_sleep = kForever;
  // Time moves only inside Wait(), so spinning would never end.
  bool virtual_time = false;
  // No tail is read once Send() has returned.
  bool sends_tails_at_once = false;
  // OpenRdmaQueue() can work.
  bool rdma = false;
};

// Makes a range of memory readable by a device for as long as it lives. It may outlive the
// transport, and be destroyed on any thread.
class Registration {
 public:
  virtual ~Registration() = default;

  // The part of this registration that belongs to one rail's transport. It may be null.
  virtual const Registration* OnRail(size_t /*rail*/) const { return this; }
};

class MemoryRegistrar {
 public:
  virtual ~MemoryRegistrar() = default;

  // Thread-safe. Returns null where the device needs no registration.
  virtual absl::StatusOr<std::unique_ptr<Registration>> Register(std::span<std::byte> /*memory*/) {
    return std::unique_ptr<Registration>();
  }
};

// Device memory in which one datagram is built.
struct TxBuffer {
  std::byte* data = nullptr;
  void* handle = nullptr;  // For the transport's own use.
};

struct TxPacket {
  // The receiver reports congestion marks, so a switch may mark the packet rather than drop it.
  static constexpr uint8_t kEcnCapable = 1;
  // The packet must cross the network by itself, not in a run that a device may cut up later.
  static constexpr uint8_t kAlone = 2;
  // It carries part of a large transfer. Where ECN is costly, only such packets use it.
  static constexpr uint8_t kHasPiece = 4;
  // The bits from here up tell apart the endpoints that share the port which it goes to. A run of
  // packets reaches only one of them, so it must not mix these.
  static constexpr int kMemberShift = 3;

  TxBuffer buffer;
  // Bytes written to the buffer. Zero gives the buffer back and sends nothing.
  uint32_t size = 0;
  uint8_t options = 0;
  // Follows the buffer's bytes on the wire, and must stay untouched until Reclaim() covers this
  // packet. A transport that cannot send from `tail_memory`, which may be null or another
  // transport's, copies the tail into the buffer.
  std::span<const std::byte> tail;
  const Registration* tail_memory = nullptr;
  Route to;
};

struct RxPacket {
  std::span<const std::byte> bytes;
  void* handle = nullptr;  // For the transport's own use.
  Route from;
  bool marked = false;  // A switch has marked it as having met congestion.
};

// The two ECN bits of an IP header, at the bottom of its traffic class.
inline constexpr uint8_t kEcnCapableBits = 2;
inline bool IsMarked(uint8_t traffic_class) { return (traffic_class & 3) == 3; }

struct RxBurst {
  std::span<const RxPacket> packets;
  // Nothing else was waiting, so whatever comes next arrived after this call began.
  bool drained = true;
  // There are spare buffers enough to pin every one of these packets.
  bool pinnable = false;
};

// Keeps a received packet's bytes in place. It may outlive the transport, and be destroyed on any
// thread.
struct Unpin {
  void (*release)(void* context, void* handle) = nullptr;
  void* context = nullptr;

  void operator()(void* handle) const { release(context, handle); }
};
using PacketPin = std::unique_ptr<void, Unpin>;

struct TransportCounters {
  uint64_t send_drops = 0;         // Datagrams that the device would not take.
  uint64_t receive_drops = 0;      // Datagrams dropped for a bad checksum, length or header.
  uint64_t tail_bytes_copied = 0;  // Tails copied in user space rather than gathered.
};

// A datagram of this endpoint's that the network could not deliver, as an ICMP error reports it.
// Anyone who has seen the datagram can forge that, so it is only a hint.
struct Bounce {
  static constexpr size_t kMostBytes = 64;

  std::span<const std::byte> start;  // The datagram's first bytes: perhaps none.
  bool port_is_closed = false;       // Otherwise it did not reach the host.
};

class BounceSink {
 public:
  virtual void OnBounce(const Bounce& bounce) = 0;

 protected:
  virtual ~BounceSink() = default;
};

class NearPaths;

// Unreliable datagrams for one endpoint. What arrives is intact: a transport checks a checksum
// unless its device is shared memory. Used by one thread at a time, except where noted; that need
// not be the thread that opened it. Nothing blocks but Wait().
class Transport : public MemoryRegistrar {
 public:
  virtual const TransportProperties& properties() const = 0;
  virtual TransportCounters counters() const = 0;

  // The bound "host:port".
  virtual std::string LocalAddress() const = 0;

  // Looks up "host:port". Returns nullopt while the answer is on its way; ask again soon.
  // INVALID_ARGUMENT means that the address can never work; other errors may pass.
  virtual absl::StatusOr<std::optional<Route>> Resolve(std::string_view address) = 0;

  // The routes to a name's other addresses, once Resolve() has given the first.
  virtual std::vector<Route> FurtherRoutes(std::string_view /*address*/) { return {}; }

  // A route to the same peer from a new local port, which no NAT or firewall has seen yet.
  virtual std::optional<Route> FromAnotherPort(const Route& /*route*/) { return std::nullopt; }

  // Whether `address`, which resolved to `route`, is known to have passed to another endpoint that
  // the route does not reach. The new endpoint never sees our packets, so ask this whenever a peer
  // is silent.
  virtual bool WasReplaced(std::string_view /*address*/, const Route& /*route*/) { return false; }

  // The "host:port" of a route.
  virtual std::string Describe(const Route& route) const = 0;

  // The largest datagram that the first hop towards `route` carries. May make a system call.
  virtual uint32_t FirstHopLimit(const Route& /*route*/) { return properties().max_packet; }

  // Opens this end of an RDMA connection to the endpoint at `peer`.
  virtual absl::StatusOr<std::unique_ptr<RdmaQueue>> OpenRdmaQueue(const Route& /*peer*/) {
    return absl::UnimplementedError("this transport has no RDMA");
  }

  // Fills a prefix of `buffers` and returns its length: zero while the device is backed up. The
  // caller may hold up to kMaxHeldBuffers for any time, and returns each through Send().
  virtual size_t Acquire(std::span<TxBuffer> buffers) = 0;
  static constexpr size_t kMaxHeldBuffers = 128;

  // Takes every packet, and sends them in order. What the device cannot take yet is queued, and
  // retried by later calls of Send(), Receive() and Wait(); what it refuses is counted and dropped.
  virtual void Send(std::span<const TxPacket> packets) = 0;

  // Of all the packets ever passed to Send(), how many of the latest may still have their tails
  // read. With `force`, asks a device that reports lazily to catch up.
  virtual size_t Reclaim(bool /*force*/) { return 0; }

  // Call last, before the destructor, which stops all reads of tails. False means that it cannot:
  // the device is stuck, and what Reclaim() has not covered must never be freed.
  virtual bool FinishSending() { return true; }

  // Returns a bounded burst, valid until the next Receive() or Wait().
  virtual RxBurst Receive() = 0;

  // From now on, any call here may give a bounce to `sink`, which must not use the transport then.
  // A bounce may overtake packets that arrived before it.
  virtual void ReportBouncesTo(BounceSink& /*sink*/) {}

  // Call when pieces have begun to arrive. Where ECN is costly, no mark is read before that.
  virtual void ExpectPieces() {}

  // Pins a packet of the latest burst, which must be pinnable, any number of times.
  virtual PacketPin Pin(const RxPacket& packet) = 0;

  // Sleeps until a packet may be waiting, Wake() is in effect, or `until`. May return early.
  virtual void Wait(Instant until) = 0;

  // No waiting packet arrived before the time that this returns. Call it between Wait() and
  // Receive(). It keeps a host that wakes slowly from being taken for a queue in the network. A
  // device that does not stamp its packets cannot rule out any of the sleep.
  virtual Instant EarliestArrival() { return Instant::min(); }

  // Thread-safe. In effect until ClearWake().
  virtual void Wake() = 0;
  virtual void ClearWake() = 0;

  // A descriptor that is readable whenever Wait() would return for a packet or a Wake(). A device
  // without interrupts signals only Wake(), and sets `max_sleep`. -1 if there is none.
  virtual int Descriptor() = 0;

  // From now on, Wait() and Descriptor() also signal this one descriptor. Only kernel UDP can.
  virtual void AlsoWaitFor(int /*descriptor*/) {}

  // Null unless the transport can reach peers on this host through shared memory.
  virtual NearPaths* near_paths() { return nullptr; }

  // Makes this a further rail of the endpoint that `first` belongs to, which outlives it. In
  // virtual time, where there are no descriptors, its packets then end the Wait() of `first`.
  virtual void Follow(Transport& /*first*/) {}
};

// Says which of the endpoints that share a port a datagram is for: the byte at one of two offsets,
// modulo their number. The byte at `kind_offset` chooses the offset.
struct PortSharing {
  static constexpr uint32_t kMostMembers = 256;

  bool IsAnswer(std::span<const std::byte> datagram) const {
    return datagram.size() > kind_offset &&
           static_cast<uint8_t>(datagram[kind_offset]) >= first_answer_kind;
  }
  uint32_t MemberFor(std::span<const std::byte> datagram) const {
    const uint32_t offset = IsAnswer(datagram) ? offset_in_answers : offset_in_requests;
    return offset < datagram.size() ? static_cast<uint8_t>(datagram[offset]) % members : 0;
  }

  uint32_t members = 1;
  uint32_t kind_offset = 0;
  uint8_t first_answer_kind = 0;
  uint32_t offset_in_requests = 0;
  uint32_t offset_in_answers = 0;
};

using Transports = std::vector<std::unique_ptr<Transport>>;

// Opens transports of one kind. Thread-safe.
class TransportFactory {
 public:
  virtual ~TransportFactory() = default;

  // Binds "host:port". Port 0 picks a free port, and an empty address any that lets a client call
  // out. A busy port gives ALREADY_EXISTS.
  virtual absl::StatusOr<std::unique_ptr<Transport>> Open(std::string_view address) = 0;

  // Opens a transport for each member, all on one port. Most datagrams go straight to their member.
  // SharePort() in shared_port.h passes on the rest.
  virtual absl::StatusOr<Transports> OpenShared(std::string_view /*address*/,
                                                const PortSharing& /*sharing*/) {
    return absl::UnimplementedError("threads can share a port only on kernel UDP and DPDK");
  }

  // The clock and randomness for an endpoint whose first transport is of this kind.
  virtual std::unique_ptr<Environment> NewEnvironment() { return std::make_unique<Environment>(); }
};

}  // namespace flit::internal
