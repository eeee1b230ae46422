#include "flit/rpc/erpc/nesting/callback_stack.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdint>

// A backtrace ends at FlitCallOnStack, since the frames that called it may be gone.
#if defined(__x86_64__)
asm(R"(
  .macro flit_keep_registers
    .irp name, rbp, rbx, r12, r13, r14, r15
      push %\name
    .endr
  .endm
  .pushsection .text
  .globl FlitCallOnStack, FlitSwapStacks
  .hidden FlitCallOnStack, FlitSwapStacks
  .type FlitCallOnStack, @function
  .type FlitSwapStacks, @function
  .p2align 4
FlitCallOnStack:
  .cfi_startproc
  .cfi_undefined rip
  flit_keep_registers
  mov %rsp, (%rdi)
  mov %rdi, %rbx
  mov %rsi, %rsp
  mov %rcx, %rdi
  xor %ebp, %ebp
  call *%rdx
  mov (%rbx), %rsp
1:
  .irp name, r15, r14, r13, r12, rbx, rbp
    pop %\name
  .endr
  ret
  .cfi_endproc
  .size FlitCallOnStack, . - FlitCallOnStack
FlitSwapStacks:
  flit_keep_registers
  xchg %rsp, (%rdi)
  jmp 1b
  .size FlitSwapStacks, . - FlitSwapStacks
  .popsection
)");
#elif defined(__aarch64__)
asm(R"(
  .macro flit_move_registers how
    \how x19, x20, [sp, 0]
    \how x21, x22, [sp, 16]
    \how x23, x24, [sp, 32]
    \how x25, x26, [sp, 48]
    \how x27, x28, [sp, 64]
    \how x29, x30, [sp, 80]
    \how d8, d9, [sp, 96]
    \how d10, d11, [sp, 112]
    \how d12, d13, [sp, 128]
    \how d14, d15, [sp, 144]
  .endm
  .pushsection .text
  .globl FlitCallOnStack, FlitSwapStacks
  .hidden FlitCallOnStack, FlitSwapStacks
  .type FlitCallOnStack, %function
  .type FlitSwapStacks, %function
  .p2align 4
FlitCallOnStack:
  .cfi_startproc
  .cfi_undefined x30
  sub sp, sp, 160
  flit_move_registers stp
  mov x9, sp
  str x9, [x0]
  mov x19, x0
  mov sp, x1
  mov x0, x3
  mov x29, 0
  blr x2
  ldr x10, [x19]
1:
  mov sp, x10
  flit_move_registers ldp
  add sp, sp, 160
  ret
  .cfi_endproc
  .size FlitCallOnStack, . - FlitCallOnStack
FlitSwapStacks:
  sub sp, sp, 160
  flit_move_registers stp
  mov x9, sp
  ldr x10, [x0]
  str x9, [x0]
  b 1b
  .size FlitSwapStacks, . - FlitSwapStacks
  .popsection
)");
#endif

// Every sanitizer's runtime has this.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak]] void __sanitizer_print_stack_trace();

namespace erpc::internal {
namespace {

constexpr size_t kGuardBytes = 1 << 20;

size_t ThreadStackBytes() {
  size_t bytes = 0;
  if (pthread_attr_t thread; pthread_getattr_np(pthread_self(), &thread) == 0) {
    pthread_attr_getstacksize(&thread, &bytes);
    pthread_attr_destroy(&thread);
  }
  return std::clamp<size_t>(bytes, 8 << 20, 256 << 20) / kGuardBytes * kGuardBytes;
}

// Each instruction does nothing on a processor that has no shadow stack of return addresses.
bool HasShadowStack() {
#if defined(__x86_64__)
  uint64_t pointer = 0;
  asm volatile("rdsspq %0" : "+r"(pointer));
  return pointer != 0;
#else
  uint64_t is_off = 0;
  asm volatile("mov x16, 1\nhint 40\nmov %0, x16" : "=r"(is_off) : : "x16");  // CHKFEAT
  return is_off == 0;
#endif
}

}  // namespace

bool CallbackStack::Map() {
  if (&__sanitizer_print_stack_trace != nullptr || HasShadowStack()) return false;
  const size_t bytes = kGuardBytes + ThreadStackBytes();
  void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return false;
  mapped_bytes_ = bytes;
  top_ = static_cast<std::byte*>(memory) + bytes;
  return mprotect(memory, kGuardBytes, PROT_NONE) == 0;
}

CallbackStack::~CallbackStack() {
  if (top_ != nullptr) munmap(top_ - mapped_bytes_, mapped_bytes_);
}

}  // namespace erpc::internal
