#include "flit/apps/masstree/wire.h"

#include "absl/strings/str_cat.h"
#include "flit/apps/support/bytes.h"

namespace flit::masstree {
namespace {

constexpr uint8_t kHasStart = 1;
constexpr uint8_t kExclusive = 2;
constexpr uint8_t kReverse = 4;

absl::Status TooLong(const char* what, size_t size, size_t limit) {
  return absl::InvalidArgumentError(
      absl::StrCat("a ", what, " of ", size, " bytes is over the limit of ", limit));
}

}  // namespace

absl::Status CheckSizes(size_t key_bytes, size_t value_bytes) {
  if (key_bytes > kMaxKeyBytes) return TooLong("key", key_bytes, kMaxKeyBytes);
  if (value_bytes > kMaxValueBytes) return TooLong("value", value_bytes, kMaxValueBytes);
  return absl::OkStatus();
}

std::string Encode(const ScanRequest& request) {
  const int flags = (request.start ? kHasStart : 0) | (request.inclusive ? 0 : kExclusive) |
                    (request.reverse ? kReverse : 0);
  std::string bytes;
  apps::ByteWriter(bytes)
      .U8(static_cast<uint8_t>(flags))
      .U64(request.count)
      .Text(request.start.value_or(""));
  return bytes;
}

std::optional<ScanRequest> DecodeScanRequest(std::string_view bytes) {
  apps::ByteReader reader(bytes);
  const uint8_t flags = reader.U8();
  const uint64_t count = reader.U64();
  const std::string_view start = reader.Text();
  if (!reader.ok() || (flags & ~(kHasStart | kExclusive | kReverse)) != 0) return std::nullopt;
  return ScanRequest{
      .start = (flags & kHasStart) != 0 ? std::optional<std::string>(start) : std::nullopt,
      .inclusive = (flags & kExclusive) == 0,
      .reverse = (flags & kReverse) != 0,
      .count = count};
}

PageWriter::PageWriter(std::string& bytes) : bytes_(bytes) { bytes_.assign(1, '\0'); }

void PageWriter::Add(const Pair& pair) {
  apps::ByteWriter(bytes_).Text(pair.key).Text(pair.value);
  ++pairs_;
}

std::optional<Page> DecodePage(std::string_view bytes) {
  apps::ByteReader reader(bytes);
  Page page = {.cut_short = reader.U8() != 0};
  while (!reader.rest().empty()) page.pairs.push_back({reader.Text(), reader.Text()});
  if (!reader.ok() || (page.cut_short && page.pairs.empty())) return std::nullopt;
  return page;
}

std::string Encode(const ServerShape& shape) {
  std::string bytes;
  apps::ByteWriter(bytes).U32(shape.threads).U32(shape.shard).U32(shape.workers);
  return bytes;
}

std::optional<ServerShape> DecodeServerShape(std::string_view bytes) {
  apps::ByteReader reader(bytes);
  const ServerShape shape = {reader.U32(), reader.U32(), reader.U32()};
  if (!reader.ok() || shape.shard >= shape.threads) return std::nullopt;
  return shape;
}

}  // namespace flit::masstree
