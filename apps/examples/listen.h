// Lets an example only serve, for flit-cli or flit-gateway, if it is given --listen HOST:PORT.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <string>
#include <string_view>

#include "flit/rpc/server.h"

inline std::string ListenAddress(int argc, char** argv) {
  if (argc == 1) return "127.0.0.1:0";
  if (argc == 3 && std::string_view(argv[1]) == "--listen") return argv[2];
  std::cerr << "usage: " << argv[0] << " [--listen HOST:PORT]" << std::endl;
  std::_Exit(2);
}

[[noreturn]] inline void ServeUntilKilled(const flit::Server& server) {
  std::cerr << "listening on " + server.address() + "\n";
  while (true) pause();
}
