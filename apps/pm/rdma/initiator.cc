// The client's end: makes the offer, and connects on a background thread once it has the answer.

#include <string>
#include <utility>

#include "flit/apps/pm/rdma/ends.h"
#include "flit/apps/pm/rdma/rc_lane.h"
#include "flit/apps/pm/rdma/rdma_pipe.h"
#include "flit/apps/support/background.h"

namespace flit::pm::internal {
namespace {

absl::Status ConnectLane(RcLane& lane, std::string_view answer, Path path) {
  const absl::StatusOr<ServerTerms> server = ServerTerms::Parse(answer);
  if (!server.ok()) return server.status();
  if (path == Path::kNative && !server->native) {
    return absl::FailedPreconditionError("the server's connection does not take RDMA FLUSH");
  }
  return lane.Connect(*server);
}

class RcInitiator final : public Initiator {
 public:
  RcInitiator(std::unique_ptr<RcLane> lane, std::string why_not_native)
      : offer_(ClientTerms{lane->address(), std::move(why_not_native)}.Serialize()),
        attempt_(std::make_shared<Attempt>(std::move(lane))) {}

  std::string Offer() const override { return offer_; }

  void Connect(Endpoint& endpoint, std::string answer, Path path, std::shared_ptr<Pipe> calls,
               Duration timeout,
               Function<void(absl::StatusOr<std::shared_ptr<Pipe>>)> done) override {
    // The background thread holds only what may be destroyed there.
    attempt_->calls = std::move(calls);
    attempt_->done = std::move(done);
    background_ = apps::NewBackgroundThread(endpoint.mailbox());
    background_->Run([attempt = attempt_.get(), answer = std::move(answer),
                      path] { attempt->status = ConnectLane(*attempt->lane, answer, path); },
                     [weak = std::weak_ptr(attempt_), &endpoint, path, timeout] {
                       const std::shared_ptr<Attempt> attempt = weak.lock();
                       if (attempt == nullptr) return;
                       auto finish = std::move(attempt->done);
                       if (!attempt->status.ok()) return finish(attempt->status);
                       finish(NewRdmaPipe(endpoint, path, std::move(attempt->lane),
                                          std::move(attempt->calls), timeout));
                     });
  }

 private:
  struct Attempt {
    explicit Attempt(std::unique_ptr<RcLane> unconnected) : lane(std::move(unconnected)) {}

    std::unique_ptr<RcLane> lane;
    absl::Status status;
    std::shared_ptr<Pipe> calls;
    Function<void(absl::StatusOr<std::shared_ptr<Pipe>>)> done;
  };

  const std::string offer_;
  const std::shared_ptr<Attempt> attempt_;
  std::unique_ptr<apps::Background> background_;  // Last, since its work uses `attempt_`.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Initiator>> NewRcInitiator(const verbs::OneSidedPort& port) {
  std::string why_not_native = port.WhyNoFlush();
  auto lane = RcLane::Create(port, why_not_native.empty());
  // The kernel may know the verbs while the provider library does not.
  if (!lane.ok() && why_not_native.empty()) {
    why_not_native = "cannot create a queue pair with RDMA FLUSH on " + port.device_name();
    lane = RcLane::Create(port, /*persistence_verbs=*/false);
  }
  if (!lane.ok()) return lane.status();
  return std::make_unique<RcInitiator>(*std::move(lane), std::move(why_not_native));
}

}  // namespace flit::pm::internal
