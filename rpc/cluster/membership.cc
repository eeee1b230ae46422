#include "flit/rpc/cluster/membership.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "flit/transport/address.h"

namespace flit::internal {
namespace {

// A server that is connected but not serving is probably starting, so it is asked this often.
constexpr Duration kUnreadyInterval = std::chrono::milliseconds(100);

// The address of a server's further thread: each rail's port, plus its number.
std::string AddressOfThread(const std::string& first, int number) {
  std::vector<std::string> rails = SplitAddresses(first);
  for (std::string& rail : rails) {
    HostPort address = ParseHostPort(rail).value_or(HostPort());
    address.port += number;
    rail = FormatHostPort(address);
  }
  return absl::StrJoin(rails, ",");
}

}  // namespace

Membership::Membership(Core& core, Duration health_interval, Function<void()> on_change)
    : core_(core),
      health_interval_(health_interval),
      on_change_(std::move(on_change)),
      alarm_(core.client().context().timers, [this](Instant now) { Maintain(now); }) {}

void Membership::Close() {
  for (ReplicaThread* thread : std::exchange(listed_, {})) Unlist(*thread);
  threads_.ForEach([this](ReplicaThread& thread) { threads_.Delete(&thread); });
  replicas_.clear();
  alarm_.Stop();
}

void Membership::SetAddresses(const std::vector<std::string>& addresses) {
  const std::set<std::string_view> wanted(addresses.begin(), addresses.end());
  std::erase_if(replicas_, [&](auto& entry) {
    if (wanted.contains(entry.first)) return false;
    for (ReplicaThread* thread : entry.second.threads) Unlist(*thread);
    return true;
  });
  for (const std::string& address : addresses) {
    if (replicas_.contains(address)) continue;
    Replica replica = {address, Mix(HashKey(address).value()),
                       uint64_t{1} << replicas_added_++ % 64};
    AddThread(replicas_.emplace(address, std::move(replica)).first->second, address, 0);
  }
  Relist();
}

ReplicaThread* Membership::ThreadAt(std::string_view address, int number) const {
  const auto found = replicas_.find(address);
  if (found == replicas_.end()) return nullptr;
  const std::vector<ReplicaThread*>& threads = found->second.threads;
  const auto thread = std::ranges::find(threads, number, &ReplicaThread::number);
  return thread == threads.end() ? nullptr : *thread;
}

void Membership::AddThread(Replica& replica, const std::string& address, int number) {
  ClientSession* inner = core_.Connect(address);
  ReplicaThread& thread = *threads_.New(ReplicaThread{
      .inner = inner, .session = Session(&core_, inner), .replica = &replica, .number = number});
  thread.id = ObjectPool<ReplicaThread>::IdOf(&thread);
  inner->AimAt(number);
  inner->SetObserver([this, &thread](SessionState state) { OnState(thread, state); });
  replica.threads.push_back(&thread);
  Check(thread);
}

void Membership::Unlist(ReplicaThread& thread) {
  thread.replica = nullptr;
  thread.inner->SetObserver(nullptr);
  if (const CallId check = std::exchange(thread.health_check, {}); check != CallId{}) {
    --checks_;
    core_.client().ReplaceCallback(check, nullptr);
    core_.client().Cancel(check);
  }
}

void Membership::Relist() {
  listed_.clear();
  for (const auto& [address, replica] : replicas_)
    listed_.insert(listed_.end(), replica.threads.begin(), replica.threads.end());
  alarm_.RingSoon();
  on_change_();
}

void Membership::OnState(ReplicaThread& thread, SessionState state) {
  if (state == SessionState::kUnreachable && thread.takes_calls) Doubt(*thread.replica);
  if (!thread.inner->is_renewing()) thread.instance.reset();
  thread.needs_check = true;
  alarm_.RingSoon();
  on_change_();
}

void Membership::Doubt(const Replica& replica) {
  for (ReplicaThread* thread : replica.threads) {
    thread->instance.reset();
    thread->needs_check = true;
  }
  alarm_.RingSoon();
  on_change_();
}

void Membership::CheckAll() {
  for (ReplicaThread* thread : listed_) Check(*thread);
}

void Membership::Check(ReplicaThread& thread) {
  if (thread.health_check != CallId{}) return;
  ++checks_;
  thread.health_check = thread.session.Call(
      kHealthMethod, {}, {.timeout = 2 * std::min(core_.options().peer_timeout, kForever / 2)},
      [this, &thread](const absl::StatusOr<MsgBuf>& reply) {
        thread.health_check = {};
        --checks_;
        const auto standing = [&] {
          return std::pair(thread.is_ready(), thread.conduct.is_ejected);
        };
        const auto before = standing();
        OnHealth(thread, ReadHealth(reply));
        if (checks_ == 0 || standing() != before) on_change_();
      });
}

void Membership::OnHealth(ReplicaThread& thread, absl::StatusOr<Health> health) {
  Replica& replica = *thread.replica;
  const bool is_connected = thread.inner->state() == SessionState::kConnected;
  // A server of release 0.1 has no health check. One that is too busy for it is serving.
  if (absl::IsUnimplemented(health.status())) health = Health{.serving = true};
  if (is_connected &&
      (absl::IsResourceExhausted(health.status()) || absl::IsDeadlineExceeded(health.status()))) {
    thread.needs_check = false;
    if (thread.instance || thread.number != 0) return;
    thread.instance = replica.instance;
    thread.serving = true;
    return;
  }
  thread.needs_check = !is_connected;
  thread.serving = health.ok() && health->serving;
  thread.trouble = health.status();
  if (is_connected && !thread.serving) alarm_.RingBy(next_check_of_unready_);
  if (!health.ok() || !is_connected) return;

  if (!health->serving)
    thread.trouble = absl::UnavailableError(replica.address + " is not serving");
  if (thread.number == 0) MatchThreads(replica, *health);
  // Where one thread is back, the others need not wait for their next attempts to connect.
  if (std::exchange(thread.instance, health->instance) != health->instance) {
    for (ReplicaThread* other : replica.threads) {
      if (other->inner->state() != SessionState::kConnected) Check(*other);
    }
  }
  if (thread.conduct.is_ejected && core_.latest_poll() >= thread.conduct.ejected_until)
    thread.conduct.is_ejected = false;
}

// Opens or closes sessions to the server's further threads.
void Membership::MatchThreads(Replica& replica, const Health& health) {
  if (std::exchange(replica.instance, health.instance) == health.instance) return;
  const int count = health.thread == 0 ? health.threads : 1;
  const bool moved = std::exchange(replica.single_port, health.single_port) != health.single_port;
  std::erase_if(replica.threads, [&](ReplicaThread* thread) {
    const bool is_gone = thread->number != 0 && (moved || thread->number >= count);
    if (is_gone) Unlist(*thread);
    return is_gone;
  });
  for (int number = 1; number < count; ++number) {
    const std::string address =
        health.single_port ? replica.address : AddressOfThread(replica.address, number);
    // A thread that is listed by itself is a replica already.
    if (std::ranges::count(replica.threads, number, &ReplicaThread::number) == 0 &&
        (health.single_port || !replicas_.contains(address))) {
      AddThread(replica, address, number);
    }
  }
  Relist();
}

void Membership::Maintain(Instant now) {
  const bool all_are_due = now >= next_check_of_all_;
  const bool unready_are_due = now >= next_check_of_unready_;
  if (all_are_due) next_check_of_all_ = now + health_interval_;
  if (unready_are_due) next_check_of_unready_ = now + kUnreadyInterval;
  alarm_.RingBy(next_check_of_all_);
  threads_.ForEach([&](ReplicaThread& thread) {
    if (thread.replica == nullptr) {
      if (!thread.takes_calls && thread.inner->load() == 0 && !thread.inner->has_streams())
        threads_.Delete(&thread);
      return;
    }
    // A session that is down tries to connect by itself.
    if (thread.inner->state() != SessionState::kConnected) return;
    if (all_are_due || thread.needs_check || (unready_are_due && !thread.serving)) Check(thread);
    if (!thread.serving) alarm_.RingBy(next_check_of_unready_);
  });
}

ReplicaStats Membership::StatsOf(const ReplicaThread& thread) {
  ReplicaStats stats = {thread.replica->address, thread.number, ReplicaState::kJoining,
                        thread.started, thread.trouble};
  const SessionState state = thread.inner->state();
  const auto set = [&](ReplicaState to, const char* trouble) {
    stats.state = to;
    stats.trouble = absl::UnavailableError(thread.inner->address() + trouble);
  };
  if (state == SessionState::kUnreachable || state == SessionState::kClosed) {
    stats.state = ReplicaState::kDown;
    stats.trouble = thread.inner->WhyDown();
  } else if (thread.is_ready() && thread.is_silent) {
    set(ReplicaState::kEjected, " is silent");
  } else if (thread.is_ready() && thread.conduct.is_ejected) {
    set(ReplicaState::kEjected, " has been failing or slow");
  } else if (thread.is_ready()) {
    stats.state = ReplicaState::kServing;
  } else if (state == SessionState::kConnected && thread.inner->server_is_draining()) {
    set(ReplicaState::kNotServing, " is shutting down");
  } else if (state == SessionState::kConnected && !thread.needs_check && !thread.serving) {
    stats.state = ReplicaState::kNotServing;
  } else if (thread.instance) {
    set(ReplicaState::kNotServing, " belongs to another server");
  } else {
    set(ReplicaState::kJoining, " has not answered yet");
  }
  return stats;
}

}  // namespace flit::internal
