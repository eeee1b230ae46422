// The out-of-line parts of Task: the pool of coroutine frames, and exceptions.
#include "flit/rpc/task.h"

#include <array>
#include <cstdlib>
#include <exception>
#include <memory>
#include <new>

#include "flit/base/die.h"
#include "flit/base/exception_barrier.h"
#include "flit/base/poison.h"

namespace flit::internal {
namespace {

constexpr size_t kFrameStep = 128;
constexpr size_t kLargestPooledFrame = 8192;
// Beyond this, a burst's frames go back to the heap.
constexpr size_t kMostPooledBytes = 16 << 20;

struct FreeFrameLink {
  FreeFrameLink* next;
};

// A trivial type, so that the thread_local needs no check for initialisation.
struct FramePool {
  std::array<FreeFrameLink*, kLargestPooledFrame / kFrameStep + 1> by_class;
  size_t room;  // Zero before the thread's first frame, and after its end.
};
constinit thread_local FramePool frame_pool = {};

size_t ClassOf(size_t size) { return (size + kFrameStep - 1) / kFrameStep; }

struct PoolLifetime {
  // The pool can be turned off, since Valgrind cannot tell a pooled frame from a live one.
  PoolLifetime() { frame_pool.room = secure_getenv("FLIT_NO_FRAME_POOL") ? 0 : kMostPooledBytes; }
  ~PoolLifetime() {
    for (FreeFrameLink*& list : frame_pool.by_class) {
      while (list != nullptr) operator delete(std::exchange(list, list->next));
    }
    frame_pool.room = 0;
  }
};

}  // namespace

void* AllocateFrame(size_t size) {
  if (size > kLargestPooledFrame) return operator new(size);
  const size_t bytes = ClassOf(size) * kFrameStep;
  FreeFrameLink*& list = frame_pool.by_class[ClassOf(size)];
  if (list == nullptr) [[unlikely]] {
    thread_local const PoolLifetime lifetime;
    return operator new(bytes);
  }
  Unpoison(list, bytes);
  frame_pool.room += bytes;
  return std::exchange(list, list->next);
}

void FreeFrame(void* frame, size_t size) {
  const size_t bytes = ClassOf(size) * kFrameStep;
  if (size > kLargestPooledFrame || bytes > frame_pool.room) return operator delete(frame);
  FreeFrameLink*& list = frame_pool.by_class[ClassOf(size)];
  list = new (frame) FreeFrameLink{list};
  frame_pool.room -= bytes;
  // The link stays readable, for LeakSanitizer to follow.
  Poison(list + 1, bytes - sizeof(*list));
}

struct Thrown {
  std::exception_ptr exception;
  bool rethrown = false;
};

Thrown* KeepException() { return new Thrown{std::current_exception()}; }

void Rethrow(Thrown& thrown) {
  thrown.rethrown = true;
  std::rethrow_exception(thrown.exception);
}

void DropException(Thrown* thrown) {
  const std::unique_ptr<Thrown> owned(thrown);
  if (owned->rethrown) return;
  try {
    Rethrow(*owned);
  } catch (...) {
    PrintLine(DescribeException("a Task whose result was never read"));
  }
}

void DestroyAfterException(PromiseBase& promise, std::coroutine_handle<> frame) {
  promise.barrier->Run("a coroutine", [&] {
    // The frame goes during the unwinding, so that a Request in it can tell why it is dropped.
    const auto destroy = [](std::coroutine_handle<>* doomed) { doomed->destroy(); };
    const std::unique_ptr<std::coroutine_handle<>, decltype(destroy)> owner(&frame, destroy);
    Rethrow(*promise.thrown);
  });
}

void DieOfUnfinishedResult() {
  Die("the result of an empty or unfinished Task or PendingCall was asked for");
}

void DieOfMiscompiledFrame() {
  Die("GCC before 12.3 miscompiles a coroutine that has co_await in a condition and no local "
      "variable; give the result a name");
}

void DieOfSecondWaiter() { Die("two coroutines waited for one Task or PendingCall"); }

void DieOfLeavingAWaiter() {
  Die("a Task or PendingCall was moved or destroyed while a coroutine waited for it");
}

}  // namespace flit::internal
