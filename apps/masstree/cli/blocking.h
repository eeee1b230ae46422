// Blocking forms of Client's operations. Each runs the endpoint until it has its result.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "flit/apps/masstree/client.h"
#include "flit/apps/support/later.h"

namespace flit::masstree::cli {

struct BlockingClient {
  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const {
    using Result = absl::StatusOr<std::optional<std::string>>;
    return apps::Block<Result>(endpoint, [&](auto done) {
      client.Get(key, [done](const absl::StatusOr<std::optional<std::string_view>>& value) {
        done(value.ok() ? Result(std::optional<std::string>(*value)) : Result(value.status()));
      });
    });
  }

  absl::StatusOr<bool> Put(std::string_view key, std::string_view value) const {
    return apps::Block<absl::StatusOr<bool>>(endpoint,
                                             [&](auto done) { client.Put(key, value, done); });
  }

  absl::StatusOr<bool> Delete(std::string_view key) const {
    return apps::Block<absl::StatusOr<bool>>(endpoint,
                                             [&](auto done) { client.Delete(key, done); });
  }

  absl::Status Scan(const ScanRequest& request, Client::PageReader read) const {
    return apps::Block<absl::Status>(
        endpoint, [&](auto done) { client.Scan(request, std::move(read), done); });
  }

  absl::StatusOr<ServerShape> Describe() const {
    return apps::Block<absl::StatusOr<ServerShape>>(endpoint,
                                                    [&](auto done) { client.Describe(done); });
  }

  Endpoint& endpoint;
  Client& client;
};

}  // namespace flit::masstree::cli
