// The macros, checks and standard headers that come with every eRPC header.
#pragma once

#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cerrno>
#include <limits>
#include <mutex>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#ifndef _unused
#define _unused(x) static_cast<void>(x)
#endif
#ifndef likely
#define likely(x) __builtin_expect(static_cast<bool>(x), true)
#endif
#ifndef unlikely
#define unlikely(x) __builtin_expect(static_cast<bool>(x), false)
#endif
#ifndef KB
#define KB(x) (static_cast<size_t>(x) * 1024)
#endif
#ifndef MB
#define MB(x) (KB(x) * 1024)
#endif
#ifndef GB
#define GB(x) (MB(x) * 1024)
#endif

namespace erpc {

// Each throws std::runtime_error unless `holds`.
inline void rt_assert(bool holds, const char* message = "rt_assert failed") {
  if (!holds) throw std::runtime_error(message);
}
inline void rt_assert(bool holds, const std::string& message) { rt_assert(holds, message.c_str()); }
inline void rt_assert(bool holds, const std::string& message, const char* detail) {
  if (!holds) throw std::runtime_error(message + detail);
}

// Prints `message` and ends the process unless `holds`.
inline void exit_assert(bool holds, const std::string& message) {
  if (holds) return;
  fprintf(stderr, "%s\n", message.c_str());
  exit(EXIT_FAILURE);
}

// eRPC shortens the names of its authors' own test machines, and leaves all others as they are.
inline std::string trim_hostname(const std::string& hostname) { return hostname; }

}  // namespace erpc
