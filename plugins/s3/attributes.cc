// How S3 carries an object's attributes in headers.

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "bucket.h"
#include "objects/tags.h"

namespace mortise::s3 {
namespace {

using namespace cloud;
using namespace objects;

// What a rewritten object would lose unless it were asked for again.
constexpr std::string_view kNativeHeaders[] = {
    kExpires,      kEncryption,
    kKmsKey,       "x-amz-server-side-encryption-bucket-key-enabled",
    kStorageClass, kTags,
    kRedirect};

bool IsStorageHeader(std::string_view name) {
  return name == kStorageClass || name.starts_with(kEncryption);
}

// The MD5 that an object's ETag is, or "". That of an object that went up in
// parts has another form. That of one in a directory bucket, or encrypted with
// a key of KMS or of the customer, looks like an MD5 and is not.
std::string Md5InTag(const Reply& reply) {
  const bool plain =
      (reply[kEncryption].empty() || reply[kEncryption] == "AES256") &&
      reply[kCustomerAlgorithm].empty() &&
      !reply[kStorageClass].starts_with("EXPRESS");
  const std::string bytes = FromHex(Lower(Unquote(reply["etag"])));
  return plain && bytes.size() == kMd5Size ? bytes : "";
}

std::string EncodeWord(std::string_view text) {
  return Cat("=?UTF-8?B?", Base64(text), "?=");
}

// Decodes "=?UTF-8?B?...?=" or "=?UTF-8?Q?...?=", of RFC 2047.
std::optional<std::string> DecodeWord(std::string_view word) {
  const auto parts = Split(word, '?');
  if (parts.size() != 5 || parts[0] != "=" || Lower(parts[1]) != "utf-8" ||
      parts[4] != "=") {
    return {};
  }
  const std::string text(parts[3]);
  if (Lower(parts[2]) == "q") {
    return Unescape(
        absl::StrReplaceAll(text, {{"%", "%25"}, {"=", "%"}, {"_", " "}}));
  }
  std::string bytes;
  if (Lower(parts[2]) != "b" || !absl::Base64Unescape(text, &bytes)) return {};
  return bytes;
}

}  // namespace

AttributeRules AttributeRulesOfS3(Fields from_options) {
  return {.time_format = TimeFormat::kSeconds,
          .most_metadata_bytes = 2 * kKiB,
          .native = {std::begin(kNativeHeaders), std::end(kNativeHeaders)},
          .from_options = std::move(from_options)};
}

absl::StatusOr<ObjectInfo> S3Bucket::Describe(const Reply& reply) {
  MORTISE_ASSIGN_OR_RETURN(ObjectInfo info, HttpBucket::Describe(reply));
  info.attributes = AttributesOf(reply, kMetadata);
  StoredAttributes& stored = info.attributes;
  for (const auto& [name, value] : reply.headers) {
    if (std::ranges::count(kNativeHeaders, name) || name == kTagCount ||
        name == kCustomerAlgorithm) {
      stored.headers.emplace_back(name, value);
    }
  }
  stored.md5 = Md5InTag(reply);
  if (stored.md5.empty())
    stored.md5 = Md5FromBase64(ValueOf(stored.custom, kMd5Pair));
  // The version "null" is replaced by the next write, so it names no content.
  if (reply["x-amz-version-id"] != "null")
    info.version_id = reply["x-amz-version-id"];
  return info;
}

absl::Status S3Bucket::FetchTags(const Context& context,
                                 const ObjectRef& object,
                                 StoredAttributes& attributes) {
  Request request = For("GET", object.key, {{"tagging", ""}});
  AddVersionId(request, object);
  return ReplaceCountWithTags(context, *this, std::move(request),
                              {kTagCount, kTags, "Tagging"}, attributes);
}

// A value that a header cannot carry as it is goes as a word of RFC 2047, which
// is how S3 itself gives such a value back.
absl::StatusOr<Fields::value_type> S3Bucket::EncodeMetadata(
    const std::string& name, const std::string& value) const {
  if (!IsHeaderName(name)) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "has a name that a header of HTTP could not have");
  }
  if (HasControlCharacter(value)) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "has a line break or another control character");
  }
  const bool plain =
      IsAscii(value) && Trim(value) == value && DecodeMetadata(value) == value;
  return Fields::value_type(Lower(name), plain ? value : EncodeWord(value));
}

std::string S3Bucket::DecodeMetadata(const std::string& value) const {
  std::string decoded;
  for (const std::string_view word : Split(value, ' ')) {
    const auto text = DecodeWord(word);
    if (!text) return value;
    decoded += *text;
  }
  return decoded;
}

// The class and the encryption. A customer's key replaces any other encryption.
void S3Bucket::AddStorage(Request& request,
                          const StoredAttributes& attributes) const {
  for (const auto& [name, value] : attributes.headers) {
    const bool replaced =
        name.starts_with(kEncryption) && !settings_.customer_key.empty();
    if (IsStorageHeader(name) && !replaced) request.Add(name, value);
  }
  AddCustomerKey(request);
}

absl::Status S3Bucket::AddAttributes(const Context& context, Request& request,
                                     StoredAttributes attributes,
                                     std::string_view tagged_key) {
  MORTISE_RETURN_IF_ERROR(FetchTags(context, {Cat(tagged_key)}, attributes));
  AddStorage(request, attributes);
  for (const auto& [name, value] : attributes.headers) {
    if (!IsStorageHeader(name)) request.Add(name, value);
  }
  // The new object's ETag may not be its MD5.
  if (!attributes.md5.empty() && ValueOf(attributes.custom, kMd5Pair).empty())
    attributes.custom.emplace_back(kMd5Pair, Base64(attributes.md5));
  for (const auto& [name, value] : attributes.custom) {
    // A server with real directories drops a header that has no value.
    const bool at_risk = value.empty() && layout() != Layout::kFlat;
    request.headers.emplace_back(Cat(kMetadata, name),
                                 at_risk ? EncodeWord(value) : value);
  }
  return absl::OkStatus();
}

}  // namespace mortise::s3
