// A peer that speaks only the bytes that a test writes out in hexadecimal.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "flit/rpc/endpoint.h"
#include "flit/tests/hex.h"
#include "flit/tests/rpc/support.h"
#include "flit/transport/sim/network.h"

namespace flit::testing {

inline std::string ToHex(std::span<const std::byte> bytes) {
  return absl::BytesToHexString({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}
inline std::span<const std::byte> AsBytes(const std::string& bytes) {
  return std::as_bytes(std::span(bytes));
}
inline std::string Field(const std::string& hex, size_t offset, size_t bytes) {
  return hex.substr(2 * offset, 2 * bytes);
}

// A dot stands for any digit. Anything may follow, since a later release may append.
inline auto StartsAs(const std::string& hex) {
  return ::testing::ContainsRegex("^" + Unspaced(hex));
}

// Each frame that follows a header of that many bytes.
inline std::vector<std::string> FramesOf(const std::string& hex, size_t header) {
  std::vector<std::string> frames;
  for (size_t at = header; 2 * at < hex.size(); at += frames.back().size() / 2) {
    const size_t length = std::stoul(Field(hex, at + 3, 1) + Field(hex, at + 2, 1), nullptr, 16);
    frames.push_back(Field(hex, at, 4 + length));
  }
  return frames;
}

// Today's endpoint, and a peer of which there is nothing but the bytes that the test writes out.
class HexPeer : public ::testing::Test {
 protected:
  using Packets = std::vector<std::string>;

  void Open(EndpointOptions options) {
    options.transport = host_.transport();
    options.listen = "today:1";
    endpoint_ = Must(Endpoint::Create(options));
    ASSERT_EQ(network_.Drive(*endpoint_), absl::OkStatus());
    network_.SetFilter([this](const sim::Datagram& datagram) {
      sent_.push_back(ToHex(datagram.bytes));
      return false;
    });
  }

  // What the endpoint sends in the next moment.
  Packets Listen() {
    network_.RunFor(std::chrono::microseconds(20));
    return std::exchange(sent_, {});
  }

  Packets Send(const std::string& hex) {
    EXPECT_EQ(network_.Inject({"old:1", "today:1", AsBytes(FromHex(hex))}), absl::OkStatus());
    return Listen();
  }

  // For a packet that has one answer.
  std::string Ask(const std::string& hex) {
    const Packets answers = Send(hex);
    EXPECT_EQ(answers.size(), 1u) << "in answer to " << hex;
    return answers.at(0);
  }

  sim::Network network_ = Must(sim::Network::Create());
  const sim::Host host_ = Must(network_.AddHost("today"));
  const sim::Host old_host_ = Must(network_.AddHost("old"));
  Packets sent_;
  std::optional<Endpoint> endpoint_;
};

}  // namespace flit::testing
