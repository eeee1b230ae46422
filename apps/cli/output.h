// Writes a command's results to standard output.
#pragma once

#include <cstdio>
#include <string_view>

#include "absl/status/status.h"
#include "flit/apps/support/errors.h"

namespace flit::apps {

// Writes to stdout, and holds nothing back.
inline absl::Status Emit(std::string_view bytes) {
  const bool written = bytes.empty() || (std::fwrite(bytes.data(), bytes.size(), 1, stdout) == 1 &&
                                         std::fflush(stdout) == 0);
  return written ? absl::OkStatus() : SystemError("cannot write to standard output");
}

}  // namespace flit::apps
