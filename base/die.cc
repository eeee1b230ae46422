#include "flit/base/die.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "flit/base/signals_blocked.h"
#include "flit/base/text.h"

namespace flit::internal {

bool PrintLine(std::string_view text, std::string_view prefix) {
  // A pipe that polls as writable has room for PIPE_BUF bytes.
  std::string line(prefix);
  line.append(CutBetweenCharacters(text, PIPE_BUF - prefix.size() - 1)).push_back('\n');

  pollfd output = {fileno(stderr), POLLOUT, 0};
  // A stream with no descriptor is the application's own, such as a queue.
  if (output.fd < 0) return std::fwrite(line.data(), line.size(), 1, stderr) == 1;
  if (poll(&output, 1, 0) != 1 || output.revents != POLLOUT) return false;
  const SignalsBlocked blocked;
  if (write(output.fd, line.data(), line.size()) >= 0) return true;
  if (errno == EPIPE || errno == EFBIG) {
    // Takes the signal that came with the error, before it is unblocked.
    sigset_t raised;
    sigemptyset(&raised);
    sigaddset(&raised, errno == EPIPE ? SIGPIPE : SIGXFSZ);
    const timespec at_once = {};
    sigtimedwait(&raised, nullptr, &at_once);
  }
  return false;
}

void Die(std::string_view cause) {
  PrintLine(cause);
  std::abort();
}

}  // namespace flit::internal
