#include "flit/apps/raft/storage/backup.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/disk/crc32c.h"
#include "flit/apps/raft/kv/pieces.h"
#include "flit/apps/support/bytes.h"

namespace flit::raft {
namespace {

constexpr uint32_t kBackupVersion = 1;
constexpr size_t kBackupHeadBytes = 20;
constexpr size_t kWordBytes = sizeof(uint32_t);
constexpr uint32_t kLargestPiece = 64 << 20;

}  // namespace

std::string BackupEncoder::Begin(Index index) {
  std::string head(kBackupMagic);
  apps::ByteWriter(head).U32(kBackupVersion).U64(index);
  checksum_ = apps::Crc32c(head);
  return head;
}

std::string BackupEncoder::Add(std::string_view piece) {
  std::string bytes;
  if (!piece.empty()) apps::ByteWriter(bytes).Text(piece);
  checksum_ = apps::Crc32c(bytes, checksum_);
  return bytes;
}

std::string BackupEncoder::End() {
  std::string end(kWordBytes, 0);
  apps::ByteWriter(end).U32(apps::Crc32c(end, checksum_));
  return end;
}

absl::StatusOr<Backup> ReadBackup(const std::function<absl::StatusOr<std::string>(size_t)>& read) {
  Backup backup;
  absl::Status status;
  const auto take = [&](size_t size) {
    absl::StatusOr<std::string> bytes = status.ok() ? read(size) : status;
    status = bytes.status();
    if (!status.ok()) return std::string();
    if (bytes->size() != size) status = absl::DataLossError("the backup is cut short");
    backup.checksum = apps::Crc32c(*bytes, backup.checksum);
    return *std::move(bytes);
  };
  const auto take_word = [&] { return apps::ByteReader(take(kWordBytes)).U32(); };
  const absl::Status damaged = absl::DataLossError("the backup is damaged");

  const std::string head = take(kBackupHeadBytes);
  if (!kBackupMagic.starts_with(std::string_view(head).substr(0, kBackupMagic.size())))
    return absl::DataLossError("it is not a backup of flit-raft, or is damaged at its start");
  apps::ByteReader reader(head);
  reader.Raw(kBackupMagic.size());
  if (const uint32_t version = reader.U32(); status.ok() && version != kBackupVersion) {
    return absl::FailedPreconditionError(
        absl::StrCat("the backup is damaged, or has format version ", version,
                     "; this release reads ", kBackupVersion));
  }
  backup.index = reader.U64();
  for (uint32_t size = take_word(); size != 0; size = take_word()) {
    if (size > kLargestPiece) return damaged;
    const std::string& piece = backup.pieces.emplace_back(take(size));
    if (status.ok() && !ForEachPair(piece, [&](auto&&...) { ++backup.keys; })) return damaged;
  }
  const uint32_t checksum = backup.checksum;
  const bool sums_agree = take_word() == checksum;
  if (!status.ok()) return status;
  backup.checksum = checksum;
  const absl::StatusOr<std::string> more = read(1);
  if (!more.ok()) return more.status();
  if (!sums_agree || !more->empty()) return damaged;
  return backup;
}

}  // namespace flit::raft
