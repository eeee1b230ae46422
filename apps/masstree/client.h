// The client of the Masstree service.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "flit/apps/masstree/wire.h"
#include "flit/rpc/endpoint.h"

namespace flit::masstree {

// Calls one dispatch thread of a server; any of them has all the keys. Operations that are under
// way together may take effect in any order.
//
// Use it on its endpoint's thread. `done` runs exactly once, from a poll, with the call's status or
// INVALID_ARGUMENT for what is over a size limit. Views are valid until the callback returns.
// apps::Block makes a blocking call of any of these.
class Client {
 public:
  // Is given each page in turn, and says whether to go on.
  using PageReader = Function<bool(std::span<const Pair>)>;

  // Each call has the endpoint's default timeout, unless another is given. The stream of a long
  // scan has none, and fails if its server stops answering.
  Client(Endpoint& endpoint, std::string_view address, std::optional<Duration> timeout = {});

  // `done` takes an absl::StatusOr<std::optional<std::string_view>>, empty for an absent key. It is
  // a template so that a small callback costs no allocation.
  template <typename Done>
  void Get(std::string_view key, Done done) {
    Send(kGet, key, {}, [done = std::move(done)](const absl::StatusOr<MsgBuf>& reply) mutable {
      done(ValueIn(reply));
    });
  }

  // For these two, `done` takes an absl::StatusOr<bool>: whether the key was there before.
  template <typename Done>
  void Put(std::string_view key, std::string_view value, Done done) {
    Send(kPut, key, value, Finding(std::move(done)));
  }
  template <typename Done>
  void Delete(std::string_view key, Done done) {
    Send(kDelete, key, {}, Finding(std::move(done)));
  }

  // The first page comes by a call, and any others as a stream. Keys come in order and none twice,
  // and every key that is there throughout is among them.
  void Scan(ScanRequest request, PageReader read, Function<void(absl::Status)> done);

  void Describe(Function<void(absl::StatusOr<ServerShape>)> done);

  Session& session() { return *session_; }

 private:
  static absl::StatusOr<std::optional<std::string_view>> ValueIn(
      const absl::StatusOr<MsgBuf>& reply);

  template <typename Done>
  static ReplyCallback Finding(Done done) {
    return [done = std::move(done)](const absl::StatusOr<MsgBuf>& reply) mutable {
      const auto value = ValueIn(reply);
      done(value.ok() ? absl::StatusOr<bool>(value->has_value()) : value.status());
    };
  }

  void Send(MethodId method, std::string_view key, std::string_view value, ReplyCallback done);

  Mailbox mailbox_;
  std::shared_ptr<Session> session_;  // Shared, so that a scan can check that it still exists.
  std::optional<Duration> timeout_;
};

// The address of another dispatch thread of the server that described itself at `address`.
absl::StatusOr<std::string> AddressOfShard(std::string_view address, const ServerShape& shape,
                                           uint32_t shard);

}  // namespace flit::masstree
