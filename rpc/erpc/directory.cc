#include "flit/rpc/erpc/directory.h"

#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/rpc/erpc/complaints.h"
#include "flit/rpc/erpc/methods.h"
#include "flit/rpc/erpc/settings.h"

namespace erpc::internal {
namespace {

absl::StatusOr<Listing> ReadListing(const absl::StatusOr<flit::MsgBuf>& reply,
                                    const std::string& host) {
  if (!reply.ok()) return reply.status();
  const std::string_view text = reply->text();
  if (text.empty()) return absl::NotFoundError("it has no Rpc with that id");
  const size_t space = text.find(' ');
  if (space == std::string_view::npos) return absl::DataLossError("its answer is malformed");
  Listing listing = {std::string(text.substr(0, space)), std::string(text.substr(space + 1))};
  if (listing.address.starts_with(':')) listing.address.insert(0, host);
  return listing;
}

}  // namespace

Directory::Directory(const Uri& uri) : uri_(uri), listen_host_(uri.host) {
  absl::Status status = Start(uri.port);
  port_was_taken_ = absl::IsAlreadyExists(status);
  if (port_was_taken_) status = Start(0);
  ThrowIfError(status, "cannot open the management port " + uri.ToString());
  if (port_was_taken_) {
    Warn("the management port " + uri.ToString() + " is in use, so this Nexus can only call out");
  }
  const Uri bound = *Uri::Parse(server_->address());
  uri_.port = bound.port;
  listen_host_ = bound.host;
  if (bound.host != uri.host && uri.host != "localhost" &&
      (bound.host.starts_with("127.") || bound.host == "[::1]")) {
    Warn(absl::StrCat(uri.host, " stands for ", bound.host, " here, which reaches no other host; ",
                      "for those, give the Nexus this host's address"));
  }
}

absl::Status Directory::Start(uint16_t port) {
  absl::StatusOr<flit::Server> server = flit::Server::Start(
      {.listen = absl::StrCat(listen_host_, ":", port),
       .endpoint = {.transport = "udp", .keys = KeySetting(), .spin = {}}},
      [this](flit::Endpoint& endpoint, int) {
        endpoint_ = &endpoint;
        endpoint.Handle(kLookUpMethod,
                        [this](flit::Request request) { Serve(std::move(request)); });
      });
  if (!server.ok()) return server.status();
  mailbox_ = server->mailbox(0);
  server_ = *std::move(server);
  return absl::OkStatus();
}

void Directory::Stop() { server_.reset(); }

bool Directory::Add(uint8_t rpc_id, const Listing& listing) {
  const std::lock_guard lock(mutex_);
  return listings_.emplace(rpc_id, listing.transport + " " + listing.address).second;
}

void Directory::Remove(uint8_t rpc_id) {
  const std::lock_guard lock(mutex_);
  listings_.erase(rpc_id);
}

void Directory::Serve(flit::Request request) {
  if (request.body().size() != 1) {
    return std::move(request).Fail(absl::InvalidArgumentError("a look-up is one byte, an rpc id"));
  }
  const std::lock_guard lock(mutex_);
  const auto found = listings_.find(static_cast<uint8_t>(request.body()[0]));
  flit::MsgBuf reply = found == listings_.end() ? flit::MsgBuf() : request.Copy(found->second);
  std::move(request).Reply(std::move(reply));
}

void Directory::LookUp(const Uri& peer, uint8_t rpc_id, Answer answer) {
  auto ask = [this, peer, rpc_id, answer = std::move(answer)]() mutable {
    const auto session = std::make_shared<flit::Session>(endpoint_->Connect(peer.ToString()));
    session->Call(kLookUpMethod, session->Copy(std::as_bytes(std::span(&rpc_id, 1))),
                  [session, host = peer.host,
                   answer = std::move(answer)](const absl::StatusOr<flit::MsgBuf>& reply) mutable {
                    *session = {};
                    answer(ReadListing(reply, host));
                  });
  };
  mailbox_->Post(std::move(ask)).IgnoreError();
}

}  // namespace erpc::internal
