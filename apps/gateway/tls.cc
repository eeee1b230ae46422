#include "flit/apps/gateway/tls.h"

#include <openssl/pem.h>
#include <openssl/x509.h>

#include "flit/apps/cli/input.h"
#include "flit/apps/support/errors.h"

namespace flit::apps::gateway {
namespace {

constexpr size_t kLargestPemFile = 16 << 20;

// Reads the file into `text`, and gives its first object.
template <typename Object>
absl::StatusOr<std::shared_ptr<Object>> ReadPem(const std::string& path, std::string& text,
                                                Object* (*read)(BIO*, Object**, pem_password_cb*,
                                                                void*),
                                                void (*free)(Object*),
                                                const std::string& expected) {
  const absl::StatusOr<std::string> bytes = ReadWhole(path, kLargestPemFile);
  if (!bytes.ok()) return UsageError(std::string(bytes.status().message()));
  text = *bytes;
  const std::shared_ptr<BIO> input(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())),
                                   BIO_free);
  char no_password[] = "";
  std::shared_ptr<Object> object(read(input.get(), nullptr, nullptr, no_password), free);
  if (object == nullptr) return UsageError(path + " does not hold " + expected + " in PEM");
  return object;
}

// gRPC would take a bad file, and then fail every connection without saying why.
absl::StatusOr<grpc::SslCredentialsOptions> ReadPemFiles(const TlsFlags& flags) {
  grpc::SslCredentialsOptions texts;
  const auto read_certificate = [](const std::string& path, std::string& text) {
    return ReadPem(path, text, PEM_read_bio_X509, X509_free, "a certificate");
  };
  if (!flags.authority.empty()) {
    if (const auto root = read_certificate(flags.authority, texts.pem_root_certs); !root.ok())
      return root.status();
  }
  if (flags.certificate.empty() != flags.key.empty())
    return UsageError("--tls-cert and --tls-key go together");
  if (flags.key.empty()) return texts;
  const auto certificate = read_certificate(flags.certificate, texts.pem_cert_chain);
  if (!certificate.ok()) return certificate.status();
  const auto key = ReadPem(flags.key, texts.pem_private_key, PEM_read_bio_PrivateKey, EVP_PKEY_free,
                           "an unencrypted private key");
  if (!key.ok()) return key.status();
  if (X509_check_private_key(certificate->get(), key->get()) != 1)
    return UsageError(flags.key + " is not the key of the first certificate in " +
                      flags.certificate);
  return texts;
}

}  // namespace

void TlsFlags::AddTo(Command& command) {
  command.Text("--tls-cert", "FILE", certificate,
               "The gateway's certificate and its chain, in PEM");
  command.Text("--tls-key", "FILE", key, "The private key of that certificate");
  command.Text("--tls-ca", "FILE", authority,
               "gRPC peers must have a certificate from this authority");
  command.Flag("--tls", on, "With --to-grpc: use TLS, and trust the system's authorities");
}

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> TlsFlags::ForServer() const {
  if (!given()) return grpc::InsecureServerCredentials();
  if (certificate.empty() && key.empty())
    return UsageError("to serve TLS, give --tls-cert and --tls-key");
  const absl::StatusOr<grpc::SslCredentialsOptions> texts = ReadPemFiles(*this);
  if (!texts.ok()) return texts.status();
  grpc::SslServerCredentialsOptions options(
      authority.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                        : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = texts->pem_root_certs;
  options.pem_key_cert_pairs = {{texts->pem_private_key, texts->pem_cert_chain}};
  return grpc::SslServerCredentials(options);
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> TlsFlags::ForClient() const {
  if (!given()) return grpc::InsecureChannelCredentials();
  const absl::StatusOr<grpc::SslCredentialsOptions> texts = ReadPemFiles(*this);
  if (!texts.ok()) return texts.status();
  return grpc::SslCredentials(*texts);
}

}  // namespace flit::apps::gateway
