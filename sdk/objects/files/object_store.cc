#include "files/object_store.h"

#include "files/attributes.h"
#include "files/listing.h"
#include "files/publish.h"
#include "files/reading_attributes.h"
#include "files/removal.h"
#include "files/writer.h"

namespace mortise::objects {
namespace {

absl::Status IsADirectory() {
  return ErrorForReason(MORTISE_REASON_IS_A_DIRECTORY);
}
absl::Status NotADirectory() {
  return ErrorForReason(MORTISE_REASON_NOT_A_DIRECTORY);
}
absl::Status Missing() {
  return Error(MORTISE_NOT_FOUND, "no such object or directory");
}

// A policy that grants a prefix denies the key of the same name, and S3 denies
// a missing key to one who may not list.
bool MayBeDirectory(const absl::Status& as_object) {
  return absl::IsNotFound(as_object) || absl::IsPermissionDenied(as_object) ||
         absl::IsInvalidArgument(as_object);
}

// The key that a path stands for, with its final '/' if it has one. Gives
// INVALID_ARGUMENT if no object of the bucket could have that name.
absl::StatusOr<std::string_view> KeyOf(const Bucket& bucket,
                                       std::string_view path) {
  if (!path.starts_with('/')) {
    return Error(MORTISE_INVALID_ARGUMENT, "a path starts with '/'");
  }
  path.remove_prefix(1);
  if (path.empty()) return path;
  if (!IsUtf8(path) || path.find('\0') != path.npos) {
    return Error(MORTISE_INVALID_ARGUMENT, "a name is UTF-8, with no NUL");
  }
  MORTISE_RETURN_IF_ERROR(bucket.CheckKey(path));
  return path;
}

}  // namespace

absl::StatusOr<std::unique_ptr<FileSystem>> ObjectStore::Create(
    std::shared_ptr<Bucket> bucket) {
  MORTISE_ASSIGN_OR_RETURN(const uint64_t capabilities,
                           CapabilitiesOf(*bucket));
  return std::unique_ptr<FileSystem>(
      new ObjectStore(std::move(bucket), capabilities));
}

absl::StatusOr<ObjectStore::Name> ObjectStore::Parse(
    const Context& context, std::string_view path) const {
  MORTISE_RETURN_IF_ERROR(context.Check());
  MORTISE_ASSIGN_OR_RETURN(path, KeyOf(*bucket_, path));
  if (path.empty()) return Name{"", "", true};
  if (!path.ends_with('/')) return Name{Cat(path), Cat(path, "/"), false};
  return Name{Cat(path.substr(0, path.size() - 1)), Cat(path), true};
}

absl::StatusOr<std::string> ObjectStore::KeyToWrite(
    const Context& context, std::string_view path) const {
  MORTISE_ASSIGN_OR_RETURN(const Name name, Parse(context, path));
  if (name.is_directory) return IsADirectory();
  if (IsFolderMarker(name.key)) {
    return Error(MORTISE_INVALID_ARGUMENT, "a name that ends in ",
                 kFolderSuffix, " is the mark of a directory");
  }
  return name.key;
}

// The objects, other than "dir/", that stand for the directory.
absl::StatusOr<std::vector<std::string>> ObjectStore::SiblingMarkers(
    const Context& context, const Name& name) {
  std::vector<std::string> markers;
  if (name.key.empty() || name.key.ends_with('/')) return markers;
  std::vector<std::string> keys = {Cat(name.key, kFolderSuffix)};
  if (!bucket_->traits().directory_metadata.empty()) keys.push_back(name.key);
  for (const std::string& key : keys) {
    if (!bucket_->CheckKey(key).ok()) continue;
    const auto found = StatObject(context, *bucket_, key);
    if (!found.ok() && !MayBeDirectory(found.status())) return found.status();
    if (found.ok() && (key == name.key ? found->file.kind == Kind::kDirectory
                                       : found->file.size == 0)) {
      markers.push_back(key);
    }
  }
  return markers;
}

// OK if it is a directory. If not, the best account of why it is nothing.
absl::Status ObjectStore::FindDirectory(const Context& context,
                                        const Name& name,
                                        const absl::Status& as_object) {
  if (!bucket_->CheckKey(name.prefix).ok() && !name.prefix.empty())
    return as_object;
  const auto page = FirstKeys(context, *bucket_, name.prefix, 1);
  const bool unlisted = absl::IsPermissionDenied(page.status()) ||
                        absl::IsUnauthenticated(page.status());
  // A public bucket may well be closed to listing.
  if (unlisted && DetailOf(page.status(), "http_status") &&
      absl::IsNotFound(as_object) && !name.is_directory) {
    return as_object;
  }
  // The reply to a HEAD has no body to name the cause, and this one has.
  MORTISE_RETURN_IF_ERROR(page.status());
  if (name.prefix.empty() || !page->objects.empty() ||
      !page->prefixes.empty()) {
    return absl::OkStatus();
  }
  MORTISE_ASSIGN_OR_RETURN(const auto markers, SiblingMarkers(context, name));
  if (!markers.empty()) return absl::OkStatus();
  return absl::IsNotFound(as_object) ? Missing() : as_object;
}

absl::StatusOr<ObjectStore::Found> ObjectStore::Find(const Context& context,
                                                     const Name& name) {
  const Found directory{{{Kind::kDirectory}}};
  const auto object =
      name.is_directory ? Missing() : StatObject(context, *bucket_, name.key);
  if (object.ok() && object->file.kind == Kind::kDirectory)
    return Found{{directory.file, object->attributes}};
  if (object.ok()) return Found{*object};
  if (!MayBeDirectory(object.status())) return object.status();
  const absl::Status as_directory =
      FindDirectory(context, name, object.status());
  if (as_directory.ok()) return directory;
  if (as_directory != object.status() || !IsForbidden(as_directory))
    return as_directory;
  // One who may list but not read finds the object in a listing.
  const auto page = FirstKeys(context, *bucket_, name.key, 1);
  if (!page.ok()) return object.status();
  if (page->objects.empty() || page->objects[0].name != name.key)
    return Missing();
  return Found{{page->objects[0].info}, true};
}

absl::StatusOr<ObjectStore::Found> ObjectStore::FindFile(const Context& context,
                                                         const Name& name) {
  auto found = Find(context, name);
  if (found.ok() && found->file.kind != Kind::kFile) return IsADirectory();
  return found;
}

absl::StatusOr<FileInfo> ObjectStore::Stat(const Context& context,
                                           std::string_view path,
                                           uint64_t flags) {
  MORTISE_ASSIGN_OR_RETURN(const Name name, Parse(context, path));
  const uint64_t wanted = flags & MORTISE_FILE_ALL_ATTRIBUTES;
  for (int races = 0;; ++races) {
    MORTISE_ASSIGN_OR_RETURN(ObjectInfo found, Find(context, name));
    if (!wanted) return std::move(found.file);
    auto info = WithAttributes(context, name, std::move(found), wanted);
    if (ReasonOf(info.status()) != MORTISE_REASON_VERSION_CHANGED ||
        races == kMostAttributeRaces) {
      return info;
    }
  }
}

absl::StatusOr<std::unique_ptr<Reader>> ObjectStore::OpenReader(
    const Context& context, std::string_view path, const ReadHints& hints) {
  MORTISE_ASSIGN_OR_RETURN(const Name name, Parse(context, path));
  if (name.is_directory) return IsADirectory();
  // Only a store with versions promises that a read agrees with a listing on
  // one.
  ReadHints trusted = hints;
  if (!Claims(*bucket_, MORTISE_FS_VERSIONS)) trusted.version = "";
  if (!(capabilities_ & MORTISE_FS_ATTRIBUTES)) trusted.attributes = 0;
  auto reader = OpenWithAttributes(context, *bucket_, name.key, trusted);
  if (!absl::IsNotFound(reader.status())) return reader;
  const absl::Status found = FindDirectory(context, name, reader.status());
  return found.ok() ? IsADirectory() : found;
}

absl::StatusOr<std::unique_ptr<Cursor>> ObjectStore::OpenCursor(
    const Context& context, std::string_view path, uint64_t flags) {
  const bool by_prefix = flags & MORTISE_LIST_PREFIX;
  const size_t start = by_prefix ? path.rfind('/') + 1 : path.size();
  MORTISE_ASSIGN_OR_RETURN(const Name name,
                           Parse(context, path.substr(0, start)));
  const auto when_empty = [this, name, by_prefix](const Context& own) {
    if (by_prefix || name.prefix.empty()) return absl::OkStatus();
    MORTISE_ASSIGN_OR_RETURN(const auto markers, SiblingMarkers(own, name));
    if (!markers.empty()) return absl::OkStatus();
    if (name.is_directory) return Missing();
    const absl::Status object = StatObject(own, *bucket_, name.key).status();
    return object.ok()              ? NotADirectory()
           : MayBeDirectory(object) ? Missing()
                                    : object;
  };
  return NewObjectCursor(*bucket_, name.prefix, path.substr(start),
                         flags & MORTISE_LIST_RECURSIVE, when_empty);
}

absl::StatusOr<std::unique_ptr<Writer>> ObjectStore::OpenWriter(
    const Context& context, std::string_view path,
    const WriteOptions& options) {
  MORTISE_ASSIGN_OR_RETURN(const std::string key, KeyToWrite(context, path));
  return NewObjectWriter(*bucket_, key, options);
}

absl::Status ObjectStore::MakeDirectory(const Context& context,
                                        std::string_view path) {
  return MakeDirectoryWith(context, path, {});
}

absl::Status ObjectStore::MakeDirectoryWith(const Context& context,
                                            std::string_view path,
                                            const FileAttributes& attributes) {
  MORTISE_ASSIGN_OR_RETURN(const Name name, Parse(context, path));
  const auto found = Find(context, name);
  if (found.ok()) {
    return found->file.kind == Kind::kFile
               ? NotADirectory()
               : Error(MORTISE_ALREADY_EXISTS, "it exists");
  }
  if (name.prefix.empty() || !MayBeDirectory(found.status()))
    return found.status();
  return PutNewMarker(context, name, attributes);
}

absl::Status ObjectStore::RemoveDirectory(const Context& context,
                                          std::string_view path) {
  MORTISE_ASSIGN_OR_RETURN(const Name name, Parse(context, path));
  if (name.prefix.empty()) {
    return Error(MORTISE_INVALID_ARGUMENT, "a bucket is never removed");
  }
  MORTISE_ASSIGN_OR_RETURN(const Page page,
                           FirstKeys(context, *bucket_, name.prefix, 2));
  const bool marked =
      !page.objects.empty() && page.objects[0].name == name.prefix;
  if (page.objects.size() + page.prefixes.size() > (marked ? 1 : 0)) {
    return ErrorForReason(MORTISE_REASON_NOT_EMPTY);
  }
  if (marked && page.objects[0].info.size > 0) {
    // No path leads to those bytes, so no copy has taken them along.
    return WithPrefix(ErrorForReason(MORTISE_REASON_NOT_EMPTY),
                      Cat("the object ", Quote(name.prefix), " holds data"));
  }
  MORTISE_ASSIGN_OR_RETURN(auto markers, SiblingMarkers(context, name));
  if (marked) markers.push_back(name.prefix);
  if (markers.empty()) {
    if (name.is_directory) return Missing();
    const absl::Status object =
        StatObject(context, *bucket_, name.key).status();
    return object.ok()              ? NotADirectory()
           : MayBeDirectory(object) ? Missing()
                                    : object;
  }
  for (const std::string& marker : markers) {
    MORTISE_RETURN_IF_ERROR(RemoveObject(context, *bucket_, marker));
  }
  return absl::OkStatus();
}

absl::Status ObjectStore::RemoveFile(const Context& context,
                                     std::string_view path) {
  MORTISE_ASSIGN_OR_RETURN(const Name name, Parse(context, path));
  const absl::Status found = FindFile(context, name).status();
  // The right to remove an object needs no right to look at it.
  if (!found.ok() && (name.is_directory || !IsForbidden(found))) return found;
  return RemoveObject(context, *bucket_, name.key);
}

absl::Status ObjectStore::RemoveFiles(const Context& context,
                                      std::span<const std::string_view> paths,
                                      std::span<mortise_code> codes) {
  std::vector<absl::StatusOr<std::string>> keys;
  for (const std::string_view path : paths) {
    const auto name = Parse(context, path);
    if (name.ok() && !name->is_directory) {
      keys.emplace_back(name->key);
    } else {
      keys.emplace_back(name.ok() ? IsADirectory() : name.status());
    }
  }
  const absl::Status status = RemoveObjects(context, *bucket_, keys, codes);
  return paths.empty() ? context.Check() : status;
}

}  // namespace mortise::objects
