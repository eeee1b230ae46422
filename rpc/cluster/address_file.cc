#include "flit/rpc/cluster/address_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "flit/base/descriptor.h"
#include "flit/transport/address.h"

namespace flit::internal {
namespace {

constexpr off_t kLargestAddressFile = 1 << 20;

absl::Status CheckAddress(const std::string& address) {
  for (const std::string& rail : SplitAddresses(address)) {
    const absl::StatusOr<HostPort> parsed = ParsePeerAddress(rail);
    if (!parsed.ok()) return parsed.status();
    // A stray quote or an invisible character would otherwise pass as part of a host's name.
    const auto belongs = [](char byte) {
      return absl::ascii_isalnum(byte) || std::string_view(".-_:%").find(byte) != std::string::npos;
    };
    if (!std::ranges::all_of(parsed->host, belongs)) {
      return absl::InvalidArgumentError(
          absl::StrCat("\"", absl::CHexEscape(rail), "\" has a character that no host's name has"));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> ParseAddresses(const std::string& text) {
  if (text.find('\0') != std::string::npos)
    return absl::InvalidArgumentError("it is not UTF-8 text; save it as that");
  const std::string lines =
      absl::StrReplaceAll(absl::StripPrefix(text, "\xEF\xBB\xBF"), {{"\r\n", "\n"}, {"\r", "\n"}});
  std::vector<std::string> addresses;
  int number = 0;
  for (const absl::string_view line : absl::StrSplit(lines, '\n')) {
    ++number;
    std::string address(absl::StripAsciiWhitespace(line.substr(0, line.find('#'))));
    if (address.empty()) continue;
    if (const absl::Status status = CheckAddress(address); !status.ok())
      return absl::InvalidArgumentError(absl::StrCat("line ", number, ": ", status.message()));
    addresses.push_back(std::move(address));
  }
  if (addresses.empty()) return absl::InvalidArgumentError("it has no address");
  return addresses;
}

}  // namespace

absl::Status CheckAddresses(const std::vector<std::string>& addresses) {
  if (addresses.size() > kMostReplicas)
    return absl::InvalidArgumentError("a set has at most 10,000 replicas");
  for (const std::string& address : addresses) {
    if (absl::Status status = CheckAddress(address); !status.ok()) return status;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> ReadAddressFile(const std::string& path) {
  const std::string name = "the replicas' file " + path;
  // Without O_NONBLOCK, opening a pipe would stop the endpoint's thread.
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat about = {};
  if (!file.valid() || fstat(file.get(), &about) != 0)
    return SystemError(errno, "cannot open " + name);
  if (!S_ISREG(about.st_mode) || about.st_size > kLargestAddressFile)
    return absl::InvalidArgumentError(name + " must be a regular file of at most 1 MiB");
  std::string text(about.st_size, '\0');
  const ssize_t size = read(file.get(), text.data(), text.size());
  if (size < 0) return SystemError(errno, "cannot read " + name);
  text.resize(size);
  absl::StatusOr<std::vector<std::string>> addresses = ParseAddresses(text);
  if (addresses.ok()) return addresses;
  return absl::InvalidArgumentError(absl::StrCat(name, ": ", addresses.status().message()));
}

}  // namespace flit::internal
