// A request that is being served. It, and the request's bytes, last until enqueue_response.
#pragma once

#include <stdint.h>

#include "erpc/msg_buffer.h"

namespace erpc {

class ReqHandle {
 public:
  ReqHandle(const ReqHandle&) = delete;
  ReqHandle& operator=(const ReqHandle&) = delete;

  // The bytes are aligned to 8.
  const MsgBuffer* get_req_msgbuf() const { return &req_msgbuf_; }

  uint8_t get_server_rpc_id() const;

  // Tells client Rpc objects apart. All sessions from one of them have the same number.
  uint16_t get_server_session_num() const;

  // Ready for a response of up to the Rpc's pre_resp_msgbuf_size_. Resize it before sending.
  union {
    MsgBuffer pre_resp_msgbuf_;
    MsgBuffer pre_resp_msgbuf;
  };

  // For a larger response: assign it from alloc_msg_buffer. Sending it frees it.
  union {
    MsgBuffer dyn_resp_msgbuf_;
    MsgBuffer dyn_resp_msgbuf;
  };

 protected:
  ReqHandle() : pre_resp_msgbuf_(), dyn_resp_msgbuf_() {}
  ~ReqHandle() = default;

  MsgBuffer req_msgbuf_;
};

}  // namespace erpc
