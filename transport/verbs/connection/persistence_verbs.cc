#include "flit/transport/verbs/connection/persistence_verbs.h"

#include <cerrno>

namespace flit::internal::verbs {

#ifdef FLIT_HAVE_RDMA_FLUSH

bool BuiltWithPersistenceVerbs() { return true; }

std::string WhyNoPersistenceVerbs(const Device& device) {
  // The kernel's IB_UVERBS_DEVICE_FLUSH_GLOBAL, _FLUSH_PERSISTENT and _ATOMIC_WRITE, for which
  // libibverbs has no names.
  constexpr uint64_t kNeeded = uint64_t{0b111} << 38;
  ibv_device_attr_ex attributes = {};
  if (ibv_query_device_ex(device.context(), nullptr, &attributes) == 0 &&
      (attributes.device_cap_flags_ex & kNeeded) == kNeeded) {
    return "";
  }
  return "uses " + device.choice().device + ", which lacks RDMA FLUSH or ATOMIC WRITE";
}

unsigned FlushAccess() { return IBV_ACCESS_FLUSH_GLOBAL | IBV_ACCESS_FLUSH_PERSISTENT; }

ibv_qp* CreatePersistencePair(ibv_pd* domain, const ibv_qp_init_attr& basics) {
  ibv_qp_init_attr_ex attributes = {
      .send_cq = basics.send_cq,
      .recv_cq = basics.recv_cq,
      .cap = basics.cap,
      .qp_type = basics.qp_type,
      .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
      .pd = domain,
      .send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ |
                        IBV_QP_EX_WITH_FLUSH | IBV_QP_EX_WITH_ATOMIC_WRITE};
  return ibv_create_qp_ex(domain->context, &attributes);
}

int PostPersistenceVerb(ibv_qp* pair, const Work& work, uint64_t id) {
  ibv_qp_ex* const extended = ibv_qp_to_qp_ex(pair);
  if (extended == nullptr) return EOPNOTSUPP;
  ibv_wr_start(extended);
  extended->wr_id = id;
  extended->wr_flags = IBV_SEND_SIGNALED | (work.fenced ? IBV_SEND_FENCE : 0);
  if (work.verb == Work::Verb::kAtomicWrite) {
    ibv_wr_atomic_write(extended, work.remote_key, work.remote_address, &work.word);
  } else {
    // Persistence does not imply visibility.
    const uint8_t placement = IBV_FLUSH_GLOBAL | (work.persistent ? IBV_FLUSH_PERSISTENT : 0);
    ibv_wr_flush(extended, work.remote_key, work.remote_address, work.length, placement,
                 work.whole_region ? IBV_FLUSH_MR : IBV_FLUSH_RANGE);
  }
  return ibv_wr_complete(extended);
}

#else

bool BuiltWithPersistenceVerbs() { return false; }

std::string WhyNoPersistenceVerbs(const Device&) {
  return "was built without RDMA FLUSH, which needs rdma-core 45";
}

unsigned FlushAccess() { return 0; }

ibv_qp* CreatePersistencePair(ibv_pd*, const ibv_qp_init_attr&) {
  errno = EOPNOTSUPP;
  return nullptr;
}

int PostPersistenceVerb(ibv_qp*, const Work&, uint64_t) { return EOPNOTSUPP; }

#endif

}  // namespace flit::internal::verbs
