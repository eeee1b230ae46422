#include "flit/rpc/security/key_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "flit/base/descriptor.h"

namespace flit::internal::security {
namespace {

using absl::StrCat;

constexpr size_t kLongestName = 48;  // Too short to be a key.
constexpr size_t kHexDigits = 2 * sizeof(Secret);
constexpr size_t kLargestFile = 4 << 20;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

struct WipedText : std::string {
  explicit WipedText(std::string&& text) : std::string(std::move(text)) {}
  ~WipedText() { Wipe(data(), size()); }
};

absl::StatusOr<NamedSecret> ParseKey(const std::vector<absl::string_view>& words) {
  if (words.size() > 2)
    return absl::InvalidArgumentError("expected a name and a key, and found more");
  const absl::string_view hex = words.back();
  if (!std::ranges::all_of(hex, absl::ascii_isxdigit)) {
    return absl::InvalidArgumentError(
        StrCat("expected a name and then a key of ", kHexDigits, " hex digits"));
  }
  if (hex.size() != kHexDigits) {
    return absl::InvalidArgumentError(
        StrCat("the key has ", hex.size(), " hex digits, not ", kHexDigits));
  }
  NamedSecret key{words.size() == 2 ? std::string(words[0]) : "default"};
  if (absl::Status status = CheckKeyName(key.name); !status.ok()) return status;
  auto* const secret = reinterpret_cast<uint8_t*>(key.secret.data());
  for (size_t i = 0; i < key.secret.size(); ++i) {
    std::from_chars(hex.data() + 2 * i, hex.data() + 2 * i + 2, secret[i], 16);
  }
  return key;
}

absl::Status FileError(const char* action, const std::string& path) {
  const int error = errno;
  const absl::Status status = SystemError(error, StrCat("cannot ", action, " the key file ", path));
  if (error == ENOENT) return absl::NotFoundError(status.message());
  return error == EEXIST ? absl::AlreadyExistsError(status.message()) : status;
}

}  // namespace

absl::Status CheckKeyName(std::string_view name) {
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("._@-").find(c) != std::string_view::npos;
  };
  if (!name.empty() && name.size() <= kLongestName && std::ranges::all_of(name, allowed)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      StrCat("a key's name is 1 to ", kLongestName, " letters, digits and \". _ @ -\""));
}

absl::StatusOr<std::vector<NamedSecret>> ParseKeyFile(std::string_view text) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    return absl::InvalidArgumentError("line 1: it is UTF-16; save it as UTF-8 or ASCII");
  }
  std::vector<NamedSecret> keys;
  std::map<std::string, size_t> line_of_name;
  std::map<Block32, size_t> line_of_digest;
  for (size_t number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : text.empty() ? 0 : 1);
    // A byte order mark may start any line, since files get concatenated.
    if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    line = line.substr(0, line.find('#'));
    const std::vector<absl::string_view> words = absl::StrSplit(
        absl::string_view(line.data(), line.size()), absl::ByAnyChar(" \t"), absl::SkipEmpty());
    if (words.empty()) continue;

    const auto refuse = [number](absl::string_view cause) {
      return absl::InvalidArgumentError(StrCat("line ", number, ": ", cause));
    };
    absl::StatusOr<NamedSecret> key = ParseKey(words);
    if (!key.ok()) return refuse(key.status().message());
    if (const auto [first, added] = line_of_name.emplace(key->name, number); !added) {
      return refuse(StrCat("line ", first->second, " has the same name"));
    }
    if (const auto [first, added] = line_of_digest.emplace(Sha256({key->secret}), number); !added) {
      return refuse(StrCat("line ", first->second, " has the same key"));
    }
    keys.push_back(*std::move(key));
  }
  if (keys.empty()) return absl::InvalidArgumentError("it has no keys");
  return keys;
}

absl::StatusOr<std::vector<NamedSecret>> ReadKeyFile(const std::string& path) {
  if (path.size() == kHexDigits && std::ranges::all_of(path, absl::ascii_isxdigit)) {
    return absl::InvalidArgumentError(
        "expected the path of a key file, and found what looks like a key");
  }
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return FileError("open", path);
  // One buffer that never grows, and so leaves no copies behind.
  WipedText text(std::string(kLargestFile + 1, '\0'));
  size_t size = 0;
  while (size < text.size()) {
    const ssize_t got = read(file.get(), &text[size], text.size() - size);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) return FileError("read", path);
    size += std::max<ssize_t>(got, 0);
  }
  absl::StatusOr<std::vector<NamedSecret>> keys =
      size > kLargestFile ? absl::InvalidArgumentError("it is larger than 4 MiB")
                          : ParseKeyFile({text.data(), size});
  if (keys.ok()) return keys;
  return absl::InvalidArgumentError(StrCat("key file ", path, ": ", keys.status().message()));
}

absl::Status WriteKeyFile(const std::string& path, const NamedSecret& key) {
  constexpr mode_t kOwnerOnly = 0600;
  const WipedText hex(absl::BytesToHexString(
      {reinterpret_cast<const char*>(key.secret.data()), key.secret.size()}));
  const WipedText text(StrCat(key.name, " ", absl::string_view(hex.data(), hex.size()), "\n"));
  const UniqueFd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kOwnerOnly));
  if (!file.valid()) return FileError("create", path);
  errno = ENOSPC;  // A short write sets no errno, and means a full disk.
  if (fchmod(file.get(), kOwnerOnly) == 0 &&
      write(file.get(), text.data(), text.size()) == std::ssize(text) && fsync(file.get()) == 0) {
    return absl::OkStatus();
  }
  const absl::Status status = FileError("write", path);
  unlink(path.c_str());
  return status;
}

}  // namespace flit::internal::security
