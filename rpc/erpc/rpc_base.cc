// Implements the part of eRPC's Rpc that does not depend on its transport.
#include "erpc/rpc_base.h"

#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "erpc/nexus.h"
#include "flit/rpc/erpc/buffer_store.h"
#include "flit/rpc/erpc/caller.h"
#include "flit/rpc/erpc/complaints.h"
#include "flit/rpc/erpc/event_loop.h"
#include "flit/rpc/erpc/request_server.h"
#include "flit/rpc/erpc/sessions.h"
#include "util/timer.h"

namespace erpc {
namespace internal {

// Wires an Rpc's parts together.
class RpcState {
 public:
  RpcState(RpcBase& rpc, std::shared_ptr<NexusState> nexus, void* context, uint8_t rpc_id,
           sm_handler_t sm_handler, uint8_t phy_port)
      : loop(rpc, std::move(nexus), context, rpc_id, phy_port), sessions(loop, sm_handler) {}

  ClientSession& Connected(int number) const {
    ClientSession* session = sessions.FindConnected(number);
    if (session == nullptr) Throw(absl::StrCat("session ", number, " is not connected"));
    return *session;
  }

  void RequireOwnThread() const {
    if (!loop.OnOwnThread()) Throw("only the thread that made an Rpc can inject faults into it");
  }

  EventLoop loop;
  BufferStore buffers{loop.endpoint()};
  RequestServer server{loop};
  Sessions sessions;
  Caller caller{loop, sessions, buffers};
  const size_t thread_number = loop.nexus().NumberThisThread();
  const double freq_ghz = measure_rdtsc_freq();
  const ChronoTimer age;
};

}  // namespace internal

using internal::Throw;

RpcBase::RpcBase(Nexus* nexus, void* context, uint8_t rpc_id, sm_handler_t sm_handler,
                 uint8_t phy_port)
    : retry_connect_on_invalid_rpc_id_(false),
      pre_resp_msgbuf_size_(kMaxDataPerPkt),
      clear_pre_resp_msgbuf_(true),
      pkt_loss_stats_() {
  if (nexus == nullptr) Throw("an Rpc needs a Nexus");
  nexus->state_->ThrowIfInherited();
  if (rpc_id == kInvalidRpcId) Throw(absl::StrCat("rpc_id must be at most ", kMaxRpcId));
  if (phy_port >= kMaxPhyPorts) Throw(absl::StrCat("phy_port must be below ", kMaxPhyPorts));
  state_ = std::make_unique<internal::RpcState>(*this, nexus->state_, context, rpc_id, sm_handler,
                                                phy_port);
}

// Background handlers go on using this object, and the endpoint its parts, until the loop is
// closed. A child of fork() has none of their threads, and leaves everything as it is.
RpcBase::~RpcBase() {
  if (state_->loop.nexus().inherited()) {
    std::ignore = state_.release();
  } else {
    state_->loop.Close();
  }
}

MsgBuffer RpcBase::alloc_msg_buffer(size_t max_data_size) {
  return state_->buffers.Allocate(max_data_size, /*zeroed=*/true);
}

MsgBuffer RpcBase::alloc_uninitialized_msg_buffer(size_t max_data_size) {
  return state_->buffers.Allocate(max_data_size, /*zeroed=*/false);
}

MsgBuffer RpcBase::alloc_msg_buffer_or_die(size_t max_data_size) {
  const MsgBuffer buffer = alloc_msg_buffer(max_data_size);
  if (buffer.buf_ == nullptr) Throw(absl::StrCat("no memory for ", max_data_size, " bytes"));
  return buffer;
}

void RpcBase::ThrowTooLarge(const MsgBuffer& buffer, size_t size) {
  Throw(absl::StrCat("cannot resize a MsgBuffer of ", buffer.capacity_, " bytes to ", size));
}

void RpcBase::free_msg_buffer(MsgBuffer msg_buffer) {
  if (msg_buffer.buf_ == nullptr) return;
  if (msg_buffer.allocation_ == nullptr) Throw("only a buffer from alloc_msg_buffer can be freed");
  internal::BufferStore::Take(msg_buffer);
}

int RpcBase::create_session(const std::string& remote_uri, uint8_t rem_rpc_id) {
  return state_->sessions.Create(remote_uri, rem_rpc_id);
}

int RpcBase::destroy_session(int session_num) { return state_->sessions.Destroy(session_num); }

void RpcBase::enqueue_request(int session_num, uint8_t req_type, MsgBuffer* req_msgbuf,
                              MsgBuffer* resp_msgbuf, erpc_cont_func_t cont_func, void* tag,
                              size_t cont_etid) {
  state_->caller.Enqueue(session_num, req_type, req_msgbuf, resp_msgbuf, cont_func, tag, cont_etid);
}

void RpcBase::enqueue_response(ReqHandle* req_handle, MsgBuffer* resp_msgbuf) {
  auto& handle = *static_cast<internal::Handle*>(req_handle);
  handle.server.Respond(handle, *resp_msgbuf);
}

void RpcBase::run_event_loop(size_t timeout_ms) { state_->loop.RunFor(timeout_ms); }
void RpcBase::run_event_loop_once() { state_->loop.RunOnce(); }

bool RpcBase::is_connected(int session_num) const {
  return state_->sessions.FindConnected(session_num) != nullptr &&
         !state_->loop.nexus().inherited();
}

size_t RpcBase::num_active_sessions() {
  return state_->sessions.active() + state_->server.sessions().active();
}

std::string RpcBase::get_remote_hostname(int session_num) const {
  return state_->Connected(session_num).peer.host;
}

size_t RpcBase::get_num_re_tx(int session_num) const {
  const internal::ClientSession& session = state_->Connected(session_num);
  return session.link->stats().retransmits - session.retransmits_at_reset;
}

void RpcBase::reset_num_re_tx(int session_num) {
  state_->Connected(session_num).retransmits_at_reset += get_num_re_tx(session_num);
}

Timely* RpcBase::get_timely(int session_num) { return &state_->Connected(session_num).timely; }

void RpcBase::set_context(void* context) {
  if (state_->loop.context() != nullptr) Throw("set_context: the Rpc has a context already");
  state_->loop.set_context(context);
}

uint8_t RpcBase::get_rpc_id() const { return state_->loop.rpc_id(); }

bool RpcBase::in_background() const {
  return state_->loop.nexus().background().Current() != kInvalidBgETid;
}

size_t RpcBase::get_etid() const {
  return in_background() ? state_->loop.nexus().background().Current() : state_->thread_number;
}

double RpcBase::get_freq_ghz() const { return state_->freq_ghz; }
double RpcBase::sec_since_creation() const { return state_->age.get_sec(); }
size_t RpcBase::get_stat_user_alloc_tot() const { return state_->buffers.allocated_bytes(); }

size_t RpcBase::get_bandwidth() const {
  return static_cast<size_t>(state_->loop.settings().link_bytes_per_s);
}

void RpcBase::fault_inject_set_pkt_drop_prob_st(double pkt_drop_prob) {
  if (!(pkt_drop_prob >= 0 && pkt_drop_prob <= 1))
    Throw(absl::StrCat("a probability is from 0 to 1, not ", pkt_drop_prob));
  state_->RequireOwnThread();
  state_->loop.SetSendLoss(pkt_drop_prob);
}

void RpcBase::fault_inject_fail_resolve_rinfo_st() {
  state_->RequireOwnThread();
  state_->sessions.RefuseRoutes();
}

}  // namespace erpc
