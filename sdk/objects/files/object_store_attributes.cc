// The operations of ObjectStore that are about attributes and links.

#include "files/attributes.h"
#include "files/object_store.h"
#include "files/publish.h"
#include "files/reading_attributes.h"

namespace mortise::objects {

// The object that holds a directory's attributes. `found` is the
// directory as Find gave it, which stands in if there is no marker "dir/".
absl::StatusOr<ObjectInfo> ObjectStore::FindMarker(const Context& context,
                                                   const Name& name,
                                                   ObjectInfo found) {
  if (name.prefix.empty() || !bucket_->CheckKey(name.prefix).ok()) return found;
  auto marker = StatObject(context, *bucket_, name.prefix);
  if (absl::IsNotFound(marker.status())) return found;
  if (!marker.ok()) return marker;
  marker->file.kind = Kind::kDirectory;
  marker->attributes.md5.clear();
  return marker;
}

absl::StatusOr<FileInfo> ObjectStore::WithAttributes(const Context& context,
                                                     const Name& name,
                                                     ObjectInfo found,
                                                     uint64_t wanted) {
  if (found.file.kind == Kind::kFile) {
    MORTISE_RETURN_IF_ERROR(
        ReadAttributes(context, *bucket_, name.key, wanted, found));
    return std::move(found.file);
  }
  auto marker = FindMarker(context, name, found);
  // One who may list but not read sees a directory with no attributes.
  if (IsForbidden(marker.status())) return std::move(found.file);
  MORTISE_RETURN_IF_ERROR(marker.status());
  MORTISE_RETURN_IF_ERROR(
      ReadAttributes(context, *bucket_, name.prefix, wanted, *marker));
  return FileInfo{.kind = Kind::kDirectory,
                  .attributes = marker->file.attributes};
}

// Puts the empty object "dir/", which keeps the directory when nothing is under
// it, and holds its attributes.
absl::Status ObjectStore::PutNewMarker(const Context& context, const Name& name,
                                       const FileAttributes& given) {
  MORTISE_RETURN_IF_ERROR(bucket_->CheckKey(name.prefix));
  Target marker{name.prefix};
  MORTISE_ASSIGN_OR_RETURN(
      marker.attributes,
      AttributesForNew(*bucket_, name.prefix, Kind::kDirectory, given));
  return bucket_->Put(context, marker, {}).status();
}

absl::Status ObjectStore::MarkDirectory(const Context& context,
                                        const Name& name,
                                        const ObjectInfo& found,
                                        const FileAttributes& given) {
  if (name.prefix.empty()) {
    if (!given.present()) return absl::OkStatus();
    return Error(MORTISE_UNIMPLEMENTED,
                 "the root of a bucket has no place for attributes");
  }
  MORTISE_ASSIGN_OR_RETURN(const ObjectInfo marker,
                           FindMarker(context, name, found));
  // Another tool may have put bytes under the marker's key.
  if (marker.file.size > 0)
    return ChangeAttributes(context, *bucket_, name.prefix, marker, given);
  if (marker.attributes == StoredAttributes())
    return PutNewMarker(context, name, given);
  Target target{name.prefix};
  MORTISE_ASSIGN_OR_RETURN(
      target.attributes,
      AttributesForChange(*bucket_, name.prefix, marker, given));
  return bucket_->Put(context, target, {}).status();
}

absl::Status ObjectStore::SetAttributes(const Context& context,
                                        std::string_view path,
                                        const FileAttributes& attributes,
                                        uint64_t) {
  MORTISE_ASSIGN_OR_RETURN(const Name name, Parse(context, path));
  for (int races = 0;; ++races) {
    MORTISE_ASSIGN_OR_RETURN(const Found found, Find(context, name));
    if (found.only_listed) {
      return Error(MORTISE_PERMISSION_DENIED,
                   "setting attributes takes the right to read the object");
    }
    const absl::Status status =
        found.file.kind == Kind::kFile
            ? ChangeAttributes(context, *bucket_, name.key, found, attributes)
            : MarkDirectory(context, name, found, attributes);
    if (ReasonOf(status) != MORTISE_REASON_VERSION_CHANGED ||
        races == kMostAttributeRaces) {
      return status;
    }
  }
}

absl::Status ObjectStore::MakeLink(const Context& context,
                                   std::string_view path,
                                   std::string_view target,
                                   const FileAttributes& attributes,
                                   uint64_t flags) {
  if (std::ssize(target) > kLongestLinkTarget) {
    return WithMessage(
        ErrorForErrno(ENAMETOOLONG),
        Cat("a symlink's target has at most ", kLongestLinkTarget, " bytes"));
  }
  Target link;
  MORTISE_ASSIGN_OR_RETURN(link.key, KeyToWrite(context, path));
  MORTISE_ASSIGN_OR_RETURN(
      link.attributes,
      AttributesForNew(*bucket_, link.key, Kind::kSymlink, attributes));
  if (flags & MORTISE_NO_REPLACE) {
    link.condition = "";
    Mark(*bucket_, link);
  }
  const auto content = std::make_shared<Spool>(ResourcesOf(*bucket_).budget());
  target.remove_prefix(content->Append(target, Need::kWrite));
  if (!target.empty()) MORTISE_RETURN_IF_ERROR(content->Spill(context, target));
  return Settle(context, *bucket_, link,
                bucket_->Put(context, link, {.content = content}))
      .status();
}

}  // namespace mortise::objects
