// The members of Rpc<CTransport>. It belongs to the thread that made it; only members marked "any
// thread" may be used elsewhere, as in background handlers.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <memory>
#include <string>

#include "erpc/constants.h"
#include "erpc/msg_buffer.h"
#include "erpc/types.h"

namespace erpc {

class Nexus;
class Timely;
struct TimingWheel;

namespace internal {
class RpcState;
}

class RpcBase : public internal::Sizes<> {
 public:
  RpcBase(const RpcBase&) = delete;
  RpcBase& operator=(const RpcBase&) = delete;

  // Any thread. These give a zeroed buffer. If memory has run out, the first gives a null `buf_`
  // and the second throws std::runtime_error. Both throw for more than kMaxMsgSize.
  MsgBuffer alloc_msg_buffer(size_t max_data_size);
  MsgBuffer alloc_msg_buffer_or_die(size_t max_data_size);
  // Flit's own addition: alloc_msg_buffer without the cost of zeroing. The bytes may be another
  // peer's, so write every one that you send.
  MsgBuffer alloc_uninitialized_msg_buffer(size_t max_data_size);

  // Any thread. Throws std::runtime_error past the size that was allocated.
  static void resize_msg_buffer(MsgBuffer* msg_buffer, size_t new_data_size) {
    if (new_data_size > msg_buffer->capacity_) ThrowTooLarge(*msg_buffer, new_data_size);
    msg_buffer->size_ = new_data_size;
  }

  // Any thread. Whatever is never freed goes with the Rpc.
  void free_msg_buffer(MsgBuffer msg_buffer);

  // Starts connecting to Rpc `rem_rpc_id` behind the management port `remote_uri`, and keeps trying
  // while nothing answers there. Gives the session's number, or: -EPERM on another thread; -EINVAL
  // for a malformed URI, this very Rpc, or an Rpc that has no sm_handler; -ENOMEM.
  int create_session(const std::string& remote_uri, uint8_t rem_rpc_id);

  // Gives 0, after which kDisconnected follows, or: -EBUSY with calls pending; -EALREADY; -EPERM on
  // another thread, while connecting or once destroyed; -EINVAL for a number never given out.
  int destroy_session(int session_num);

  // Any thread. Leave both buffers, and the MsgBuffer objects, alone until `cont_func` runs. It
  // runs once: on the calling thread if that is a background one, and else in the event loop.
  void enqueue_request(int session_num, uint8_t req_type, MsgBuffer* req_msgbuf,
                       MsgBuffer* resp_msgbuf, erpc_cont_func_t cont_func, void* tag,
                       size_t cont_etid = kInvalidBgETid);

  // Any thread. Answers with one of the handle's two response buffers, and ends the handle.
  void enqueue_response(ReqHandle* req_handle, MsgBuffer* resp_msgbuf);

  // A callback may call these too, up to 1,024 deep. An exception that a callback throws, on any
  // thread, comes out of the outermost. If a handler throws before it responds, its request fails
  // and its handle ends.
  void run_event_loop(size_t timeout_ms);
  void run_event_loop_once();

  bool is_connected(int session_num) const;
  // Counts the sessions that this Rpc has created, and those that clients have to it.
  size_t num_active_sessions();

  // These throw std::runtime_error unless the session is connected.
  std::string get_remote_hostname(int session_num) const;
  size_t get_num_re_tx(int session_num) const;
  void reset_num_re_tx(int session_num);
  Timely* get_timely(int session_num);

  // Throws std::runtime_error if there is a context already.
  void set_context(void* context);
  void set_pre_resp_msgbuf_size(size_t size) { pre_resp_msgbuf_size_ = size; }

  // Any thread.
  static constexpr size_t get_max_data_per_pkt() { return kMaxDataPerPkt; }
  static constexpr size_t get_max_msg_size() { return kMaxMsgSize; }
  static constexpr size_t get_max_num_sessions() { return 65535; }
  uint8_t get_rpc_id() const;
  bool in_background() const;
  // Background threads count from 0, and the threads that have made an Rpc follow them.
  size_t get_etid() const;
  double get_freq_ghz() const;
  double sec_since_creation() const;
  size_t get_bandwidth() const;  // In bytes a second, from FLIT_ERPC_LINK_GBPS.
  size_t get_stat_user_alloc_tot() const;

  // As in an eRPC whose kDatapathStats is false, bursts are not counted.
  double get_avg_rx_batch() const { return -1; }
  double get_avg_tx_batch() const { return -1; }
  void reset_dpath_stats() {}

  // Flit's pacer cannot be inspected.
  TimingWheel* get_wheel() const { return nullptr; }

  // Loses this share of the packets that it sends, except while it connects or disconnects.
  void fault_inject_set_pkt_drop_prob_st(double pkt_drop_prob);
  // From now on, each new session ends in kDisconnected in place of kConnected.
  void fault_inject_fail_resolve_rinfo_st();

  // Whether a session keeps trying, rather than fails, while its server has no Rpc with that id.
  union {
    bool retry_connect_on_invalid_rpc_id_;
    bool retry_connect_on_invalid_rpc_id;
  };

  // The capacity of ReqHandle::pre_resp_msgbuf_, for requests that arrive from now on.
  union {
    size_t pre_resp_msgbuf_size_;
    size_t pre_resp_msgbuf_size;
  };
  // Flit's own addition. A preallocated response is zeroed before it serves another client; a
  // program that writes every byte that it sends may switch that off.
  bool clear_pre_resp_msgbuf_;

  // The program may zero these. The event loop adds to them now and then.
  struct LossStats {
    union {
      size_t num_re_tx_;
      size_t num_re_tx;
    };
    union {  // Always 0.
      size_t still_in_wheel_during_retx_;
      size_t still_in_wheel_during_retx;
    };
  };
  union {
    LossStats pkt_loss_stats_;
    LossStats pkt_loss_stats;
  };

 protected:
  RpcBase(Nexus* nexus, void* context, uint8_t rpc_id, sm_handler_t sm_handler, uint8_t phy_port);
  // Waits for its background handlers that are running. Pending continuations never run.
  ~RpcBase();

 private:
  [[noreturn]] static void ThrowTooLarge(const MsgBuffer& buffer, size_t size);

  std::unique_ptr<internal::RpcState> state_;
};

}  // namespace erpc
