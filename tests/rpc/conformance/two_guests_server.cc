// The second guest of two_guests_test. It starts a TestService on verbs whenever it is asked.
#include <optional>

#include "flit/tests/rpc/support.h"
#include "flit/tests/rpc/test_service.h"
#include "flit/transport/verbs/verbs.h"

namespace flit::testing {
namespace {

int Serve() {
  if (const absl::Status status = RegisterVerbs(); !status.ok()) {
    std::fprintf(stderr, "%s\n", status.ToString().c_str());
    return 1;
  }
  Endpoint starter = Must(Endpoint::Create({.listen = "10.9.0.2:7000"}));
  std::optional<TestService> service;
  starter.Handle(kStartService, [&](Request request) {
    service.emplace(EndpointOptions{.transport = "verbs", .listen = "10.9.0.2:0"},
                    Unpack<ServiceShape>(request.body()), /*own_threads=*/true);
    std::move(request).Reply(starter.Copy(service->address()));
  });
  while (true) starter.RunOnce();
}

}  // namespace
}  // namespace flit::testing

int main() { return flit::testing::Serve(); }
