// Captures what DPDK logs and prints, so that its errors can become part of a status.
#pragma once

#include <string>

#include "flit/base/descriptor.h"

namespace flit::internal {

// Takes over DPDK's log. From then on only errors reach stderr, or everything if `verbose`.
void RedirectDpdkLog(bool verbose);

// Calls `observer` for every message of one log type, at any level, on the thread that logs it.
// There is one observer, and only once the log has been redirected.
void ObserveDpdkLog(const char* type, void (*observer)());

// While it lives, DPDK's errors on this thread go here instead, to become part of a status.
class DpdkErrorCapture {
 public:
  DpdkErrorCapture();
  DpdkErrorCapture(const DpdkErrorCapture&) = delete;
  DpdkErrorCapture& operator=(const DpdkErrorCapture&) = delete;
  ~DpdkErrorCapture();

  // The first few messages as one line, or `fallback` if there were none.
  std::string Summary(const std::string& fallback) const;

 private:
  std::string text_;
  std::string* const outer_;
};

// Diverts the process's stdout and stderr until one of its methods is called. The EAL prints its
// usage and some errors there, bypassing its log.
class DivertedOutput {
 public:
  DivertedOutput();
  DivertedOutput(const DivertedOutput&) = delete;
  DivertedOutput& operator=(const DivertedOutput&) = delete;

  // Restores both streams, and passes on what was written, since it may be other threads' output.
  void Replay();

  // Restores both streams, and returns what was written to stderr as one line.
  std::string TakeErrors();

 private:
  class Stream {
   public:
    explicit Stream(int fd);
    std::string Restore();

   private:
    int fd_;
    UniqueFd original_;
    UniqueFd diversion_;
  };

  Stream out_;
  Stream error_;
};

}  // namespace flit::internal
