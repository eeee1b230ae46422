#include "flit/rpc/rdma/lender.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"

namespace flit::internal {
namespace {

using wire::LoanAnswer;

constexpr size_t kMostLoans = 128;

void SendLoan(const wire::Loan& loan, const QueueAddresses& addresses, LoanAnswer answer,
              ServerLink& link) {
  const std::string payload = addresses.Serialize();
  if (TxPacket* packet = link.Room(wire::kFrameOverhead<wire::Loan> + payload.size())) {
    link.writer().AddFrame(*packet, wire::FrameType::kLoan, loan, static_cast<uint8_t>(answer),
                           std::as_bytes(std::span(payload)));
  }
}

}  // namespace

// It deletes itself once its key is dead, which may be after its lender has gone.
class Lender::Loan final : public RdmaUser {
 public:
  Loan(Lender& lender, const wire::Borrow& borrow, Lendable lendable, ServerLink& link,
       RdmaConnection& connection)
      : context_(lender.context_),
        lender_(&lender),
        link_(link),
        rail_(connection.rail()),
        borrow_(borrow),
        client_address_(connection.peer_address()),
        lendable_(std::move(lendable)) {
    context_.connections.Join(*this, connection);
    lender_->loans_.push_back(this);
    if (lendable_.writable) ++rail_.rdma_arrivals;
  }

  bool IsFor(wire::CallRef call, uint32_t part) const {
    return borrow_.call == call && (part == kAllParts || part == borrow_.part);
  }
  bool IsOn(const ServerLink& link) const { return &link == &link_; }

  void OnConnectionChanged(Instant now) override {
    if (connection() == nullptr) return End(LoanAnswer::kReconnect);
    if (stage_ == Stage::kPairing) {
      if (connection()->ready()) Bind(now);
    } else if (connection()->queue().completed() >= work_) {
      if (stage_ == Stage::kUnbinding) return End(std::nullopt);
      if (std::exchange(stage_, Stage::kLent) == Stage::kBinding) Announce();
    }
  }

  void Announce() {
    if (stage_ != Stage::kLent || connection() == nullptr) return;
    const QueueAddresses addresses = QueueAddresses::Of(*connection());
    pace_ = rail_.RdmaPace();
    SendLoan({addresses.Head(borrow_.call, borrow_.part), window_.address, window_.key,
              lendable_.begin, pace_},
             addresses, LoanAnswer::kLent, link_);
  }

  void Repace() {
    if (pace_ != rail_.RdmaPace()) Announce();
  }

  // Returns true if it has deleted itself.
  bool Revoke(Ending ending) {
    if (stage_ == Stage::kLent && ending == Ending::kForced && connection() != nullptr) {
      context_.connections.Close(*connection());
    }
    if (stage_ == Stage::kPairing || connection() == nullptr) {
      delete this;
      return true;
    }
    if (std::exchange(stage_, Stage::kUnbinding) != Stage::kUnbinding) {
      work_ = connection()->queue().Unbind(window_.key);
      context_.connections.Submit(*connection(), work_, rail_.clock.Now());
    }
    return false;
  }

  void Disown() {
    if (lender_ != nullptr) std::erase(std::exchange(lender_, nullptr)->loans_, this);
  }

  bool writable() const { return lendable_.writable; }

 private:
  enum class Stage : uint8_t { kPairing, kBinding, kLent, kUnbinding };

  ~Loan() override {
    Disown();
    context_.connections.Leave(*this);
    if (lendable_.writable) --rail_.rdma_arrivals;
  }

  absl::Status TryToBind(Instant now) {
    const std::span<std::byte> bytes = BufferAccess::BytesOf(lendable_.bytes);
    absl::StatusOr<Covering> covering =
        Covering::Of(bytes, /*writable=*/true, BufferAccess::BlockOf(lendable_.bytes)->registration,
                     *connection(), context_.registrations);
    if (!covering.ok()) return covering.status();
    covering_ = *std::move(covering);
    const absl::StatusOr<RdmaQueue::Window> window = connection()->queue().Bind(
        lendable_.writable ? RdmaQueue::Direction::kWrite : RdmaQueue::Direction::kRead, bytes,
        covering_.memory);
    if (!window.ok()) return window.status();
    window_ = window->bytes;
    work_ = window->work;
    stage_ = Stage::kBinding;
    context_.connections.Submit(*connection(), work_, now);
    return absl::OkStatus();
  }

  void Bind(Instant now) {
    const absl::Status status = TryToBind(now);
    if (status.ok()) return;
    context_.log.Write(LogLevel::kInfo,
                       absl::StrCat("a transfer goes by datagrams: ", status.message()), now);
    End(LoanAnswer::kRefused);
  }

  void End(std::optional<LoanAnswer> answer) {
    Lender* const lender = lender_;
    const wire::Borrow borrow = borrow_;
    const bool awaited = stage_ == Stage::kUnbinding;
    if (lender != nullptr && answer) Decline(borrow, client_address_, *answer, link_);
    delete this;
    if (lender != nullptr && awaited) lender->listener_.OnLoanEnded(borrow.call, borrow.part);
  }

  RdmaContext& context_;
  Lender* lender_;
  ServerLink& link_;  // Valid while there is a lender.
  Rail& rail_;
  const wire::Borrow borrow_;
  const std::string client_address_;
  const Lendable lendable_;
  Covering covering_;
  Stage stage_ = Stage::kPairing;
  RemoteBytes window_;
  uint64_t work_ = 0;
  uint32_t pace_ = 0;
};

void Lender::Lend(const wire::Borrow& borrow, const QueueAddresses& addresses, Lendable lendable,
                  ServerLink& link, Instant now) {
  const RdmaConnection* known = context_.connections.Find(link.rail(), link.terms().route);
  // The client's queue is paired with one that was evicted or has failed.
  if (!addresses.receiver.empty() &&
      (known == nullptr || known->queue().address() != addresses.receiver)) {
    return Decline(borrow, addresses.sender, LoanAnswer::kReconnect, link);
  }
  RdmaConnection* connection = Meet(addresses, link, now);
  for (Loan* loan : LoansOf(borrow.call, borrow.part)) {
    if (connection != nullptr && loan->connection() == connection && loan->IsOn(link)) {
      return loan->Announce();
    }
  }
  if (connection == nullptr || loans_.size() >= kMostLoans) {
    return Decline(borrow, addresses.sender, LoanAnswer::kRefused, link);
  }
  (new Loan(*this, borrow, std::move(lendable), link, *connection))->OnConnectionChanged(now);
}

// If both ends have opened a queue at once, each pairs the one that it has, and they agree.
RdmaConnection* Lender::Meet(const QueueAddresses& addresses, ServerLink& link, Instant now) {
  RdmaConnections& rdma = context_.connections;
  RdmaConnection* connection = rdma.Open(link.rail(), link.terms().route, now);
  if (connection == nullptr || rdma.Pair(*connection, addresses.sender, now)) return connection;
  // Closing a connection that is pairing can block on the network, and a client could abuse that.
  if (connection->pairing()) return nullptr;
  rdma.Close(*connection);
  return Meet(addresses, link, now);
}

void Lender::Decline(const wire::Borrow& borrow, std::string_view client_address, LoanAnswer answer,
                     ServerLink& link) {
  const QueueAddresses addresses = {.receiver = client_address};
  SendLoan({addresses.Head(borrow.call, borrow.part)}, addresses, answer, link);
}

void Lender::Repace(wire::CallRef call, uint32_t part) {
  for (Loan* loan : loans_) {
    if (loan->IsFor(call, part)) loan->Repace();
  }
}

bool Lender::Recall(wire::CallRef call, uint32_t part) {
  bool all_ended = true;
  for (Loan* loan : LoansOf(call, part)) all_ended &= loan->Revoke(Ending::kAgreed);
  return all_ended;
}

void Lender::Forget(wire::CallRef call, uint32_t part, Ending ending) {
  for (Loan* loan : LoansOf(call, part)) {
    loan->Disown();
    // Even a client that has stopped may have writes in the network.
    loan->Revoke(loan->writable() ? Ending::kForced : ending);
  }
}

std::vector<Lender::Loan*> Lender::LoansOf(wire::CallRef call, uint32_t part) const {
  std::vector<Loan*> found;
  std::ranges::copy_if(loans_, std::back_inserter(found),
                       [&](const Loan* loan) { return loan->IsFor(call, part); });
  return found;
}

}  // namespace flit::internal
