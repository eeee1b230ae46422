// Prints whether eRPC's API can be started with the transport and keys that its environment names.
#include <cstdio>
#include <stdexcept>

#include "rpc.h"

int main() {
  try {
    erpc::Nexus nexus("127.0.0.1:31850");
    erpc::Rpc<erpc::CTransport> rpc(&nexus, nullptr, 0, nullptr);
  } catch (const std::exception& error) {
    std::puts(error.what());
  }
}
