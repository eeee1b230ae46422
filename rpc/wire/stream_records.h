// The wire format of streams, which docs/protocol.md specifies. Their records travel in batches: as
// the requests and replies of calls, and in kStreamPush frames.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "flit/rpc/call.h"
#include "flit/rpc/wire/wire.h"

namespace flit::internal::wire {

// The call that takes a batch to a server, and brings one back. It is answered at once.
inline constexpr MethodId kExchangeMethod = kFirstReservedMethod + 2;

// The credit with which each direction of a stream starts.
inline constexpr uint32_t kFirstWindow = 16 << 10;
// A record of messages takes this much credit beyond its size, which bounds the reader's memory.
inline constexpr uint32_t kRecordCost = 64;
// A stream's message is smaller by this much than the session's largest, to leave room for heads.
inline constexpr uint32_t kBatchOverhead = 64;
// Streams need a session whose messages can be at least this large.
inline constexpr uint32_t kSmallestBatch = 1024;

struct BatchHead {
  uint64_t carrier = 0;  // Names the streams of one session. The server draws it. Zero in an open.
  uint32_t push = 0;     // The number of a push that is to be acknowledged; else zero.
  uint32_t flags = 0;
};
// From a client: the exchange is for one large message each way.
inline constexpr uint32_t kLargeLane = 1;
// From a server: it has more to send, for which the client must make an exchange of that kind.
inline constexpr uint32_t kMoreSmall = 2;
inline constexpr uint32_t kMoreLarge = 4;
inline constexpr uint32_t kNoSuchCarrier = 8;

// Each direction of a stream is a sequence, in which a record's offset is the credit that the
// earlier ones took. So records may arrive in any order, and more than once.
enum class RecordType : uint8_t {
  // These have a payload of `size` bytes.
  kMessages = 1,  // Each has its length before it, in 32 bits.
  kMessage = 2,   // The payload is one message.
  kHeaders = 3,   // From a server: a context with metadata, before its first message.
  kEnd = 4,       // Nothing follows. A server's has a context, with the status and more metadata.
  // These have none.
  kForfeit = 5,   // Takes `size` bytes of credit, which the sender does not need.
  kWindow = 6,    // The receiver of this record may send up to `offset`.
  kWants = 7,     // The record at `offset` waits for `size` bytes of credit.
  kReset = 8,     // The stream is over, with the status code `size`.
  kStop = 9,      // From a server that has finished, but whose kEnd must wait: it reads no more.
  kAttach = 10,   // From a client: it has the open's reply, so the server may send more.
  kGotPush = 11,  // From a client: the push numbered `size` has come. It names no stream.
  kOpen = 12,     // The first record of the call that opens a stream, and in no other place.
};

struct RecordHead {
  RecordType type = {};
  std::array<uint8_t, 3> reserved = {};
  uint32_t size = 0;
  uint64_t stream = 0;  // The client chooses it.
  uint64_t offset = 0;
};
static_assert(sizeof(BatchHead) == 16 && sizeof(RecordHead) == 24);

inline RecordHead ResetOf(uint64_t stream, absl::StatusCode code) {
  return {.type = RecordType::kReset, .size = static_cast<uint32_t>(code), .stream = stream};
}

struct Record {
  RecordHead head;
  std::span<const std::byte> payload;
};

inline bool IsListOfMessages(std::span<const std::byte> bytes) {
  size_t at = 0;
  while (at + sizeof(uint32_t) <= bytes.size())
    at += sizeof(uint32_t) + size_t{Load<uint32_t>(bytes.data() + at)};
  return at == bytes.size() && at != 0;
}

// Takes the first record off `bytes`. Nullopt if it is malformed.
inline std::optional<Record> TakeRecord(std::span<const std::byte>& bytes) {
  if (bytes.size() < sizeof(RecordHead)) return std::nullopt;
  const auto head = Load<RecordHead>(bytes.data());
  const size_t size = head.type <= RecordType::kEnd ? head.size : 0;
  if (head.type < RecordType::kMessages || head.type > RecordType::kOpen ||
      size > bytes.size() - sizeof(head)) {
    return std::nullopt;
  }
  const Record record = {head, bytes.subspan(sizeof(head), size)};
  if (head.type == RecordType::kMessages && !IsListOfMessages(record.payload)) return std::nullopt;
  bytes = bytes.subspan(sizeof(head) + size);
  return record;
}

}  // namespace flit::internal::wire
