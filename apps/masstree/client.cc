#include "flit/apps/masstree/client.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "flit/apps/masstree/scanner.h"
#include "flit/apps/support/bytes.h"
#include "flit/apps/support/later.h"
#include "flit/base/copy_bytes.h"

namespace flit::masstree {

Client::Client(Endpoint& endpoint, std::string_view address, std::optional<Duration> timeout)
    : mailbox_(endpoint.mailbox()),
      session_(std::make_shared<Session>(endpoint.Connect(address))),
      timeout_(timeout) {}

absl::StatusOr<std::optional<std::string_view>> Client::ValueIn(
    const absl::StatusOr<MsgBuf>& reply) {
  if (!reply.ok()) return reply.status();
  if (reply->empty()) return MalformedReply();
  if (reply->text().front() == 0) return std::optional<std::string_view>();
  return std::optional(reply->text().substr(1));
}

void Client::Send(MethodId method, std::string_view key, std::string_view value,
                  ReplyCallback done) {
  if (key.size() > kMaxKeyBytes || value.size() > kMaxValueBytes) [[unlikely]] {
    return apps::DeferResult(mailbox_, std::move(done), CheckSizes(key.size(), value.size()));
  }
  const size_t header = method == kPut ? sizeof(uint32_t) : 0;
  MsgBuf request = session_->Allocate(header + key.size() + value.size(), kUninitialized);
  if (header > 0) apps::StoreField(request.data(), static_cast<uint32_t>(key.size()));
  internal::CopyBytes(apps::AsBytes(key), request.data() + header);
  internal::CopyBytes(apps::AsBytes(value), request.data() + header + key.size());
  session_->Call(method, std::move(request), {.timeout = timeout_}, std::move(done));
}

void Client::Scan(ScanRequest request, PageReader read, Function<void(absl::Status)> done) {
  absl::Status size = CheckSizes(request.start ? request.start->size() : 0);
  if (!size.ok()) return apps::DeferResult(mailbox_, std::move(done), std::move(size));
  StartScan(session_, timeout_, std::move(request), std::move(read), std::move(done));
}

void Client::Describe(Function<void(absl::StatusOr<ServerShape>)> done) {
  session_->Call(kDescribe, {}, {.timeout = timeout_},
                 [done = std::move(done)](const absl::StatusOr<MsgBuf>& reply) mutable {
                   if (!reply.ok()) return done(reply.status());
                   const std::optional<ServerShape> shape = DecodeServerShape(reply->text());
                   done(shape ? absl::StatusOr<ServerShape>(*shape) : MalformedReply());
                 });
}

absl::StatusOr<std::string> AddressOfShard(std::string_view address, const ServerShape& shape,
                                           uint32_t shard) {
  const std::string_view host = address.substr(0, address.rfind(':') + 1);
  int64_t port = 0;
  if (absl::SimpleAtoi(std::string(address.substr(host.size())), &port)) {
    port += int64_t{shard} - shape.shard;
    if (shard < shape.threads && port > 0 && port <= UINT16_MAX) {
      return absl::StrCat(std::string(host), port);
    }
  }
  return absl::InvalidArgumentError(
      absl::StrCat("the server at ", std::string(address), " has no dispatch thread ", shard));
}

}  // namespace flit::masstree
