#include "flit/apps/pm/client/log_format.h"

#include "absl/strings/str_cat.h"
#include "flit/apps/disk/crc32c.h"
#include "flit/apps/support/bytes.h"

namespace flit::pm::internal {
namespace {

constexpr uint32_t kVersion = 1;
constexpr size_t kSummedFrom = 12;

uint32_t HeaderSum(std::string_view header) {
  return apps::Crc32c(header.substr(kSummedFrom, kHeadOffset - kSummedFrom));
}

uint8_t XorOfBytes(uint64_t word) {
  for (const int shift : {32, 16, 8}) word ^= word >> shift;
  return static_cast<uint8_t>(word);
}

// The checksum covers the position, so a record left from an earlier lap of the ring fails it.
uint32_t RecordSum(uint64_t position, std::string_view length_and_record) {
  return apps::Crc32c(length_and_record,
                      apps::Crc32c({reinterpret_cast<const char*>(&position), sizeof(position)}));
}

}  // namespace

std::string NewLogHeader(uint64_t capacity) {
  std::string header;
  apps::ByteWriter(header).U64(0).U32(0).U32(kVersion).U64(capacity);
  header.resize(kLogHeaderBytes);
  apps::StoreField(&header[sizeof(kLogMagic)], HeaderSum(header));
  return header;
}

bool IsUnfinishedLogHeader(std::string_view bytes, uint64_t capacity) {
  const std::string intended = NewLogHeader(capacity);
  for (size_t i = 0; i < intended.size(); ++i) {
    if (bytes[i] != 0 && bytes[i] != intended[i]) return false;
  }
  return true;
}

absl::StatusOr<LogHeader> ParseLogHeader(std::string_view bytes) {
  apps::ByteReader reader(bytes);
  if (reader.U64() != kLogMagic) {
    return absl::FailedPreconditionError("the region is neither a log nor blank");
  }
  if (reader.U32() != HeaderSum(bytes)) return absl::DataLossError("the log's header is damaged");
  if (const uint32_t version = reader.U32(); version != kVersion) {
    return absl::FailedPreconditionError(
        absl::StrCat("the log has format version ", version, "; this release reads ", kVersion));
  }
  const auto head = apps::LoadField<uint64_t>(&bytes[kHeadOffset]);
  const auto tail = apps::LoadField<uint64_t>(&bytes[kTailOffset]);
  const LogHeader header = {reader.U64(), head >> 8 << 3, tail >> 8 << 3};
  if (XorOfBytes(head) != 0 || XorOfBytes(tail) != 0 || header.head > header.tail ||
      header.tail - header.head > header.capacity || header.capacity == 0 ||
      header.capacity % 8 != 0) {
    return absl::DataLossError("the log's head or tail is damaged");
  }
  return header;
}

uint64_t PositionWord(uint64_t position) {
  const uint64_t word = position >> 3 << 8;
  return word | XorOfBytes(word);
}

void AppendRecord(uint64_t position, std::string_view record, std::string& output) {
  const size_t start = output.size();
  apps::ByteWriter(output).U32(0).Text(record);
  apps::StoreField(&output[start],
                   RecordSum(position, std::string_view(output).substr(start + sizeof(uint32_t))));
  output.resize(start + RecordSpace(record.size()));
}

uint32_t ClaimedLength(std::string_view bytes) {
  return apps::LoadField<uint32_t>(&bytes[sizeof(uint32_t)]);
}

std::optional<std::string_view> ParseRecord(uint64_t position, std::string_view bytes) {
  apps::ByteReader reader(bytes);
  const uint32_t sum = reader.U32();
  const std::string_view record = reader.Text();
  if (!reader.ok() || RecordSpace(record.size()) > bytes.size() ||
      sum != RecordSum(position, bytes.substr(sizeof(sum), sizeof(uint32_t) + record.size()))) {
    return std::nullopt;
  }
  return record;
}

}  // namespace flit::pm::internal
