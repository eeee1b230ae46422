// Calls three two-thread servers while each is restarted in turn, and one is then killed.
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <iostream>
#include <thread>

#include "flit/rpc/cluster/replica_channel.h"
#include "flit/rpc/server.h"
#include "or_exit.h"

using namespace std::chrono_literals;

int Serve(const char* address) {
  sigset_t stop = {};
  sigaddset(&stop, SIGTERM);
  sigprocmask(SIG_BLOCK, &stop, nullptr);
  const flit::Server server = OrExit(  // Its destructor drains it.
      flit::Server::Start({.listen = address, .threads = 2}, [](flit::Endpoint& endpoint, int) {
        endpoint.Handle(1, [](flit::Request request) { std::move(request).Reply(); });
      }));
  return sigwaitinfo(&stop, nullptr) == SIGTERM ? 0 : 1;
}

int main(int argc, char** argv) {
  if (argc == 2) return Serve(argv[1]);
  std::vector<std::string> addresses = {"127.0.0.2:31870", "127.0.0.3:31870", "127.0.0.4:31870"};
  const auto replicas = OrExit(flit::ReplicaChannel::Create(addresses));
  pid_t servers[3];
  const auto start = [&](int i) {
    char* words[] = {argv[0], addresses[i].data(), nullptr};
    if (posix_spawn(&servers[i], "/proc/self/exe", nullptr, nullptr, words, environ) != 0) abort();
    OrExit(OrExit(flit::Channel::Create(addresses[i]))
               .CallBlocking(flit::kHealthMethod, {}, {.wait_for_ready = true}));
    std::this_thread::sleep_for(200ms);
  };
  const auto stop = [&](int i, int how) { kill(servers[i], how), waitpid(servers[i], nullptr, 0); };
  for (int i = 0; i < 3; ++i) start(i);

  int calls = 0, errors = 0;
  flit::Duration slowest = {};
  std::jthread caller([&](const std::stop_token& token) {
    for (; !token.stop_requested(); ++calls) {
      const auto began = std::chrono::steady_clock::now();
      errors += replicas.CallBlocking(1, {}, {.idempotent = true}).ok() ? 0 : 1;
      slowest = std::max(slowest, std::chrono::steady_clock::now() - began);
    }
  });
  for (int i = 0; i < 3; ++i) stop(i, SIGTERM), start(i);
  stop(0, SIGKILL);
  std::this_thread::sleep_for(200ms);
  caller = {};
  for (int i = 1; i < 3; ++i) stop(i, SIGTERM);
  std::cout << calls << " calls, " << errors << " errors, slowest " << slowest / 1us << " us\n";
  return errors == 0 ? 0 : 1;
}
