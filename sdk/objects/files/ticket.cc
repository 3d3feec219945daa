#include "files/ticket.h"

#include "absl/strings/numbers.h"

namespace mortise::objects {
namespace {

// A ticket is its fields as a query, then '#' and this digest of them. The
// digest shows damage and a ticket of another format. It is no signature, since
// a ticket gives no rights.
std::string SealOf(std::string_view fields) {
  return Cat(absl::Hex(
      std::hash<std::string>()(Cat("mortise object ticket 2\n", fields))));
}

}  // namespace

std::string Ticket::Encode() const {
  const std::string fields =
      EncodeFields({{"service", service},
                    {"bucket", bucket},
                    {"key", key},
                    {"size", Cat(object.file.size)},
                    {"modified", Cat(object.file.modified_ns)},
                    {"version", object.file.version},
                    {"checksum", object.checksum},
                    {"md5", object.attributes.md5},
                    {"headers", EncodeFields(object.attributes.headers)},
                    {"custom", EncodeFields(object.attributes.custom)}});
  return Cat(fields, "#", SealOf(fields));
}

std::optional<Ticket> Ticket::Decode(std::string_view text) {
  const size_t mark = text.rfind('#');
  if (mark == text.npos ||
      text.substr(mark + 1) != SealOf(text.substr(0, mark)))
    return std::nullopt;
  const Fields fields = DecodeFields(text.substr(0, mark));
  const auto field = [&](std::string_view name) {
    return std::string(ValueOf(fields, name));
  };
  FileInfo file{.size = ParseCount(field("size")).value_or(-1),
                .version = field("version")};
  if (file.size < 0 || !absl::SimpleAtoi(field("modified"), &file.modified_ns))
    return std::nullopt;
  StoredAttributes attributes{DecodeFields(field("headers")),
                              DecodeFields(field("custom")), field("md5")};
  return Ticket{field("service"),
                field("bucket"),
                field("key"),
                {std::move(file), std::move(attributes), field("checksum")}};
}

}  // namespace mortise::objects
