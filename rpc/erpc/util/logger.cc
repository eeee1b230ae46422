// Implements eRPC's log macros.
#include "util/logger.h"

#include <cstdarg>
#include <ctime>

#include "absl/strings/str_format.h"

namespace erpc {

void internal::PrintLog(FILE* stream, const char* label, const char* format, ...) {
  const std::string time = get_formatted_time();
  va_list arguments;
  va_start(arguments, format);
  flockfile(stream);
  fprintf(stream, "%s %s: ", time.c_str(), label);
  vfprintf(stream, format, arguments);
  fflush(stream);
  funlockfile(stream);
  va_end(arguments);
}

std::string get_formatted_time() {
  timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return absl::StrFormat("%d:%06d", now.tv_sec % 100, now.tv_nsec / 1000);
}

}  // namespace erpc
