// The store's calls. docs/services/masstree.md has their layouts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "flit/rpc/call.h"

namespace flit::masstree {

inline constexpr MethodId kGet = 0x4D54'0001;
inline constexpr MethodId kPut = 0x4D54'0002;
inline constexpr MethodId kDelete = 0x4D54'0003;
inline constexpr MethodId kScan = 0x4D54'0004;
inline constexpr MethodId kDescribe = 0x4D54'0005;
inline constexpr MethodId kStreamScan = 0x4D54'0006;

inline constexpr size_t kMaxKeyBytes = 4096;
inline constexpr size_t kMaxValueBytes = size_t{1} << 20;

// A page ends with the pair that reaches either of these limits.
inline constexpr uint32_t kPagePairs = 4096;
inline constexpr size_t kPageBytes = size_t{256} << 10;

// INVALID_ARGUMENT says which is too long, and what the limit is.
absl::Status CheckSizes(size_t key_bytes, size_t value_bytes = 0);

inline absl::Status MalformedReply() {
  return absl::DataLossError("the server's reply is malformed");
}

struct Pair {
  std::string_view key;
  std::string_view value;
};

struct ScanRequest {
  std::optional<std::string> start = {};  // Unset: the first key, or in reverse the last.
  bool inclusive = true;
  bool reverse = false;
  uint64_t count = UINT64_MAX;
};

std::string Encode(const ScanRequest& request);
std::optional<ScanRequest> DecodeScanRequest(std::string_view bytes);

class PageWriter {
 public:
  // The page is built in `bytes`, whose capacity can serve for the next one too.
  explicit PageWriter(std::string& bytes);

  void Add(const Pair& pair);
  bool full() const { return pairs_ >= kPagePairs || bytes_.size() >= kPageBytes; }
  uint32_t pairs() const { return pairs_; }
  // Says that the scan stopped because the page is full.
  void MarkCutShort() { bytes_[0] = 1; }

 private:
  std::string& bytes_;
  uint32_t pairs_ = 0;
};

struct Page {
  std::vector<Pair> pairs;  // Views of the bytes that were decoded.
  bool cut_short = false;
};

std::optional<Page> DecodePage(std::string_view bytes);

struct ServerShape {
  uint32_t threads = 1;  // Each listens on the port after the last one's.
  uint32_t shard = 0;    // The one that answered.
  uint32_t workers = 1;  // Zero: scans run on the dispatch threads.
};

std::string Encode(const ServerShape& shape);
std::optional<ServerShape> DecodeServerShape(std::string_view bytes);

}  // namespace flit::masstree
