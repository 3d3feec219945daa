#include "attributes.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "base/capabilities.h"

namespace mortise::http {
namespace {

using namespace objects;
using Pairs = FileAttributes::Pairs;

struct Algorithm {
  std::string_view in_headers;
  std::string_view name;  // In FileAttributes::checksums.
  size_t size;            // Of a digest, in bytes.
};
constexpr Algorithm kAlgorithms[] = {
    {"md5", "md5", 16}, {"sha-256", "sha256", 32}, {"crc32c", "crc32c", 4}};

void AddHex(std::string_view algorithm, std::string_view hex,
            Pairs& checksums) {
  for (const Algorithm& known : kAlgorithms) {
    if (algorithm == known.in_headers && hex.size() == 2 * known.size &&
        std::ranges::all_of(hex, absl::ascii_isxdigit)) {
      checksums.emplace(known.name, Lower(hex));
    }
  }
}

void AddBase64(std::string_view algorithm, std::string_view text,
               Pairs& checksums) {
  std::string digest;
  if (absl::Base64Unescape(Cat(text), &digest))
    AddHex(algorithm, Hex(digest), checksums);
}

// Takes a list such as "md5=BASE64, sha-256=:BASE64:". The colons are those of
// RFC 9530.
void AddList(std::string_view list, Pairs& checksums) {
  for (const std::string_view item : Split(list, ',')) {
    const size_t equals = item.find('=');
    if (equals == item.npos) continue;
    std::string_view text = Trim(item.substr(equals + 1));
    if (text.starts_with(':')) text = text.substr(1, text.find(':', 1) - 1);
    AddBase64(Lower(Trim(item.substr(0, equals))), text, checksums);
  }
}

Pairs ChecksumsOf(const Reply& reply) {
  Pairs checksums;
  // Google Cloud Storage may inflate an object on its way out, and still gives
  // the hashes of what it stores.
  if (reply["x-goog-stored-content-encoding"] == "gzip" &&
      reply["content-encoding"] != "gzip") {
    return checksums;
  }
  // Content-Digest and Content-MD5 are of the body, which may be only a range.
  const bool is_whole = reply.status == 200 && reply["content-range"].empty() &&
                        BodyLengthOf(reply) >= 0;
  for (const auto& [name, value] : reply.headers) {
    if (name == "repr-digest" || name == "digest" || name == "x-goog-hash" ||
        (is_whole && name == "content-digest")) {
      AddList(value, checksums);
    } else if (name == "x-ms-blob-content-md5" ||
               (is_whole && name == "content-md5")) {
      AddBase64("md5", value, checksums);
    } else if (name == "x-checksum-md5") {
      AddHex("md5", value, checksums);
    } else if (name == "x-checksum-sha256") {
      AddHex("sha-256", value, checksums);
    }
  }
  return checksums;
}

}  // namespace

FileAttributes AttributesOf(const Reply& reply) {
  FileAttributes attributes;
  Pairs& properties = attributes.properties.emplace();
  for (const auto& [name, value] : reply.headers) {
    if (value.empty() || std::ranges::count(kPropertyNames, name) == 0)
      continue;
    // A header that is a list may come on several lines.
    const bool is_list =
        name != "content-type" && name != "content-disposition";
    const auto [property, is_first] = properties.emplace(name, value);
    if (!is_first && is_list) property->second += ", " + value;
  }
  if (const int64_t modified = ParseHttpTime(reply["last-modified"]))
    attributes.modified_ns = modified;
  if (Pairs checksums = ChecksumsOf(reply); !checksums.empty())
    attributes.checksums = std::move(checksums);
  return attributes;
}

}  // namespace mortise::http
