// One work request on an RcConnection.
#pragma once

#include <cstddef>
#include <cstdint>

struct ibv_mr;
struct ibv_mw;

namespace flit::internal::verbs {

struct Work {
  enum class Verb : uint8_t {
    kWrite,      // Writes from `local`.
    kRead,       // Reads into `local`.
    kWriteWord,  // An inline WRITE of `word`.
    kBind,       // Makes `remote_key` the key of `window`, over `local`.
    kUnbind,     // Invalidates `remote_key`, which is one of this end's.
    // These need a connection with the persistence verbs.
    kAtomicWrite,  // Writes `word`, after earlier flushes.
    kFlush,
  };

  // Whether the responder keeps state for it, as it does for a READ.
  bool takes_read_slot() const {
    return verb == Verb::kRead || verb == Verb::kAtomicWrite || verb == Verb::kFlush;
  }

  Verb verb = Verb::kWrite;
  uint64_t remote_address = 0;
  uint32_t remote_key = 0;
  uint32_t length = 0;  // Ignored for a word.

  std::byte* local = nullptr;  // In use until the work has completed.
  uint32_t local_key = 0;
  uint64_t word = 0;

  bool fenced = false;        // It waits for earlier work that takes a read slot.
  bool persistent = false;    // A flush makes bytes durable as well as visible.
  bool whole_region = false;  // A flush covers all that `remote_key` does.

  ibv_mw* window = nullptr;
  ibv_mr* region = nullptr;  // What the window is bound to.
  bool writable = false;     // The window is for writing, and not for reading.
};

}  // namespace flit::internal::verbs
