// The smallest client: it makes one call to hello-server.

#include <iostream>

#include "flit/rpc/endpoint.h"

constexpr flit::MethodId kGreet = 42;

int main(int argc, char** argv) {
  if (argc > 1 && argv[1][0] == '-') {
    std::cerr << "usage: hello-client [HOST:PORT [NAME]]\n";
    return 2;
  }
  absl::StatusOr<flit::Endpoint> endpoint = flit::Endpoint::Create();
  if (!endpoint.ok()) {
    std::cerr << endpoint.status() << "\n";
    return 1;
  }
  flit::Session session = endpoint->Connect(argc > 1 ? argv[1] : "127.0.0.1:31850");
  absl::StatusOr<flit::MsgBuf> reply =
      session.CallBlocking(kGreet, endpoint->Copy(argc > 2 ? argv[2] : "world"));
  if (!reply.ok()) {
    std::cerr << reply.status() << "\n";
    return 1;
  }
  std::cout << reply->text() << "\n";
}
