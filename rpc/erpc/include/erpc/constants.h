// eRPC's constants and transport names.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace erpc {

// eRPC's limits that also apply in Flit.
constexpr size_t kMaxRpcId = 254;
constexpr uint8_t kInvalidRpcId = 255;
constexpr size_t kReqTypeArraySize = 256;
constexpr size_t kMaxBgThreads = 8;
constexpr size_t kInvalidBgETid = kMaxBgThreads;
constexpr size_t kMaxPhyPorts = 16;
constexpr size_t kMaxNumaNodes = 8;

// eRPC's values, by which programs size their arrays and pick their ports. They limit nothing.
constexpr uint16_t kBaseSmUdpPort = 31850;
constexpr size_t kMaxNumERpcProcesses = 32;
constexpr uint8_t kInvalidReqType = 255;
constexpr size_t kMaxHostnameLen = 128;
constexpr size_t kHugepageSize = size_t{2} << 20;
constexpr size_t kSessionCredits = 32;
constexpr size_t kSessionReqWindow = 8;

// eRPC's build settings, as they describe Flit.
#ifdef ERPC_TESTING
constexpr bool kTesting = ERPC_TESTING;
#else
constexpr bool kTesting = false;
#endif
constexpr bool kDatapathStats = false;
constexpr bool kIsAzure = false;
constexpr bool kIsWindows = false;
constexpr bool kZeroCopyRX = true;
constexpr bool kEnableCc = true;
constexpr bool kCcRTT = true;
constexpr bool kCcRateComp = true;
constexpr bool kCcPacing = true;

enum class TransportType { kInfiniBand, kRaw, kDPDK, kFake, kInvalid };

namespace internal {

// Before C++17 only a template can define its static members in a header, and a program needs
// those definitions as soon as it passes one to std::min.
template <typename = void>
struct Sizes {
  // No smaller than on any of eRPC's transports, so that every preallocated response fits.
  static constexpr size_t kMTU = 4096;
  static constexpr size_t kMaxDataPerPkt = 4080;
  static constexpr size_t kMaxMsgSize = size_t{8} << 20;
  static constexpr size_t kNumRxRingEntries = 4096;
  // It names no real transport, so that programs do not work around that one's quirks.
  static constexpr TransportType kTransportType = TransportType::kFake;
};

#if __cplusplus < 201703L
template <typename T>
constexpr size_t Sizes<T>::kMTU;
template <typename T>
constexpr size_t Sizes<T>::kMaxDataPerPkt;
template <typename T>
constexpr size_t Sizes<T>::kMaxMsgSize;
template <typename T>
constexpr size_t Sizes<T>::kNumRxRingEntries;
template <typename T>
constexpr TransportType Sizes<T>::kTransportType;
#endif

}  // namespace internal

// Stands for whichever transport FLIT_ERPC_TRANSPORT names.
class Transport : public internal::Sizes<> {};
using CTransport = Transport;
using DpdkTransport = Transport;
using IBTransport = Transport;
using RawTransport = Transport;

}  // namespace erpc
