#include "flit/tests/rpc/scattered.h"

#include <algorithm>
#include <cstring>

#include "flit/tests/rpc/pattern.h"

namespace flit::testing {
namespace {

constexpr size_t kGap = 24;

bool AllBlank(const std::byte* bytes, size_t size) {
  return size == 0 ||
         (bytes[0] == Scattered::kBlank && std::memcmp(bytes, bytes + 1, size - 1) == 0);
}

}  // namespace

Scattered::Scattered(size_t size, std::span<const size_t> segment_sizes) : size_(size) {
  for (size_t left = size; left != 0; left -= segments_.back().iov_len) {
    segments_.push_back(
        {nullptr, std::min(left, segment_sizes[segments_.size() % segment_sizes.size()])});
  }
  memory_.resize(size + (segments_.size() + 1) * kGap, kBlank);
  std::byte* next = memory_.data() + memory_.size();
  for (iovec& segment : segments_) segment.iov_base = next -= kGap + segment.iov_len;
}

void Scattered::Set(std::span<const std::byte> contents) {
  for (const iovec& segment : segments_) {
    std::memcpy(segment.iov_base, contents.data(), segment.iov_len);
    contents = contents.subspan(segment.iov_len);
  }
}

std::vector<std::byte> Scattered::Get() const {
  std::vector<std::byte> contents;
  contents.reserve(size_);
  for (const iovec& segment : segments_) {
    const auto* bytes = static_cast<const std::byte*>(segment.iov_base);
    contents.insert(contents.end(), bytes, bytes + segment.iov_len);
  }
  return contents;
}

bool Scattered::GapsAreIntact() const {
  return AllBlank(memory_.data(), kGap) && std::ranges::all_of(segments_, [](const iovec& segment) {
           return AllBlank(static_cast<const std::byte*>(segment.iov_base) + segment.iov_len, kGap);
         });
}

void Scattered::Blank() { std::memset(memory_.data(), static_cast<int>(kBlank), memory_.size()); }

bool Scattered::IsBlank() const { return AllBlank(memory_.data(), memory_.size()); }

std::vector<std::byte> PatternOf(size_t size, uint64_t seed) {
  std::vector<std::byte> bytes(size);
  FillPattern(bytes, seed);
  return bytes;
}

}  // namespace flit::testing
