#include "flit/apps/pm/protocol/wire.h"

#include "absl/strings/str_cat.h"

namespace flit::pm::internal {
namespace {

template <typename Enum>
uint8_t Byte(Enum value) {
  return static_cast<uint8_t>(value);
}

template <typename Message>
std::optional<Message> IfWhole(const apps::ByteReader& reader, Message message) {
  if (!reader.ok()) return std::nullopt;
  return message;
}

Range ReadRange(apps::ByteReader& reader) { return {reader.U64(), reader.U64()}; }

}  // namespace

std::string Encode(const Description& description) {
  std::string bytes;
  apps::ByteWriter writer(bytes);
  writer.U64(description.size).U64(description.epoch);
  writer.U8(Byte(description.durability)).U8(Byte(description.written));
  description.stamp.AppendTo(writer);
  return bytes;
}

std::optional<Description> ParseDescription(std::string_view bytes) {
  apps::ByteReader reader(bytes);
  const Description description = {.size = reader.U64(),
                                   .epoch = reader.U64(),
                                   .durability = reader.UpTo(Durability::kPersistentMemory),
                                   .written = reader.UpTo(true),
                                   .stamp = Stamp::From(reader)};
  return IfWhole(reader, description);
}

std::string Encode(const OpenRequest& request) {
  std::string bytes;
  apps::ByteWriter writer(bytes);
  const Range range = request.range.value_or(Range());
  writer.Text(request.region).U8(Byte(request.access));
  writer.U8(Byte(request.range.has_value())).U64(range.offset).U64(range.length);
  writer.U8(Byte(request.rule)).U64(request.epoch);
  writer.U8(Byte(request.least_path)).U8(Byte(request.best_path)).Text(request.offer);
  return bytes;
}

std::optional<OpenRequest> ParseOpenRequest(std::string_view bytes) {
  apps::ByteReader reader(bytes);
  OpenRequest request;
  request.region = reader.Text();
  request.access = reader.UpTo(Access::kReadWrite);
  const bool has_range = reader.UpTo(true);
  if (const Range range = ReadRange(reader); has_range) request.range = range;
  request.rule = reader.UpTo(EpochRule::kReplicaResume);
  request.epoch = reader.U64();
  request.least_path = reader.UpTo(Path::kNative);
  request.best_path = reader.UpTo(Path::kNative);
  request.offer = reader.Text();
  return IfWhole(reader, std::move(request));
}

std::string Encode(const OpenReply& reply) {
  std::string bytes;
  apps::ByteWriter writer(bytes);
  writer.U64(reply.handle)
      .Text(Encode(reply.region))
      .U64(reply.range.offset)
      .U64(reply.range.length);
  writer.U8(Byte(reply.path)).Text(reply.path_reason).Text(reply.answer);
  return bytes;
}

std::optional<OpenReply> ParseOpenReply(std::string_view bytes) {
  apps::ByteReader reader(bytes);
  OpenReply reply;
  reply.handle = reader.U64();
  const std::optional<Description> region = ParseDescription(reader.Text());
  reply.range = ReadRange(reader);
  if (!region || !Range{0, region->size}.Contains(reply.range)) return std::nullopt;
  reply.region = *region;
  reply.path = reader.UpTo(Path::kNative);
  reply.path_reason = reader.Text();
  reply.answer = reader.Text();
  return IfWhole(reader, std::move(reply));
}

std::optional<Operation> ParseOperation(apps::ByteReader& reader) {
  Operation operation;
  operation.kind = reader.UpTo(Kind::kStamp);
  operation.length = reader.U32();
  operation.offset = reader.U64();
  operation.value = reader.U64();
  if (operation.has_data()) operation.data = apps::AsBytes(reader.Raw(operation.length)).data();
  if (operation.kind < Kind::kWrite || operation.length > kMostData ||
      (operation.kind == Kind::kDrain && operation.value > Byte(FlushType::kDeep)) ||
      (operation.kind == Kind::kAtomicWrite && operation.length != sizeof(uint64_t))) {
    return std::nullopt;
  }
  return IfWhole(reader, operation);
}

absl::Status OutsideError(Range granted, Range range) {
  return absl::OutOfRangeError(absl::StrCat(range.length, " bytes at offset ", range.offset,
                                            " are out of range: there are ", granted.length,
                                            " bytes from offset ", granted.offset));
}

absl::Status ReadOnlyError() {
  return absl::PermissionDeniedError("the handle is only for reading");
}

absl::Status MisalignedError(uint64_t offset) {
  return absl::InvalidArgumentError(
      absl::StrCat("offset ", offset, " is misaligned: an atomic write needs a multiple of 8"));
}

absl::Status MovedOnError(uint64_t epoch) {
  return absl::AbortedError(absl::StrCat("another writer has moved the region to epoch ", epoch));
}

absl::Status VolatileError() {
  return absl::FailedPreconditionError(
      "the region is in volatile memory, so nothing in it can be made durable; its server may "
      "declare it emulated");
}

}  // namespace flit::pm::internal
