// Breaks a real machine, and mends it with the commands that the doctor gives.
#include <gmock/gmock.h>

#include <cstdlib>
#include <thread>

#include "flit/apps/bench/doctor/diagnosis.h"

namespace flit::bench::doctor {
namespace {

using ::testing::HasSubstr;

void Shell(const std::string& command) {
  ASSERT_EQ(std::system(("sudo() { \"$@\"; }; " + command).c_str()), 0) << command;
}

// The kernel changes a port's state and GIDs a little after its interface's.
template <typename Condition>
Diagnosis Await(size_t transport, Condition condition) {
  for (int tries = 0;; ++tries) {
    Diagnosis diagnosis = Diagnose(InspectMachine())[transport];
    if (condition(diagnosis) || tries == 3000) return diagnosis;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

void ExpectAndFix(size_t transport, const std::string& problem) {
  const auto find = [&](const Diagnosis& diagnosis) {
    for (const Problem& each : diagnosis.problems) {
      if (each.what.find(problem) != std::string::npos) return each.fix;
    }
    return std::string();
  };
  const std::string fix = find(Await(transport, [&](auto& d) { return !find(d).empty(); }));
  ASSERT_NE(fix, "") << problem;
  Shell(fix);
  EXPECT_EQ(find(Await(transport, [&](auto& d) { return find(d).empty(); })), "") << problem;
}

constexpr size_t kDpdk = 1;
constexpr size_t kVerbs = 2;

TEST(DoctorInAGuest, MendsSoftRoce) {
  EXPECT_THAT(Diagnose(InspectMachine())[kVerbs].detail,
              HasSubstr("rxe0 port 1, GID 1 (10.9.0.1)"));
  EXPECT_THAT(Diagnose(InspectMachine())[kVerbs].problems.at(0).what, HasSubstr("carries 1024"));
  Shell("ip link set eth0 down");
  EXPECT_FALSE(Await(kVerbs, [](auto& d) { return !d.usable; }).usable);
  ExpectAndFix(kVerbs, "rxe0 port 1 is down");
  EXPECT_TRUE(Await(kVerbs, [](auto& d) { return d.usable; }).usable);
}

TEST(DoctorInAGuest, FindsBoundNicsAndTheirHugepages) {
  EXPECT_THAT(Diagnose(InspectMachine())[kDpdk].detail, HasSubstr("0000:00:"));
  Shell("echo 0 >/proc/sys/vm/nr_hugepages");
  EXPECT_THAT(Diagnose(InspectMachine())[kDpdk].detail, HasSubstr("virtual devices only"));
  ExpectAndFix(kDpdk, "hugepages");
}

}  // namespace
}  // namespace flit::bench::doctor
