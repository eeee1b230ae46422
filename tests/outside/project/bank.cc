// A typed service and its client. Prints what is left after one withdrawal, and why a second fails.
#include <iostream>

#include "api/bank.flit.h"
#include "flit/rpc/server.h"

namespace {

using google::protobuf::Empty;

class Account : public bank::Account::Service {
  absl::Status WithdrawBlocking(const flit::CallContext&, const bank::Money& amount,
                                Empty&) override {
    if (amount.cents() > cents_) return absl::FailedPreconditionError("too little");
    cents_ -= amount.cents();
    return absl::OkStatus();
  }

  absl::Status BalanceBlocking(const flit::CallContext&, const Empty&,
                               bank::Money& balance) override {
    balance.set_cents(cents_);
    return absl::OkStatus();
  }

  int64_t cents_ = 100;
};

}  // namespace

int main() {
  Account account;
  const flit::Server server = flit::Server::Start({}, [&](flit::Endpoint& endpoint, int) {
                                return account.Register(endpoint);
                              }).value();

  flit::Channel channel = flit::Channel::Create(server.address()).value();
  bank::Account::Client client(channel);
  bank::Money amount;
  amount.set_cents(58);
  if (!client.WithdrawBlocking(amount).ok()) return 1;
  std::cout << client.BalanceBlocking({}).value().cents() << " "
            << client.WithdrawBlocking(amount).status().message() << "\n";
}
