#include "flit/tests/fuzz/stream_forger.h"

#include "absl/strings/cord.h"
#include "flit/rpc/transfer/context.h"
#include "flit/rpc/wire/stream_records.h"

namespace flit::testing {
namespace {

using internal::wire::RecordType;

template <typename T>
std::string Raw(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

std::string MaybeDamaged(std::string bytes, FuzzInput& input) {
  if (input.Take() >= 240 && !bytes.empty())
    bytes[input.Take() % bytes.size()] = input.Take<char>();
  return bytes;
}

std::string PayloadOf(RecordType type, FuzzInput& input) {
  if (type > RecordType::kEnd) return "";
  if (type >= RecordType::kHeaders) return ForgeContext(input, input.Take() % 4);
  if (type == RecordType::kMessage) return std::string(input.Number() % 3000, 'L');
  std::string messages;
  for (int count = 1 + input.Take() % 3; count != 0; --count) {
    const uint32_t length = input.Number() % 1000;
    messages += Raw(length) + std::string(length, 'S');
  }
  return messages;
}

}  // namespace

std::string ForgeContext(FuzzInput& input, uint8_t flags) {
  internal::Context context = {.flags = flags};
  const uint8_t parts = input.Take();
  if ((parts & 1) != 0) context.metadata.Add("key", std::string(input.Take(), 'v'));
  if ((parts & 2) != 0) context.status = absl::AbortedError("forged");
  if ((parts & 4) != 0) context.status.SetPayload("type", absl::Cord("detail"));
  return MaybeDamaged(context.Encode(), input);
}

std::string ForgeBatch(FuzzInput& input, uint64_t carrier, bool opens) {
  namespace wire = internal::wire;
  const uint8_t choice = input.Take();
  std::string batch =
      Raw(wire::BatchHead{choice >= 240 ? choice : carrier, choice % 4U, input.Take() % 16U});
  const uint64_t stream = input.Take() % 4;
  if (opens) batch += Raw(wire::RecordHead{.type = RecordType::kOpen, .stream = stream});
  // Each record starts where the last has ended, unless the fuzzer moves it.
  uint64_t offset = 0;
  for (int count = input.Take() % 5; count != 0; --count) {
    const auto type = static_cast<RecordType>(1 + input.Take() % 12);
    const std::string payload = PayloadOf(type, input);
    const uint32_t size = type <= RecordType::kEnd ? payload.size() : input.Number();
    if (const uint8_t move = input.Take(); move >= 160)
      offset = move >= 250 ? ~uint64_t{input.Number()} : input.Number();
    batch += Raw(wire::RecordHead{.type = type, .size = size, .stream = stream, .offset = offset}) +
             payload;
    if (type <= RecordType::kHeaders) offset += wire::kRecordCost + size;
    if (type == RecordType::kForfeit) offset += size;
  }
  return MaybeDamaged(batch, input);
}

}  // namespace flit::testing
