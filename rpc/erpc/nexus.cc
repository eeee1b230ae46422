// Implements eRPC's Nexus: a process's handlers, background threads and directory of Rpcs.
#include "erpc/nexus.h"

#include <cerrno>
#include <memory>
#include <vector>

#include "absl/strings/str_cat.h"
#include "flit/rpc/erpc/complaints.h"
#include "flit/rpc/erpc/nexus_state.h"

namespace erpc {
namespace internal {

int NexusState::Register(uint8_t req_type, RequestFunction handler) {
  ThrowIfInherited();
  if (directory_.port_was_taken()) {
    Throw("cannot serve requests: the management port is in use; give each process its own");
  }
  const auto refuse = [req_type](int error, const char* cause) {
    return Refuse(error, absl::StrCat("cannot register request type ", req_type, ": ", cause));
  };
  const std::lock_guard lock(mutex_);
  if (handlers_final_) return refuse(EPERM, "an Rpc has been made already");
  if (handlers_[req_type].function != nullptr) return refuse(EEXIST, "it has a handler");
  if (handler.function == nullptr) return refuse(EINVAL, "the handler is null");
  if (handler.type == ReqFuncType::kBackground && background_.size() == 0) {
    return refuse(EPERM, "the Nexus has no background threads");
  }
  handlers_[req_type] = handler;
  return 0;
}

void NexusState::ThrowIfInherited() const {
  if (inherited())
    Throw(
        "the Nexus and its Rpc objects were made before fork(), and stay the parent's; make new "
        "ones in the child");
}

const RequestFunctions& NexusState::FinalHandlers() {
  const std::lock_guard lock(mutex_);
  handlers_final_ = true;
  return handlers_;
}

size_t NexusState::NumberThisThread() {
  const std::lock_guard lock(mutex_);
  const size_t next = background_.size() + thread_numbers_.size();
  return thread_numbers_.emplace(std::this_thread::get_id(), next).first->second;
}

}  // namespace internal

Nexus::Nexus(const std::string& local_uri, size_t numa_node, size_t num_bg_threads) {
  const std::optional<internal::Uri> uri = internal::Uri::Parse(local_uri);
  if (!uri) internal::Throw("a Nexus's URI must be host:port, not '" + local_uri + "'");
  if (numa_node >= kMaxNumaNodes) {
    internal::Throw(absl::StrCat("numa_node must be below ", kMaxNumaNodes, ", not ", numa_node));
  }
  if (num_bg_threads > kMaxBgThreads) {
    internal::Throw(
        absl::StrCat("num_bg_threads must be at most ", kMaxBgThreads, ", not ", num_bg_threads));
  }
  state_ = std::make_shared<internal::NexusState>(*uri, num_bg_threads);
}

// Programs often return from main() with an Rpc that they never delete, and no thread may run on.
Nexus::~Nexus() {
  if (state_->inherited()) {
    // A child has no threads to stop, so its copy must never be destroyed.
    static auto& kept = *new std::vector<std::shared_ptr<internal::NexusState>>;
    kept.push_back(std::move(state_));
    return;
  }
  state_->directory().Stop();
  state_->background().Stop();
}

int Nexus::register_req_func(uint8_t req_type, erpc_req_func_t req_func,
                             ReqFuncType req_func_type) {
  return state_->Register(req_type, {req_func, req_func_type});
}

std::string Nexus::get_uri() const { return state_->directory().uri().ToString(); }

}  // namespace erpc
