// Keeps what Protobuf logs about a peer's messages off stderr.
#pragma once

#include <cstddef>
#include <string_view>

namespace flit::internal {

// While one lives, what Protobuf logs on this thread is kept here instead. Protobuf logs a line for
// each string that is not UTF-8, so a peer could otherwise fill stderr. Its own LogSilencer would
// cost every call two contended atomics, and silence the application's other threads.
class LogCapture {
 public:
  LogCapture() { current_ = this; }
  LogCapture(const LogCapture&) = delete;
  LogCapture& operator=(const LogCapture&) = delete;
  ~LogCapture() { current_ = nullptr; }

  // The start of the latest line, or nothing.
  std::string_view text() const { return {text_, size_}; }

 private:
  friend class LogFilter;

  static constinit thread_local LogCapture* current_;

  size_t size_ = 0;
  char text_[256];
};

}  // namespace flit::internal
