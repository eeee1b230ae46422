// A printf whose output appears at once.
#pragma once

#include <stdarg.h>
#include <stdio.h>

namespace erpc {

[[gnu::format(printf, 1, 2)]] inline void test_printf(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vprintf(format, arguments);
  va_end(arguments);
  fflush(stdout);
}

}  // namespace erpc
