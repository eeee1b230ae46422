// A fixture for streams between a client and a server on a simulated network.
#pragma once

#include <deque>

#include "flit/tests/rpc/streams/watched.h"
#include "flit/tests/sim/sim_pair.h"

namespace flit::testing {

inline constexpr MethodId kKeepStream = 30;
inline constexpr MethodId kEchoStream = 31;

class Streams : public SimPair {
 protected:
  void SetUp() override { Reboot(); }

  void Reboot(const EndpointOptions& server = {}, const EndpointOptions& client = {}) {
    Boot(server, client);
    ServeStreams();
  }
  void ServeStreams() {
    server_->HandleStream(kKeepStream,
                          [this](ServerStream stream) { kept_.push_back(std::move(stream)); });
    server_->HandleStream(kEchoStream, EchoEach);
  }

  // A stream whose other end is kept_.back(), and on which nothing is left to send.
  ClientStream OpenKept(StreamOptions options = {}) {
    ClientStream stream = session_.OpenStream(kKeepStream, std::move(options));
    network_.RunFor(std::chrono::milliseconds(1));
    return stream;
  }

  // How long until `condition` holds.
  Duration TimeUntil(const std::function<bool()>& condition) {
    const Instant start = network_.Now();
    EXPECT_TRUE(network_.RunUntil(condition, std::chrono::minutes(10)));
    return network_.Now() - start;
  }
  Duration RoundTrip() {
    Start(session_, kEcho, {});
    network_.RunFor(std::chrono::milliseconds(1));
    const Outcome call = Start(session_, kEcho, client_->Copy("x"));
    return TimeUntil([&] { return call.done(); });
  }

  std::deque<ServerStream> kept_;
};

}  // namespace flit::testing
