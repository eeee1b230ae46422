// A block store in the manner of an NVMe-oF target. A command carries only where the blocks go and
// a handle to the caller's memory. The target moves the data when a worker is free, a slice at a
// time, so its memory does not depend on how much its callers have queued.
//
//   example-blocks [udp|verbs]
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <iostream>
#include <string>
#include <vector>

#include "flit/rpc/server.h"
#include "flit/transport/verbs/verbs.h"
#include "or_exit.h"

constexpr flit::MethodId kRead = 1;
constexpr flit::MethodId kWrite = 2;
constexpr uint64_t kBlockBytes = 4096;
constexpr uint64_t kBlocks = 4096;
constexpr uint64_t kSliceBytes = 1 << 20;

// A command is the number of its first block. The size of its handle says how many there are.
absl::StatusOr<uint64_t> OffsetOf(const flit::Request& command) {
  uint64_t block = 0;
  const uint64_t size = command.bulk().size();
  if (command.body().size() != sizeof(block) || size == 0 || size % kBlockBytes != 0) {
    return absl::InvalidArgumentError("a command is a block number and a handle of whole blocks");
  }
  std::memcpy(&block, command.body().data(), sizeof(block));
  if (block > kBlocks || size / kBlockBytes > kBlocks - block) {
    return absl::OutOfRangeError("the blocks go past the end of the store");
  }
  return block * kBlockBytes;
}

absl::Status Write(int file, const flit::Request& command) {
  const absl::StatusOr<uint64_t> offset = OffsetOf(command);
  if (!offset.ok()) return offset.status();
  const flit::BulkHandle data = command.bulk();
  for (uint64_t done = 0; done < data.size(); done += kSliceBytes) {
    const absl::StatusOr<flit::MsgBuf> slice =
        data.PullBlocking(done, command.Allocate(std::min(kSliceBytes, data.size() - done)));
    if (!slice.ok()) return slice.status();
    if (pwrite(file, slice->data(), slice->size(), *offset + done) != std::ssize(*slice)) {
      return absl::DataLossError("cannot write the file");
    }
  }
  return fdatasync(file) == 0 ? absl::OkStatus() : absl::DataLossError("cannot sync the file");
}

absl::Status Read(int file, const flit::Request& command) {
  const absl::StatusOr<uint64_t> offset = OffsetOf(command);
  if (!offset.ok()) return offset.status();
  const flit::BulkHandle data = command.bulk();
  for (uint64_t done = 0; done < data.size(); done += kSliceBytes) {
    flit::MsgBuf slice = command.Allocate(std::min(kSliceBytes, data.size() - done));
    if (pread(file, slice.data(), slice.size(), *offset + done) != std::ssize(slice)) {
      return absl::DataLossError("cannot read the file");
    }
    if (absl::Status status = data.PushBlocking(done, std::move(slice)); !status.ok())
      return status;
  }
  return absl::OkStatus();
}

void Serve(flit::Endpoint& endpoint, int file) {
  for (const auto& [method, run] : {std::pair{kRead, &Read}, {kWrite, &Write}}) {
    endpoint.Handle(method, flit::kOnWorker, [file, run](flit::Request command) {
      const absl::Status status = run(file, command);
      status.ok() ? std::move(command).Reply() : std::move(command).Fail(status);
    });
  }
}

absl::Status Command(flit::Session& target, flit::MethodId method, uint64_t block,
                     flit::Bulk data) {
  flit::MsgBuf command = target.Copy(std::as_bytes(std::span(&block, 1)));
  return target.CallBlocking(method, std::move(command), {.bulk = {std::move(data)}}).status();
}

int main(int argc, char** argv) {
  const std::string transport = argc > 1 ? argv[1] : "udp";
  if (argc > 2 || (transport != "udp" && transport != "verbs")) {
    std::cerr << "usage: example-blocks [udp|verbs]\n";
    return 2;
  }
  if (const absl::Status status = transport == "verbs" ? flit::RegisterVerbs() : absl::OkStatus();
      !status.ok()) {
    std::cerr << status << "\n";
    return 1;
  }
  std::FILE* file = std::tmpfile();
  if (file == nullptr || ftruncate(fileno(file), kBlocks * kBlockBytes) != 0) {
    std::perror("cannot make the store's file");
    return 1;
  }
  const flit::Server server = OrExit(
      flit::Server::Start({.workers = 2, .endpoint = {.transport = transport}},
                          [&](flit::Endpoint& endpoint, int) { Serve(endpoint, fileno(file)); }));
  flit::Endpoint client = OrExit(flit::Endpoint::Create({.transport = transport}));
  flit::Session target = client.Connect(server.address());

  // A page cache. The region lets RDMA keep the registrations of the parts that it has used.
  std::vector<std::byte> cache(1024 * kBlockBytes);
  const flit::MemoryRegion region = OrExit(client.RegisterMemory(cache, flit::Pinning::kOnDemand));
  // Every other page is dirty.
  std::vector<iovec> dirty;
  std::vector<std::byte> expected;
  for (size_t page = 0; page < 1024; page += 2) {
    dirty.push_back({&cache[page * kBlockBytes], kBlockBytes});
    std::memset(dirty.back().iov_base, static_cast<int>(page % 251), kBlockBytes);
    expected.resize(expected.size() + kBlockBytes, cache[page * kBlockBytes]);
  }
  std::cout << "write of 512 scattered pages: "
            << Command(target, kWrite, 100, {dirty, flit::BulkAccess::kRead}) << "\n";

  std::vector<std::byte> copy(expected.size());
  std::cout << "read into one buffer: " << Command(target, kRead, 100, flit::Bulk::Writable(copy))
            << (copy == expected ? ", and the same" : ", but different") << "\n";
  std::cout << "read past the end: " << Command(target, kRead, 4000, flit::Bulk::Writable(copy))
            << "\n";
  std::cout << "read into read-only memory: "
            << Command(target, kRead, 100, flit::Bulk::Readable(copy)) << "\n";

  const flit::EndpointStats stats = client.stats();
  std::cout << stats.bulk_bytes << " bytes went through handles, "
            << stats.rdma.bytes_written + stats.rdma.bytes_read << " of them by RDMA\n";
  return copy == expected ? 0 : 1;
}
