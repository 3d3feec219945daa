#include "attributes.h"

#include "absl/strings/escaping.h"

namespace mortise::posix {

absl::StatusOr<FileAttributes> ReadAttributes(const Inode& inode,
                                              const FileStatus& status,
                                              uint64_t wanted) {
  FileAttributes found;
  if (wanted & MORTISE_FILE_TIME)
    found.modified_ns = NanosecondsOf(status.st_mtim);
  if (wanted & MORTISE_FILE_OWNER) found.owner = {status.st_uid, status.st_gid};
  if (S_ISLNK(status.st_mode)) return found;
  if (wanted & MORTISE_FILE_MODE) found.mode = status.st_mode & ALLPERMS;
  if (wanted & MORTISE_FILE_METADATA) found.metadata.emplace();
  if (wanted & MORTISE_FILE_NATIVE) {
    found.native.emplace();
    if (const auto accessed = NanosecondsOf(status.st_atim))
      found.native->emplace(kAccessTime, Cat(*accessed));
  }
  if (!found.metadata && !found.native) return found;

  MORTISE_ASSIGN_OR_RETURN(const auto names, inode.XattrNames());
  for (const std::string& name : names) {
    const bool is_metadata = name.starts_with(kMetadataPrefix);
    auto& list = is_metadata ? found.metadata : found.native;
    // The kernel signs the other attributes of one inode under this name.
    if (!list || name == "security.evm") continue;
    const auto value = inode.Xattr(name);
    if (is_metadata && absl::IsPermissionDenied(value.status())) {
      list.reset();
      continue;
    }
    MORTISE_RETURN_IF_ERROR(value.status());
    const std::optional<std::string>& bytes = *value;
    if (!bytes) continue;  // It has just gone.
    if (is_metadata) {
      list->emplace(name.substr(kMetadataPrefix.size()), *bytes);
    } else {
      list->emplace(name, absl::BytesToHexString(*bytes));
    }
  }
  return found;
}

}  // namespace mortise::posix
