#include "flit/apps/raft/cli/ledger.h"

#include "absl/strings/str_cat.h"

namespace flit::raft::cli {
namespace {

std::string KeyOf(size_t number) { return absl::StrCat("key ", number); }
std::string ValueOf(size_t number) { return absl::StrCat("the value of key ", number); }

absl::Status Check(size_t number, const absl::StatusOr<std::string>& value) {
  if (!value.ok() && !absl::IsNotFound(value.status())) return value.status();
  if (value.ok() && *value == ValueOf(number)) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("the write of '", KeyOf(number), "' was lost"));
}

}  // namespace

absl::Status Ledger::Write(Endpoint& endpoint, Client& client, size_t count) {
  first_fresh_ = next_;
  fresh_acknowledged_ = 0;
  while (status_.ok()) {
    for (; under_way_ < kWindow; ++under_way_, ++next_) {
      client.Put(KeyOf(next_), ValueOf(next_), [this, number = next_](const absl::Status& status) {
        Finish(status);
        if (!status.ok()) return;
        acknowledged_.push_back(number);
        if (number >= first_fresh_) ++fresh_acknowledged_;
      });
    }
    if (fresh_acknowledged_ >= count) break;
    endpoint.RunOnce();
  }
  return status_;
}

absl::Status Ledger::Audit(Endpoint& endpoint, Client& client) {
  for (size_t read = 0; status_.ok() && (read < acknowledged_.size() || under_way_ > 0);) {
    for (; read < acknowledged_.size() && under_way_ < kWindow; ++read, ++under_way_) {
      const size_t number = acknowledged_[read];
      client.Get(KeyOf(number), [this, number](const absl::StatusOr<std::string>& value) {
        Finish(Check(number, value));
      });
    }
    endpoint.RunOnce();
  }
  return status_;
}

void Ledger::Finish(const absl::Status& status) {
  --under_way_;
  status_.Update(status);
}

}  // namespace flit::raft::cli
