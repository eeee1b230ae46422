// Tests of an event loop that runs inside a handler or a continuation.

#include <deque>

#include "tests/rpc/erpc/rig.h"

namespace erpc::test {
namespace {

using NestedLoops = Rig;

// The backup is the third node. Only the primary's handlers poll it.
TEST_F(NestedLoops, PrimaryWaitsForItsBackupWhileMoreRequestsCome) {
  third_ = std::make_unique<Node>(server_nexus_, 1);
  const int session = Connect();
  const int to_backup = Connect(*server_, server_nexus_, 1);
  const std::unique_ptr<Node> backup = std::move(third_);
  int depth = 0, deepest = 0, runs = 0;
  server_->handler = [&](ReqHandle* handle) {
    ++runs;
    deepest = std::max(deepest, ++depth);
    const std::string request = TextOf(*handle->get_req_msgbuf());
    Call forwarded(*server_, request, request.size());
    forwarded.Send(to_backup, kEcho);
    while (forwarded.completions == 0) {
      server_->rpc.run_event_loop_once();
      backup->rpc.run_event_loop_once();
    }
    EXPECT_TRUE(TextOf(*handle->get_req_msgbuf()) == request);
    Respond(server_->rpc, handle, TextOf(forwarded.response));
    --depth;
  };
  const auto text = [](size_t i) { return std::to_string(i) + std::string(i % 7 * i, 'x'); };
  std::deque<Call> calls;
  for (size_t i = 0; i < 500; ++i)
    calls.emplace_back(*client_, text(i), text(i).size()).Send(session, kForeground);
  for (size_t i = 0; i < calls.size(); ++i) ASSERT_TRUE(Await(calls[i]) == text(i)) << i;
  EXPECT_EQ(runs, 500);
  EXPECT_GT(deepest, 1);
}

TEST_F(NestedLoops, HandlerWaitsForALaterRequestOfTheSamePacket) {
  const int session = Connect();
  int arrived = 0;
  server_->handler = [&](ReqHandle* handle) {
    ++arrived;
    while (arrived < 3) server_->rpc.run_event_loop(1);
    Respond(server_->rpc, handle, TextOf(*handle->get_req_msgbuf()));
  };
  std::deque<Call> calls;
  for (const char* text : {"a", "b", "c"})
    calls.emplace_back(*client_, text).Send(session, kForeground);
  EXPECT_EQ(Await(calls[0]) + Await(calls[1]) + Await(calls[2]), "abc");
}

TEST_F(NestedLoops, GoPastTheirUsualDepthWhereNothingElseCanGoOn) {
  const int session = Connect();
  std::deque<Call> calls;
  std::function<void()> call_and_wait = [&] {
    Call& call = calls.emplace_back(*client_, "x");
    if (calls.size() < 80) call.then = call_and_wait;
    call.Send(session, kEcho);
    EXPECT_EQ(Await(call), "x");
  };
  call_and_wait();
  EXPECT_EQ(calls.size(), 80);
}

TEST_F(NestedLoops, MoreWaitingContinuationsThanLevelsAllFinish) {
  const int session = Connect();
  std::deque<Call> calls;
  for (int i = 0; i < 1500; ++i) {
    Call& call = calls.emplace_back(*client_, "x");
    call.then = [&] {
      Call inner(*client_, "y");
      const auto finish = [](void*, void* tag) { ++static_cast<Call*>(tag)->completions; };
      client_->rpc.enqueue_request(session, kEcho, &inner.request, &inner.response, finish, &inner);
      EXPECT_EQ(Await(inner), "y");
    };
    call.Send(session, kEcho);
  }
  for (Call& call : calls) ASSERT_EQ(Await(call), "x");
}

TEST_F(NestedLoops, AnExceptionSparesTheHandlerThatWaits) {
  const int session = Connect();
  bool has_thrown = false;
  server_->handler = [&](ReqHandle* handle) {
    if (TextOf(*handle->get_req_msgbuf()) == "throw") {
      has_thrown = true;
      throw std::runtime_error("from the inner one");
    }
    do server_->rpc.run_event_loop(1);
    while (!has_thrown);
    Respond(server_->rpc, handle, "whole");
  };
  Call waiting(*client_, "wait"), throwing(*client_, "throw");
  waiting.Send(session, kForeground);
  throwing.Send(session, kForeground);
  EXPECT_EQ(ErrorOf([&] { RunUntil([] { return false; }); }), "from the inner one");
  EXPECT_EQ(Await(waiting) + Await(throwing), "whole");
}

// Each of the two suspends a callback of its own from the other's stack.
TEST_F(NestedLoops, TwoRpcsOfOneThreadMayRunEachOthersLoop) {
  const int session = Connect();
  server_->handler = [&](ReqHandle* handle) {
    client_->rpc.run_event_loop_once();
    server_->rpc.run_event_loop_once();
    Respond(server_->rpc, handle, "inner");
  };
  Call outer(*client_, "outer");
  std::string inner;
  outer.then = [&] { inner = Ask(session, kForeground, ""); };
  outer.Send(session, kEcho);
  EXPECT_EQ(Await(outer), "outer");
  EXPECT_EQ(inner, "inner");
}

TEST_F(NestedLoops, WorkOnTheThreadsOwnStackToo) {
  const ScopedVariable setting("FLIT_ERPC_CALLBACK_STACK", "0");
  third_ = std::make_unique<Node>(server_nexus_, 1);
  const int session = Connect(*client_, server_nexus_, 1);
  const auto here = reinterpret_cast<intptr_t>(__builtin_frame_address(0));
  third_->handler = [&](ReqHandle* handle) {
    EXPECT_LT(std::abs(here - reinterpret_cast<intptr_t>(__builtin_frame_address(0))), 1 << 19);
    third_->rpc.run_event_loop_once();
    Respond(third_->rpc, handle, "nested");
  };
  EXPECT_EQ(Ask(session, kForeground, ""), "nested");
}

}  // namespace
}  // namespace erpc::test
