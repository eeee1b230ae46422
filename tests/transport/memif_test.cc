// Tests the DPDK transport on memif, and the errors of starting DPDK.

#include <gtest/gtest.h>
#include <rte_eal.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "flit/tests/transport/contract.h"
#include "flit/tests/transport/memif_pair.h"
#include "flit/transport/dpdk/dpdk.h"
#include "flit/transport/registry.h"

namespace flit::testing {
namespace {

using ::testing::ExitedWithCode;

std::shared_ptr<internal::TransportFactory> Memif(const char* name) {
  EXPECT_EQ(RegisterMemifPair(), absl::OkStatus());
  return internal::FindTransport(name).value();
}

INSTANTIATE_TEST_SUITE_P(Dpdk, TransportContract,
                         ::testing::Values(Network{"Memif", [] { return Memif("memif-a"); },
                                                   [] { return Memif("memif-b"); }, "",
                                                   "10.77.0.2:0"}),
                         ::testing::PrintToStringParamName());

TEST(MemifTest, FullRingLosesNothingUncounted) {
  Peer a(*Memif("memif-a"), ""), b(*Memif("memif-b"), "");
  const internal::Route to_b = a.RouteTo(b);
  const uint64_t earlier_drops = a->counters().send_drops;

  // Bursts of 100 do not divide the ring, so the last is taken only in part.
  size_t sent = 0;
  for (internal::TxBuffer spare; a->Acquire({&spare, 1}) == 1;) {
    ASSERT_LT(sent, 100'000U) << "the sender never backed up";
    std::vector<internal::TxPacket> burst = {{.buffer = spare}};
    for (int i = 0; i < 100; ++i) burst.push_back(a.Prepare(to_b, std::to_string(sent++)));
    a->Send(burst);
  }
  ASSERT_TRUE(Eventually([&] {
    b.Poll();
    a.Poll();
    return b.waiting() + a->counters().send_drops - earlier_drops == sent;
  }));
  for (size_t i = 0; b.waiting() > 0; ++i) ASSERT_EQ(b.Next().bytes, std::to_string(i));
}

TEST(MemifTest, SaysWhyAnAddressCannotBeUsed) {
  Peer a(*Memif("memif-a"), "");
  EXPECT_EQ(a->Resolve("10.78.0.1:80").status().message(),
            "no route to 10.78.0.1: the DPDK port is 10.77.0.1/24 and has no gateway");
  EXPECT_TRUE(absl::IsInvalidArgument(a->Resolve("localhost:80").status()));
  EXPECT_EQ(Memif("memif-a")->Open("10.77.0.2:80").status().message(),
            "cannot bind 10.77.0.2:80: DPDK port net_memif0 has the address 10.77.0.1");

  absl::Status silence;
  ASSERT_TRUE(Eventually([&] { return !(silence = a->Resolve("10.77.0.9:80").status()).ok(); }));
  EXPECT_EQ(silence, absl::UnavailableError("no ARP reply from 10.77.0.9 on DPDK port net_memif0"));
  Peer(*Memif("memif-b"), "").Poll();
}

TEST(MemifTest, LimitsItsEndpoints) {
  std::vector<std::unique_ptr<internal::Transport>> transports;
  for (int i = 0; i < 32; ++i) transports.push_back(Memif("memif-a")->Open("").value());
  EXPECT_TRUE(absl::IsResourceExhausted(Memif("memif-a")->Open("").status()));
}

TEST(MemifTest, RefusesASecondRegistrationOrAMissingDevice) {
  ASSERT_EQ(RegisterMemifPair(), absl::OkStatus());
  const std::string address = "10.77.0.3/24";
  EXPECT_EQ(RegisterDpdk({.port = "1", .address = address}),
            absl::AlreadyExistsError("DPDK port net_memif1 is already registered"));
  EXPECT_TRUE(absl::IsAlreadyExists(RegisterDpdk({.address = address, .name = "memif-a"})));
  EXPECT_EQ(RegisterDpdk({.port = "eth9", .address = address}),
            absl::NotFoundError("no DPDK port \"eth9\"; available: net_memif0, net_memif1"));
  EXPECT_TRUE(absl::IsInvalidArgument(RegisterDpdk({.eal_args = {"-l0"}, .address = address})));
}

// A process starts DPDK once, so each of these has a process of its own.
class DpdkStartDeathTest : public ::testing::Test {
 protected:
  DpdkStartDeathTest() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  static DpdkOptions With(const std::string& argument) {
    return {
        .eal_args = {"--no-pci", "--no-telemetry", "--no-huge", "-m128", "--no-shconf", argument},
        .address = "10.77.0.1/24"};
  }

  // Prints the status after anything that DPDK printed, on either stream.
  [[noreturn]] static void Start(const DpdkOptions& options) {
    std::fflush(stdout);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    cpu_set_t before, after;
    sched_getaffinity(0, sizeof(before), &before);
    const absl::Status status = RegisterDpdk(options);
    sched_getaffinity(0, sizeof(after), &after);
    std::fflush(stdout);
    std::cerr << status;
    _exit(CPU_EQUAL(&before, &after) ? 0 : 1);
  }
};

TEST_F(DpdkStartDeathTest, SuccessIsSilentAndKeepsTheAffinity) {
  EXPECT_EXIT(Start(With("--vdev=net_null0")), ExitedWithCode(0), "^OK$");
}

TEST_F(DpdkStartDeathTest, FailuresNameTheirCauseInOneLine) {
  EXPECT_EXIT(Start(With("--nonsense")), ExitedWithCode(0),
              "^INVALID_ARGUMENT: [^\n]*unrecognized option '--nonsense'[^\n]*$");
  EXPECT_EXIT(Start(With("--no-pci")), ExitedWithCode(0),
              "^NOT_FOUND: [^\n]*found no device[^\n]*$");
  EXPECT_EXIT(Start(With("--vdev=net_memif0,role=client,socket=flit-test-nobody")),
              ExitedWithCode(0), "^UNAVAILABLE: [^\n]*flit-test-nobody[^\n]*$");

  EXPECT_EXIT(Start(With("--vdev=net_af_packet0,iface=absent0")), ExitedWithCode(0),
              "there is no interface absent0; list them with: ip link$");
  EXPECT_EXIT(Start(With("--vdev=net_memif0,role=nonsense")), ExitedWithCode(0),
              "^NOT_FOUND: [^\n]*Unknown role: nonsense[^\n]*$");

  DpdkOptions options = With("--vdev=net_null0");
  options.port = "3b:00.0";
  EXPECT_EXIT(Start(options), ExitedWithCode(0), "net_null0; remove the EAL argument --no-pci$");
  options.port = "";
  options.queues = 0;
  EXPECT_EXIT(Start(options), ExitedWithCode(0),
              "^INVALID_ARGUMENT: [^\n]*number of queues[^\n]*$");
  options.queues = 1;
  options.mtu = 575;
  EXPECT_EXIT(Start(options), ExitedWithCode(0), "^INVALID_ARGUMENT: [^\n]*from 576[^\n]*$");
  options.mtu = 60000;
  EXPECT_EXIT(Start(options), ExitedWithCode(0), "^RESOURCE_EXHAUSTED: [^\n]*MiB[^\n]*$");
}

TEST_F(DpdkStartDeathTest, UsesAnEalThatTheApplicationStarted) {
  const auto start_both = [] {
    DpdkOptions options = With("--vdev=net_null0");
    std::string program = "application";
    std::vector<char*> argv = {program.data()};
    for (std::string& argument : options.eal_args) argv.push_back(argument.data());
    if (rte_eal_init(static_cast<int>(argv.size()), argv.data()) < 0) _exit(1);
    Start({.address = options.address});
  };
  EXPECT_EXIT(start_both(), ExitedWithCode(0), "OK$");
}

TEST_F(DpdkStartDeathTest, StartsAtTheLeastMtu) {
  const auto exchange = [] {
    DpdkOptions options = With("--vdev=net_null0,no-rx=1");
    options.mtu = 576;
    if (!RegisterDpdk(options).ok()) _exit(1);
    Peer peer(*internal::FindTransport("dpdk").value(), "");
    peer.Send(peer.RouteTo(peer), Datagram(548, 1));
    _exit(peer->properties().max_packet == 548 && peer.Next().bytes == Datagram(548, 1) ? 0 : 2);
  };
  EXPECT_EXIT(exchange(), ExitedWithCode(0), "");
}

// A server that busy-polls, while clients connect, are killed in mid-conversation, and return.
[[noreturn]] void OutliveClients(DpdkOptions (*with)(const std::string&), int clients) {
  const std::string socket = ",socket=flit-test-" + std::to_string(std::random_device()());

  std::fflush(stdout);
  // They must be forked before DPDK starts. Each stops itself until its turn.
  std::vector<pid_t> children;
  for (int i = 0; i < clients; ++i) {
    children.push_back(fork());
    if (children.back() != 0) {
      waitpid(children.back(), nullptr, WUNTRACED);
      continue;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    raise(SIGSTOP);
    DpdkOptions options = with("--vdev=net_memif0,role=client" + socket);
    options.address = "10.77.0.2/24";
    if (!RegisterDpdk(options).ok()) _exit(1);
    Peer client(*internal::FindTransport("dpdk").value(), "");
    const internal::Route server = client.RouteTo("10.77.0.1:7", client);
    const std::vector<std::string> burst(32, Datagram(1400, i));
    for (;;) client.SendBurst(server, burst);
  }

  // On one core, DPDK's control thread is sure to interrupt the polling one somewhere.
  cpu_set_t one_core;
  CPU_ZERO(&one_core);
  CPU_SET(sched_getcpu(), &one_core);
  sched_setaffinity(0, sizeof(one_core), &one_core);
  if (!RegisterDpdk(with("--vdev=net_memif0,role=server" + socket)).ok()) _exit(1);
  Peer server(*internal::FindTransport("dpdk").value(), ":7");
  for (int i = 0; i < clients; ++i) {
    kill(children[i], SIGCONT);
    while (server.Next().bytes != Datagram(1400, i)) continue;
    kill(children[i], SIGKILL);
    for (size_t polls = 1; polls % 100'000 != 0 || waitpid(children[i], nullptr, WNOHANG) == 0;
         ++polls) {
      server->Receive();
    }
  }
  _exit(0);
}

TEST_F(DpdkStartDeathTest, MemifServerOutlivesItsClients) {
  EXPECT_EXIT(OutliveClients(With, 5), ExitedWithCode(0), "");
}

}  // namespace
}  // namespace flit::testing
