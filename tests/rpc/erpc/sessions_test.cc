// Tests creating and destroying sessions through eRPC's API.

#include <chrono>
#include <optional>

#include "flit/rpc/erpc/loop_deadline.h"
#include "tests/rpc/erpc/rig.h"

namespace erpc::test {
namespace {

using testing::HasSubstr;
using Sessions = Rig;

TEST_F(Sessions, ConnectAndDisconnect) {
  TestRpc& rpc = client_->rpc;
  const int session = rpc.create_session(server_nexus_.get_uri(), 0);
  EXPECT_FALSE(rpc.is_connected(session));
  EXPECT_EQ(rpc.destroy_session(session), -EPERM);
  EXPECT_EQ(NextEvent(*client_), Event(0, SmEventType::kConnected, SmErrType::kNoError));
  EXPECT_EQ(rpc.get_remote_hostname(session), "127.0.0.1");
  EXPECT_EQ(server_->rpc.num_active_sessions(), 1);

  Call call(*client_, "x");
  call.then = [&] { EXPECT_EQ(rpc.destroy_session(session), 0); };
  call.Send(session, kEcho);
  EXPECT_EQ(rpc.destroy_session(session), -EBUSY);
  EXPECT_EQ(Await(call), "x");
  EXPECT_EQ(rpc.destroy_session(session), -EALREADY);
  EXPECT_EQ(NextEvent(*client_), Event(0, SmEventType::kDisconnected, SmErrType::kNoError));
  EXPECT_EQ(rpc.destroy_session(session), -EPERM);
  EXPECT_EQ(rpc.destroy_session(7), -EINVAL);
  EXPECT_EQ(rpc.num_active_sessions() + server_->rpc.num_active_sessions(), 0);
}

TEST_F(Sessions, ALoopRunsOverForAServerThatItHasFound) {
  constexpr std::chrono::milliseconds kTimeout(20);
  client_->rpc.create_session(server_nexus_.get_uri(), 0);
  // The server runs no loop meanwhile, so the one loop that finds it lasts as long as it may.
  for (std::chrono::nanoseconds took = {}; took < 5 * kTimeout;) {
    const auto start = std::chrono::steady_clock::now();
    client_->rpc.run_event_loop(kTimeout.count());
    took = std::chrono::steady_clock::now() - start + std::chrono::milliseconds(1);
    ASSERT_THAT(client_->events, testing::IsEmpty());
  }
  EXPECT_EQ(NextEvent(*client_), Event(0, SmEventType::kConnected, SmErrType::kNoError));
}

TEST(LoopDeadline, IsPutOffOnlyWhileAServerThatThisLoopFoundHasYetToAnswer) {
  using std::chrono_literals::operator""ms;
  const flit::Instant now = {};
  internal::ConnectProgress progress = {.opening = 1, .found = 1, .created = 2};
  const internal::LoopDeadline brief(progress, now, 10ms), lengthy(progress, now, 9000ms);
  EXPECT_EQ(brief.LeftAt(now), 10ms);
  ++progress.found;
  EXPECT_EQ(brief.LeftAt(now), 50ms);
  EXPECT_EQ(lengthy.LeftAt(now), 10'000ms);
  progress.opening = 0;
  EXPECT_EQ(brief.LeftAt(now), 10ms);
  progress = {.opening = 1, .found = 3, .created = 3};
  EXPECT_EQ(brief.LeftAt(now), 10ms);
}

TEST_F(Sessions, ToOnePeerShareAFlitSessionButEndSeparately) {
  server_->handler = [&](ReqHandle* handle) {
    Respond(server_->rpc, handle, std::to_string(handle->get_server_session_num()));
  };
  const int first = Connect();
  const int second = Connect();
  EXPECT_EQ(server_->rpc.num_active_sessions(), 2);
  EXPECT_EQ(Ask(first, kForeground, ""), "0");
  EXPECT_EQ(Ask(second, kForeground, ""), "0");
  client_->rpc.get_timely(first)->rate_ = 1e6;
  EXPECT_LE(client_->rpc.get_timely(second)->get_rate_gbps(), 0.0081);

  ASSERT_EQ(client_->rpc.destroy_session(first), 0);
  NextEvent(*client_);
  EXPECT_EQ(Ask(second, kEcho, "still here"), "still here");

  third_ = std::make_unique<Node>(client_nexus_, 1);
  Call other(*third_, "");
  other.Send(Connect(*third_, server_nexus_), kForeground);
  EXPECT_EQ(Await(other), "1");
}

TEST_F(Sessions, AnyRpcIdIsBehindTheOneManagementPort) {
  for (const uint8_t id : {1, 200, 254}) {
    third_ = std::make_unique<Node>(server_nexus_, id);
    third_->handler = [&](ReqHandle* handle) {
      Respond(third_->rpc, handle, std::to_string(handle->get_server_rpc_id()));
    };
    EXPECT_EQ(Ask(Connect(*client_, server_nexus_, id), kForeground, ""), std::to_string(id));
  }
}

TEST_F(Sessions, ManagementPortsMayBeConsecutive) {
  std::optional<Nexus> low, high;
  std::string next;
  do {
    low.emplace("127.0.0.1:0", 0, 1);
    const int port = extract_udp_port_from_uri(low->get_uri());
    next = "127.0.0.1:" + std::to_string(std::min(port + 1, 65535));
    high.emplace(next, 0, 1);
  } while (high->get_uri() != next);
  AddHandlers(*low);
  AddHandlers(*high);
  server_ = std::make_unique<Node>(*low, 1);
  third_ = std::make_unique<Node>(*high, 0);
  server_->handler = [&](ReqHandle* handle) { Respond(server_->rpc, handle, "low"); };
  third_->handler = [&](ReqHandle* handle) { Respond(third_->rpc, handle, "high"); };
  EXPECT_EQ(Ask(Connect(*client_, *low, 1), kForeground, ""), "low");
  EXPECT_EQ(Ask(Connect(*client_, *high, 0), kForeground, ""), "high");
}

TEST_F(Sessions, AnInvalidRpcIdFailsUnlessRetried) {
  third_ = std::make_unique<Node>(client_nexus_, 1);
  third_->rpc.retry_connect_on_invalid_rpc_id = true;
  const int patient = third_->rpc.create_session(server_nexus_.get_uri(), 5);
  for (int i = 0; i < 3; ++i) {
    const int session = client_->rpc.create_session(server_nexus_.get_uri(), 5);
    EXPECT_EQ(NextEvent(*client_),
              Event(session, SmEventType::kConnectFailed, SmErrType::kInvalidRemoteRpcId));
  }
  EXPECT_EQ(client_->rpc.num_active_sessions(), 0);
  server_ = std::make_unique<Node>(server_nexus_, 5);
  EXPECT_EQ(NextEvent(*third_), Event(patient, SmEventType::kConnected, SmErrType::kNoError));
}

TEST_F(Sessions, TheServerMayStartAfterTheClient) {
  // The same port on 127.0.0.1 stays bound, so no other test can pick this one for both.
  const std::string uri =
      "127.0.0.77:" + std::to_string(extract_udp_port_from_uri(server_nexus_.get_uri()));
  client_->rpc.retry_connect_on_invalid_rpc_id_ = true;
  const int session = client_->rpc.create_session(uri, 0);
  client_->rpc.run_event_loop(20);
  Nexus late(uri, 0, 1);
  AddHandlers(late);
  third_ = std::make_unique<Node>(late, 0);
  EXPECT_EQ(NextEvent(*client_), Event(session, SmEventType::kConnected, SmErrType::kNoError));
  EXPECT_EQ(Ask(session, kEcho, "late"), "late");
}

TEST_F(Sessions, ANewSessionFindsARestartedRpc) {
  Connect();
  server_.reset();
  server_ = std::make_unique<Node>(server_nexus_, 0);
  EXPECT_EQ(Ask(Connect(), kEcho, "back"), "back");
}

TEST_F(Sessions, OfAClientThatHasGoneAreNotCounted) {
  third_ = std::make_unique<Node>(client_nexus_, 1);
  Connect();
  for (int i = 0; i < 2; ++i) Connect(*third_, server_nexus_);
  EXPECT_EQ(server_->rpc.num_active_sessions(), 3);
  third_.reset();
  RunUntil([&] { return server_->rpc.num_active_sessions() != 3; });
  EXPECT_EQ(server_->rpc.num_active_sessions(), 1);
}

TEST_F(Sessions, ARouteThatIsMadeToFailEndsInADisconnect) {
  client_->rpc.fault_inject_fail_resolve_rinfo_st();
  const int session = client_->rpc.create_session(server_nexus_.get_uri(), 0);
  EXPECT_EQ(NextEvent(*client_), Event(session, SmEventType::kDisconnected, SmErrType::kNoError));
  EXPECT_EQ(client_->rpc.num_active_sessions() + server_->rpc.num_active_sessions(), 0);
}

TEST_F(Sessions, AHostNameBindsOnlyItsOwnAddress) {
  const Nexus named("LocalHost:0");
  const std::string port = named.get_uri().substr(named.get_uri().rfind(':'));
  Nexus beside("127.0.0.2" + port), on_top("127.0.0.1" + port);
  const auto handler = [](ReqHandle*, void*) {};
  EXPECT_EQ(beside.register_req_func(1, handler), 0);
  EXPECT_THAT(ErrorOf([&] { on_top.register_req_func(1, handler); }), HasSubstr("in use"));
}

TEST_F(Sessions, ANexusWhosePortIsTakenCanOnlyCallOut) {
  Nexus second(server_nexus_.get_uri());
  EXPECT_THAT(ErrorOf([&] { second.register_req_func(1, [](ReqHandle*, void*) {}); }),
              HasSubstr("management port is in use"));
  client_ = std::make_unique<Node>(second, 0);
  EXPECT_EQ(Ask(Connect(), kEcho, "hello"), "hello");
}

TEST_F(Sessions, AnRpcMayGoWhileItIsConnecting) {
  for (int i = 0; i < 20; ++i) {
    EXPECT_EQ(client_->rpc.create_session(server_nexus_.get_uri(), 0), 0);
    client_.reset();
    client_ = std::make_unique<Node>(client_nexus_, 0);
  }
  EXPECT_EQ(Ask(Connect(), kEcho, "x"), "x");
}

TEST_F(Sessions, BadArgumentsAreRefused) {
  TestRpc& rpc = client_->rpc;
  for (const char* uri : {"", "127.0.0.1", ":1", "127.0.0.1:0", "127.0.0.1:65536"}) {
    EXPECT_EQ(rpc.create_session(uri, 0), -EINVAL) << uri;
  }
  EXPECT_EQ(rpc.create_session(client_nexus_.get_uri(), 0), -EINVAL);
  std::thread([&] { EXPECT_EQ(rpc.create_session(server_nexus_.get_uri(), 0), -EPERM); }).join();
  EXPECT_THAT(ErrorOf([&] { Node(client_nexus_, 0); }), HasSubstr("id 0 already"));
  EXPECT_THAT(ErrorOf([&] { Node(client_nexus_, 255); }), HasSubstr("rpc_id"));
  EXPECT_THAT(ErrorOf([] { Nexus("no port"); }), HasSubstr("host:port"));
  EXPECT_THAT(ErrorOf([] { Nexus("127.0.0.1:0", 0, 9); }), HasSubstr("num_bg_threads"));
}

TEST_F(Sessions, RegistrationGivesErrorNumbers) {
  const erpc_req_func_t handler = [](ReqHandle*, void*) {};
  Nexus nexus("127.0.0.1:0");
  EXPECT_EQ(nexus.register_req_func(1, handler), 0);
  EXPECT_EQ(nexus.register_req_func(1, handler), -EEXIST);
  EXPECT_EQ(nexus.register_req_func(2, nullptr), -EINVAL);
  EXPECT_EQ(nexus.register_req_func(2, handler, ReqFuncType::kBackground), -EPERM);
  EXPECT_EQ(server_nexus_.register_req_func(9, handler), -EPERM);
}

TEST_F(Sessions, ABadSettingNamesItsVariable) {
  const auto error_with = [&](const char* variable, const char* value) {
    const ScopedVariable setting(variable, value);
    return ErrorOf([&] { Node(client_nexus_, 1); });
  };
  EXPECT_THAT(error_with("FLIT_ERPC_TRANSPORT", "tcp"), HasSubstr("shm, dpdk or verbs"));
  EXPECT_THAT(error_with("FLIT_ERPC_TRANSPORT", "dpdk"), HasSubstr("without //rpc/erpc:dpdk"));
  EXPECT_THAT(error_with("FLIT_ERPC_DROP", "2"), HasSubstr("FLIT_ERPC_DROP must be"));
  EXPECT_THAT(ErrorOf([&] { client_->rpc.fault_inject_set_pkt_drop_prob_st(1.5); }),
              HasSubstr("from 0 to 1"));
  EXPECT_THAT(error_with("FLIT_ERPC_ON_PEER_LOSS", "retry"), HasSubstr("wait or fail"));
}

}  // namespace
}  // namespace erpc::test
