#include "flit/transport/verbs/exchange/exchange.h"

#include <sys/socket.h>

#include <utility>

#include "absl/strings/str_cat.h"

namespace flit::internal::verbs {
namespace {

constexpr size_t kMostInquiries = 65'536;
constexpr size_t kMostAddresses = 4096;
// Many sessions that connect to one address share a question.
constexpr Duration kBetweenQuestions = std::chrono::milliseconds(1);
// A flood at one endpoint must not keep the watcher from the others.
constexpr int kMessagesPerTurn = 16;

}  // namespace

Exchange::Exchange(Adapter& adapter, UdpSocket socket, uint32_t queue_number, uint32_t queue_key)
    : adapter_(adapter),
      socket_(std::move(socket)),
      queue_number_(queue_number),
      queue_key_(queue_key),
      lookup_(socket_),
      inquiries_(kMostInquiries),
      answers_(kMostInquiries),
      addresses_(kMostAddresses) {}

absl::Status Exchange::Start(uint64_t secret) {
  next_nonce_ = secret;
  return adapter_.watcher->Add(socket_.fd.get(), [this] { Serve(); });
}

absl::StatusOr<std::optional<QueueAddress>> Exchange::Ask(std::string_view address, Instant now) {
  const absl::StatusOr<std::vector<Route>> routes = lookup_.Find(address, now);
  if (!routes.ok()) return routes.status();
  absl::Status unreachable;
  // Every address is asked, and the first that has answered is taken.
  for (const Route& route : *routes) {
    const std::optional<Introduction> answer = AskRoute(route, now);
    if (!answer) continue;
    const absl::Status status = CheckReachable(*answer);
    if (status.ok()) return std::optional(answer->sender);
    unreachable.Update({status.code(), absl::StrCat(std::string(address), status.message())});
  }
  if (!unreachable.ok()) return unreachable;
  return std::optional<QueueAddress>();
}

std::optional<Introduction> Exchange::AskRoute(const Route& route, Instant now) {
  Inquiry* inquiry = inquiries_.Find(route.bytes);
  if (inquiry == nullptr)
    inquiry = &inquiries_.Insert(route.bytes, {next_nonce_++, Instant::min()});
  std::optional<Introduction> answer;
  {
    const std::lock_guard lock(mutex_);
    const std::optional<Introduction>* const known = answers_.Find(inquiry->nonce);
    answer = known != nullptr ? *known : answers_.Insert(inquiry->nonce, std::nullopt);
  }
  if (now >= inquiry->asked_at + kBetweenQuestions) {
    inquiry->asked_at = now;
    Send(Introduction::Kind::kQuestion, inquiry->nonce, route);
  }
  return answer;
}

std::optional<Route> Exchange::AddressOf(const QueueAddress& peer) const {
  const std::lock_guard lock(mutex_);
  const Route* const known = addresses_.Find(peer);
  return known != nullptr ? std::optional(*known) : std::nullopt;
}

void Exchange::Serve() {
  for (int i = 0; i < kMessagesPerTurn; ++i) {
    std::array<uint8_t, Introduction::kBytes> bytes;  // The kernel cuts off the rest.
    Route from;
    iovec vector = {bytes.data(), bytes.size()};
    ControlSpace control;
    msghdr header = {.msg_name = &from,
                     .msg_namelen = sizeof(from),
                     .msg_iov = &vector,
                     .msg_iovlen = 1,
                     .msg_control = control.bytes.data(),
                     .msg_controllen = control.bytes.size()};
    const ssize_t size = recvmsg(socket_.fd.get(), &header, 0);
    if (size < 0) return;
    ReadControl(header, from);
    const std::optional<Introduction> message = Introduction::Parse(std::span(bytes).first(size));
    if (!message) {
      ++strays_;
    } else if (message->kind == Introduction::Kind::kQuestion) {
      OnQuestion(*message, from);
    } else {
      OnAnswer(*message, from);
    }
  }
}

// Anyone can ask, so a question makes no address handle: one for a GID that does not exist would
// hold up a thread for a second.
void Exchange::OnQuestion(const Introduction& question, const Route& from) {
  if (CheckReachable(question).ok()) Remember(question.sender, from);
  Send(Introduction::Kind::kAnswer, question.nonce, from);
}

void Exchange::OnAnswer(const Introduction& answer, const Route& from) {
  std::unique_lock lock(mutex_);
  if (answers_.Find(answer.nonce) == nullptr) {
    ++strays_;
    return;
  }
  lock.unlock();
  if (CheckReachable(answer).ok()) {
    Remember(answer.sender, from);
    adapter_.handles->Find(answer.sender.host).IgnoreError();  // Starts making the address handle.
  }
  lock.lock();
  if (std::optional<Introduction>* const awaited = answers_.Find(answer.nonce)) *awaited = answer;
}

void Exchange::Remember(const QueueAddress& peer, const Route& from) {
  {
    const std::lock_guard lock(mutex_);
    if (addresses_.Find(peer) == nullptr) addresses_.Insert(peer, from);
  }
  // A known peer asks again when it hears nothing, which may mean that our handle for it is stale.
  adapter_.handles->Renew(peer.host);
}

void Exchange::Send(Introduction::Kind kind, uint64_t nonce, const Route& to) const {
  const Device& device = *adapter_.device;
  const Introduction message = {.kind = kind,
                                .nonce = nonce,
                                .link_layer = device.choice().port.link_layer,
                                .sender = {device.host(), queue_number_, queue_key_}};
  auto bytes = message.Serialize();
  iovec vector = {bytes.data(), bytes.size()};
  msghdr header = {.msg_name = const_cast<Route*>(&to),
                   .msg_namelen = SockaddrSize(FamilyOf(to)),
                   .msg_iov = &vector,
                   .msg_iovlen = 1};
  ControlSpace control;
  AddSourceIfNamed(header, control, to);
  // A failure is like a loss: the question is asked again.
  sendmsg(socket_.fd.get(), &header, 0);
}

// An error's message is a phrase that follows the peer's address.
absl::Status Exchange::CheckReachable(const Introduction& peer) const {
  if (peer.version != Introduction::kVersion) {
    return absl::FailedPreconditionError(absl::StrCat(
        " speaks version ", peer.version, " of the verbs exchange, not ", Introduction::kVersion));
  }
  const Choice& own = adapter_.device->choice();
  if (peer.link_layer != own.port.link_layer) {
    return absl::FailedPreconditionError(absl::StrCat(" is on ", NameOf(peer.link_layer), ", and ",
                                                      own.device, " on ",
                                                      NameOf(own.port.link_layer)));
  }
  const Gid& gid = peer.sender.host.gid;
  const bool roce = peer.link_layer == LinkLayer::kEthernet;
  if (roce ? gid.is_ipv4() == own.gid.address.is_ipv4() : gid.SharesSubnetWith(own.gid.address)) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(absl::StrCat(
      " has the GID ", gid.ToString(), ", which ", own.gid.address.ToString(), " cannot reach: ",
      roce ? "one is IPv4 and the other IPv6" : "it is in another InfiniBand subnet"));
}

}  // namespace flit::internal::verbs
