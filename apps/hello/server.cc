// The smallest server: it answers hello-client's calls.

#include "flit/rpc/server.h"

#include <unistd.h>

#include <iostream>
#include <string>

constexpr flit::MethodId kGreet = 42;

void Greet(flit::Request request) {
  flit::MsgBuf reply = request.Copy("Hello, " + std::string(request.text()) + "!");
  std::move(request).Reply(std::move(reply));
}

int main(int argc, char** argv) {
  if (argc > 1 && argv[1][0] == '-') {
    std::cerr << "usage: hello-server [HOST:PORT]\n";
    return 2;
  }
  absl::StatusOr<flit::Server> server = flit::Server::Start(
      {.listen = argc > 1 ? argv[1] : "127.0.0.1:31850"},
      [](flit::Endpoint& endpoint, int /*shard*/) { endpoint.Handle(kGreet, Greet); });
  if (!server.ok()) {
    std::cerr << server.status() << "\n";
    return 1;
  }
  std::cerr << "listening on " << server->address() << "\n";
  pause();  // The server's own thread answers calls.
}
