#include "flit/apps/pm/cli/grants_file.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "flit/apps/cli/input.h"
#include "flit/apps/cli/text_lines.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/support/errors.h"
#include "flit/rpc/security/key_file.h"

namespace flit::pm::cli {
namespace {

constexpr size_t kLargestFile = 4 << 20;

absl::StatusOr<Grant> ParseGrant(const std::vector<std::string>& words,
                                 std::span<const RegionSpec> regions) {
  // The line is not quoted: it may be from a key file that was named by mistake.
  if (words.size() != 3 && words.size() != 5) {
    return absl::InvalidArgumentError("expected KEY REGION r|rw [OFFSET LENGTH]");
  }
  if (absl::Status status = flit::internal::security::CheckKeyName(words[0]); !status.ok()) {
    return status;
  }
  const auto region = std::ranges::find(regions, words[1], &RegionSpec::name);
  if (region == regions.end()) {
    return absl::InvalidArgumentError("no --region is named '" + words[1] + "'");
  }
  if (words[2] != "r" && words[2] != "rw") {
    return absl::InvalidArgumentError("'" + words[2] + "' is neither r nor rw");
  }
  Grant grant = {.key = words[0],
                 .region = words[1],
                 .access = words[2] == "r" ? Access::kRead : Access::kReadWrite};
  if (words.size() == 3) return grant;

  const absl::StatusOr<uint64_t> offset = apps::ParseSize(words[3]);
  if (!offset.ok()) return offset.status();
  const absl::StatusOr<uint64_t> length = apps::ParseSize(words[4]);
  if (!length.ok()) return length.status();
  if (*length == 0) return absl::InvalidArgumentError("the range is empty");
  grant.range = {*offset, *length};
  if (!Range{0, region->size}.Contains(*grant.range)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the range ends past the region's ", region->size, " bytes"));
  }
  return grant;
}

absl::StatusOr<std::vector<Grant>> ParseGrants(std::string_view text,
                                               std::span<const RegionSpec> regions) {
  const absl::StatusOr<std::vector<apps::TextLine>> lines = apps::SplitTextLines(text);
  if (!lines.ok()) return lines.status();
  std::vector<Grant> grants;
  for (const apps::TextLine& line : *lines) {
    if (!std::ranges::all_of(line.text, absl::ascii_isascii)) {
      return absl::InvalidArgumentError(
          absl::StrCat("line ", line.number,
                       ": it has a character that is not ASCII, such as a no-break space"));
    }
    const std::vector<std::string> words =
        absl::StrSplit(line.text, absl::ByAnyChar(" \t"), absl::SkipEmpty());
    absl::StatusOr<Grant> grant = ParseGrant(words, regions);
    if (!grant.ok()) return apps::WithContext(absl::StrCat("line ", line.number), grant.status());
    grants.push_back(*std::move(grant));
  }
  return grants;
}

}  // namespace

absl::StatusOr<std::vector<Grant>> ReadGrantsFile(const std::string& path,
                                                  std::span<const RegionSpec> regions) {
  // "-" is taken as a file name, because standard input could not be read again on SIGHUP.
  absl::StatusOr<apps::Input> file = apps::Input::Open(path == "-" ? "./-" : path);
  if (!file.ok()) return file.status();
  const absl::StatusOr<std::string> text = file->Read(kLargestFile + 1);
  if (!text.ok()) return text.status();
  if (text->size() > kLargestFile) {
    return absl::InvalidArgumentError(path + " is larger than " + apps::FormatSize(kLargestFile));
  }
  absl::StatusOr<std::vector<Grant>> grants = ParseGrants(*text, regions);
  if (!grants.ok()) return apps::WithContext(path, grants.status());
  return grants;
}

}  // namespace flit::pm::cli
