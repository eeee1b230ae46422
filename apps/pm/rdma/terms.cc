#include "flit/apps/pm/rdma/terms.h"

#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "flit/apps/support/bytes.h"

namespace flit::pm::internal {
namespace {

constexpr uint8_t kVersion = 1;
constexpr size_t kLongestReason = 256;

verbs::RcAddress ReadHead(apps::ByteReader& reader) {
  if (reader.U8() != kVersion) reader.Refuse();
  const std::optional<verbs::RcAddress> connection =
      verbs::RcAddress::Parse(reader.Raw(verbs::RcAddress::kBytes));
  if (!connection) reader.Refuse();
  return connection.value_or(verbs::RcAddress{});
}

}  // namespace

absl::StatusOr<ClientTerms> ClientTerms::Parse(std::string_view bytes) {
  apps::ByteReader reader(bytes);
  const verbs::RcAddress connection = ReadHead(reader);
  const std::string_view reason = reader.Text();
  if (!reader.ok() || !reader.rest().empty() || reason.size() > kLongestReason ||
      !std::ranges::all_of(reason, absl::ascii_isprint)) {
    return absl::InvalidArgumentError(
        "the client's RDMA offer is malformed, or of another version");
  }
  return ClientTerms{connection, std::string(reason)};
}

std::string ClientTerms::Serialize() const {
  std::string bytes;
  apps::ByteWriter(bytes).U8(kVersion).Raw(connection.Serialize()).Text(why_not_native);
  return bytes;
}

absl::StatusOr<ServerTerms> ServerTerms::Parse(std::string_view bytes) {
  apps::ByteReader reader(bytes);
  const ServerTerms terms = {.connection = ReadHead(reader),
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
  writer.U8(kVersion).Raw(connection.Serialize()).U8(native);
  writer.U64(range.offset).U64(range.length).U64(address).U32(key);
  return bytes;
}

}  // namespace flit::pm::internal
