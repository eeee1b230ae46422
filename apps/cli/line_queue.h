// A bounded queue of output lines, so that a stuck reader cannot block a server.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "flit/transport/time.h"

namespace flit::apps {

// Lines on their way to a descriptor that may be slow, full or broken. Those that do not fit, or
// that the descriptor refuses, are dropped, and a line in their place says how many. Thread-safe.
class LineQueue {
 public:
  LineQueue(int descriptor, size_t most_bytes) : descriptor_(descriptor), most_bytes_(most_bytes) {}

  // Never waits for the descriptor.
  void Add(std::string_view lines);

  // Waits for lines, and writes them. One thread calls this, over and over.
  void WriteNext();

  // Waits up to `patience` for what was added, and says whether no line has ever been lost. A
  // signal handler may call it.
  bool Drain(Duration patience) const;

 private:
  // Gives the part that the descriptor refused.
  std::string_view Write(std::string_view bytes);

  const int descriptor_;
  const size_t most_bytes_;

  std::mutex mutex_;
  std::condition_variable added_;
  std::string waiting_;
  uint64_t overflowed_ = 0;  // Lines that came after those that wait.

  std::atomic<bool> busy_ = false;
  std::atomic<bool> lost_any_ = false;

  // These are the writing thread's.
  uint64_t unreported_ = 0;
  bool in_mid_line_ = false;
};

}  // namespace flit::apps
