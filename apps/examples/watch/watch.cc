// A service with each kind of stream, behind a tenant check and a latency log.

#include <iostream>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "apps/examples/listen.h"
#include "apps/examples/or_exit.h"
#include "apps/examples/watch/settings.flit.h"
#include "flit/rpc/server.h"

namespace {

using demo::Setting;
using demo::Settings;

absl::Status CheckTenant(flit::CallInfo& call) {
  if (call.metadata.Get("tenant")) return absl::OkStatus();
  return absl::UnauthenticatedError("the call names no tenant");
}

absl::Status LogLatency(flit::CallInfo& call) {
  call.OnEnd([](flit::CallInfo& ended, const absl::Status& outcome, flit::Duration elapsed) {
    std::cerr << ended.method_name << ": " << outcome << " after " << elapsed.count() << " ns\n";
  });
  return absl::OkStatus();
}

// It runs on one dispatch thread, and so needs no lock.
class SettingsService final : public Settings::Service {
  // It keeps keys and not changes, so a slow reader costs bounded memory, and gets the latest
  // value.
  struct Watcher {
    flit::ServerWriter<Setting> stream;
    std::set<std::string> unsent;
  };
  struct Tenant {
    std::map<std::string, Setting> settings;
    std::set<std::shared_ptr<Watcher>> watchers;
  };

  Tenant& TenantOf(const flit::Metadata& metadata) {
    return tenants_[std::string(metadata.Get("tenant").value_or(""))];
  }

  void Watch(demo::Empty&&, flit::ServerWriter<Setting> stream) override {
    Tenant& tenant = TenantOf(stream.metadata());
    const auto watcher = std::make_shared<Watcher>(Watcher{std::move(stream), {}});
    tenant.watchers.insert(watcher);
    watcher->stream.OnEnd([&tenant, watcher](absl::Status) { tenant.watchers.erase(watcher); });
    for (const auto& [key, setting] : tenant.settings) Tell(tenant, watcher, key);
  }

  static void Tell(Tenant& tenant, std::shared_ptr<Watcher> watcher, const std::string& key) {
    if (watcher->unsent.empty()) SendWhenWritable(tenant, watcher);
    watcher->unsent.insert(key);
  }

  static void SendWhenWritable(Tenant& tenant, std::shared_ptr<Watcher> watcher) {
    watcher->stream.OnWritable([&tenant, watcher](bool is_open) {
      std::set<std::string>& unsent = watcher->unsent;
      while (!unsent.empty() && watcher->stream.TryWrite(tenant.settings[*unsent.begin()]))
        unsent.erase(unsent.begin());
      if (is_open && !unsent.empty()) SendWhenWritable(tenant, watcher);
    });
  }

  flit::Task<absl::StatusOr<demo::Summary>> ImportAsync(
      flit::ServerReader<Setting, demo::Summary>& stream) override {
    std::vector<Setting> batch;
    while (std::optional<Setting> setting = co_await stream.ReadAsync()) batch.push_back(*setting);
    // The messages also end if the stream breaks, and half an import must not count.
    if (!stream.status().ok()) co_return stream.status();
    co_return Apply(TenantOf(stream.metadata()), batch);
  }

  static demo::Summary Apply(Tenant& tenant, const std::vector<Setting>& batch) {
    for (const Setting& setting : batch) {
      tenant.settings[setting.key()] = setting;
      for (const auto& watcher : tenant.watchers) Tell(tenant, watcher, setting.key());
    }
    demo::Summary summary;
    summary.set_count(batch.size());
    return summary;
  }

  flit::Task<absl::Status> LookAsync(flit::ServerReaderWriter<Setting, Setting>& stream) override {
    const Tenant& tenant = TenantOf(stream.metadata());
    while (const std::optional<Setting> asked = co_await stream.ReadAsync()) {
      const auto found = tenant.settings.find(asked->key());
      if (found == tenant.settings.end()) co_return absl::NotFoundError("no such key");
      co_await stream.WriteAsync(found->second);
    }
    co_return absl::OkStatus();
  }

  std::map<std::string, Tenant> tenants_;
};

Setting Make(const char* key, const char* value = "") {
  Setting setting;
  setting.set_key(key);
  setting.set_value(value);
  return setting;
}

void Print(const char* label, const std::optional<Setting>& setting) {
  if (setting) std::cout << label << " " << setting->key() << " = " << setting->value() << "\n";
}

}  // namespace

int main(int argc, char** argv) {
  SettingsService service;
  flit::ServerOptions options = {.listen = ListenAddress(argc, argv)};
  options.endpoint.interceptors.server = {LogLatency, CheckTenant};
  const flit::Server server = OrExit(flit::Server::Start(
      options, [&](flit::Endpoint& endpoint, int) { return service.Register(endpoint); }));
  if (argc > 1) ServeUntilKilled(server);

  const flit::Channel channel = OrExit(flit::Channel::Create(server.address()));
  const Settings::Client client(channel);

  std::cout << client.Watch(demo::Empty()).EndBlocking().message() << "\n";

  const flit::Metadata blue = {{"tenant", "blue"}};
  const flit::ClientReader<Setting> watch = client.Watch(demo::Empty(), {.metadata = blue});

  const flit::ClientWriter<Setting, demo::Summary> upload = client.Import({.metadata = blue});
  upload.WriteBlocking(Make("colour", "navy"));
  upload.WriteBlocking(Make("size", "12"));
  const absl::StatusOr<demo::Summary> summary = upload.FinishBlocking();
  std::cout << "imported " << OrExit(summary).count() << "\n";

  Print("watched", watch.ReadBlocking());
  Print("watched", watch.ReadBlocking());
  watch.Cancel();

  const flit::ClientReaderWriter<Setting, Setting> look = client.Look({.metadata = blue});
  look.WriteBlocking(Make("size"));
  Print("looked up", look.ReadBlocking());
  look.CloseWrites();
  const absl::Status status = look.EndBlocking();
  return status.ok() ? 0 : 1;
}
