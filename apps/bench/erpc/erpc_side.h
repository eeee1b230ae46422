// An echo server and client as an eRPC program would write them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "rpc.h"

namespace flit::bench {

class ErpcServer {
 public:
  // `nexus` must have no Rpc yet.
  explicit ErpcServer(erpc::Nexus& nexus);

  void Poll() { rpc_.run_event_loop_once(); }
  uint64_t served() const { return served_; }

  // Sets the text that ErpcClient::AskForNote gets. It carries the native server's address.
  void set_note(const std::string& note) { note_ = note; }

 private:
  static erpc::Nexus* WithHandlers(erpc::Nexus& nexus);
  static void Echo(erpc::ReqHandle* handle, void* context);
  static void SendNote(erpc::ReqHandle* handle, void* context);

  erpc::Rpc<erpc::CTransport> rpc_;
  uint64_t served_ = 0;
  std::string note_;
};

class ErpcClient {
 public:
  // Waits until it is connected. Throws std::runtime_error if that takes too long.
  ErpcClient(const std::string& server_uri, size_t size, size_t window);

  std::string AskForNote();

  // Makes `calls` calls, a window at a time, and gives how many failed.
  uint64_t Run(uint64_t calls);

 private:
  struct Slot {
    erpc::MsgBuffer request;
    erpc::MsgBuffer response;
  };

  static void OnResponse(void* context, void* tag);
  void Send(Slot& slot);

  erpc::Nexus nexus_{"127.0.0.1:0"};
  erpc::Rpc<erpc::CTransport> rpc_;
  const size_t size_;
  int session_;
  std::vector<Slot> slots_;
  uint64_t unsent_ = 0;
  uint64_t unfinished_ = 0;
  uint64_t failed_ = 0;
};

}  // namespace flit::bench
