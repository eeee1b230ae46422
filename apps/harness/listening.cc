#include "flit/apps/harness/listening.h"

#include <cstdio>
#include <optional>

#include "flit/apps/cli/units.h"

namespace flit::apps {
namespace {

constexpr char kAnnouncement[] = "listening on ";

std::optional<std::string> FindAddress(const std::string& errors) {
  const std::string lines = '\n' + errors;
  const std::string start = std::string("\n") + kAnnouncement;
  const size_t found = lines.find(start);
  if (found == std::string::npos) return std::nullopt;
  const size_t address = found + start.size();
  const size_t end = lines.find('\n', address);
  if (end == std::string::npos) return std::nullopt;
  return lines.substr(address, end - address);
}

}  // namespace

void AnnounceListening(const std::string& address) {
  std::fprintf(stderr, "%s%s\n", kAnnouncement, address.c_str());
}

absl::StatusOr<std::string> AwaitListening(ChildProcess& server, Duration timeout) {
  const Instant start = Instant::clock::now();
  while (server.Poll(timeout)) {
    if (std::optional<std::string> address = FindAddress(server.errors())) return *address;
    if (Instant::clock::now() - start >= timeout) {
      return absl::DeadlineExceededError("was not listening after " + FormatTime(timeout));
    }
  }
  return server.outcome().ok() ? absl::AbortedError("ended without listening") : server.outcome();
}

}  // namespace flit::apps
