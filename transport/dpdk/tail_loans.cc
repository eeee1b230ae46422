#include "flit/transport/dpdk/tail_loans.h"

#include <mutex>
#include <utility>
#include <vector>

namespace flit::internal {

TailLoans::TailLoans(rte_mempool* pool) : pool_(pool), loans_(std::make_unique<Ledger>()) {}

TailLoans::~TailLoans() {
  if (!Oldest()) return;
  // A device that is stuck now may free its mbufs at any later time, and that writes to the loans.
  static std::mutex mutex;
  static auto& unsettled = *new std::vector<std::unique_ptr<Ledger>>;
  const std::lock_guard lock(mutex);
  unsettled.push_back(std::move(loans_));
}

rte_mbuf* TailLoans::Lend(std::span<const std::byte> tail, uint64_t packet) {
  if (next_ - oldest_ == kCapacity) Oldest();
  if (next_ - oldest_ == kCapacity) return nullptr;
  rte_mbuf* const segment = rte_pktmbuf_alloc(pool_);
  if (segment == nullptr) return nullptr;

  Loan& loan = (*loans_)[next_++ % kCapacity];
  loan.packet = packet;
  loan.out.store(true, std::memory_order_relaxed);
  loan.shared.fcb_opaque = &loan;
  loan.shared.free_cb = [](void* /*bytes*/, void* ended) {
    static_cast<Loan*>(ended)->out.store(false, std::memory_order_release);
  };
  rte_mbuf_ext_refcnt_set(&loan.shared, 1);
  rte_pktmbuf_attach_extbuf(segment, const_cast<std::byte*>(tail.data()),
                            reinterpret_cast<uintptr_t>(tail.data()), tail.size(), &loan.shared);
  segment->data_len = tail.size();
  segment->pkt_len = tail.size();
  return segment;
}

std::optional<uint64_t> TailLoans::Oldest() {
  for (; oldest_ != next_; ++oldest_) {
    const Loan& loan = (*loans_)[oldest_ % kCapacity];
    if (loan.out.load(std::memory_order_acquire)) return loan.packet;
  }
  return std::nullopt;
}

}  // namespace flit::internal
