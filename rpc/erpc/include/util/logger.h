// printf-style logging for the program's own use. Define ERPC_LOG_LEVEL to see more or less.
#pragma once

#include <stdio.h>

#include <string>

#define ERPC_LOG_LEVEL_OFF 0
#define ERPC_LOG_LEVEL_ERROR 1
#define ERPC_LOG_LEVEL_WARN 2
#define ERPC_LOG_LEVEL_INFO 3
#define ERPC_LOG_LEVEL_REORDER 4
#define ERPC_LOG_LEVEL_TRACE 5
#define ERPC_LOG_LEVEL_CC 6

#ifndef ERPC_LOG_LEVEL
#define ERPC_LOG_LEVEL ERPC_LOG_LEVEL_WARN
#endif
#ifndef ERPC_LOG_DEFAULT_STREAM
#define ERPC_LOG_DEFAULT_STREAM stdout
#endif

#define FLIT_ERPC_LOG(level, label, ...)                                         \
  (ERPC_LOG_LEVEL >= (level)                                                     \
       ? ::erpc::internal::PrintLog(ERPC_LOG_DEFAULT_STREAM, label, __VA_ARGS__) \
       : static_cast<void>(0))

#define ERPC_ERROR(...) FLIT_ERPC_LOG(ERPC_LOG_LEVEL_ERROR, "ERROR", __VA_ARGS__)
#define ERPC_WARN(...) FLIT_ERPC_LOG(ERPC_LOG_LEVEL_WARN, "WARN", __VA_ARGS__)
#define ERPC_INFO(...) FLIT_ERPC_LOG(ERPC_LOG_LEVEL_INFO, "INFO", __VA_ARGS__)
#define ERPC_REORDER(...) FLIT_ERPC_LOG(ERPC_LOG_LEVEL_REORDER, "REORDER", __VA_ARGS__)
#define ERPC_TRACE(...) FLIT_ERPC_LOG(ERPC_LOG_LEVEL_TRACE, "TRACE", __VA_ARGS__)
#define ERPC_CC(...) FLIT_ERPC_LOG(ERPC_LOG_LEVEL_CC, "CC", __VA_ARGS__)

namespace erpc {

namespace internal {
[[gnu::format(printf, 3, 4)]] void PrintLog(FILE* stream, const char* label, const char* format,
                                            ...);
}

// "seconds:microseconds" of the wall clock, with the seconds modulo 100.
std::string get_formatted_time();

// Static, since each file may have a level of its own.
static inline bool is_log_level_reasonable() { return ERPC_LOG_LEVEL <= ERPC_LOG_LEVEL_INFO; }

}  // namespace erpc
