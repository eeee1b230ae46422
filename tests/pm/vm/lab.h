// The lab is a server in the guest that has the NVDIMM. Tests call it to start, stop and inspect pm
// services, each of which has one region.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string>

#include "flit/rpc/endpoint.h"

namespace flit::testing {

inline constexpr char kLabPort[] = ":7000";
inline constexpr char kRegionName[] = "r";
inline constexpr uint64_t kRegionBytes = 2 << 20;

// The lab runs at most one service on each medium.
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

inline constexpr char kDaxDevice[] = "/dev/dax0.0";

// All of the guest's NVDIMM, mapped until the process ends.
std::span<std::byte> DaxMemory();

void RunLab(const std::string& host, const std::atomic<bool>& stop);

}  // namespace flit::testing
