// The progress line of a long command.
#pragma once

#include <string>
#include <string_view>

#include "flit/transport/time.h"

namespace flit::apps {

// A line on stderr that is rewritten as a run goes on, and erased at its end. It appears only on a
// terminal, and only once the run has lasted long enough for anyone to wonder.
class Progress {
 public:
  explicit Progress(std::string label);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // `fraction` goes from 0 to 1. Draws a few times a second, however often it is called.
  void Show(double fraction, std::string_view detail);

 private:
  std::string label_;
  Instant next_draw_;
  bool drawn_ = false;
};

}  // namespace flit::apps
