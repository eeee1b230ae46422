// Wrong on purpose: reads a local of a coroutine that has been destroyed.

#include <coroutine>
#include <iostream>

#include "flit/rpc/task.h"

namespace {

flit::Task<> LendLocal(const int*& lent) {
  const int local = 7;
  lent = &local;
  co_await std::suspend_always();
}

}  // namespace

int main() {
  const int* lent = nullptr;
  {
    const flit::Task<> task = LendLocal(lent);
  }
  std::cout << *lent << '\n';
}
