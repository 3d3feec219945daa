#include "formats/digest.h"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <sys/random.h>

#include <stdexcept>

#include "absl/strings/escaping.h"
#include "mortise/objects/http_client.h"

namespace mortise::cloud {

using namespace objects;

namespace {

template <typename T, typename Free>
std::unique_ptr<T, Free> Owned(T* pointer, Free free) {
  return {pointer, free};
}

unsigned char* Raw(std::string& bytes) {
  return reinterpret_cast<unsigned char*>(bytes.data());
}
const unsigned char* Raw(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

// The thread's queue of errors is shared with the host, so it is left empty.
absl::Status OpenSslError(mortise_code code, std::string_view what) {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return Error(code, what, ": ", reason ? reason : "OpenSSL gave no reason");
}

auto Reading(std::string_view bytes) {
  return Owned(BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size())),
               BIO_free);
}

std::string Written(absl::FunctionRef<void(BIO*)> write) {
  const auto out = Owned(BIO_new(BIO_s_mem()), BIO_free);
  write(out.get());
  std::string bytes(BIO_ctrl_pending(out.get()), '\0');
  BIO_read(out.get(), bytes.data(), static_cast<int>(bytes.size()));
  return bytes;
}

// Returns null on failure. The password is passed even if it is empty, or else
// OpenSSL would prompt on the terminal for that of an encrypted key.
EVP_PKEY* ReadPemKey(std::string_view text, const std::string& password) {
  return PEM_read_bio_PrivateKey(Reading(text).get(), nullptr, nullptr,
                                 const_cast<char*>(password.c_str()));
}

class Md5 final : public Checksum {
 public:
  Md5() {
    const LibraryPass pass;
    if (EVP_DigestInit(state_.get(), EVP_md5())) return;
    ERR_clear_error();
    throw std::runtime_error("OpenSSL has no MD5");
  }

  ~Md5() override {
    const LibraryPass pass;
    state_.reset();
  }

  void Add(std::string_view bytes) override {
    const LibraryPass pass;
    EVP_DigestUpdate(state_.get(), bytes.data(), bytes.size());
  }

  std::string Finish() override {
    const LibraryPass pass;
    std::string hash(kMd5Size, '\0');
    EVP_DigestFinal(state_.get(), Raw(hash), nullptr);
    return Base64(hash);
  }

 private:
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> state_{EVP_MD_CTX_new(),
                                                            EVP_MD_CTX_free};
};

}  // namespace

std::unique_ptr<Checksum> NewMd5() { return std::make_unique<Md5>(); }

std::string Md5FromBase64(std::string_view text) {
  std::string bytes;
  return absl::Base64Unescape(Cat(text), &bytes) && bytes.size() == kMd5Size
             ? bytes
             : "";
}

std::string Sha256(std::string_view bytes) {
  const LibraryPass pass;
  std::string hash(32, '\0');
  if (!EVP_Digest(bytes.data(), bytes.size(), Raw(hash), nullptr, EVP_sha256(),
                  nullptr)) {
    throw std::runtime_error("OpenSSL has no SHA-256");
  }
  return hash;
}

std::string HmacSha256(std::string_view key, std::string_view bytes) {
  const LibraryPass pass;
  std::string code(32, '\0');
  if (!HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), Raw(bytes),
            bytes.size(), Raw(code), nullptr)) {
    throw std::runtime_error("OpenSSL has no HMAC");
  }
  return code;
}

absl::StatusOr<std::string> Digest(const char* algorithm, const Body& body) {
  const LibraryPass pass;
  const auto state = Owned(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (!EVP_DigestInit(state.get(), EVP_get_digestbyname(algorithm))) {
    return OpenSslError(MORTISE_FAILED_PRECONDITION, algorithm);
  }
  MORTISE_RETURN_IF_ERROR(body.ForEachPiece([&](std::string_view piece) {
    EVP_DigestUpdate(state.get(), piece.data(), piece.size());
    return absl::OkStatus();
  }));
  std::string hash(EVP_MD_CTX_get_size(state.get()), '\0');
  EVP_DigestFinal(state.get(), Raw(hash), nullptr);
  return hash;
}

absl::StatusOr<std::string> SignRsaSha256(std::string_view key,
                                          std::string_view bytes) {
  const LibraryPass pass;
  const auto parsed = Owned(ReadPemKey(key, ""), EVP_PKEY_free);
  if (!parsed || !EVP_PKEY_is_a(parsed.get(), "RSA")) {
    return OpenSslError(MORTISE_INVALID_ARGUMENT,
                        "the private key is not an RSA key in PEM");
  }
  const auto state = Owned(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::string signature(EVP_PKEY_get_size(parsed.get()), '\0');
  size_t size = signature.size();
  if (!EVP_DigestSignInit(state.get(), nullptr, EVP_sha256(), nullptr,
                          parsed.get()) ||
      !EVP_DigestSign(state.get(), Raw(signature), &size, Raw(bytes),
                      bytes.size())) {
    return OpenSslError(MORTISE_INVALID_ARGUMENT,
                        "the private key cannot sign");
  }
  return signature;
}

absl::StatusOr<std::string> SignJwt(std::string_view key,
                                    std::string_view header,
                                    std::string_view claims, int64_t seconds) {
  const int64_t now = NowNs() / 1'000'000'000;
  const std::string text =
      Cat(absl::WebSafeBase64Escape(
              Cat(R"({"alg":"RS256","typ":"JWT",)", header, "}")),
          ".",
          absl::WebSafeBase64Escape(Cat("{", claims, R"(,"iat":)", now,
                                        R"(,"exp":)", now + seconds, "}")));
  MORTISE_ASSIGN_OR_RETURN(const std::string signature,
                           SignRsaSha256(key, text));
  return Cat(text, ".", absl::WebSafeBase64Escape(signature));
}

absl::StatusOr<CertifiedKey> ParseCertifiedKey(std::string_view bytes,
                                               const std::string& password) {
  const LibraryPass pass;
  EVP_PKEY* key = nullptr;
  STACK_OF(X509)* chain = sk_X509_new_null();
  if (bytes.find("-----BEGIN") != bytes.npos) {
    key = ReadPemKey(bytes, password);
    const auto text = Reading(bytes);
    while (X509* each = PEM_read_bio_X509(text.get(), nullptr, nullptr,
                                          const_cast<char*>(""))) {
      sk_X509_push(chain, each);
    }
  } else if (const auto archive = Owned(
                 d2i_PKCS12_bio(Reading(bytes).get(), nullptr), PKCS12_free)) {
    X509* own = nullptr;
    if (PKCS12_parse(archive.get(), password.c_str(), &key, &own, &chain) &&
        own)
      sk_X509_unshift(chain, own);
  }
  const auto owned_key = Owned(key, EVP_PKEY_free);
  const auto owned_chain = Owned(
      chain, [](STACK_OF(X509) * all) { sk_X509_pop_free(all, X509_free); });
  if (!key) {
    return OpenSslError(MORTISE_INVALID_ARGUMENT,
                        "it has no private key in PEM or PKCS #12, or the "
                        "password is wrong");
  }
  CertifiedKey found{Written([&](BIO* out) {
                       PEM_write_bio_PrivateKey(out, key, nullptr, nullptr, 0,
                                                nullptr, nullptr);
                     }),
                     {}};
  bool certified = false;
  for (int i = 0; i < sk_X509_num(chain); ++i) {
    X509* each = sk_X509_value(chain, i);
    const bool own = !certified && X509_check_private_key(each, key);
    found.chain.insert(own ? found.chain.begin() : found.chain.end(),
                       Written([&](BIO* out) { i2d_X509_bio(out, each); }));
    certified |= own;
  }
  ERR_clear_error();
  if (certified) return found;
  return Error(MORTISE_INVALID_ARGUMENT,
               "it has no certificate for its private key");
}

std::string NewToken() {
  char bytes[16];
  if (getentropy(bytes, sizeof bytes) != 0) {
    throw std::runtime_error("the system gives no random bytes");
  }
  return Hex({bytes, sizeof bytes});
}

}  // namespace mortise::cloud
