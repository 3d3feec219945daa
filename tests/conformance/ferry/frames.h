// The protocol of ferry://, a small networked store on which the outage cases
// are tested. Like SFTP, it has handles that belong to one connection.
//
// The server greets with one message, and then answers each request in order.
// A request's first word is its verb, and a reply's is a mortise_code.

#ifndef MORTISE_TESTS_CONFORMANCE_FERRY_FRAMES_H_
#define MORTISE_TESTS_CONFORMANCE_FERRY_FRAMES_H_

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace mortise::ferry {

using Message = std::vector<std::string>;
using Length = uint32_t;

inline std::string WithLength(std::string_view bytes) {
  const auto length = static_cast<Length>(bytes.size());
  return std::string(reinterpret_cast<const char*>(&length), sizeof length)
      .append(bytes);
}

inline Length LengthIn(std::string_view bytes) {
  Length length = 0;
  std::memcpy(&length, bytes.data(), sizeof length);
  return length;
}

inline std::string Frame(const Message& message) {
  std::string body;
  for (const std::string& word : message) body += WithLength(word);
  return WithLength(body);
}

// Takes a frame without its length. A word that is cut short comes as it is.
inline Message Parse(std::string_view body) {
  Message message;
  while (body.size() >= sizeof(Length)) {
    message.emplace_back(body.substr(sizeof(Length), LengthIn(body)));
    body.remove_prefix(sizeof(Length) + message.back().size());
  }
  return message;
}

}  // namespace mortise::ferry

#endif  // MORTISE_TESTS_CONFORMANCE_FERRY_FRAMES_H_
