// ECN through the kernel's marking queues, on kernel UDP and on DPDK.
#include "flit/tests/transport/real_pair.h"
#include "flit/transport/dpdk/dpdk.h"

namespace flit::testing {
namespace {

constexpr size_t kBytes = 512 << 10;

class Marking : public RealPair {
 protected:
  // A slow link whose queue marks early, and drops what it cannot mark.
  static void AddQueue(const std::string& link) {
    ASSERT_TRUE(Shell("tc qdisc replace dev " + link +
                      " root handle 1: tbf rate 10mbit burst 3k limit 1m;"
                      "tc qdisc replace dev " +
                      link +
                      " parent 1: red limit 1m min 3k max 12k avpkt 1500 burst 3 probability 0.5 "
                      "bandwidth 10mbit ecn"));
  }

  uint64_t MarksInAnEcho() {
    Session session = client_->Connect(server_->address());
    const uint64_t before = client_->stats().congestion_marks;
    EXPECT_EQ(EchoOn(session, kBytes), absl::OkStatus());
    return client_->stats().congestion_marks - before;
  }

  // Timely would otherwise keep the queue too short to be marked.
  const CongestionOptions ignoring_delay_ = {.low_rtt = std::chrono::milliseconds(20),
                                             .high_rtt = std::chrono::seconds(1)};
};

TEST_F(Marking, UdpSeesMarksOnlyIfBothEndsAgree) {
  AddQueue("lo");
  for (const char* listen : {"127.0.0.1:0", "[::1]:0"}) {
    server_ = Open(listen);
    client_ = Open("", {.congestion = ignoring_delay_});
    EXPECT_GT(MarksInAnEcho(), 0U) << listen;
  }
  server_ = Open("127.0.0.1:0", {.congestion = {.ecn = false}});
  client_ = Open("");
  EXPECT_EQ(MarksInAnEcho(), 0U);
  ASSERT_TRUE(Shell("tc qdisc delete dev lo root"));
}

// The queue is in a router between the two ports; a bridge would leave the IP header where the
// kernel cannot mark it. It marks at random, since an emulated guest is too slow to fill one.
TEST_F(Marking, DpdkSeesMarksInEachDirection) {
  ASSERT_TRUE(
      Shell("echo 1 >/proc/sys/net/ipv4/ip_forward; for i in 1 2; do "
            "ip link add dpdk$i type veth peer name port$i; ip link set dpdk$i arp off up;"
            "ip address add 10.78.$i.254/24 dev port$i; ip link set port$i up; done"));
  for (const std::string i : {"1", "2"}) {
    ASSERT_EQ(RegisterDpdk({.eal_args = {"--no-pci", "--no-telemetry", "--no-huge", "-m256",
                                         "--no-shconf", "--vdev=net_af_packet1,iface=dpdk1",
                                         "--vdev=net_af_packet2,iface=dpdk2"},
                            .port = "net_af_packet" + i,
                            .address = "10.78." + i + ".1/24",
                            .gateway = "10.78." + i + ".254",
                            .name = "dpdk" + i}),
              absl::OkStatus());
  }
  server_ = Must(Endpoint::Create({.transport = "dpdk1", .listen = "10.78.1.1:7"}));
  server_->Handle(kEcho, Echo);
  client_ = Must(Endpoint::Create({.transport = "dpdk2", .congestion = ignoring_delay_}));
  for (const std::string port : {"port1", "port2"}) {
    ASSERT_TRUE(Shell("tc qdisc add dev " + port + " root netem loss 5% ecn"));
    EXPECT_GT(MarksInAnEcho(), 0U) << port;
    ASSERT_TRUE(Shell("tc qdisc delete dev " + port + " root"));
  }
}

}  // namespace
}  // namespace flit::testing
