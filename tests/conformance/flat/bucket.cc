#include "bucket.h"

#include <zlib.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"

namespace mortise::flat {
namespace {

absl::Status Missing() { return Error(MORTISE_NOT_FOUND, "no such key"); }

absl::Status FoldMetadata(FileAttributes& attributes) {
  if (!attributes.metadata) return absl::OkStatus();
  FileAttributes::Pairs folded;
  for (const auto& [name, value] : *attributes.metadata) {
    if (!folded.emplace(absl::AsciiStrToLower(name), value).second) {
      return Error(MORTISE_INVALID_ARGUMENT, "two names differ only in case");
    }
  }
  attributes.metadata = std::move(folded);
  return absl::OkStatus();
}

absl::Status CheckAndAddCrc(Object& object) {
  const auto* bytes = reinterpret_cast<const Bytef*>(object.content.data());
  const std::string crc =
      absl::StrFormat("%08x", crc32_z(0, bytes, object.content.size()));
  for (const auto& [algorithm, digest] :
       object.attributes.checksums.value_or(FileAttributes::Pairs())) {
    if (algorithm != "crc32")
      return Error(MORTISE_UNIMPLEMENTED, "only crc32 is checked");
    if (digest != crc) return Error(MORTISE_DATA_LOSS, "the crc32 differs");
  }
  object.attributes.checksums = {{"crc32", crc}};
  return absl::OkStatus();
}

}  // namespace

std::string Bucket::PrefixOf(std::string_view path) {
  return Cat(path, path.ends_with('/') ? "" : "/");
}

absl::Status Bucket::NeedBucket() const {
  return exists ? absl::OkStatus() : Error(MORTISE_NOT_FOUND, "no such bucket");
}

bool Bucket::HasKeysBelow(const std::string& prefix) const {
  const auto next = keys.upper_bound(prefix);
  return next != keys.end() && next->first.starts_with(prefix);
}

bool Bucket::IsDirectory(std::string_view path) const {
  const std::string prefix = PrefixOf(path);
  return (path == "/" && exists) || keys.contains(prefix) ||
         HasKeysBelow(prefix);
}

absl::Status Bucket::NeedDirectory(std::string_view path) const {
  if (IsDirectory(path)) return absl::OkStatus();
  return Find(path).ok() ? ErrorForReason(MORTISE_REASON_NOT_A_DIRECTORY)
                         : Missing();
}

absl::StatusOr<SharedObject> Bucket::Find(std::string_view path) const {
  const auto found = keys.find(path);
  if (found != keys.end() && found->second) return found->second;
  return IsDirectory(path) ? ErrorForReason(MORTISE_REASON_IS_A_DIRECTORY)
                           : Missing();
}

absl::StatusOr<SharedObject> Bucket::FindVersion(std::string_view path,
                                                 std::string_view id) const {
  for (const Keys* objects : {&keys, &previous}) {
    const auto found = objects->find(path);
    if (found != objects->end() && found->second &&
        found->second->attributes.version_id == id) {
      return found->second;
    }
  }
  return Missing();
}

absl::Status Bucket::Put(std::string_view key, Object object,
                         bool create_only) {
  constexpr int64_t kSecondNs = 1'000'000'000;
  MORTISE_RETURN_IF_ERROR(NeedBucket());
  if (key.ends_with('/')) return ErrorForReason(MORTISE_REASON_IS_A_DIRECTORY);
  if (key.size() > 1024) return Error(MORTISE_INVALID_ARGUMENT, "too long");
  if (create_only && keys.contains(key)) {
    return Error(MORTISE_ALREADY_EXISTS, "it exists");
  }
  FileAttributes& attributes = object.attributes;
  if (attributes.native)
    return Error(MORTISE_INVALID_ARGUMENT, "there are no native attributes");
  MORTISE_RETURN_IF_ERROR(FoldMetadata(attributes));
  MORTISE_RETURN_IF_ERROR(CheckAndAddCrc(object));
  if (!attributes.mode) attributes.mode = attributes.initial_mode;
  attributes.initial_mode.reset();
  if (attributes.modified_ns)
    *attributes.modified_ns -= *attributes.modified_ns % kSecondNs;
  attributes.version_id = Cat(++puts);
  Remove(key);
  keys[Cat(key)] = std::make_shared<Object>(std::move(object));
  return absl::OkStatus();
}

void Bucket::Remove(std::string_view key) {
  const auto found = keys.find(key);
  if (found == keys.end()) return;
  if (keeps_previous) previous[found->first] = found->second;
  keys.erase(found);
}

std::shared_ptr<Bucket> BucketOfService(std::string_view name) {
  // It is never destroyed, since the web server's thread may use it at exit.
  static auto& buckets = *new std::map<std::string, std::shared_ptr<Bucket>>;
  std::shared_ptr<Bucket>& bucket = buckets[Cat(name)];
  if (!bucket) {
    bucket = std::make_shared<Bucket>();
    bucket->exists = name.empty() || name == "existing";
    bucket->keeps_previous = true;
  }
  return bucket;
}

}  // namespace mortise::flat
