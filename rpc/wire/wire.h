// The wire format, which docs/protocol.md specifies. Peers of every release depend on it.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "absl/status/status.h"
#include "flit/transport/time.h"

namespace flit::internal::wire {

static_assert(std::endian::native == std::endian::little,
              "the wire is little-endian, and these structs are copied to and from it as they are");

inline constexpr uint8_t kMagic = 0xF7;
inline constexpr uint8_t kVersion = 1;

// Every path is assumed to carry packets of this size, or of the device's limit if that is less.
inline constexpr uint32_t kBasePacket = 1200;
// What an InfiniBand MTU of 512 leaves after a transport's own header and an authentication tag.
inline constexpr uint32_t kSmallestPacket = 448;
inline constexpr uint32_t kLargestPacket = 65'535;
// The start of a request that may be sent before the server permits the rest.
inline constexpr uint32_t kEagerBytes = 64 * 1024;
// A client may always have this many bytes unacknowledged, whatever it has been granted.
inline constexpr uint32_t kAllowance = 8 * 1024;
inline constexpr uint32_t kMaxWindow = 16'384;
inline constexpr uint32_t kMaxFailureText = 900;
// The most packets that a server sends in answer to one.
inline constexpr uint32_t kMaxAnswerPackets = 256;

// A packet number has the rail in its top byte, and below that a sequence that starts at 1.
inline constexpr uint32_t kRails = 8;
inline constexpr int kRailShift = 56;
inline uint32_t RailOf(uint64_t number) { return number >> kRailShift; }
inline uint64_t SequenceOf(uint64_t number) { return number & ((uint64_t{1} << kRailShift) - 1); }
inline uint64_t StartOfRail(uint32_t rail) { return uint64_t{rail} << kRailShift; }

// A call's parts are numbered: its request, its reply, then its handler's orders (bulk transfers).
inline constexpr uint32_t kRequestPart = 0;
inline constexpr uint32_t kReplyPart = 1;
inline constexpr uint32_t kFirstOrderPart = 2;
// A call's unfinished orders have part numbers less than this far above Order::floor.
inline constexpr uint32_t kOrderWindow = 32;

enum class PacketType : uint8_t {
  // To a server.
  kHello = 1,
  kClientData = 2,
  kClientClose = 3,
  // To a client.
  kCookie = 16,
  kWelcome = 17,
  kRefuse = 18,
  kServerData = 19,
  kReset = 20,
  kChallenge = 21,
};

// Header::flags of kClientData.
inline constexpr uint8_t kWantsCredit = 1;
inline constexpr uint8_t kSpareRail = 2;  // Answers to calls do not go this way.
inline constexpr uint8_t kNoOffload =
    4;  // Runs of packets vanish on this path, so send each alone.
// Four bits say how long the server may wait for a packet that has been overtaken. Zero: not at
// all.
inline constexpr int kPatienceShift = 3;
inline constexpr uint8_t kPatienceBits = 15 << kPatienceShift;
// Header::flags of kServerData.
inline constexpr uint8_t kAckIsPartial = 1;  // More answers to the packet `ack` will follow.
inline constexpr uint8_t kDraining = 2;
inline constexpr uint8_t kSawMark = 4;  // The packet `ack` came with a congestion mark.
// Header::flags of kClientClose: a new session will follow, and take over the streams.
inline constexpr uint8_t kRenewing = 1;
// Header::flags of kRefuse.
enum class Refusal : uint8_t {
  kOtherVersion = 1,
  kNotListening = 2,
  kFull = 3,
  kShuttingDown = 4,
  kKeyRequired = 5,
  kWrongKey = 6,
  kNoKeys = 7,
  kOnlyNear = 8,
};
// Header::flags of the data types, kClientClose and kReset: what follows the header is encrypted,
// and the packet ends with a tag that covers all of it.
inline constexpr uint8_t kSealed = 128;
inline constexpr uint32_t kTagBytes = 16;

// Parameters::features.
inline constexpr uint64_t kUsesKeys = 1;
inline constexpr uint64_t kUsesRdma = 2;
inline constexpr uint64_t kProvesAddress = 4;  // The client answers kChallenge with kProof.
inline constexpr uint64_t kUsesEcn = 8;  // The server reports marks, and the client heeds them.
inline constexpr uint64_t kSaysFarewell = 16;  // A server that ends a session sends kFarewell.
// The server's threads share a port, and the token names the session's. Every client offers this.
inline constexpr uint64_t kSharesPort = 32;
inline constexpr uint64_t kSharesMemory = 64;  // The client would take up a kNearOffer.
inline constexpr uint64_t kUsesContext = 128;  // Contexts and streams.

// On a shared port, the top byte of a token names the thread that a packet to a server is for,
// modulo the number of threads. So does the top byte of the index in a packet to a client.
inline constexpr int kThreadShiftInToken = 56;
inline constexpr int kThreadShiftInIndex = 24;
inline constexpr uint32_t kMostClientSessions = 1 << kThreadShiftInIndex;
inline uint8_t ThreadOf(uint64_t token) { return token >> kThreadShiftInToken; }
inline uint64_t WithThread(uint64_t token, uint8_t thread) {
  return token << 8 >> 8 | uint64_t{thread} << kThreadShiftInToken;
}

// Starts every packet, in this and every later version.
struct Header {
  uint8_t magic = kMagic;
  uint8_t version = kVersion;
  PacketType type = {};
  uint8_t flags = 0;
  uint32_t session = 0;  // The receiver's index; in kHello, the client's.
  uint64_t token = 0;    // Until kWelcome, the client's nonce.
  uint64_t number =
      0;  // In kHello and kCookie, the cookie. In kChallenge, a rail and the challenge.
};
static_assert(sizeof(Header) == 24);

struct ClientHeader {
  Header common;
  uint32_t client_session = 0;  // Where to send kReset.
  uint16_t max_packet = 0;      // The largest packet that the path carries both ways.
  uint16_t reply_grant = 0;     // Bytes of reply that each call here may get without a pull.
};
static_assert(sizeof(ClientHeader) == 32);

struct ServerHeader {
  Header common;
  uint64_t ack_bits = 0;  // Bit i: packet `ack - i` arrived.
  uint32_t ack = 0;       // The low bits of the highest packet number that arrived.
  uint16_t hold = 0;      // Compact: nanoseconds that packet `ack` spent in this host.
  uint16_t grant = 0;     // Compact: bytes that may be unacknowledged. Zero: the allowance.
};
static_assert(sizeof(ServerHeader) == 40);

inline uint32_t HeaderBytes(PacketType type) {
  return type == PacketType::kClientData   ? sizeof(ClientHeader)
         : type == PacketType::kServerData ? sizeof(ServerHeader)
                                           : sizeof(Header);
}

enum class FrameType : uint8_t {
  // From a client.
  kCall = 1,
  kCallPiece = 2,
  kPull = 3,
  kProbe = 4,
  kDone = 5,
  kSettled = 6,
  // From a server.
  kReply = 7,
  kReplyPiece = 8,
  kFailure = 9,
  kPermit = 10,
  // From either.
  kPathProbe = 11,
  kParameters = 12,
  // In kHello and in kWelcome.
  kKeyOffer = 13,
  kKeyAnswer = 14,
  // For bulk handles and RDMA.
  kOrder = 15,       // From a server.
  kOrderPiece = 16,  // From either.
  kOrderPull = 17,   // These three from a client.
  kMoved = 18,
  kBorrow = 19,
  kLoan = 20,          // From a server.
  kProof = 21,         // From a client: the number of a kChallenge.
  kFarewell = 22,      // In kReset: a call number. No call with a higher one has run, or ever will.
  kNearOffer = 23,     // In kCookie.
  kStreamPush = 24,    // From a server: a batch of stream records that nobody has asked for.
  kContextReply = 25,  // A kReply that starts with a context.
};
// A receiver skips a frame of unknown type from here up, and drops a packet with any other.
inline constexpr uint8_t kFirstSkippableFrame = 128;

// FrameHeader::flags of kFailure and of kPermit.
inline constexpr uint8_t kDidNotRun = 1;
inline constexpr uint8_t kResendEager = 1;
// A flag of kCall and kCallPiece: the request starts with ManifestEntries.
inline constexpr uint8_t kHasManifest = 1;
// A flag of kCall, kCallPiece and kReplyPiece: the message starts with a context, which goes before
// any manifest.
inline constexpr uint8_t kHasContext = 2;
// A flag of kReplyPiece: the client may read the reply by RDMA.
inline constexpr uint8_t kByRdma = 1;
// Flags of kOrder.
inline constexpr uint8_t kPush = 1;
inline constexpr uint8_t kWithdrawn = 2;
// A flag of kPathProbe: it tests offloaded runs, so the server answers with a run of two.
inline constexpr uint8_t kInRun = 1;
// A flag of kMoved: the client has the whole part.
inline constexpr uint8_t kFinished = 1;
// The flags of kLoan. An unknown value counts as a refusal.
enum class LoanAnswer : uint8_t {
  kLent = 0,
  kRefused = 1,    // Use datagrams.
  kNotNow = 2,     // The part has no memory, yet or any more.
  kReconnect = 3,  // The server's end of the connection is gone.
};

struct FrameHeader {
  FrameType type = {};
  uint8_t flags = 0;
  uint16_t length = 0;  // Bytes that follow: the frame's fields, then its payload.
};

// Names a call: its number, which only grows within a session, and in the low 16 bits its slot.
struct CallRef {
  uint64_t bits = 0;

  static CallRef Of(uint64_t number, uint32_t slot) { return {number << 16 | slot}; }
  uint64_t number() const { return bits >> 16; }
  uint32_t slot() const { return bits & 0xFFFF; }
  friend bool operator==(CallRef, CallRef) = default;
};

// The fields of each frame. kProbe, kDone, kReply and kPermit have a CallRef alone; kSettled has a
// call number; kPathProbe has none.
struct Call {
  CallRef call;
  uint32_t method = 0;
  uint32_t timeout = 0;  // See EncodeTimeout.
};
struct CallPiece {
  Call head;
  uint32_t total = 0;
  uint32_t offset = 0;
};
struct Pull {
  CallRef call;
  uint32_t offset = 0;
  uint32_t length = 0;
};
struct ReplyPiece {
  CallRef call;
  uint32_t total = 0;
  uint32_t offset = 0;
};
struct Failure {
  CallRef call;
  uint32_t code = 0;  // An absl::StatusCode, which is gRPC's.
  uint32_t reserved = 0;
};
struct Order {
  CallRef call;
  uint64_t offset = 0;  // Within the bulk handle.
  uint32_t part = 0;
  uint32_t length = 0;
  uint32_t bulk = 0;   // The handle's index in the manifest.
  uint32_t floor = 0;  // Every order with a lower part has finished.
};
struct OrderPiece {
  CallRef call;
  uint32_t part = 0;
  uint32_t offset = 0;
};
// The fields of kOrderPull and kMoved.
struct PartRange {
  CallRef call;
  uint32_t part = 0;
  uint32_t offset = 0;
  uint32_t length = 0;
  uint32_t reserved = 0;
};
// The payload of Borrow and Loan is the sender's RDMA queue address, then the receiver's.
struct Borrow {
  CallRef call;
  uint32_t part = 0;
  uint32_t sender_bytes = 0;
};
struct Loan {
  Borrow borrow;
  uint64_t address = 0;  // The address of the byte at `begin`.
  uint32_t key = 0;
  uint32_t begin = 0;  // The part's bytes below this are not lent.
  uint32_t pace = 0;   // Bytes that may be written before a kMoved is acknowledged.
  uint32_t reserved = 0;
};
struct ManifestEntry {
  uint64_t size = 0;
  uint32_t access = 0;  // A BulkAccess.
  uint32_t flags = 0;
};
inline constexpr uint32_t kContentsFollow = 1;
inline constexpr uint32_t kMoreEntries = 2;
static_assert(sizeof(Order) == 32 && sizeof(OrderPiece) == 16 && sizeof(PartRange) == 24 &&
              sizeof(Borrow) == 16 && sizeof(Loan) == 40 && sizeof(ManifestEntry) == 16);
// A context is this head, the metadata's entries, the status's payloads as entries, and its text.
struct ContextHead {
  uint16_t metadata_bytes = 0;
  uint16_t payload_bytes = 0;
  uint16_t text_bytes = 0;
  uint8_t code = 0;
  uint8_t flags = 0;  // In a reply, kDidNotRun. In a request, kOpensStream.
};
inline constexpr uint8_t kOpensStream = 2;
// The key and the value follow.
struct ContextEntry {
  uint16_t key_bytes = 0;
  uint16_t value_bytes = 0;
};
// The reply to kHealthMethod. Later versions may append fields.
struct Health {
  uint64_t instance = 0;
  uint16_t thread = 0;
  uint16_t threads = 0;
  uint32_t flags = 0;
};
inline constexpr uint32_t kServing = 1;
inline constexpr uint32_t kOnOnePort = 2;
// Offered in kHello; in kWelcome, what the session uses. Later versions may append fields.
struct Parameters {
  uint64_t features = 0;  // kWelcome has those that both ends have.
  // In kWelcome, `token` and `session` name the new session. In a kHello with a key, they may name
  // an old one, and the server then accepts only if it knows that session to be gone.
  uint64_t token = 0;
  uint32_t session = 0;  // The server's index.
  uint32_t window = 0;
  uint32_t max_message = 0;
  uint32_t max_packet = 0;
  uint64_t lease_us = 0;  // kWelcome only.
};
// Noise's first message. Its prologue is all of the packet before this frame.
struct KeyOffer {
  uint64_t key_id = 0;
  uint64_t filter = 0;  // Cheap to check, and only a holder of the key can make it.
  std::array<std::byte, 32 + kTagBytes> message{};
};
// Noise's second message, whose payload is the session's Parameters.
struct KeyAnswer {
  std::array<std::byte, 32 + sizeof(Parameters) + kTagBytes> message{};
};
static_assert(sizeof(KeyOffer) == 64 && sizeof(KeyAnswer) == 88);
static_assert(sizeof(FrameHeader) == 4 && sizeof(Call) == 16 && sizeof(CallPiece) == 24 &&
              sizeof(Pull) == 16 && sizeof(ReplyPiece) == 16 && sizeof(Failure) == 16 &&
              sizeof(Parameters) == 40);

template <typename Fields>
inline constexpr uint32_t kFrameOverhead = sizeof(FrameHeader) + sizeof(Fields);

template <typename T>
T Load(const std::byte* from) {
  static_assert(std::has_unique_object_representations_v<T>, "wire structs have no padding");
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

// Headers are loaded field by field, so that the compiler loads only those that are used.
template <>
[[gnu::always_inline]] inline Header Load(const std::byte* from) {
  return {Load<uint8_t>(from + offsetof(Header, magic)),
          Load<uint8_t>(from + offsetof(Header, version)),
          Load<PacketType>(from + offsetof(Header, type)),
          Load<uint8_t>(from + offsetof(Header, flags)),
          Load<uint32_t>(from + offsetof(Header, session)),
          Load<uint64_t>(from + offsetof(Header, token)),
          Load<uint64_t>(from + offsetof(Header, number))};
}

template <>
[[gnu::always_inline]] inline ClientHeader Load(const std::byte* from) {
  return {Load<Header>(from), Load<uint32_t>(from + offsetof(ClientHeader, client_session)),
          Load<uint16_t>(from + offsetof(ClientHeader, max_packet)),
          Load<uint16_t>(from + offsetof(ClientHeader, reply_grant))};
}

template <>
[[gnu::always_inline]] inline ServerHeader Load(const std::byte* from) {
  return {Load<Header>(from), Load<uint64_t>(from + offsetof(ServerHeader, ack_bits)),
          Load<uint32_t>(from + offsetof(ServerHeader, ack)),
          Load<uint16_t>(from + offsetof(ServerHeader, hold)),
          Load<uint16_t>(from + offsetof(ServerHeader, grant))};
}

template <typename T>
void Store(std::byte* to, const T& value) {
  static_assert(std::has_unique_object_representations_v<T>, "wire structs have no padding");
  std::memcpy(to, &value, sizeof(T));
}

// Headers are stored field by field. Built on the stack and copied, they would stall the processor,
// which cannot pass several narrow stores on to one wide load.
[[gnu::always_inline]] inline void Store(std::byte* to, const Header& header) {
  Store(to, uint32_t{header.magic} | uint32_t{header.version} << 8 |
                static_cast<uint32_t>(header.type) << 16 | uint32_t{header.flags} << 24);
  Store(to + offsetof(Header, session), header.session);
  Store(to + offsetof(Header, token), header.token);
  Store(to + offsetof(Header, number), header.number);
}

[[gnu::always_inline]] inline void Store(std::byte* to, const ServerHeader& header) {
  Store(to, header.common);
  Store(to + offsetof(ServerHeader, ack_bits), header.ack_bits);
  Store(to + offsetof(ServerHeader, ack), header.ack);
  Store(to + offsetof(ServerHeader, hold), header.hold);
  Store(to + offsetof(ServerHeader, grant), header.grant);
}

[[gnu::always_inline]] inline void Store(std::byte* to, const Call& call) {
  Store(to + offsetof(Call, call), call.call);
  Store(to + offsetof(Call, method), call.method);
  Store(to + offsetof(Call, timeout), call.timeout);
}

// The code of an error that a peer has sent.
inline absl::StatusCode ErrorCodeOf(uint32_t code) {
  const bool is_known =
      code != 0 && code <= static_cast<uint32_t>(absl::StatusCode::kUnauthenticated);
  return is_known ? static_cast<absl::StatusCode>(code) : absl::StatusCode::kUnknown;
}

inline bool InRange(const Parameters& parameters) {
  return parameters.window != 0 && parameters.max_packet >= kSmallestPacket;
}

// A 16-bit float: 11 bits of value, shifted left by the 5 bits above. Rounds down, and saturates.
inline uint16_t ToCompact(uint64_t value) {
  const int shift = static_cast<int>(std::bit_width(value >> 11));
  return shift > 31 ? 0xFFFF : static_cast<uint16_t>(shift << 11 | value >> shift);
}
inline uint64_t FromCompact(uint16_t compact) {
  return uint64_t{compact & 0x7FFU} << (compact >> 11);
}

// The bits of kPatienceBits are a power of two of 1,024 ns. Rounds up, and saturates.
inline uint8_t EncodePatience(Duration wait) {
  const int power = static_cast<int>(std::bit_width(static_cast<uint64_t>(wait.count()) >> 10));
  return std::clamp(power, 1, 15) << kPatienceShift;
}
inline Duration DecodePatience(uint8_t flags) {
  const int power = (flags & kPatienceBits) >> kPatienceShift;
  return Duration(power == 0 ? 0 : int64_t{1024} << power);
}

// Units of 1,024 ns or, with the top bit set, of 2^30 ns, rounded up. All ones: no timeout.
inline constexpr uint32_t kNoTimeout = 0xFFFF'FFFF;
inline uint32_t EncodeTimeout(Duration remaining) {
  const uint64_t ns = remaining.count() < 0 ? 0 : remaining.count();
  if (const uint64_t fine = (ns + 1023) >> 10; fine < 0x8000'0000) [[likely]]
    return fine;
  const uint64_t coarse = (ns >> 30) + 1;
  return coarse < 0x7FFF'FFFF ? 0x8000'0000 | coarse : kNoTimeout;
}
inline Duration DecodeTimeout(uint32_t timeout) {
  if (timeout < 0x8000'0000) [[likely]]
    return Duration(int64_t{timeout} << 10);
  return timeout == kNoTimeout ? kForever : Duration(int64_t{timeout & 0x7FFF'FFFF} << 30);
}

inline Instant DeadlineOf(uint32_t timeout, Instant now) {
  // Even the longest timeout, of 73 years, cannot overflow.
  return timeout == kNoTimeout ? kNever : now + DecodeTimeout(timeout);
}

}  // namespace flit::internal::wire
