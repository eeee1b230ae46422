// Counts every call of operator new in this program.
#include <atomic>
#include <cstdlib>
#include <new>

#include "flit/tests/rpc/security/test_keys.h"
#include "flit/tests/rpc/support.h"
#include "flit/tests/transport/memif_pair.h"

namespace {

std::atomic<uint64_t> allocations = 0;

void* CountedAllocation(size_t size) {
  ++allocations;
  return std::malloc(size);
}

}  // namespace

// Not inlined, or GCC takes `free` for the wrong partner of `new`.
[[gnu::noinline]] void* operator new(size_t size) { return CountedAllocation(size); }
[[gnu::noinline]] void* operator new[](size_t size) { return CountedAllocation(size); }
[[gnu::noinline]] void* operator new(size_t size, const std::nothrow_t&) noexcept {
  return CountedAllocation(size);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete[](void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete[](void* memory, size_t) noexcept { std::free(memory); }

namespace flit::testing {
namespace {

// A hiccup of the machine can make a table grow or shrink once, so this asks for one clean run of
// many calls. An allocation for each call, or for each packet, would spoil every run.
uint64_t FewestAllocationsIn2000Calls(const EndpointOptions& server_options,
                                      const EndpointOptions& client_options, int window) {
  Endpoint server = Must(Endpoint::Create(server_options));
  Endpoint client = Must(Endpoint::Create(client_options));
  server.Handle(kEcho, Echo);
  Session session = client.Connect(server.address());
  uint64_t fewest = UINT64_MAX;
  for (int run = 0; run < 100 && fewest != 0; ++run) {
    const uint64_t before = allocations;
    int started = 0;
    int completed = 0;
    while (completed < 2000) {
      for (; started < std::min(completed + window, 2000); ++started) {
        session.Call(kEcho, Pattern(client, 32, started), {.timeout = std::chrono::minutes(1)},
                     [&completed, started](absl::StatusOr<MsgBuf> reply) {
                       if (!reply.ok() || !HasPattern(*reply, started)) ADD_FAILURE();
                       ++completed;
                     });
      }
      client.Poll();
      server.Poll();
    }
    if (run == 0) {
      EXPECT_GT(allocations - before, 0) << "the counter misses even the warm-up";
    }
    fewest = std::min(fewest, allocations - before);
  }
  return fewest;
}

TEST(Allocation, NoneForSmallCallsOnUdpOrSharedMemory) {
  for (const char* transport : {"udp", "shm"}) {
    for (const int window : {1, 64}) {
      EXPECT_EQ(
          FewestAllocationsIn2000Calls({.listen = "127.0.0.1:0"}, {.transport = transport}, window),
          0)
          << transport;
    }
  }
}

TEST(Allocation, NoneForSmallCallsWithKeys) {
  const Keyring keys = KeysNumbered({1});
  EXPECT_EQ(
      FewestAllocationsIn2000Calls({.listen = "127.0.0.1:0", .keys = keys}, {.keys = keys}, 64), 0);
}

TEST(Allocation, NoneForCoroutinesAtEitherEnd) {
  Endpoint server = Must(Endpoint::Create({.listen = "127.0.0.1:0", .method_stats = true}));
  Endpoint client = Must(Endpoint::Create());
  server.Handle(kEcho, [&](Request request) -> Task<> {
    co_await server.Sleep({});
    Echo(std::move(request));
  });
  Session session = client.Connect(server.address());
  const auto echo = [&]() -> Task<bool> { co_return (co_await session.CallAsync(kEcho, {})).ok(); };
  uint64_t in_run = 1;
  for (int run = 0; run < 10 && in_run != 0; ++run) {
    const uint64_t before = allocations;
    for (int call = 0; call < 1000; ++call) {
      Task<bool> task = echo();
      while (!task.done()) client.Poll(), server.Poll();
      ASSERT_TRUE(task.result());
    }
    in_run = allocations - before;
  }
  EXPECT_EQ(in_run, 0);
}

TEST(Allocation, NoneForSmallCallsOnMemif) {
  ASSERT_EQ(RegisterMemifPair(), absl::OkStatus());
  for (const int window : {1, 64}) {
    EXPECT_EQ(FewestAllocationsIn2000Calls({.transport = "memif-a", .listen = "10.77.0.1:0"},
                                           {.transport = "memif-b"}, window),
              0);
  }
}

}  // namespace
}  // namespace flit::testing
