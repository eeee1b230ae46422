// Counters sharded over the dispatch threads. Each thread has a table of its own, so nothing is
// locked, and the client sends each key to the thread that owns it.
#include <iostream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "flit/rpc/server.h"
#include "flit/rpc/when.h"
#include "or_exit.h"

constexpr flit::MethodId kIncrement = 1;
constexpr flit::MethodId kList = 2;
constexpr int kShards = 2;

// Every client has to agree on this, so std::hash will not do.
size_t ShardOf(std::string_view key) {
  size_t hash = 0;
  for (const unsigned char byte : key) hash = hash * 31 + byte;
  return hash % kShards;
}

void ServeShard(flit::Endpoint& endpoint, int shard) {
  // Made on the shard's own thread, and so in memory near its core.
  const auto counts = std::make_shared<std::map<std::string, int>>();
  endpoint.Handle(kIncrement, [counts](flit::Request request) {
    ++(*counts)[std::string(request.text())];
    std::move(request).Reply();
  });
  endpoint.Handle(kList, [counts, shard](flit::Request request) {
    std::string line = "shard " + std::to_string(shard) + ":";
    for (const auto& [key, count] : *counts) line += " " + key + "=" + std::to_string(count);
    flit::MsgBuf reply = request.Copy(line);
    std::move(request).Reply(std::move(reply));
  });
}

flit::Task<absl::Status> CountWords(std::string text, std::vector<flit::Session>& shards) {
  std::vector<flit::PendingCall> calls;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    flit::Session& owner = shards[ShardOf(word)];
    calls.push_back(owner.CallAsync(kIncrement, owner.Copy(word)));
  }
  co_return co_await flit::WhenAll(calls);
}

int main() {
  const flit::Server server = OrExit(flit::Server::Start({.threads = kShards}, ServeShard));

  flit::Endpoint client = OrExit(flit::Endpoint::Create());
  std::vector<flit::Session> shards;
  for (int i = 0; i < kShards; ++i) shards.push_back(client.Connect(server.address(i)));
  if (const absl::Status status =
          client.RunUntilDone(CountWords("a rose is a rose is a rose", shards));
      !status.ok()) {
    std::cerr << status << "\n";
    return 1;
  }
  for (flit::Session& shard : shards) {
    std::cout << OrExit(shard.CallBlocking(kList, {})).text() << "\n";
  }
}
