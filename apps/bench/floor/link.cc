#include "flit/apps/bench/floor/link.h"

#include <algorithm>

namespace flit::bench {

std::span<const Link::SplitPacket> Link::ReceiveSplit(size_t head_bytes, size_t tail_bytes,
                                                      std::span<std::byte> /*destination*/) {
  split_.clear();
  // A short burst is still in the cache when the caller copies it.
  for (const Packet packet : Receive(limits().flush_bytes / (head_bytes + tail_bytes) + 1)) {
    const size_t cut = std::min(head_bytes, packet.size());
    split_.push_back({packet.first(cut), packet.subspan(cut)});
  }
  return split_;
}

}  // namespace flit::bench
