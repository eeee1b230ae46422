#include "flit/apps/bench/erpc/native_side.h"

#include <utility>

namespace flit::bench {
namespace {

constexpr MethodId kEchoMethod = 1;

}  // namespace

NativeServer::NativeServer(Endpoint endpoint) : endpoint_(std::move(endpoint)) {
  endpoint_.Handle(kEchoMethod, [this](Request&& request) {
    ++served_;
    MsgBuf reply = request.Copy(request.body());
    std::move(request).Reply(std::move(reply));
  });
}

NativeClient::NativeClient(Endpoint endpoint, const std::string& address, size_t size,
                           size_t window)
    : endpoint_(std::move(endpoint)),
      session_(endpoint_.Connect(address)),
      payload_(size, std::byte{'x'}),
      window_(window) {}

uint64_t NativeClient::Run(uint64_t calls) {
  unsent_ = unfinished_ = calls;
  failed_ = 0;
  for (size_t i = 0; i < window_; ++i) Send();
  while (unfinished_ != 0) endpoint_.Poll();
  return failed_;
}

void NativeClient::Send() {
  if (unsent_ == 0) return;
  --unsent_;
  session_.Call(kEchoMethod, endpoint_.Copy(payload_), [this](absl::StatusOr<MsgBuf>&& reply) {
    --unfinished_;
    if (reply.ok() && reply->size() == payload_.size()) return Send();
    ++failed_;
    unfinished_ -= std::exchange(unsent_, 0);
  });
}

}  // namespace flit::bench
