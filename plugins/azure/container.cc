// Looking at blobs, listing and removing them.

#include "container.h"

#include <algorithm>

#include "client/batch.h"
#include "formats/xml.h"

namespace mortise::azure {
namespace {

using namespace cloud;
using namespace objects;

constexpr int64_t kLongestName = 1024;  // In characters.
constexpr int kLargestPage = 5000;

std::string NameIn(const pugi::xml_node entry) {
  const pugi::xml_node name = entry.child("Name");
  return name.attribute("Encoded").as_bool() ? Unescape(name.child_value())
                                             : name.child_value();
}

absl::Status ParsePage(const Reply& reply, Page& page) {
  pugi::xml_document document;
  MORTISE_ASSIGN_OR_RETURN(
      const pugi::xml_node root,
      ParseXml(reply.body, "EnumerationResults", document));
  // Each container is given as the marker of a directory.
  for (const pugi::xml_node container :
       root.child("Containers").children("Container")) {
    page.objects.push_back({NameIn(container) + "/", {}});
  }
  for (const pugi::xml_node blob : root.child("Blobs").children("Blob")) {
    const pugi::xml_node properties = blob.child("Properties");
    const auto size = ParseCount(properties.child_value("Content-Length"));
    if (!size || !blob.child("Name"))
      return Malformed("a blob has no name or no size");
    FileInfo info{Kind::kFile, *size,
                  ParseHttpTime(properties.child_value("Last-Modified")),
                  Unquote(properties.child_value("Etag"))};
    for (const pugi::xml_node pair : blob.child("Metadata")) {
      if (*size == 0 && MarksFolder(pair.name(), pair.child_value()))
        info.kind = Kind::kDirectory;
    }
    page.objects.push_back({NameIn(blob), std::move(info)});
  }
  for (const pugi::xml_node prefix :
       root.child("Blobs").children("BlobPrefix")) {
    page.prefixes.push_back(NameIn(prefix));
  }
  page.token = Trim(root.child_value("NextMarker"));
  return absl::OkStatus();
}

}  // namespace

Request Container::For(std::string_view method, std::string_view key,
                       Fields query) const {
  return {Cat(method), "",
          Cat("/", settings_.account.container, key.empty() ? "" : "/",
              Escape(key, "/")),
          std::move(query)};
}

absl::Status Container::CheckKey(std::string_view key) const {
  if (settings_.account.container.empty()) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "it names no container; write az://CONTAINER/NAME");
  }
  const auto starts_character = [](char byte) { return (byte & 0xC0) != 0x80; };
  if (std::count_if(key.begin(), key.end(), starts_character) > kLongestName) {
    return WithMessage(ErrorForErrno(ENAMETOOLONG),
                       Cat("a name has at most ", kLongestName, " characters"));
  }
  // The service would store such a name as another.
  if (!HasControlCharacter(key) && key.find('\\') == key.npos &&
      key.find("./") == key.npos && !key.ends_with('.')) {
    return absl::OkStatus();
  }
  return Error(MORTISE_INVALID_ARGUMENT,
               "a name has no control character or backslash, and no part "
               "that ends in '.'");
}

Request Container::ReadRequest(const ObjectRef& object) {
  Request request = For("GET", object.key);
  if (!object.version.empty())
    request.Add("if-match", Cat("\"", object.version, "\""));
  AddVersionId(request, object);
  return request;
}

Call Container::Stat(const ObjectRef& object, ObjectInfo& info) {
  Request request = For("HEAD", object.key);
  AddVersionId(request, object);
  return Start(std::move(request), DescribeInto(info));
}

Call Container::List(const ListQuery& query, Page& page) {
  // Many listings may run side by side, so only that of one level gets the
  // largest pages.
  const bool is_long = query.delimited && !query.token.empty();
  Fields fields = {{"comp", "list"},
                   {"maxresults", Cat(is_long ? kLargestPage : query.most)}};
  if (!query.prefix.empty()) fields.emplace_back("prefix", query.prefix);
  if (!query.token.empty()) fields.emplace_back("marker", query.token);
  if (!settings_.account.container.empty()) {
    fields.insert(fields.end(),
                  {{"restype", "container"}, {"include", "metadata"}});
    if (query.delimited) fields.emplace_back("delimiter", "/");
  }
  return Start(For("GET", "", std::move(fields)),
               [&page](Reply& reply) { return ParsePage(reply, page); });
}

Call Container::Remove(const ObjectRef& object) {
  Request request = For("DELETE", object.key);
  if (!object.version.empty())
    AddCondition(request, {object.key, {}, object.version});
  return Start(std::move(request));
}

Call Container::RemoveMany(std::span<const std::string> keys,
                           std::span<absl::Status> results) {
  const auto prepare = [this, keys = std::vector(keys.begin(), keys.end())](
                           const Context& context) -> absl::StatusOr<Request> {
    std::vector<Request> parts;
    for (const std::string& key : keys) {
      MORTISE_RETURN_IF_ERROR(
          Sign(context, parts.emplace_back(For("DELETE", key))));
    }
    Request batch =
        For("POST", "", {{"restype", "container"}, {"comp", "batch"}});
    SetBatch(batch, parts);
    MORTISE_RETURN_IF_ERROR(Authorize(context, batch));
    return batch;
  };
  return client().Start(
      prepare, [this, results](const Request& request, Reply& reply) {
        absl::Status status = Verdict(request, reply);
        if (status.ok()) status = JudgeBatch(reply, ErrorFor, results);
        // A batch needs rights on the container that removing a blob does
        // not. This code has the blobs removed one by one.
        return reply.status == 403 || absl::IsPermissionDenied(status)
                   ? WithCode(status, MORTISE_UNIMPLEMENTED)
                   : status;
      });
}

}  // namespace mortise::azure
