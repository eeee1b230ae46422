// The fixture of these tests: a server and a client on loopback, both polled by the test's thread.
#pragma once

#include <gmock/gmock.h>

#include <atomic>
#include <cstdlib>
#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "rpc.h"

namespace erpc::test {

using TestRpc = Rpc<CTransport>;
using Event = std::tuple<int, SmEventType, SmErrType>;

constexpr uint8_t kEcho = 1;
constexpr uint8_t kForeground = 2;
constexpr uint8_t kBackground = 3;

inline std::string TextOf(const MsgBuffer& buffer) {
  return {reinterpret_cast<const char*>(buffer.buf_), buffer.get_data_size()};
}

inline MsgBuffer BufferOf(TestRpc& rpc, const std::string& text) {
  const MsgBuffer buffer = rpc.alloc_msg_buffer_or_die(text.size());
  std::ranges::copy(text, buffer.buf_);
  return buffer;
}

// Responds with the preallocated buffer if that is large enough.
inline void Respond(TestRpc& rpc, ReqHandle* handle, const std::string& text) {
  if (text.size() > rpc.pre_resp_msgbuf_size_) {
    handle->dyn_resp_msgbuf_ = BufferOf(rpc, text);
    return rpc.enqueue_response(handle, &handle->dyn_resp_msgbuf_);
  }
  TestRpc::resize_msg_buffer(&handle->pre_resp_msgbuf_, text.size());
  std::ranges::copy(text, handle->pre_resp_msgbuf_.buf_);
  rpc.enqueue_response(handle, &handle->pre_resp_msgbuf_);
}

// The message of the std::runtime_error that `action` throws.
inline std::string ErrorOf(const std::function<void()>& action) {
  try {
    action();
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) {
    setenv(name, value.c_str(), /*overwrite=*/1);
  }
  ~ScopedVariable() { unsetenv(name_); }

 private:
  const char* name_;
};

// An Rpc, and the context of its callbacks.
struct Node {
  Node(Nexus& nexus, uint8_t id) : rpc(&nexus, this, id, Record) {}

  static void Record(int session, SmEventType event, SmErrType error, void* context) {
    static_cast<Node*>(context)->events.emplace_back(session, event, error);
  }

  std::vector<Event> events;
  std::function<void(ReqHandle*)> handler;  // For kForeground and kBackground.
  TestRpc rpc;
};

struct Call {
  Call(Node& from, const std::string& text, size_t capacity = 64)
      : rpc(from.rpc), request(BufferOf(rpc, text)), response(rpc.alloc_msg_buffer(capacity)) {}

  void Send(int session, uint8_t type) {
    const auto finish = [](void*, void* tag) {
      auto* call = static_cast<Call*>(tag);
      if (call->then) call->then();
      ++call->completions;
    };
    rpc.enqueue_request(session, type, &request, &response, finish, this);
  }

  TestRpc& rpc;
  MsgBuffer request;
  MsgBuffer response;
  std::function<void()> then;
  std::atomic<int> completions = 0;
};

class Rig : public testing::Test {
 protected:
  Rig() {
    AddHandlers(server_nexus_);
    server_ = std::make_unique<Node>(server_nexus_, 0);
    client_ = std::make_unique<Node>(client_nexus_, 0);
  }

  static void AddHandlers(Nexus& nexus) {
    const auto echo = [](ReqHandle* handle, void* context) {
      Respond(static_cast<Node*>(context)->rpc, handle, TextOf(*handle->get_req_msgbuf()));
    };
    const auto custom = [](ReqHandle* handle, void* context) {
      static_cast<Node*>(context)->handler(handle);
    };
    EXPECT_EQ(nexus.register_req_func(kEcho, echo), 0);
    EXPECT_EQ(nexus.register_req_func(kForeground, custom), 0);
    EXPECT_EQ(nexus.register_req_func(kBackground, custom, ReqFuncType::kBackground), 0);
  }

  // A condition that never holds is caught by the test's own time limit.
  void RunUntil(const std::function<bool()>& done) {
    while (!done()) {
      for (Node* node : {server_.get(), client_.get(), third_.get()}) {
        if (node != nullptr) node->rpc.run_event_loop_once();
      }
      std::this_thread::yield();
    }
  }

  Event NextEvent(Node& node) {
    RunUntil([&] { return !node.events.empty(); });
    const Event event = node.events.front();
    node.events.erase(node.events.begin());
    return event;
  }

  int Connect(Node& from, const Nexus& to, uint8_t rpc_id = 0) {
    const int session = from.rpc.create_session(to.get_uri(), rpc_id);
    EXPECT_EQ(NextEvent(from), Event(session, SmEventType::kConnected, SmErrType::kNoError));
    return session;
  }
  int Connect() { return Connect(*client_, server_nexus_); }

  std::string Await(Call& call) {
    RunUntil([&] { return call.completions != 0; });
    EXPECT_EQ(call.completions.exchange(0), 1);
    return TextOf(call.response);
  }

  std::string Ask(int session, uint8_t type, const std::string& text, size_t capacity = 64) {
    Call call(*client_, text, capacity);
    call.Send(session, type);
    return Await(call);
  }

  // Read when an Rpc is made. A stalled machine must not look like a dead peer.
  const ScopedVariable patience_{"FLIT_ERPC_PEER_TIMEOUT_S", "30"};
  Nexus server_nexus_{"127.0.0.1:0", 0, 3};
  Nexus client_nexus_{"127.0.0.1:0"};
  std::unique_ptr<Node> server_;
  std::unique_ptr<Node> client_;
  std::unique_ptr<Node> third_;
};

}  // namespace erpc::test
