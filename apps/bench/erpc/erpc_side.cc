#include "flit/apps/bench/erpc/erpc_side.h"

#include <utility>

namespace flit::bench {
namespace {

constexpr uint8_t kEcho = 1;
constexpr uint8_t kNote = 2;
constexpr double kSecondsToConnect = 30;

void IgnoreEvent(int, erpc::SmEventType, erpc::SmErrType, void*) {}

}  // namespace

ErpcServer::ErpcServer(erpc::Nexus& nexus) : rpc_(WithHandlers(nexus), this, 0, nullptr) {}

erpc::Nexus* ErpcServer::WithHandlers(erpc::Nexus& nexus) {
  nexus.register_req_func(kEcho, Echo);
  nexus.register_req_func(kNote, SendNote);
  return &nexus;
}

void ErpcServer::Echo(erpc::ReqHandle* handle, void* context) {
  auto* server = static_cast<ErpcServer*>(context);
  ++server->served_;
  const erpc::MsgBuffer* request = handle->get_req_msgbuf();
  erpc::MsgBuffer& response = handle->pre_resp_msgbuf_;
  const size_t size = request->get_data_size();
  server->rpc_.resize_msg_buffer(&response, size);
  memcpy(response.buf_, request->buf_, size);
  server->rpc_.enqueue_response(handle, &response);
}

void ErpcServer::SendNote(erpc::ReqHandle* handle, void* context) {
  auto* server = static_cast<ErpcServer*>(context);
  erpc::MsgBuffer& response = handle->pre_resp_msgbuf_;
  server->rpc_.resize_msg_buffer(&response, server->note_.size());
  std::ranges::copy(server->note_, response.buf_);
  server->rpc_.enqueue_response(handle, &response);
}

ErpcClient::ErpcClient(const std::string& server_uri, size_t size, size_t window)
    : rpc_(&nexus_, this, 0, IgnoreEvent),
      size_(size),
      session_(rpc_.create_session(server_uri, 0)),
      slots_(window) {
  for (Slot& slot : slots_) {
    slot = {rpc_.alloc_msg_buffer_or_die(size), rpc_.alloc_msg_buffer_or_die(size)};
    memset(slot.request.buf_, 'x', size);
  }
  while (!rpc_.is_connected(session_)) {
    erpc::rt_assert(
        rpc_.num_active_sessions() != 0 && rpc_.sec_since_creation() < kSecondsToConnect,
        "cannot connect to " + server_uri);
    rpc_.run_event_loop(1);
  }
}

std::string ErpcClient::AskForNote() {
  Slot slot = {rpc_.alloc_msg_buffer_or_die(0),
               rpc_.alloc_msg_buffer_or_die(rpc_.get_max_data_per_pkt())};
  bool done = false;
  rpc_.enqueue_request(
      session_, kNote, &slot.request, &slot.response,
      [](void*, void* tag) { *static_cast<bool*>(tag) = true; }, &done);
  while (!done) rpc_.run_event_loop(1);
  std::string note(slot.response.buf_, slot.response.buf_ + slot.response.get_data_size());
  rpc_.free_msg_buffer(slot.request);
  rpc_.free_msg_buffer(slot.response);
  return note;
}

uint64_t ErpcClient::Run(uint64_t calls) {
  unsent_ = unfinished_ = calls;
  failed_ = 0;
  for (Slot& slot : slots_) Send(slot);
  while (unfinished_ != 0) rpc_.run_event_loop_once();
  return failed_;
}

void ErpcClient::Send(Slot& slot) {
  if (unsent_ == 0) return;
  --unsent_;
  rpc_.enqueue_request(session_, kEcho, &slot.request, &slot.response, OnResponse, &slot);
}

void ErpcClient::OnResponse(void* context, void* tag) {
  auto* client = static_cast<ErpcClient*>(context);
  Slot& slot = *static_cast<Slot*>(tag);
  --client->unfinished_;
  if (slot.response.get_data_size() == client->size_) return client->Send(slot);
  ++client->failed_;
  client->unfinished_ -= std::exchange(client->unsent_, 0);
}

}  // namespace flit::bench
