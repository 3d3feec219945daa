// How an object's attributes appear in its resource, and changing them.

#include <algorithm>

#include "absl/strings/str_join.h"
#include "bucket.h"

namespace mortise::gcs {
namespace {

using namespace cloud;
using namespace objects;

constexpr std::string_view kCustomTime = "custom-time";

// The members of a resource that a rewritten object keeps, by their names among
// the attributes.
constexpr std::pair<std::string_view, const char*> kMembers[] = {
    {"content-type", "contentType"},
    {"content-encoding", "contentEncoding"},
    {"content-language", "contentLanguage"},
    {"content-disposition", "contentDisposition"},
    {"cache-control", "cacheControl"},
    {kCustomTime, "customTime"},
    {kStorageClass, "storageClass"}};

// The members of a patch that turn the pairs `had` into `wanted`.
std::vector<std::string> PatchMembers(const Fields& had, const Fields& wanted) {
  std::vector<std::string> members;
  for (const auto& pair : wanted) {
    if (!std::ranges::count(had, pair)) members.push_back(JsonMembers({pair}));
  }
  for (const auto& pair : had) {
    if (!std::ranges::count(wanted, pair.first, &Fields::value_type::first))
      members.push_back(Cat(JsonString(pair.first), ":null"));
  }
  return members;
}

// The headers, under the names of their members in a resource.
Fields MembersFor(const Fields& headers) {
  Fields members;
  for (const auto& [name, member] : kMembers) {
    const std::string_view value = ValueOf(headers, name);
    if (!value.empty()) members.emplace_back(member, value);
  }
  return members;
}

}  // namespace

AttributeRules AttributeRulesOfGcs(Fields from_options) {
  // A download of the JSON API does not promise the metadata, and makes up some
  // properties.
  return {.time_format = TimeFormat::kRfc3339AndSeconds,
          .ignores_case = false,
          .native = {Cat(kCustomTime), Cat(kKmsKey), Cat(kStorageClass)},
          .from_options = std::move(from_options),
          .not_in_downloads = MORTISE_FILE_ALL_ATTRIBUTES};
}

StoredAttributes AttributesIn(const Json& resource) {
  StoredAttributes attributes{{},
                              resource["metadata"].fields(),
                              Md5FromBase64(resource["md5Hash"].text())};
  for (const auto& [name, member] : kMembers) {
    if (resource[member])
      attributes.headers.emplace_back(name, resource[member].text());
  }
  if (const std::string key = resource["kmsKeyName"].text(); !key.empty()) {
    attributes.headers.emplace_back(
        kKmsKey, key.substr(0, key.find("/cryptoKeyVersions/")));
  }
  return attributes;
}

std::string Resource(const Target& target, std::string_view checksum) {
  Fields members = MembersFor(target.attributes.headers);
  members.emplace_back("name", target.key);
  if (!checksum.empty()) members.emplace_back("crc32c", checksum);
  const Fields& custom = target.attributes.custom;
  return Cat(
      "{", JsonMembers(members),
      custom.empty() ? "" : Cat(R"(,"metadata":{)", JsonMembers(custom), "}"),
      "}");
}

absl::Status GcsBucket::Update(const Context& context, const ObjectInfo& object,
                               const Target& target) {
  const StoredAttributes& had = object.attributes;
  const StoredAttributes& wanted = target.attributes;
  // A patch cannot change the class or the key, nor turn the custom time back.
  for (const std::string& name : traits().attributes.native) {
    if (ValueOf(had.headers, name) != ValueOf(wanted.headers, name))
      return Copy(context, target.key, object, target).status();
  }
  std::vector<std::string> members =
      PatchMembers(MembersFor(had.headers), MembersFor(wanted.headers));
  if (const auto pairs = PatchMembers(had.custom, wanted.custom);
      !pairs.empty())
    members.push_back(Cat(R"("metadata":{)", absl::StrJoin(pairs, ","), "}"));
  Request request{"PATCH",
                  "",
                  PathOf(target.key),
                  {{"ifGenerationMatch", object.file.version}}};
  request.Add("content-type", "application/json");
  request.body.head = Cat("{", absl::StrJoin(members, ","), "}");
  return Start(std::move(request)).Wait(context);
}

}  // namespace mortise::gcs
