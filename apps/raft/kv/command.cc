#include "flit/apps/raft/kv/command.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "flit/apps/support/bytes.h"

namespace flit::raft {

std::string Encode(const Command& command) {
  constexpr size_t kFixedBytes = 30;
  std::string bytes;
  bytes.reserve(kFixedBytes + command.key.size() + command.value.size() + command.expected.size());
  apps::ByteWriter writer(bytes);
  writer.U8(static_cast<uint8_t>(command.verb))
      .U64(command.session)
      .U8(command.lane)
      .U64(command.sequence);
  writer.Text(command.key).Text(command.value).Text(command.expected);
  return bytes;
}

void Restamp(std::string& encoded, uint64_t session, uint8_t lane, uint64_t sequence) {
  apps::StoreField(apps::StoreField(apps::StoreField(&encoded[1], session), lane), sequence);
}

std::optional<Command> ParseCommand(std::string_view bytes) {
  apps::ByteReader reader(bytes);
  const Command command = {reader.UpTo(Verb::kCreate),
                           reader.U64(),
                           reader.U8(),
                           reader.U64(),
                           reader.Text(),
                           reader.Text(),
                           reader.Text()};
  if (!reader.ok() || !reader.rest().empty()) return std::nullopt;
  return command;
}

absl::Status CheckSizes(const Command& command) {
  const auto refuse = [](const char* what, size_t size, size_t limit) {
    return absl::InvalidArgumentError(
        absl::StrCat("a ", what, " of ", size, " bytes is over the limit of ", limit));
  };
  if (command.key.size() > kMaxKeyBytes) return refuse("key", command.key.size(), kMaxKeyBytes);
  const size_t longest = std::max(command.value.size(), command.expected.size());
  return longest > kMaxValueBytes ? refuse("value", longest, kMaxValueBytes) : absl::OkStatus();
}

}  // namespace flit::raft
