#include "files/reading_attributes.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "files/attributes.h"
#include "files/publish.h"
#include "files/reader.h"

namespace mortise::objects {
namespace {

FileAttributes::Pairs ChecksumsOf(const ObjectInfo& object) {
  FileAttributes::Pairs checksums;
  if (!object.attributes.md5.empty())
    checksums["md5"] = Hex(object.attributes.md5);
  if (std::string crc;
      absl::Base64Unescape(object.checksum, &crc) && crc.size() == 4) {
    checksums["crc32c"] = Hex(crc);
  }
  return checksums;
}

// All the attributes but a link's target. A list with no pairs is left out.
FileAttributes AttributesKnownOf(const Bucket& bucket, const ObjectInfo& object,
                                 const Recorded& recorded) {
  FileAttributes found{.mode = recorded.mode,
                       .modified_ns = recorded.modified_ns,
                       .owner = recorded.owner};
  const auto add = [](std::optional<FileAttributes::Pairs>& list,
                      const std::string& name, std::string value) {
    (list ? *list : list.emplace()).emplace(name, std::move(value));
  };
  for (const auto& [name, value] : recorded.users)
    add(found.metadata, name, bucket.DecodeMetadata(value));
  for (const auto& [name, value] : object.attributes.headers) {
    if (value.empty()) continue;
    if (std::ranges::count(bucket.traits().attributes.native, name))
      add(found.native, name, value);
    if (IsProperty(name)) add(found.properties, name, value);
  }
  if (object.file.kind != Kind::kFile) return found;
  if (!found.modified_ns && object.file.modified_ns != 0)
    found.modified_ns = object.file.modified_ns;
  for (const auto& [name, value] : ChecksumsOf(object))
    add(found.checksums, name, value);
  if (!object.version_id.empty()) found.version_id = object.version_id;
  return found;
}

// The content of an object that is marked as a link, if a link could have it.
absl::StatusOr<std::optional<std::string>> ReadLinkTarget(
    const Context& context, Bucket& bucket, std::string_view key,
    std::string_view version_id, const FileInfo& file) {
  if (file.size <= 0 || file.size > kLongestLinkTarget) return std::nullopt;
  std::string target(file.size, '\0');
  const RemoteFile remote{SourceOf(bucket), Cat(key), file, Cat(version_id)};
  MORTISE_RETURN_IF_ERROR(
      remote.Fetch(0, {{target.data(), target.size()}}).Wait(context));
  if (target.find('\0') != target.npos) return std::nullopt;
  return target;
}

// One try, which fails with reason VERSION_CHANGED if it loses a race.
absl::StatusOr<std::unique_ptr<Reader>> TryOpening(const Context& context,
                                                   Bucket& bucket,
                                                   std::string_view key,
                                                   const ReadHints& hints) {
  const bool downloads = !OpensWithoutRequest(hints);
  // What a download does not say is asked for beside it.
  ObjectInfo object;
  std::optional<Call> stat;
  if (!downloads ||
      (hints.attributes & bucket.traits().attributes.not_in_downloads)) {
    stat.emplace(bucket.Stat({Cat(key)}, object));
    stat->Poll(context);
  }
  OpenedObject opened;
  if (downloads) {
    MORTISE_ASSIGN_OR_RETURN(
        opened,
        FetchFirstRange(context, *SourceOf(bucket), key, FirstRangeFor(hints)));
  }
  if (stat) {
    MORTISE_RETURN_IF_ERROR(stat->Wait(context));
    if (object.file.kind != Kind::kFile)
      return ErrorForReason(MORTISE_REASON_IS_A_DIRECTORY);
    if (downloads && object.file.version != opened.object.file.version)
      return VersionChanged();
  } else {
    object = std::move(opened.object);
  }
  MORTISE_RETURN_IF_ERROR(
      ReadAttributes(context, bucket, key, hints.attributes, object));
  return NewObjectReader(SourceOf(bucket), key, std::move(object), hints.access,
                         std::move(opened.opening));
}

}  // namespace

absl::Status ReadAttributes(const Context& context, Bucket& bucket,
                            std::string_view key, uint64_t wanted,
                            ObjectInfo& object, std::string_view version_id) {
  if (wanted & MORTISE_FILE_NATIVE) {
    const absl::Status status = bucket.FetchTags(
        context, {Cat(key), "", Cat(version_id)}, object.attributes);
    MORTISE_RETURN_IF_ERROR(absl::IsNotFound(status) ? VersionChanged()
                                                     : status);
  }
  const Recorded recorded =
      RecordedIn(bucket, object.attributes.custom, object.file.kind);
  FileAttributes found = AttributesKnownOf(bucket, object, recorded);
  if (recorded.is_link && (wanted & MORTISE_FILE_LINK_TARGET)) {
    MORTISE_ASSIGN_OR_RETURN(
        found.link_target,
        ReadLinkTarget(context, bucket, key, version_id, object.file));
  }
  if (found.present() & wanted) {
    object.file.attributes =
        std::make_shared<const FileAttributes>(found.Only(wanted));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Reader>> OpenWithAttributes(
    const Context& context, Bucket& bucket, std::string_view key,
    const ReadHints& hints) {
  if (!hints.attributes)
    return OpenObject(context, SourceOf(bucket), key, hints);
  for (int races = 0;; ++races) {
    auto reader = TryOpening(context, bucket, key, hints);
    if (ReasonOf(reader.status()) != MORTISE_REASON_VERSION_CHANGED ||
        races == kMostAttributeRaces) {
      return reader;
    }
  }
}

}  // namespace mortise::objects
