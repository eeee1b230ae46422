// A program in C++11, built with the strict warnings that eRPC's own build turns on.
#include "common.h"
#include "rpc.h"
#include "rpc_constants.h"
#include "sslot.h"
#include "util/hdr_histogram_wrapper.h"
#include "util/numautils.h"
#include "util/pmem.h"
#include "util/test_printf.h"

static_assert(O_RDWR != O_RDONLY && S_IRUSR != 0, "rpc.h brings in <fcntl.h> and <sys/stat.h>");

namespace {

using Rpc = erpc::Rpc<erpc::CTransport>;

void Double(erpc::ReqHandle* handle, void* context) {
  erpc::MsgBuffer& response = handle->pre_resp_msgbuf;
  Rpc::resize_msg_buffer(&response, 1);
  response.buf[0] = static_cast<uint8_t>(2 * handle->get_req_msgbuf()->buf[0]);
  static_cast<Rpc*>(context)->enqueue_response(handle, &response);
}

void OnEvent(int, erpc::SmEventType event, erpc::SmErrType error, void*) {
  erpc::rt_assert(event == erpc::SmEventType::kConnected, erpc::sm_err_type_str(error));
}

}  // namespace

int main() {
  erpc::Nexus nexus("127.0.0.1:0");
  nexus.register_req_func(1, Double);
  Rpc server(&nexus, nullptr, 0, nullptr);
  server.set_context(&server);
  Rpc client(&nexus, nullptr, 1, OnEvent);
  const auto poll = [&] {
    server.run_event_loop_once();
    client.run_event_loop(1);
  };

  const int session = client.create_session(nexus.get_uri(), 0);
  while (!client.is_connected(session)) poll();
  erpc::MsgBuffer request = client.alloc_msg_buffer_or_die(1);
  erpc::MsgBuffer response =
      client.alloc_msg_buffer_or_die(std::min(KB(1), erpc::CTransport::kMTU));
  request.buf[0] = 21;
  bool done = false;
  client.enqueue_request(
      session, 1, &request, &response, [](void*, void* tag) { *static_cast<bool*>(tag) = true; },
      &done);
  while (!done) poll();
  erpc::exit_assert(response.get_data_size() == 1 && response.buf[0] == 42, "a wrong response");
}
