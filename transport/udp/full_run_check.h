// Finds out whether this host really cuts full runs in software: see full_run.h. Kernels before
// 2024 do not, nor does any for a device that is set up for larger messages.
#pragma once

#include "flit/transport/time.h"

namespace flit::internal {

class FullRunCheck {
 public:
  // Looks again every few seconds, since devices come and go.
  bool AreCutByHost(Instant now);

 private:
  Instant next_look_{};
  bool are_cut_ = false;
};

}  // namespace flit::internal
