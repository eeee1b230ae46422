// A proxy that sends one buffer to three backends, answers once two have it, cancels the third,
// and gives them all its own caller's deadline.
#include <atomic>
#include <future>
#include <iostream>
#include <string>
#include <vector>

#include "flit/rpc/channel.h"
#include "flit/rpc/server.h"
#include "flit/rpc/when.h"
#include "or_exit.h"

using namespace std::chrono_literals;

constexpr flit::MethodId kWrite = 1;
constexpr int kBackends = 3;

flit::Task<> Replicate(flit::Request request, std::vector<flit::Session>& backends) {
  const flit::SharedBuf value = request.ShareBody();
  std::vector<flit::PendingCall> writes;
  for (flit::Session& backend : backends) {
    // Each has a prefix of its own, in front of the one value.
    flit::Message message(request.Copy(std::to_string(writes.size())), value);
    writes.push_back(
        backend.CallAsync(kWrite, std::move(message), {.deadline = request.deadline()}));
  }
  const absl::Status quorum = co_await flit::WhenFirst(2, writes);
  if (!quorum.ok()) co_return std::move(request).Fail(quorum);

  std::string receipts;
  for (flit::PendingCall& write : writes) {
    if (write.done() && write.result().ok()) receipts += write.result()->text();
  }
  flit::MsgBuf reply = request.Copy(receipts);
  std::move(request).Reply(std::move(reply));
}  // Destroying `writes` cancels the call that is left.

// The rest sets the scene.

struct Scene {
  std::atomic<bool> slow_one_has_begun = false;
  std::promise<std::string> slow_ones_story;
};

flit::Task<> WriteQuickly(flit::Request request, flit::Endpoint& endpoint, Scene& scene) {
  while (!scene.slow_one_has_begun) co_await endpoint.Sleep(1ms);
  flit::MsgBuf receipt =
      request.Copy("backend " + std::string(request.text().substr(0, 1)) + " stored " +
                   std::to_string(request.body().size() - 1) + " bytes\n");
  std::move(request).Reply(std::move(receipt));
}

flit::Task<> WriteSlowly(flit::Request request, flit::Endpoint& endpoint, Scene& scene) {
  scene.slow_one_has_begun = true;
  while (!request.cancelled()) co_await endpoint.Sleep(1ms);
  const auto left = std::chrono::round<std::chrono::minutes>(request.deadline() - endpoint.Now());
  scene.slow_ones_story.set_value("backend 2 was cancelled with " + std::to_string(left.count()) +
                                  " minutes left\n");
}

int main() {
  Scene scene;
  const flit::Server backends =
      OrExit(flit::Server::Start({.threads = kBackends}, [&](flit::Endpoint& endpoint, int shard) {
        endpoint.Handle(kWrite, [&, shard](flit::Request request) {
          return (shard == 2 ? WriteSlowly : WriteQuickly)(std::move(request), endpoint, scene);
        });
      }));

  const flit::Server proxy = OrExit(flit::Server::Start({}, [&](flit::Endpoint& endpoint, int) {
    std::vector<flit::Session> sessions;
    for (int i = 0; i < kBackends; ++i) sessions.push_back(endpoint.Connect(backends.address(i)));
    endpoint.Handle(kWrite, [sessions = std::move(sessions)](flit::Request request) mutable {
      return Replicate(std::move(request), sessions);
    });
  }));

  const flit::Channel client = OrExit(flit::Channel::Create(proxy.address()));
  flit::MsgBuf value = client.Copy(std::string(1'000'000, 'v'));
  std::cout << OrExit(client.CallBlocking(kWrite, std::move(value), {.timeout = 30min})).text()
            << scene.slow_ones_story.get_future().get() << "the proxy copied "
            << proxy.stats(0).tx_bytes_copied << " bytes to send\n";
}
