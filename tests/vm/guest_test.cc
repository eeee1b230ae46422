// What a program that flit_vm_test runs may count on.

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <string>

namespace flit::testing {
namespace {

std::string FirstLine(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

TEST(GuestTest, RunsAsRootWithItsOptions) {
  EXPECT_EQ(getuid(), 0);
  EXPECT_STREQ(std::getenv("FLIT_VM_GUEST"), "1");
  EXPECT_STREQ(std::getenv("GREETING"), "it's a test");
}

TEST(GuestTest, SoftRoceIsActiveAndHasAnIpv4Address) {
  EXPECT_EQ(FirstLine("/sys/class/infiniband/rxe0/ports/1/state"), "4: ACTIVE");
  EXPECT_EQ(FirstLine("/sys/class/infiniband/rxe0/ports/1/gids/1"),
            "0000:0000:0000:0000:0000:ffff:0a09:0001");
}

TEST(GuestTest, TemporaryDirectoryIsWritable) {
  const std::string path = ::testing::TempDir() + "note";
  std::ofstream(path) << "written";
  EXPECT_EQ(FirstLine(path), "written");
}

}  // namespace
}  // namespace flit::testing
