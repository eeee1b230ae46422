#pragma once

namespace flit::internal {

// Tells running threads apart in one instruction. Never null.
using ThreadId = const void*;
inline ThreadId ThisThread() { return __builtin_thread_pointer(); }

}  // namespace flit::internal
