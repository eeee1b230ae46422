// A backup file, as docs/services/raft-formats.md describes it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/apps/raft/core/types.h"

namespace flit::raft {

inline constexpr std::string_view kBackupMagic = "FLITRBAK";

// Gives the bytes of a backup in turn: Begin, any number of Add, and End.
class BackupEncoder {
 public:
  // `index` is that at which the copy was taken.
  std::string Begin(Index index);
  // Takes a piece of pairs.
  std::string Add(std::string_view piece);
  std::string End();

 private:
  uint32_t checksum_ = 0;
};

struct Backup {
  Index index = 0;
  uint64_t keys = 0;
  uint32_t checksum = 0;
  std::vector<std::string> pieces;
};

// `read` gives that many bytes, or fewer at the end. DATA_LOSS: it is cut short or damaged.
absl::StatusOr<Backup> ReadBackup(const std::function<absl::StatusOr<std::string>(size_t)>& read);

}  // namespace flit::raft
