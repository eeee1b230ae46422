// A peer on the same host that has a session over shared memory, and breaks every rule there.
#pragma once

#include <sys/mman.h>

#include <atomic>
#include <cstdlib>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "flit/rpc/endpoint.h"
#include "flit/rpc/wire/packet.h"
#include "flit/transport/shm/neighbor.h"
#include "flit/transport/udp/udp_factory.h"

namespace flit::testing {

// It polls `server` itself, and aborts if the server does not take a well-behaved step.
class Rogue {
 public:
  using Bytes = std::vector<std::byte>;

  static internal::NearOffer OfferOf(Endpoint& server) {
    const auto udp = internal::UdpFactory()->Open("127.0.0.1:0").value();
    const Bytes hello = Hello(0);
    internal::TxPacket packet = {.size = static_cast<uint32_t>(hello.size()),
                                 .to = udp->Resolve(server.address()).value().value()};
    udp->Acquire({&packet.buffer, 1});
    std::ranges::copy(hello, packet.buffer.data);
    udp->Send({&packet, 1});
    internal::RxBurst burst;
    for (; burst.packets.empty(); burst = udp->Receive()) server.Poll();
    return internal::wire::Packet::Parse(burst.packets[0].bytes)
        ->Find(internal::wire::FrameType::kNearOffer)
        .value()
        .fields<internal::NearOffer>();
  }

  Rogue(Endpoint& server, const internal::NearOffer& offer)
      : server_(server), neighbor_(internal::shm::Connect(offer.id).socket, budget_) {
    namespace shm = internal::shm;
    const shm::Introduction introduction = {kSecret, {"127.0.0.1:9"}};
    if (!neighbor_.Open(file_, kSecret, /*is_server=*/false) ||
        !shm::SendIntroduction(neighbor_.socket(), introduction, file_))
      std::abort();
    // On a stalled machine a cookie can expire, and the server then sends another.
    for (uint64_t cookie = 0;;) {
      Send(Hello(cookie));
      const auto answer = internal::wire::Packet::Parse(Await()).value();
      if (answer.header().type != internal::wire::PacketType::kCookie) {
        agreed_ = answer.FindParameters().value();
        break;
      }
      cookie = answer.header().number;
    }
  }
  ~Rogue() { munmap(memory_, internal::shm::Segment::kBytes); }

  // A valid packet with one call.
  Bytes Call(MethodId method, size_t size) {
    namespace wire = internal::wire;
    ++calls_;
    Bytes packet;
    Append(packet, wire::ClientHeader{{.type = wire::PacketType::kClientData,
                                       .session = agreed_.session,
                                       .token = agreed_.token,
                                       .number = calls_},
                                      0,
                                      UINT16_MAX,
                                      UINT16_MAX});
    Append(packet, wire::FrameHeader{wire::FrameType::kCall, 0,
                                     static_cast<uint16_t>(sizeof(wire::Call) + size)});
    Append(packet, wire::Call{wire::CallRef::Of(calls_, calls_ % 8), method, wire::kNoTimeout});
    packet.resize(packet.size() + size, std::byte{'r'});
    return packet;
  }

  void Send(const Bytes& packet) {
    if (neighbor_.reader().HasDatagram() && is_reading_) Take();
    neighbor_.SendBacklog();
    neighbor_.Send(packet, {});
    neighbor_.WakePeer();
  }
  void StopReading() { is_reading_ = false; }

  std::span<std::byte> memory() const { return {memory_, internal::shm::Segment::kBytes}; }
  int file() const { return file_.get(); }
  int socket() { return neighbor_.socket().get(); }

 private:
  static constexpr uint64_t kSecret = 0x1234'5678'9ABC'DEF1;

  template <typename Fields>
  static void Append(Bytes& packet, const Fields& fields) {
    packet.resize(packet.size() + sizeof(fields));
    internal::wire::Store(&packet[packet.size() - sizeof(fields)], fields);
  }

  static Bytes Hello(uint64_t cookie) {
    namespace wire = internal::wire;
    Bytes packet;
    Append(packet, wire::Header{.type = wire::PacketType::kHello, .token = 1, .number = cookie});
    Append(packet, wire::FrameHeader{wire::FrameType::kParameters, 0, sizeof(wire::Parameters)});
    Append(packet, wire::Parameters{.features = wire::kSharesMemory,
                                    .window = 8,
                                    .max_message = 1 << 20,
                                    .max_packet = wire::kLargestPacket});
    return packet;
  }

  const Bytes& Take() {
    received_.resize(std::max(neighbor_.reader().NextSize(), 1U));
    neighbor_.reader().Read(received_);
    neighbor_.reader().GiveRoomBack();
    return received_;
  }
  const Bytes& Await() {
    while (!neighbor_.reader().HasDatagram()) server_.RunOnce(std::chrono::milliseconds(1));
    return Take();
  }

  Endpoint& server_;
  const internal::UniqueFd file_ = internal::shm::Segment::NewFile();
  std::byte* const memory_ = static_cast<std::byte*>(mmap(
      nullptr, internal::shm::Segment::kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0));
  internal::shm::BacklogBudget budget_;
  internal::shm::Neighbor neighbor_;
  internal::wire::Parameters agreed_;
  Bytes received_;
  uint64_t calls_ = 0;
  bool is_reading_ = true;
};

}  // namespace flit::testing
