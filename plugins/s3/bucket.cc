// Looking at objects, listing and removing them.

#include "bucket.h"

#include <algorithm>
#include <map>

#include "errors.h"

namespace mortise::s3 {
namespace {

using namespace cloud;
using namespace objects;

constexpr size_t kLongestKey = 1024;

absl::Status ParsePage(const Reply& reply, Page& page) {
  pugi::xml_document document;
  MORTISE_ASSIGN_OR_RETURN(const pugi::xml_node root,
                           ParseXml(reply.body, "ListBucketResult", document));
  const bool encoded =
      root.child_value("EncodingType") == std::string_view("url");
  const auto decode = [&](std::string key) {
    if (!encoded) return key;
    std::replace(key.begin(), key.end(), '+', ' ');
    return Unescape(key);
  };
  for (const pugi::xml_node object : root.children("Contents")) {
    const auto size = ParseCount(object.child_value("Size"));
    if (!size || !object.child("Key"))
      return Malformed("an object has no key or no size");
    page.objects.push_back(
        {decode(object.child_value("Key")),
         {Kind::kFile, *size, ParseIsoTime(object.child_value("LastModified")),
          Unquote(object.child_value("ETag"))}});
  }
  for (const pugi::xml_node prefix : root.children("CommonPrefixes")) {
    page.prefixes.push_back(decode(prefix.child_value("Prefix")));
  }
  if (!root.child("IsTruncated").text().as_bool()) return absl::OkStatus();
  page.token = root.child_value("NextContinuationToken");
  return page.token.empty()
             ? Malformed("a listing is cut short, and has no token")
             : absl::OkStatus();
}

// Gives each key that has a '/' after its first `level` bytes as a prefix, as a
// delimiter would have.
void FoldBelow(size_t level, Page& page) {
  for (Entry& object : std::exchange(page.objects, {})) {
    const size_t slash = object.name.find('/', level);
    if (slash == std::string::npos) {
      page.objects.push_back(std::move(object));
    } else {
      page.prefixes.push_back(object.name.substr(0, slash + 1));
    }
  }
}

}  // namespace

Request S3Bucket::For(std::string_view method, std::string_view key,
                      Fields query) {
  return {Cat(method), "", key.empty() ? "" : "/" + Escape(key, "/"),
          std::move(query)};
}

void S3Bucket::AddCustomerKey(Request& request, std::string_view prefix) const {
  for (const auto& [name, value] : settings_.customer_key) {
    request.Add(Cat(prefix, name), value);
  }
}

absl::Status S3Bucket::CheckKey(std::string_view key) const {
  if (settings_.bucket.empty()) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "it names no bucket; write s3://BUCKET/KEY");
  }
  if (key.size() <= kLongestKey) return absl::OkStatus();
  return WithMessage(ErrorForErrno(ENAMETOOLONG),
                     Cat("a key has at most ", kLongestKey, " bytes"));
}

Request S3Bucket::ReadRequest(const ObjectRef& object) {
  Request request = For("GET", object.key);
  if (!object.version.empty())
    request.Add("if-match", Cat("\"", object.version, "\""));
  AddVersionId(request, object);
  request.Add("accept-encoding", "identity");
  AddCustomerKey(request);
  return request;
}

Call S3Bucket::Stat(const ObjectRef& object, ObjectInfo& info) {
  Request request = ReadRequest(object);
  request.method = "HEAD";
  if (settings_.customer_key.empty())
    return Start(std::move(request), DescribeInto(info));
  // The key is refused for an object that was stored without one. Such an
  // object is asked about again, so that a copy or a rename can encrypt it.
  Request plain = For("HEAD", object.key);
  AddVersionId(plain, object);
  const auto without_key = std::make_shared<bool>(false);
  return client().Start(
      [=, this](const Context& context) -> absl::StatusOr<Request> {
        Request attempt = *without_key ? plain : request;
        MORTISE_RETURN_IF_ERROR(Authorize(context, attempt));
        return attempt;
      },
      [=, this, &info](const Request& sent, Reply& reply) {
        *without_key = !*without_key && reply.status == 400;
        if (*without_key) return Again(ErrorFor(reply));
        MORTISE_RETURN_IF_ERROR(Verdict(sent, reply));
        return DescribeInto(info)(reply);
      });
}

Call S3Bucket::List(const ListQuery& query, Page& page) {
  if (settings_.bucket.empty()) return ListBuckets(query, page);
  Fields fields = {{"list-type", "2"},
                   {"encoding-type", "url"},
                   {"max-keys", Cat(query.most)},
                   {"prefix", query.prefix}};
  // A tree lists emptied directories as prefixes, and has no keys for them. So
  // does MinIO, in a bucket that keeps versions. Whether a directory has
  // anything is therefore asked of those with no delimiter.
  const bool folds = query.delimited && query.most <= 2 &&
                     (layout_ != Layout::kFlat || is_minio_);
  if (query.delimited && !folds) fields.emplace_back("delimiter", "/");
  if (!query.token.empty())
    fields.emplace_back("continuation-token", query.token);
  return Start(For("GET", "", std::move(fields)),
               [&page, folds, level = query.prefix.size()](Reply& reply) {
                 MORTISE_RETURN_IF_ERROR(ParsePage(reply, page));
                 if (folds) FoldBelow(level, page);
                 return absl::OkStatus();
               });
}

// Each bucket is given as the marker of a directory.
Call S3Bucket::ListBuckets(const ListQuery& query, Page& page) {
  Fields fields = {{"max-buckets", "10000"}};
  if (!query.token.empty())
    fields.emplace_back("continuation-token", query.token);
  return Start(For("GET", "", std::move(fields)),
               [&page, start = query.prefix](Reply& reply) {
                 pugi::xml_document document;
                 MORTISE_ASSIGN_OR_RETURN(
                     const pugi::xml_node root,
                     ParseXml(reply.body, "ListAllMyBucketsResult", document));
                 for (const pugi::xml_node bucket :
                      root.child("Buckets").children("Bucket")) {
                   const std::string name =
                       Cat(bucket.child_value("Name"), "/");
                   if (name.starts_with(start))
                     page.objects.push_back({name, {}});
                 }
                 page.token = root.child_value("ContinuationToken");
                 return absl::OkStatus();
               });
}

absl::Status S3Bucket::CheckVersion(const Context& context,
                                    std::string_view key,
                                    std::string_view version) {
  const auto found = StatObject(context, *this, key);
  if (!found.ok() && !absl::IsNotFound(found.status())) return found.status();
  return found.ok() && found->file.version == version ? absl::OkStatus()
                                                      : VersionChanged();
}

Call S3Bucket::Remove(const ObjectRef& object) {
  if (object.version.empty()) return Start(For("DELETE", object.key));
  // MinIO ignores the condition, so the version is looked at too. A store that
  // refuses it is asked again without.
  const auto conditional = std::make_shared<bool>(true);
  return client().Start(
      [=, this, key = object.key, version = object.version](
          const Context& context) -> absl::StatusOr<Request> {
        // To one who may not list, an object that has gone is denied.
        const absl::Status checked = CheckVersion(context, key, version);
        if (!IsForbidden(checked)) MORTISE_RETURN_IF_ERROR(checked);
        Request request = For("DELETE", key);
        if (*conditional) AddCondition(request, {key, {}, version});
        MORTISE_RETURN_IF_ERROR(Authorize(context, request));
        return request;
      },
      [=, this](const Request& request, Reply& reply) {
        const absl::Status status = Verdict(request, reply);
        return absl::IsUnimplemented(status) &&
                       std::exchange(*conditional, false)
                   ? Again(status)
                   : status;
      });
}

Call S3Bucket::RemoveMany(std::span<const std::string> keys,
                          std::span<absl::Status> results) {
  pugi::xml_document document;
  pugi::xml_node list = document.append_child("Delete");
  list.append_child("Quiet").text() = true;
  std::multimap<std::string, size_t> places;
  for (const std::string& key : keys) {
    list.append_child("Object").append_child("Key").text() = key.c_str();
    places.emplace(key, places.size());
  }
  Request request = For("POST", "", {{"delete", ""}});
  request.slow = true;
  request.body.head = XmlText(document);
  const absl::Status status = AddMd5(request);
  if (!status.ok()) return Call(status);
  return Start(
      std::move(request), [places, results](Reply& reply) -> absl::Status {
        pugi::xml_document answer;
        const auto root = ParseXml(reply.body, "DeleteResult", answer);
        if (answer.child("Error")) return ErrorFor(reply);
        MORTISE_RETURN_IF_ERROR(root.status());
        for (const pugi::xml_node error : root->children("Error")) {
          const auto [first, end] =
              places.equal_range(error.child_value("Key"));
          if (first == end)
            return Malformed("it names a key that was not sent");
          for (auto place = first; place != end; ++place) {
            results[place->second] = ErrorFor(reply, error.child_value("Code"),
                                              error.child_value("Message"));
          }
        }
        return absl::OkStatus();
      });
}

}  // namespace mortise::s3
