// The tails that one endpoint has lent to a driver as external buffers. A loan ends when its mbuf
// is freed, which any endpoint that shares the send queue may do, in any order.
#pragma once

#include <rte_mbuf.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

namespace flit::internal {

class TailLoans {
 public:
  explicit TailLoans(rte_mempool* pool);
  TailLoans(const TailLoans&) = delete;
  TailLoans& operator=(const TailLoans&) = delete;
  ~TailLoans();

  // An mbuf that refers to `tail`, the end of packet number `packet`. Null if too many are out.
  rte_mbuf* Lend(std::span<const std::byte> tail, uint64_t packet);

  // The number of the earliest packet whose tail is still out.
  std::optional<uint64_t> Oldest();

 private:
  // More than a send ring and an endpoint's backlog hold.
  static constexpr size_t kCapacity = 2048;

  struct Loan {
    rte_mbuf_ext_shared_info shared{};
    uint64_t packet = 0;
    std::atomic<bool> out = false;
  };
  using Ledger = std::array<Loan, kCapacity>;

  rte_mempool* const pool_;
  std::unique_ptr<Ledger> loans_;
  size_t oldest_ = 0;
  size_t next_ = 0;
};

}  // namespace flit::internal
