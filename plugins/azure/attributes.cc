// How Azure carries a blob's attributes in headers, and changing them.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "container.h"
#include "formats/xml.h"
#include "objects/tags.h"

namespace mortise::azure {
namespace {

using namespace cloud;
using namespace objects;

// The MD5 of the whole blob, in a request or in the reply to one for a range.
constexpr std::string_view kBlobMd5 = "x-ms-blob-content-md5";

// The service keeps the case of a name of metadata, and so must a copy or an
// append. A proxy that has changed the case has changed that of the prefix too.
std::string AsSpelt(const Reply& reply, const std::string& name) {
  for (const std::string& header : reply.spellings) {
    if (header.starts_with(kMetadata) && Lower(header) == Cat(kMetadata, name))
      return header.substr(kMetadata.size());
  }
  return name;
}

bool IsIdentifier(std::string_view name) {
  return !absl::ascii_isdigit(name.front()) &&
         std::ranges::all_of(name, [](char letter) {
           return absl::ascii_isalnum(letter) || letter == '_';
         });
}

// The body of a request that sets the tags in `query`.
std::string TagsDocument(std::string_view query) {
  pugi::xml_document document;
  pugi::xml_node set = document.append_child("Tags").append_child("TagSet");
  for (const auto& [name, value] : DecodeFields(query)) {
    pugi::xml_node tag = set.append_child("Tag");
    tag.append_child("Key").text() = name.c_str();
    tag.append_child("Value").text() = value.c_str();
  }
  return XmlText(document);
}

}  // namespace

AttributeRules AttributeRulesOfAzure(Fields from_options) {
  // A download does not give the tier.
  return {.time_format = TimeFormat::kRfc3339,
          .ascii_headers = true,
          .native = {Cat(kTier), Cat(kScope), Cat(kTags)},
          .from_options = std::move(from_options),
          .not_in_downloads = MORTISE_FILE_NATIVE};
}

bool MarksFolder(std::string_view name, std::string_view value) {
  return Lower(name) == kFolderMetadata && Lower(value) == "true";
}

void AddProperties(Request& request, const Target& target) {
  for (const std::string_view name : kProperties)
    request.Add(Cat("x-ms-blob-", name),
                ValueOf(target.attributes.headers, name));
  request.Add(kBlobMd5, Base64(target.attributes.md5));
}

void AddMetadata(Request& request, const Target& target) {
  for (const auto& [name, value] : target.attributes.custom)
    request.Add(Cat(kMetadata, name), value);
}

void AddScope(Request& request, const Target& target) {
  request.Add(kScope, ValueOf(target.attributes.headers, kScope));
}

void AddTierAndTags(Request& request, const Target& target) {
  for (const std::string_view name : {kTier, kTags})
    request.Add(name, ValueOf(target.attributes.headers, name));
}

void AddTarget(Request& request, const Target& target) {
  AddProperties(request, target);
  AddMetadata(request, target);
  AddScope(request, target);
  AddTierAndTags(request, target);
  AddCondition(request, target);
  request.publishes = true;
}

absl::StatusOr<ObjectInfo> Container::Describe(const Reply& reply) {
  MORTISE_ASSIGN_OR_RETURN(ObjectInfo info, HttpBucket::Describe(reply));
  info.attributes = AttributesOf(reply, kMetadata);
  for (auto& [name, value] : info.attributes.custom) {
    name = AsSpelt(reply, name);
    if (info.file.size == 0 && MarksFolder(name, value))
      info.file.kind = Kind::kDirectory;
  }
  Fields& kept = info.attributes.headers;
  for (const std::string_view name : {kScope, kBlobType, kTagCount}) {
    if (!reply[name].empty()) kept.emplace_back(name, reply[name]);
  }
  if (!reply[kTier].empty() && reply["x-ms-access-tier-inferred"] != "true")
    kept.emplace_back(kTier, reply[kTier]);
  const bool ranged = !reply["content-range"].empty();
  info.attributes.md5 = Md5FromBase64(reply[ranged ? kBlobMd5 : "content-md5"]);
  info.version_id = reply["x-ms-version-id"];
  return info;
}

absl::Status Container::FetchTags(const Context& context,
                                  const ObjectRef& object,
                                  StoredAttributes& attributes) {
  Request request = For("GET", object.key, {{"comp", "tags"}});
  AddVersionId(request, object);
  return ReplaceCountWithTags(context, *this, std::move(request),
                              {kTagCount, kTags, "Tags"}, attributes);
}

absl::StatusOr<Fields::value_type> Container::EncodeMetadata(
    const std::string& name, const std::string& value) const {
  if (!IsIdentifier(name)) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "has a name that Azure does not take: it may have letters, "
                 "digits and '_', and does not start with a digit");
  }
  if (value.empty() || !IsAscii(value) || HasControlCharacter(value) ||
      Trim(value) != value) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "has a value that Azure does not take: it must be printable "
                 "ASCII and not empty, with no space at either end");
  }
  return Fields::value_type(name, value);
}

// The service has a request for each kind of attribute. Those that take a
// condition go first, and each of them gives the blob a new version.
absl::Status Container::Update(const Context& context, const ObjectInfo& object,
                               const Target& target) {
  const Fields& had = object.attributes.headers;
  const Fields& wanted = target.attributes.headers;
  const auto changes = [&](std::string_view name) {
    return ValueOf(had, name) != ValueOf(wanted, name);
  };
  // A blob always has a tier and a scope, so it keeps one that is not named.
  if (changes(kScope) && !ValueOf(wanted, kScope).empty()) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "a blob gets its encryption scope only when it is written");
  }
  const auto setting = [&](const char* what) {
    return For("PUT", target.key, {{"comp", what}});
  };
  std::string version = object.file.version;
  const auto send_if_unchanged = [&](Request request) {
    AddCondition(request, {target.key, {}, version});
    return Start(std::move(request), VersionFromTag(version)).Wait(context);
  };
  if (!SamePairs(object.attributes.custom, target.attributes.custom)) {
    Request request = setting("metadata");
    AddMetadata(request, target);
    request.Add(kScope, ValueOf(had, kScope));
    MORTISE_RETURN_IF_ERROR(send_if_unchanged(std::move(request)));
  }
  if (!SameProperties(had, wanted)) {
    Request request = setting("properties");
    AddProperties(request, target);
    // Given no property at all, the service would clear none.
    if (ValueOf(wanted, "content-type").empty())
      request.Add("x-ms-blob-content-type", "application/octet-stream");
    MORTISE_RETURN_IF_ERROR(send_if_unchanged(std::move(request)));
  }
  if (changes(kTags) || changes(kTagCount)) {
    Request request = setting("tags");
    request.Add("content-type", "application/xml");
    request.body.head = TagsDocument(ValueOf(wanted, kTags));
    MORTISE_RETURN_IF_ERROR(Start(std::move(request)).Wait(context));
  }
  if (!changes(kTier) || ValueOf(wanted, kTier).empty())
    return absl::OkStatus();
  Request request = setting("tier");
  request.Add(kTier, ValueOf(wanted, kTier));
  return Start(std::move(request)).Wait(context);
}

}  // namespace mortise::azure
