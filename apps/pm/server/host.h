// The implementation of Service. It answers calls, and opens, fences and revokes handles.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "flit/apps/pm/protocol/inherited.h"
#include "flit/apps/pm/server/handle_table.h"

namespace flit::pm::internal {

inline constexpr size_t kLongestName = 64;

class Host : public std::enable_shared_from_this<Host> {
 public:
  using NewBackground = std::function<std::unique_ptr<apps::Background>()>;

  explicit Host(ServiceOptions options)
      : options_(std::move(options)), grants_(options_.grants), needs_key_(!grants_.empty()) {}

  // For each of the options' regions, before Serve.
  absl::Status AddRegion(const RegionSpec& spec, OpenedMedium opened);
  absl::Status SetGrants(std::vector<Grant> grants);
  void Serve(Endpoint& endpoint, const NewBackground& new_background);

  absl::StatusOr<Store*> Find(const std::string& region) const;
  ServiceStats stats() const;

  flit::internal::ForkWatch fork;

 private:
  // A handle that may be opened, as things stand.
  struct Admission {
    Store* store = nullptr;
    Rights rights;
  };

  absl::StatusOr<Admission> Admit(const OpenRequest& asked, const std::string& key) const;
  std::string WhyNoConnection(Store& store, const Rights& rights) const;
  Task<absl::StatusOr<std::unique_ptr<Target>>> Expose(const Admission& admission,
                                                       const OpenRequest& asked);
  void BeginEpoch(const Admission& admission, const OpenRequest& asked);
  std::shared_ptr<RateLimit> LimitOf(const Peer& peer);
  Task<absl::StatusOr<OpenReply>> Open(OpenRequest asked, Peer peer);

  void OnDescribe(Request request) const;
  Task<> OnOpen(Request request);
  void OnExecute(Request request);
  void OnClose(Request request);

  const ServiceOptions options_;
  std::vector<Grant> grants_;
  // Set once there has been a grant, so that revoking the last does not admit everyone.
  bool needs_key_;
  Endpoint* endpoint_ = nullptr;
  std::map<std::string, std::unique_ptr<Store>> stores_;
  std::map<std::string, std::shared_ptr<RateLimit>> limits_;
  ServiceStats stats_;
  HandleTable handles_;
};

}  // namespace flit::pm::internal
