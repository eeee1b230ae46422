#include "tests/transport/verbs/shim.h"

#include <dlfcn.h>
#include <infiniband/verbs.h>

#include <map>
#include <mutex>
#include <utility>

namespace flit::testing {
namespace {

std::mutex quirks_mutex;
Quirks next_quirks;
auto& quirks_by_context = *new std::map<const ibv_context*, Quirks>;
decltype(ibv_context_ops::post_send) real_post_send;

Quirks QuirksOf(const ibv_context* context) {
  const std::lock_guard lock(quirks_mutex);
  return quirks_by_context[context];
}

template <typename Function>
Function* Real(Function*, const char* name, const char* version = "IBVERBS_1.1") {
  return reinterpret_cast<Function*>(dlvsym(RTLD_NEXT, name, version));
}

// A window of type 1 cannot be invalidated by its key.
int PostAsType1(ibv_qp* pair, ibv_send_wr* works, ibv_send_wr** refused) {
  for (ibv_send_wr* work = works; work != nullptr; work = work->next) {
    if (work->opcode == IBV_WR_LOCAL_INV) work->invalidate_rkey ^= 0x80;
  }
  return real_post_send(pair, works, refused);
}

}  // namespace

void SetQuirks(const Quirks& quirks) {
  const std::lock_guard lock(quirks_mutex);
  next_quirks = quirks;
}

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

ibv_context* ibv_open_device(ibv_device* device) {
  ibv_context* const context = Real(::ibv_open_device, "ibv_open_device")(device);
  if (context == nullptr) return nullptr;
  const std::lock_guard lock(quirks_mutex);
  quirks_by_context[context] = next_quirks;
  if (next_quirks.lacks_windows) context->ops.alloc_mw = nullptr;
  if (next_quirks.binds_as_type_1)
    real_post_send = std::exchange(context->ops.post_send, PostAsType1);
  return context;
}

int ibv_query_device(ibv_context* context, ibv_device_attr* attributes) {
  const int error = Real(::ibv_query_device, "ibv_query_device")(context, attributes);
  if (QuirksOf(context).omits_window_flag)
    attributes->device_cap_flags &=
        ~(IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B);
  if (QuirksOf(context).is_efa) attributes->vendor_id = 0x1d0f;
  return error;
}

ibv_qp* ibv_create_qp(ibv_pd* domain, ibv_qp_init_attr* attributes) {
  if (!QuirksOf(domain->context).lacks_datagrams || attributes->qp_type != IBV_QPT_UD)
    return Real(::ibv_create_qp, "ibv_create_qp")(domain, attributes);
  errno = EOPNOTSUPP;
  return nullptr;
}

int ibv_modify_qp(ibv_qp* pair, ibv_qp_attr* attributes, int fields) {
  ibv_qp_attr changed = *attributes;
  if (QuirksOf(pair->context).resets_to_error && changed.qp_state == IBV_QPS_RESET)
    changed.qp_state = IBV_QPS_ERR;
  return Real(::ibv_modify_qp, "ibv_modify_qp")(pair, &changed, fields);
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* domain, void* memory, size_t size, uint64_t iova, unsigned flags) {
  const std::span<std::byte> dax = QuirksOf(domain->context).dax;
  if (memory >= dax.data() && memory < dax.data() + dax.size() &&
      (flags & IBV_ACCESS_ON_DEMAND) == 0) {
    errno = EOPNOTSUPP;
    return nullptr;
  }
  return Real(::ibv_reg_mr_iova2, "ibv_reg_mr_iova2", "IBVERBS_1.8")(domain, memory, size, iova,
                                                                     flags & ~IBV_ACCESS_ON_DEMAND);
}

ibv_mr*(ibv_reg_mr)(ibv_pd* domain, void* memory, size_t size, int flags) {
  return ibv_reg_mr_iova2(domain, memory, size, reinterpret_cast<uintptr_t>(memory), flags);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

}  // namespace flit::testing
