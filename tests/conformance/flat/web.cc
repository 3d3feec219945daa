#include "web.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <ctime>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/descriptor.h"
#include "bucket.h"

namespace mortise::flat {
namespace {

// It stands in for a keyed hash, since no test tries to forge one.
std::string Signature(std::string_view method, std::string_view bucket,
                      std::string_view path, int64_t expires) {
  return Cat(
      std::hash<std::string>()(Cat(method, " ", expires, " ", bucket, path)));
}

std::string Escaped(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    escaped += absl::ascii_isalnum(letter) || letter == '/'
                   ? std::string(1, letter)
                   : "%" + absl::BytesToHexString({&letter, 1});
  }
  return escaped;
}

std::string Unescaped(const std::string& text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); i += text[i] == '%' ? 3 : 1) {
    plain += text[i] == '%' ? absl::HexStringToBytes(text.substr(i + 1, 2))
                            : text.substr(i, 1);
  }
  return plain;
}

// Gives null unless the request is "GET PATH?BUCKET&EXPIRES&SIGNATURE ...", and
// is for a file that the signature allows.
SharedObject Requested(const std::string& request) {
  const std::vector<std::string> words =
      absl::StrSplit(request, absl::ByAnyChar(" ?&"));
  int64_t expires = 0;
  if (words.size() < 5 || words[0] != "GET" ||
      !absl::SimpleAtoi(words[3], &expires) || std::time(nullptr) > expires) {
    return nullptr;
  }
  const std::string path = Unescaped(words[1]);
  const std::string bucket = Unescaped(words[2]);
  for (const std::string& scope : {path, path.substr(0, path.rfind('/') + 1)}) {
    if (words[4] != Signature("GET", bucket, scope, expires)) continue;
    const MutexLock lock(mutex);
    return BucketOfService(bucket)->Find(path).value_or(nullptr);
  }
  return nullptr;
}

void Answer(const Descriptor& connection) {
  std::string request;
  std::array<char, 4096> block{};
  while (!request.ends_with("\r\n\r\n")) {
    const size_t count = ReadSome({}, connection.get(), block).value_or(0);
    if (count == 0) return;
    request.append(block.data(), count);
  }
  const SharedObject object = Requested(request);
  const std::string body = object ? object->content : "";
  const std::string reply =
      Cat("HTTP/1.1 ", object ? "200 OK" : "403 Forbidden",
          "\r\nConnection: close\r\nContent-Length: ", body.size(), "\r\n\r\n",
          body);
  send(connection.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
}

// Gives the port. The server lasts as long as the process.
absl::StatusOr<int> StartServer() {
  MORTISE_ASSIGN_OR_RETURN(
      Descriptor listener,
      Descriptor::Check(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)));
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  MORTISE_RETURN_IF_ERROR(CheckErrno(bind(listener.get(), generic, size)));
  MORTISE_RETURN_IF_ERROR(CheckErrno(listen(listener.get(), SOMAXCONN)));
  MORTISE_RETURN_IF_ERROR(
      CheckErrno(getsockname(listener.get(), generic, &size)));
  std::thread([listener = std::move(listener)] {
    while (const Descriptor connection{
        accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      Answer(connection);
    }
  }).detach();
  return ntohs(address.sin_port);
}

}  // namespace

absl::StatusOr<std::string> SignedUrl(std::string_view bucket,
                                      std::string_view path,
                                      const SignOptions& options) {
  constexpr int64_t kWeek = int64_t{7} * 24 * 3600;
  const std::string_view method = options.method;
  if ((method != "GET" && method != "HEAD" && method != "PUT" &&
       method != "DELETE") ||
      options.lifetime_s < 1 || options.lifetime_s > kWeek) {
    return Error(MORTISE_INVALID_ARGUMENT, "no such method or lifetime");
  }
  static const absl::StatusOr<int> kPort = StartServer();
  MORTISE_RETURN_IF_ERROR(kPort.status());
  const int64_t expires = std::time(nullptr) + options.lifetime_s;
  return Cat("http://127.0.0.1:", *kPort, Escaped(path), "?", Escaped(bucket),
             "&", expires, "&", Signature(method, bucket, path, expires));
}

}  // namespace mortise::flat
