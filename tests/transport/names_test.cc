// Looking up names. Every question goes to a name server that the test runs on loopback.

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "flit/tests/transport/peer.h"
#include "flit/transport/names/name_cache.h"
#include "flit/transport/udp/socket_address.h"
#include "flit/transport/udp/udp_factory.h"

namespace flit::testing {
namespace {

using namespace std::literals;
using internal::NameAnswer;
using internal::NameCache;

class NamesTest : public ::testing::Test {
 protected:
  // Answers as RFC 1035 says. "both.test" has an address of each family, and "bare.test" has none.
  void Serve() {
    for (server_.Poll(); server_.waiting() != 0; ++questions_) {
      Peer::Received question = server_.Next();
      std::string& packet = question.bytes;
      const size_t end_of_name = packet.find('\0', 12);
      const std::string name = packet.substr(12, end_of_name - 12);
      const std::string type = packet.substr(end_of_name + 1, 2);
      const bool both = name == "\4both\4test";
      packet.resize(end_of_name + 5);
      packet.replace(2, 2, both || name == "\4bare\4test" ? "\x81\x80" : "\x81\x83");
      packet[7] = both ? 1 : 0;  // The number of answers.
      packet[11] = 0;            // The number of additional records.
      if (both) {
        packet += "\xc0\x0c" + type + "\0\1\0\0\1\0\0"s;
        packet += type[1] == 1 ? "\4\x7f\0\0"s + last_byte_ : "\x10" + std::string(15, 0) + "\1";
      }
      server_.Send(question.from, packet);
    }
  }

  // The address that a peer of that name would be called at, or the error.
  std::string Resolve(NameCache& names, const std::string& host, bool serving = true) {
    std::optional<NameAnswer> answer;
    const bool ended = Eventually([&] {
      if (serving) Serve();
      return (answer = names.Find(host, now_)).has_value();
    });
    if (!ended || !answer->ok()) return ended ? answer->status().ToString() : "no result";
    addresses_ = internal::FirstOfEachFamily(**answer);
    return internal::FormatRoute(addresses_.ipv4.value());
  }

  static ptrdiff_t Count(const char* directory) {
    return std::distance(std::filesystem::directory_iterator(directory), {});
  }

  Peer server_{*internal::UdpFactory(), "127.0.0.1:0"};
  NameCache names_{{server_->LocalAddress(), 1h}};
  Instant now_ = Instant(1h);
  char last_byte_ = 7;
  int questions_ = 0;
  internal::HostAddresses addresses_;
};

TEST_F(NamesTest, GivesBothFamiliesAndRemembersThemForTwoSeconds) {
  EXPECT_EQ(Resolve(names_, "both.test"), "127.0.0.7:0");
  EXPECT_EQ(internal::FormatRoute(addresses_.ipv6.value()), "[::1]:0");
  last_byte_ = 8;
  now_ += 1999ms;
  EXPECT_EQ(Resolve(names_, "both.test"), "127.0.0.7:0");
  now_ += 1ms;
  EXPECT_EQ(Resolve(names_, "both.test"), "127.0.0.8:0");
}

TEST_F(NamesTest, LocalhostNeedsNoServer) {
  EXPECT_EQ(Resolve(names_, "localhost"), "127.0.0.1:0");
  EXPECT_EQ(questions_, 0);
}

TEST_F(NamesTest, FailuresNameTheirCauseAndAreRememberedForHalfASecond) {
  EXPECT_EQ(Resolve(names_, "bare.test"),
            "UNAVAILABLE: cannot resolve \"bare.test\": No address associated with hostname");
  for (const std::string host : {"a..b", "none.test"}) {
    EXPECT_EQ(Resolve(names_, host),
              "UNAVAILABLE: cannot resolve \"" + host + "\": Name or service not known");
  }
  EXPECT_TRUE(names_.Find("none.test", now_ + 499ms));
  EXPECT_FALSE(names_.Find("none.test", now_ + 500ms));
}

TEST_F(NamesTest, SilentServerIsAskedAgainAndThenGivenUp) {
  NameCache impatient({server_->LocalAddress(), 1ms});
  EXPECT_EQ(Resolve(impatient, "both.test", /*serving=*/false),
            "UNAVAILABLE: cannot resolve \"both.test\": Temporary failure in name resolution");
  Serve();
  EXPECT_EQ(questions_, 6) << "three tries for each family";
}

// A call or a destructor that waited for the server would wait for an hour.
TEST_F(NamesTest, LookUpsUnderWayAreBoundedAndLeaveNothingBehind) {
  const ptrdiff_t descriptors = Count("/proc/self/fd"), threads = Count("/proc/self/task");
  {
    NameCache names({server_->LocalAddress(), 1h});
    EXPECT_EQ(Count("/proc/self/fd"), descriptors);
    for (int i = 0; i < 100; ++i) EXPECT_FALSE(names.Find(std::to_string(i % 50) + ".test", now_));
    EXPECT_EQ(Count("/proc/self/fd"), descriptors + 16);
    EXPECT_LE(Count("/proc/self/task"), threads);
    EXPECT_EQ(Resolve(names, "both.test"), "127.0.0.7:0") << "abandoned look-ups make room";
    EXPECT_FALSE(names.Find("last.test", now_));
  }
  EXPECT_EQ(Count("/proc/self/fd"), descriptors);
}

TEST_F(NamesTest, ChildOfForkLeavesTheParentItsAnswer) {
  ASSERT_FALSE(names_.Find("both.test", now_));
  ASSERT_TRUE(Eventually([&] { return Serve(), questions_ == 2; }));
  const pid_t child = fork();
  if (child == 0) _exit(names_.Find("both.test", now_) ? 1 : 0);  // This destroys its copy.
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(Resolve(names_, "both.test", /*serving=*/false), "127.0.0.7:0");
}

}  // namespace
}  // namespace flit::testing
