#include "flit/apps/masstree/cli/pair_file.h"

#include <algorithm>
#include <optional>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "flit/apps/common/errors.h"
#include "flit/apps/common/units.h"
#include "flit/apps/masstree/cli/lines.h"

namespace flit::masstree::cli {
namespace {

constexpr size_t kReadBytes = size_t{1} << 20;
constexpr size_t kBlockBytes = 8 * kMaxValueBytes;
// So that endless input ends in an error, and not with the machine's memory.
constexpr uint64_t kMostBytes = uint64_t{4} << 30;
constexpr size_t kMostPairs = 50'000'000;

}  // namespace

absl::StatusOr<PairFile> PairFile::Read(apps::Input& input) {
  PairFile file;
  std::string buffer;
  uint64_t number = 0;
  for (bool ended = false; !ended;) {
    const absl::StatusOr<std::string> bytes = input.Read(kReadBytes);
    if (!bytes.ok()) return bytes.status();
    ended = bytes->size() < kReadBytes;
    buffer += *bytes;
    size_t start = 0;
    while (start < buffer.size()) {
      const size_t end = std::min(buffer.find('\n', start), buffer.size());
      const std::string_view line(buffer.data() + start, end - start);
      if (end == buffer.size() && !ended && line.size() <= kLongestLine) break;
      if (const absl::Status status = file.AddLine(line, ++number); !status.ok()) {
        return apps::WithContext(absl::StrCat(input.name(), ": line ", number), status);
      }
      start = end + 1;
    }
    buffer.erase(0, start);
  }
  file.DropRepeats();
  return file;
}

absl::Status PairFile::AddLine(std::string_view line, uint64_t number) {
  if (number == 1 && LooksLikeUtf16(line)) {
    return absl::InvalidArgumentError("it is UTF-16 or UTF-32; save it as UTF-8");
  }
  if (line.size() > kLongestLine) {
    return absl::InvalidArgumentError(absl::StrCat("it is over the limits of ", kMaxKeyBytes,
                                                   " bytes for a key and ", kMaxValueBytes,
                                                   " for a value"));
  }
  std::string scratch;
  const absl::StatusOr<std::optional<Pair>> pair = ParseLine(line, scratch);
  if (!pair.ok() || !pair->has_value()) return pair.status();
  if (pairs_.size() == kMostPairs || blocks_.size() * kBlockBytes > kMostBytes) {
    return absl::ResourceExhaustedError(absl::StrCat("one load takes up to ", kMostPairs,
                                                     " pairs and ", apps::FormatSize(kMostBytes),
                                                     "; split the file"));
  }
  pairs_.push_back({Keep((*pair)->key), Keep((*pair)->value)});
  lines_.push_back(number);
  return absl::OkStatus();
}

std::string_view PairFile::Keep(std::string_view bytes) {
  if (blocks_.empty() || blocks_.back().size() + bytes.size() > kBlockBytes) {
    blocks_.emplace_back().reserve(kBlockBytes);
  }
  const std::string_view block = blocks_.back().append(bytes);
  return block.substr(block.size() - bytes.size());
}

void PairFile::DropRepeats() {
  absl::flat_hash_set<std::string_view> later_keys;
  later_keys.reserve(pairs_.size());
  size_t first_kept = pairs_.size();
  for (size_t i = pairs_.size(); i-- > 0;) {
    if (!later_keys.insert(pairs_[i].key).second) continue;
    --first_kept;
    pairs_[first_kept] = pairs_[i];
    lines_[first_kept] = lines_[i];
  }
  repeats_ = first_kept;
  pairs_.erase(pairs_.begin(), pairs_.begin() + static_cast<ptrdiff_t>(first_kept));
  lines_.erase(lines_.begin(), lines_.begin() + static_cast<ptrdiff_t>(first_kept));
}

}  // namespace flit::masstree::cli
