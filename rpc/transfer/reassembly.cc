#include "flit/rpc/transfer/reassembly.h"

#include <emmintrin.h>

namespace flit::internal {
namespace {

// A device is about to overwrite the bytes, so they are best kept out of the cache.
void ClearPastCache(std::byte* bytes, size_t size) {
  constexpr size_t kLine = 64;
  const size_t head = std::min(-reinterpret_cast<uintptr_t>(bytes) % kLine, size);
  std::memset(bytes, 0, head);
  size_t at = head;
  for (; size - at >= kLine; at += kLine) {
    auto* line = reinterpret_cast<__m128i*>(bytes + at);
    for (size_t i = 0; i < kLine / sizeof(*line); ++i) _mm_stream_si128(line + i, __m128i{});
  }
  std::memset(bytes + at, 0, size - at);
  // Or a store could land after the device's.
  _mm_sfence();
}

}  // namespace

void Reassembly::OpenToRdma(bool clear) {
  if (std::exchange(open_to_rdma_, true) || !clear) return;
  received().ForEachGap({0, static_cast<uint32_t>(buffer_.size())}, [this](Range gap) {
    ClearPastCache(buffer_.data() + gap.begin, gap.size());
  });
}

}  // namespace flit::internal
