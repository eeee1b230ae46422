#include "flit/apps/pm/rdma/terms.h"

#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "flit/apps/support/bytes.h"

namespace flit::pm::internal {
namespace {

constexpr uint8_t kVersion = 1;
constexpr size_t kLongestReason = 256;

verbs::ChannelAddress ReadHead(apps::ByteReader& reader) {
  if (reader.U8() != kVersion) reader.Refuse();
  const std::optional<verbs::ChannelAddress> channel =
      verbs::ChannelAddress::Parse(reader.Raw(verbs::ChannelAddress::kBytes));
  if (!channel) reader.Refuse();
  return channel.value_or(verbs::ChannelAddress{});
}

}  // namespace

absl::StatusOr<ClientTerms> ClientTerms::Parse(std::string_view bytes) {
  apps::ByteReader reader(bytes);
  const verbs::ChannelAddress channel = ReadHead(reader);
  const std::string_view reason = reader.Text();
  if (!reader.ok() || !reader.rest().empty() || reason.size() > kLongestReason ||
      !std::ranges::all_of(reason, absl::ascii_isprint)) {
    return absl::InvalidArgumentError(
        "the client's RDMA offer is malformed, or of another version");
  }
  return ClientTerms{channel, std::string(reason)};
}

std::string ClientTerms::Serialize() const {
  std::string bytes;
  apps::ByteWriter(bytes).U8(kVersion).Raw(channel.Serialize()).Text(why_not_native);
  return bytes;
}

absl::StatusOr<ServerTerms> ServerTerms::Parse(std::string_view bytes) {
  apps::ByteReader reader(bytes);
  const ServerTerms terms = {.channel = ReadHead(reader),
                             .native = reader.UpTo(true),
                             .range = {reader.U64(), reader.U64()},
                             .address = reader.U64(),
                             .key = reader.U32()};
  if (!reader.ok() || !reader.rest().empty() || terms.range.end() <= terms.range.offset) {
    return absl::InvalidArgumentError(
        "the server's RDMA answer is malformed, or of another version");
  }
  return terms;
}

std::string ServerTerms::Serialize() const {
  std::string bytes;
  apps::ByteWriter writer(bytes);
  writer.U8(kVersion).Raw(channel.Serialize()).U8(native);
  writer.U64(range.offset).U64(range.length).U64(address).U32(key);
  return bytes;
}

}  // namespace flit::pm::internal
