// Copies of an absl::Status share their message. The system's Abseil drops a reference in its
// shared library, where ThreadSanitizer cannot see it, so the last thread to let go seems to race
// with every earlier reader. This definition takes that one's place. Unlike a suppression, it
// hides no real race.
#include <cstdint>

#include "absl/status/status.h"

// The function is private, so it is replaced only in the release that is known to have it.
#if ABSL_LTS_RELEASE_VERSION == 20220623
void absl::Status::UnrefNonInlined(uintptr_t rep) {
  auto* const shared = RepToPointer(rep);
  if (shared->ref.fetch_sub(1, std::memory_order_acq_rel) == 1) delete shared;
}
#endif
