#include "flit/transport/die.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <string>

#include "flit/transport/text.h"
#include "flit/transport/thread.h"

namespace flit::internal {

bool PrintLine(std::string_view text, std::string_view prefix) {
  pollfd output = {STDERR_FILENO, POLLOUT, 0};
  if (poll(&output, 1, 0) != 1 || output.revents != POLLOUT) return false;
  // A pipe that polls as writable has room for PIPE_BUF bytes.
  std::string line(prefix);
  line.append(CutBetweenCharacters(text, PIPE_BUF - prefix.size() - 1)).push_back('\n');

  const SignalsBlocked blocked;
  if (write(STDERR_FILENO, line.data(), line.size()) >= 0) return true;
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
