// Tests requests and responses through eRPC's API.

#include <sys/wait.h>
#include <unistd.h>

#include <deque>
#include <future>

#include "tests/rpc/erpc/rig.h"

namespace erpc::test {
namespace {

using testing::HasSubstr;
using Calls = Rig;

std::string Pattern(size_t size, size_t seed) {
  std::string text(size, 0);
  for (size_t i = 0; i < size; ++i) text[i] = static_cast<char>((i + seed) % 251);
  return text;
}

TEST_F(Calls, EchoEverySize) {
  const int session = Connect();
  for (const size_t size : {0, 1, 15, 16, 17, 32, 33, 256, 257, 4080, 4081, 16'384, 8 << 20}) {
    const std::string text = Pattern(size, size);
    EXPECT_TRUE(Ask(session, kEcho, text, size) == text) << size;
  }
  EXPECT_EQ(server_->rpc.get_stat_user_alloc_tot(), 0) << "dynamic responses are freed";
}

TEST_F(Calls, RequestsAreAlignedAndOutliveTheirHandlers) {
  const int session = Connect();
  std::vector<ReqHandle*> held;
  server_->handler = [&](ReqHandle* handle) { held.push_back(handle); };
  std::deque<Call> calls;
  for (size_t i = 0; i < 600; ++i) {
    calls.emplace_back(*client_, Pattern(i, i), i).Send(session, kForeground);
  }
  RunUntil([&] { return held.size() == calls.size(); });
  for (ReqHandle* handle : held) {
    EXPECT_EQ(reinterpret_cast<uintptr_t>(handle->get_req_msgbuf()->buf) % 8, 0);
    Respond(server_->rpc, handle, TextOf(*handle->get_req_msgbuf()));
  }
  for (size_t i = 0; i < calls.size(); ++i) EXPECT_EQ(Await(calls[i]), Pattern(i, i));
}

TEST_F(Calls, RequestsPastFlitsBacklogAreNotRefused) {
  const int session = Connect();
  std::deque<Call> calls;
  for (int i = 0; i < 70'000; ++i) calls.emplace_back(*client_, "a", 1).Send(session, kEcho);
  for (Call& call : calls) ASSERT_EQ(Await(call), "a");
}

TEST_F(Calls, ContinuationsMayRewriteAndFreeBuffersDespiteLoss) {
  const ScopedVariable drop("FLIT_ERPC_DROP", "0.05");
  third_ = std::make_unique<Node>(client_nexus_, 1);
  TestRpc& rpc = third_->rpc;
  const int session = Connect(*third_, server_nexus_);
  for (const size_t size : {32, 20'000, 100'000}) {
    Call call(*third_, Pattern(size, 0), size);
    size_t round = 0;
    call.then = [&] {
      EXPECT_TRUE(TextOf(call.response) == Pattern(size, round)) << size << " in round " << round;
      std::ranges::copy(Pattern(size, ++round), call.request.buf_);
      if (round < 10 || rpc.get_num_re_tx(session) == 0) return call.Send(session, kEcho);
      rpc.free_msg_buffer(call.request);
      rpc.free_msg_buffer(call.response);
    };
    call.Send(session, kEcho);
    RunUntil([&] { return rpc.get_stat_user_alloc_tot() == 0; });
  }
  rpc.run_event_loop(0);
  EXPECT_GT(rpc.pkt_loss_stats.num_re_tx, 0);
  rpc.reset_num_re_tx(session);
  EXPECT_EQ(rpc.get_num_re_tx(session), 0);
}

TEST_F(Calls, FailuresAreEmptyResponsesWithALoggedCause) {
  const int session = Connect();
  // Warnings are rationed, and earlier tests may have used up this second's.
  const auto warning_of = [&](int number, uint8_t type) {
    std::string log;
    while (log.empty()) {
      testing::internal::CaptureStderr();
      EXPECT_EQ(Ask(number, type, "too long", 3), "");
      log = testing::internal::GetCapturedStderr();
    }
    return log;
  };
  EXPECT_THAT(warning_of(session, kEcho),
              HasSubstr("8 bytes does not fit the response buffer of 3"));
  EXPECT_THAT(warning_of(session, 99), HasSubstr("no handler for its request type"));
  EXPECT_THAT(warning_of(session + 1, kEcho), HasSubstr("session 1 is not connected"));
}

TEST_F(Calls, AResponseTooLargeForABufferUsedInPlaceIsEmpty) {
  const int session = Connect();
  Call call(*client_, Pattern(40'000, 0), 20'000);
  for (int i = 0; i < 3; ++i) {
    call.Send(session, kEcho);
    EXPECT_EQ(Await(call).size(), 0);
  }
  TestRpc::resize_msg_buffer(&call.request, 20'000);
  call.Send(session, kEcho);
  EXPECT_TRUE(Await(call) == Pattern(20'000, 0));
}

TEST_F(Calls, ARequestToAServerThatHasGoneStaysPendingOrFailsIfAsked) {
  const ScopedVariable setting("FLIT_ERPC_ON_PEER_LOSS", "fail");
  third_ = std::make_unique<Node>(client_nexus_, 1);
  const int session = Connect();
  int arrived = 0;
  server_->handler = [&](ReqHandle*) { ++arrived; };
  Call small(*client_, "x"), large(*client_, "x", 100'000), failing(*third_, "x");
  small.Send(session, kForeground);
  large.Send(session, kForeground);
  failing.Send(Connect(*third_, server_nexus_), kForeground);
  RunUntil([&] { return arrived == 3; });
  server_.reset();
  EXPECT_EQ(Await(failing), "");
  RunUntil([&] { return client_->rpc.destroy_session(session) == 0; });
  EXPECT_EQ(std::get<SmEventType>(NextEvent(*client_)), SmEventType::kDisconnected);
  EXPECT_EQ(small.completions + large.completions, 0);
}

TEST_F(Calls, AServerThatIsSlowerThanThePeerTimeoutStillAnswers) {
  const ScopedVariable timeout("FLIT_ERPC_PEER_TIMEOUT_S", "0.05");
  third_ = std::make_unique<Node>(client_nexus_, 1);
  Call call(*third_, "patient");
  call.Send(Connect(*third_, server_nexus_), kEcho);
  third_->rpc.run_event_loop(300);
  EXPECT_EQ(Await(call), "patient");
}

TEST_F(Calls, ARequestWaitsForItsSessionToConnect) {
  EXPECT_EQ(Ask(client_->rpc.create_session(server_nexus_.get_uri(), 0), kEcho, "early"), "early");
}

TEST_F(Calls, SmallResponsesMayShareABuffer) {
  const int session = Connect();
  std::deque<Call> calls;
  for (int i = 0; i < 8; ++i) {
    Call& call = calls.emplace_back(*client_, std::to_string(i));
    call.response = calls.front().response;
    call.then = [&call] { EXPECT_EQ(TextOf(call.response), TextOf(call.request)); };
    call.Send(session, kEcho);
  }
  for (Call& call : calls) Await(call);
}

TEST_F(Calls, ARequestTellsItsType) {
  server_->handler = [&](ReqHandle* handle) {
    Respond(server_->rpc, handle, std::to_string(handle->get_req_msgbuf()->get_req_type()));
  };
  const int session = Connect();
  for (const uint8_t type : {kForeground, kBackground})
    EXPECT_EQ(Ask(session, type, ""), std::to_string(type));
}

TEST_F(Calls, LossCanBeSetAtRunTimeAndSparesSessionManagement) {
  const int session = Connect();
  for (Node* node : {client_.get(), server_.get()})
    node->rpc.fault_inject_set_pkt_drop_prob_st(0.3);
  while (client_->rpc.get_num_re_tx(session) == 0)
    ASSERT_TRUE(Ask(session, kEcho, Pattern(300'000, 1), 300'000) == Pattern(300'000, 1));

  server_->rpc.fault_inject_set_pkt_drop_prob_st(0);
  client_->rpc.fault_inject_set_pkt_drop_prob_st(1);
  EXPECT_EQ(client_->rpc.destroy_session(session), 0);
  EXPECT_EQ(std::get<SmEventType>(NextEvent(*client_)), SmEventType::kDisconnected);
  EXPECT_EQ(server_->rpc.num_active_sessions(), 0);
}

TEST_F(Calls, ThePreallocatedResponseCanGrow) {
  const int session = Connect();
  EXPECT_EQ(Ask(session, kEcho, "small"), "small");
  server_->rpc.set_pre_resp_msgbuf_size(50'000);
  EXPECT_TRUE(Ask(session, kEcho, Pattern(50'000, 1), 50'000) == Pattern(50'000, 1));
}

TEST_F(Calls, AHandlerForwardsItsRequestInANestedCall) {
  third_ = std::make_unique<Node>(server_nexus_, 1);
  const int onward = Connect(*server_, server_nexus_, 1);
  Call nested(*server_, "");
  server_->handler = [&](ReqHandle* handle) {
    nested.request = *handle->get_req_msgbuf();
    nested.then = [&, handle] { Respond(server_->rpc, handle, TextOf(nested.response) + "!"); };
    nested.Send(onward, kEcho);
  };
  EXPECT_EQ(Ask(Connect(), kForeground, "relay"), "relay!");
}

TEST_F(Calls, NestedCallsContinueOnTheirOwnBackgroundThread) {
  constexpr size_t kCalls = 60;
  third_ = std::make_unique<Node>(server_nexus_, 1);
  TestRpc& rpc = server_->rpc;
  const int onward = Connect(*server_, server_nexus_, 1);
  std::deque<Call> nested;
  for (size_t i = 0; i < kCalls; ++i)
    nested.emplace_back(*server_, Pattern(500 * i + 1, i), 30'000);
  server_->handler = [&](ReqHandle* handle) {
    EXPECT_TRUE(rpc.in_background());
    EXPECT_LT(rpc.get_etid(), 3);
    Call& call = nested[std::stoi(TextOf(*handle->get_req_msgbuf()))];
    call.then = [&, handle, thread = std::this_thread::get_id()] {
      EXPECT_EQ(std::this_thread::get_id(), thread);
      Respond(rpc, handle, TextOf(call.response));
    };
    call.Send(onward, kEcho);
  };
  const int session = Connect();
  std::deque<Call> calls;
  for (size_t i = 0; i < kCalls; ++i) {
    calls.emplace_back(*client_, std::to_string(i), 30'000).Send(session, kBackground);
  }
  for (size_t i = 0; i < kCalls; ++i) EXPECT_TRUE(Await(calls[i]) == Pattern(500 * i + 1, i)) << i;
  for (Call& call : nested) RunUntil([&] { return call.completions == 1; });
  EXPECT_FALSE(rpc.in_background());
  EXPECT_EQ(rpc.get_etid(), 3);
}

TEST_F(Calls, ABlockedBackgroundHandlerHoldsUpNoOther) {
  const int session = Connect();
  std::promise<void> release;
  const std::future<void> released = release.get_future();
  server_->handler = [&](ReqHandle* handle) {
    if (TextOf(*handle->get_req_msgbuf()) == "slow") released.wait();
    Respond(server_->rpc, handle, "done");
  };
  Call slow(*client_, "slow");
  slow.Send(session, kBackground);
  for (int i = 0; i < 5; ++i) EXPECT_EQ(Ask(session, kBackground, "quick"), "done");
  EXPECT_EQ(slow.completions, 0);
  release.set_value();
  EXPECT_EQ(Await(slow), "done");
}

TEST_F(Calls, DestroyingAnRpcWaitsForItsBackgroundHandlers) {
  std::atomic<int> started = 0, finished = 0;
  std::atomic<bool> destroying = false;
  server_->handler = [&, &rpc = server_->rpc](ReqHandle* handle) {
    ++started;
    while (!destroying) std::this_thread::yield();
    Respond(rpc, handle, Pattern(10'000, 0));
    ++finished;
  };
  const int session = Connect();
  std::deque<Call> calls;
  for (int i = 0; i < 10; ++i) calls.emplace_back(*client_, "x").Send(session, kBackground);
  RunUntil([&] { return started == 3; });
  destroying = true;
  server_.reset();
  EXPECT_EQ(finished, started.load());
}

TEST_F(Calls, DestroyingAnRpcRunsNoContinuation) {
  const int session = Connect();
  Call small(*client_, "x");
  Call large(*client_, Pattern(100'000, 0), 100'000);
  large.Send(session, kEcho);
  Await(large);
  small.Send(session, kEcho);
  large.Send(session, kEcho);
  client_.reset();
  EXPECT_EQ(small.completions + large.completions, 0);
}

TEST_F(Calls, AHandlersExceptionLeavesTheEventLoopUsable) {
  const int session = Connect();
  server_->handler = [&](ReqHandle* handle) {
    Respond(server_->rpc, handle, "once");
    Respond(server_->rpc, handle, "twice");
  };
  Call call(*client_, "x");
  call.Send(session, kForeground);
  EXPECT_THAT(ErrorOf([&] { RunUntil([] { return false; }); }), HasSubstr("called twice"));
  EXPECT_EQ(Await(call), "once");
  EXPECT_EQ(Ask(session, kEcho, "again"), "again");
}

TEST_F(Calls, CopiesOfABufferShareItsMemoryAndMisuseThrows) {
  TestRpc& rpc = client_->rpc;
  const MsgBuffer original = rpc.alloc_msg_buffer(100);
  MsgBuffer copy = original;
  TestRpc::resize_msg_buffer(&copy, 10);
  EXPECT_EQ(copy.buf, original.buf_);
  EXPECT_EQ(original.get_data_size(), 100);
  EXPECT_THAT(ErrorOf([&] { TestRpc::resize_msg_buffer(&copy, 101); }), HasSubstr("100 bytes"));
  rpc.free_msg_buffer(copy);
  EXPECT_THAT(ErrorOf([&] { rpc.free_msg_buffer(original); }), HasSubstr("freed already"));
  EXPECT_THAT(ErrorOf([&] { rpc.alloc_msg_buffer(TestRpc::kMaxMsgSize + 1); }),
              HasSubstr("at most"));
}

TEST_F(Calls, APartlyWrittenResponseShowsNothingOfAnotherClient) {
  third_ = std::make_unique<Node>(client_nexus_, 1);
  const int alice = Connect(*third_, server_nexus_);
  const int bob = Connect();
  // With buffers this large, the two clients have to share one handle.
  server_->rpc.set_pre_resp_msgbuf_size(1 << 20);
  for (const size_t size : {200, 4000, 2'000'000}) {
    Call secret(*third_, std::string(size, 'S'), size);
    secret.Send(alice, kEcho);
    ASSERT_EQ(Await(secret).size(), size);
    server_->handler = [&](ReqHandle* handle) {
      MsgBuffer* response = &handle->pre_resp_msgbuf_;
      if (size > server_->rpc.pre_resp_msgbuf_size_) {
        response = &(handle->dyn_resp_msgbuf_ = server_->rpc.alloc_msg_buffer(size));
      }
      TestRpc::resize_msg_buffer(response, size);
      server_->rpc.enqueue_response(handle, response);
    };
    EXPECT_TRUE(Ask(bob, kForeground, "", size) == std::string(size, '\0')) << size;
  }
}

TEST_F(Calls, AHandlerThatThrowsFailsItsRequestAndTheLoopPassesThatOn) {
  const int session = Connect();
  for (const uint8_t type : {kForeground, kBackground}) {
    std::atomic<ReqHandle*> kept = nullptr;
    server_->handler = [&](ReqHandle* handle) {
      kept = handle;
      throw std::runtime_error("oops");
    };
    Call call(*client_, "x");
    call.Send(session, type);
    EXPECT_EQ(ErrorOf([&] { RunUntil([] { return false; }); }), "oops");
    EXPECT_EQ(Await(call), "");
    EXPECT_EQ(Ask(session, kEcho, "alive"), "alive");
    EXPECT_THAT(ErrorOf([&] { Respond(server_->rpc, kept, "late"); }), testing::HasSubstr("threw"));
  }
}

TEST_F(Calls, AChildOfForkCannotUseWhatItInheritsButMayDestroyIt) {
  const int session = Connect();
  auto nexus = std::make_unique<Nexus>("127.0.0.1:0", 0, 1);
  Call call(*client_, "child");
  const pid_t child = fork();
  if (child == 0) {
    const auto refused = [](const std::function<void()>& use) {
      return ErrorOf(use).find("before fork()") != std::string::npos;
    };
    const bool all_refused = refused([&] { call.Send(session, kEcho); }) &&
                             refused([&] { client_->rpc.run_event_loop_once(); }) &&
                             refused([&] { client_->rpc.run_event_loop(1); }) &&
                             refused([&] { client_->rpc.destroy_session(session); }) &&
                             refused([&] { const Node node(*nexus, 1); });
    client_.reset();
    server_.reset();
    nexus.reset();
    _exit(all_refused ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(Ask(session, kEcho, "parent"), "parent");
}

}  // namespace
}  // namespace erpc::test
