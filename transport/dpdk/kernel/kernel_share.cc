#include "flit/transport/dpdk/kernel/kernel_share.h"

#include <linux/if_packet.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>

#include "flit/base/thread.h"

namespace flit::internal {

absl::StatusOr<std::unique_ptr<KernelShare>> KernelShare::Open(const KernelInterface& interface) {
  // With no protocol, it gets nothing until it is bound.
  UniqueFd arp(socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0));
  const sockaddr_ll link = {.sll_family = AF_PACKET,
                            .sll_protocol = EthernetHeader::kArp,
                            .sll_ifindex = static_cast<int>(interface.index)};
  if (!arp.valid() || bind(arp.get(), reinterpret_cast<const sockaddr*>(&link), sizeof(link)) != 0)
    return SystemError(errno,
                       "cannot watch ARP on " + interface.name + ", which needs CAP_NET_RAW");
  std::unique_ptr<KernelShare> share(new KernelShare(std::move(arp)));
  absl::StatusOr<std::jthread> thread =
      StartThread("flit-arp", [self = share.get(), served = share->served_.get_future()]() mutable {
        try {
          self->AnswerArp(served.get());
        } catch (const std::future_error&) {
          // The port did not start, and the share is gone.
        }
      });
  if (!thread.ok()) return thread.status();
  thread->detach();
  return share;
}

int KernelShare::ClaimPort(const Station& station, Claim& claim) {
  claim.socket = UniqueFd(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const int yes = 1;
  const sockaddr_in address = {
      .sin_family = AF_INET, .sin_port = station.port, .sin_addr = {station.ip}};
  // The address need not be the kernel's.
  if (!claim.socket.valid() ||
      setsockopt(claim.socket.get(), IPPROTO_IP, IP_FREEBIND, &yes, sizeof(yes)) != 0 ||
      bind(claim.socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0) {
    return errno;
  }
  return filter_ ? filter_->Admit(station.port, claim.admission) : 0;
}

void KernelShare::SendArp(const ArpFrame& arp) const {
  send(arp_.get(), &arp, sizeof(arp), MSG_DONTWAIT);
}

void KernelShare::AnswerArp(const Served& served) const {
  while (true) {
    std::array<std::byte, sizeof(ArpFrame)> bytes;
    sockaddr_ll from = {};
    socklen_t from_size = sizeof(from);
    const ssize_t size = recvfrom(arp_.get(), bytes.data(), bytes.size(), 0,
                                  reinterpret_cast<sockaddr*>(&from), &from_size);
    // A frame of another VLAN counts as another host's.
    const ArpFrame* const arp = size == std::ssize(bytes) && from.sll_pkttype != PACKET_OTHERHOST
                                    ? ParseArpFrame(bytes)
                                    : nullptr;
    if (arp == nullptr) continue;
    served.neighbors->Learn(arp->sender_ip, MacAddress(arp->sender_mac));
    if (arp->operation == ArpFrame::kRequest && arp->target_ip == served.self.ip)
      SendArp(MakeArpReply(served.self, *arp));
  }
}

}  // namespace flit::internal
