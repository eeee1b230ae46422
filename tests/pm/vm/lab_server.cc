// The second guest of two_guests_test.
#include "flit/tests/pm/vm/lab.h"

int main() {
  const std::atomic<bool> never = false;
  flit::testing::RunLab("10.9.0.2", never);
}
