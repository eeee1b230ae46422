#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "flit/rpc/endpoint.h"

// A lab runs services to order, in the guest that has the NVDIMM. Each has one region.
namespace flit::testing {

inline constexpr char kLabPort[] = ":7000";
inline constexpr char kRegionName[] = "r";
inline constexpr uint64_t kRegionBytes = 2 << 20;

// There may be one service on each.
enum class Medium : uint8_t { kNvdimm, kTmpfs };

// The request of every method, as its bytes.
struct LabOrder {
  Medium medium = Medium::kNvdimm;
  bool keep_contents = false;
  bool rdma = true;
  bool keyed = false;  // Key 1 may write, and key 2 read.
  bool allow_cleartext_rdma = false;
};

enum LabMethod : MethodId {
  kLabStart = 1,  // Replaces the medium's service, and gives its address.
  kLabStats,      // Gives the bytes of ServiceStats.
  kLabRevoke,     // Takes key 1's grant away.
  kLabFreeze,     // The service's endpoint is not polled until kLabThaw.
  kLabThaw,
  kLabPeek,  // Gives the region's first 4 KiB, straight from the NVDIMM.
};

void RunLab(const std::string& host, const std::atomic<bool>& stop);

}  // namespace flit::testing
