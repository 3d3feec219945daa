// mem://, a filesystem in the memory of the process. Each authority is a store
// of its own. It fills the slots in the plainest way, so read it first.

#include "base/capabilities.h"
#include "handles.h"
#include "mortise/sdk/plugin.h"

namespace mortise::memory {
namespace {

using enum LastLink;

// As on a disk, "link/" means the directory that the link leads to.
LastLink LastLinkOf(std::string_view path, uint64_t stat_flags) {
  return (stat_flags & MORTISE_STAT_NO_FOLLOW) && !path.ends_with('/')
             ? kKeep
             : kFollow;
}

int64_t WriteModeOf(uint64_t flags) {
  return flags & MORTISE_NO_REPLACE ? MORTISE_WRITE_CREATE_ONLY
                                    : MORTISE_WRITE_REPLACE;
}

FileAttributes AttributesForCopy(const Node& source, uint64_t flags) {
  FileAttributes given = source.kept();
  if (flags & MORTISE_KEEP_ATTRIBUTES) {
    given.modified_ns = source.info.modified_ns;
    return given;
  }
  if (given.mode) given.initial_mode = *given.mode & 0777;
  given.mode.reset();
  given.owner.reset();
  return given;
}

// Checks that a rename may put the source in the place of the target.
absl::Status CheckReplaceable(const Tree& tree, const Tree::Slot& source,
                              const Tree::Slot& target) {
  if (!source.node->is_directory()) {
    if (target.node && target.node->is_directory()) return IsADirectory();
    return target.names_directory ? NotADirectory() : absl::OkStatus();
  }
  if (target.key.starts_with(source.key + "/")) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "a directory cannot be moved into itself");
  }
  if (target.node && !target.node->is_directory()) return NotADirectory();
  if (tree.HasChildren(target.key)) {
    return ErrorForReason(MORTISE_REASON_NOT_EMPTY);
  }
  return absl::OkStatus();
}

// One authority's store. Each operation is one step under its lock.
class MemoryFileSystem final : public FileSystem {
 public:
  static absl::StatusOr<std::unique_ptr<MemoryFileSystem>> Create(
      const Context& /*context*/, const Config& config) {
    MORTISE_ASSIGN_OR_RETURN(const int64_t old_versions,
                             config.IntegerIn("old_versions", 0));
    return std::make_unique<MemoryFileSystem>(old_versions);
  }

  explicit MemoryFileSystem(size_t old_versions)
      : keeps_old_versions_(old_versions > 0), store_(old_versions) {}

  uint64_t capabilities() const override {
    return MORTISE_FS_LIST | MORTISE_FS_LIST_RECURSIVE |
           MORTISE_FS_LIST_PREFIX | MORTISE_FS_READ_RANGES | MORTISE_FS_MAP |
           MORTISE_FS_LOCAL | MORTISE_FS_WRITE | MORTISE_FS_CREATE_ONLY |
           MORTISE_FS_APPEND | MORTISE_FS_IF_VERSION | MORTISE_FS_SYNC |
           MORTISE_FS_DIRECTORIES | MORTISE_FS_REMOVE | MORTISE_FS_REMOVE_MANY |
           MORTISE_FS_RENAME | MORTISE_FS_RENAME_NO_REPLACE | MORTISE_FS_COPY |
           MORTISE_FS_REAL_DIRECTORIES | MORTISE_FS_ATOMIC_COMMIT |
           MORTISE_FS_ATOMIC_RENAME | MORTISE_FS_PINNED_READS |
           MORTISE_FS_VERSIONS | MORTISE_FS_FORK_SAFE |
           MORTISE_FS_INTERRUPTIBLE | MORTISE_FS_ATTRIBUTES |
           MORTISE_FS_SET_ATTRIBUTES | MORTISE_FS_DIRECTORY_ATTRIBUTES |
           MORTISE_FS_LINKS | MORTISE_FS_KEEPS_MODE | MORTISE_FS_KEEPS_TIME |
           MORTISE_FS_KEEPS_OWNER | MORTISE_FS_KEEPS_PROPERTIES |
           MORTISE_FS_KEEPS_METADATA |
           (keeps_old_versions_ ? MORTISE_FS_OLD_VERSIONS : 0);
  }

  absl::StatusOr<FileInfo> Stat(const Context& context, std::string_view path,
                                uint64_t flags) override {
    return store_.With(context, [&](Tree& tree) -> absl::StatusOr<FileInfo> {
      MORTISE_ASSIGN_OR_RETURN(
          const auto slot, tree.LocateExisting(path, LastLinkOf(path, flags)));
      return slot.node->Describe(Readable(flags));
    });
  }

  absl::StatusOr<std::unique_ptr<Reader>> OpenReader(
      const Context& context, std::string_view path,
      const ReadHints& hints) override {
    return store_.With(
        context, [&](Tree& tree) -> absl::StatusOr<std::unique_ptr<Reader>> {
          MORTISE_ASSIGN_OR_RETURN(const auto slot,
                                   tree.LocateFile(path, kFollow));
          return NewReader(*slot.node, Readable(hints.attributes));
        });
  }

  absl::StatusOr<std::unique_ptr<Reader>> OpenVersion(
      const Context& context, std::string_view path,
      std::string_view version_id, const ReadHints& hints) override {
    MORTISE_ASSIGN_OR_RETURN(const Node file,
                             store_.With(context, [&](Tree& tree) {
                               return tree.FindVersion(path, version_id);
                             }));
    return NewReader(file, hints.attributes);
  }

  absl::StatusOr<std::unique_ptr<Cursor>> OpenCursor(const Context& context,
                                                     std::string_view path,
                                                     uint64_t flags) override {
    const bool by_prefix = flags & MORTISE_LIST_PREFIX;
    const size_t start = by_prefix ? path.rfind('/') + 1 : path.size();
    return store_.With(
        context, [&](Tree& tree) -> absl::StatusOr<std::unique_ptr<Cursor>> {
          const auto slot =
              tree.LocateDirectory(path.substr(0, start), kFollow);
          if (!slot.ok() && !by_prefix) return slot.status();
          // By prefix, a missing directory is empty. Nothing is below the key
          // "/".
          return NewCursor(store_, slot.ok() ? slot->key : "/",
                           path.substr(start), flags & MORTISE_LIST_RECURSIVE);
        });
  }

  absl::StatusOr<std::unique_ptr<Writer>> OpenWriter(
      const Context& context, std::string_view path,
      const WriteOptions& options) override {
    MORTISE_RETURN_IF_ERROR(CheckKeepable(options.attributes));
    // The commit checks again; this only lets the caller fail early.
    MORTISE_RETURN_IF_ERROR(store_.With(context, [&](Tree& tree) {
      return tree.LocateForWriting(path, kFollow, options.mode, options.version)
          .status();
    }));
    return NewWriter(store_, path, options);
  }

  absl::Status MakeDirectory(const Context& context,
                             std::string_view path) override {
    return MakeDirectoryWith(context, path, {});
  }

  absl::Status MakeDirectoryWith(const Context& context, std::string_view path,
                                 const FileAttributes& attributes) override {
    MORTISE_RETURN_IF_ERROR(CheckKeepable(attributes));
    return store_.With(context, [&](Tree& tree) -> absl::Status {
      if (tree.LocateDirectory(path, kFollow).ok()) return Exists();
      MORTISE_ASSIGN_OR_RETURN(const auto slot, tree.Locate(path, kKeep));
      if (slot.node) return NotADirectory();
      tree.Put(slot, Node::Make(Kind::kDirectory), attributes);
      return absl::OkStatus();
    });
  }

  absl::Status MakeLink(const Context& context, std::string_view path,
                        std::string_view target,
                        const FileAttributes& attributes,
                        uint64_t flags) override {
    return store_.With(context, [&](Tree& tree) -> absl::Status {
      MORTISE_ASSIGN_OR_RETURN(
          const auto slot,
          tree.LocateForWriting(path, kKeep, WriteModeOf(flags)));
      tree.Put(
          slot,
          Node::Make(Kind::kSymlink, std::make_shared<std::string>(target)),
          attributes);
      return absl::OkStatus();
    });
  }

  absl::Status SetAttributes(const Context& context, std::string_view path,
                             const FileAttributes& attributes,
                             uint64_t flags) override {
    MORTISE_RETURN_IF_ERROR(CheckKeepable(attributes));
    return store_.With(context, [&](Tree& tree) -> absl::Status {
      MORTISE_ASSIGN_OR_RETURN(
          const auto slot, tree.LocateExisting(path, LastLinkOf(path, flags)));
      // A symlink takes later what it could have been made with.
      if (slot.node->is_link())
        MORTISE_RETURN_IF_ERROR(
            CheckNewLink(capabilities(), *slot.node->content, attributes, 0));
      tree.SetAttributes(slot.key, attributes);
      return absl::OkStatus();
    });
  }

  absl::Status RemoveDirectory(const Context& context,
                               std::string_view path) override {
    return store_.With(context, [&](Tree& tree) -> absl::Status {
      MORTISE_ASSIGN_OR_RETURN(const auto slot,
                               tree.LocateDirectory(path, kKeep));
      if (tree.HasChildren(slot.key)) {
        return ErrorForReason(MORTISE_REASON_NOT_EMPTY);
      }
      if (slot.key.empty()) {
        return Error(MORTISE_FAILED_PRECONDITION, "the root cannot be removed");
      }
      tree.Erase(slot.key);
      return absl::OkStatus();
    });
  }

  absl::Status RemoveFile(const Context& context,
                          std::string_view path) override {
    return store_.With(context, [&](Tree& tree) -> absl::Status {
      MORTISE_ASSIGN_OR_RETURN(const auto slot, tree.LocateFile(path, kKeep));
      tree.Erase(slot.key);
      return absl::OkStatus();
    });
  }

  absl::Status RemoveFiles(const Context& context,
                           std::span<const std::string_view> paths,
                           std::span<mortise_code> codes) override {
    return RemoveEachFile(context, *this, paths, codes);
  }

  absl::Status Rename(const Context& context, std::string_view from,
                      std::string_view to, uint64_t flags) override {
    return store_.With(context, [&](Tree& tree) -> absl::Status {
      MORTISE_ASSIGN_OR_RETURN(const auto source,
                               tree.LocateExisting(from, kKeep));
      MORTISE_ASSIGN_OR_RETURN(const auto target, tree.Locate(to, kKeep));
      if (target.node && (flags & MORTISE_NO_REPLACE)) return Exists();
      if (source.key == target.key) return absl::OkStatus();
      MORTISE_RETURN_IF_ERROR(CheckReplaceable(tree, source, target));
      tree.Move(source.key, target.key);
      return absl::OkStatus();
    });
  }

  absl::Status Copy(const Context& context, std::string_view from,
                    std::string_view to, uint64_t flags) override {
    return store_.With(context, [&](Tree& tree) -> absl::Status {
      MORTISE_ASSIGN_OR_RETURN(const auto source,
                               tree.LocateFile(from, kFollow));
      MORTISE_ASSIGN_OR_RETURN(
          const auto target,
          tree.LocateForWriting(to, kFollow, WriteModeOf(flags)));
      if (source.key == target.key) {
        return Error(MORTISE_FAILED_PRECONDITION, "they are the same file");
      }
      tree.Put(target, Node::Make(Kind::kFile, source.node->content),
               AttributesForCopy(*source.node, flags));
      return absl::OkStatus();
    });
  }

 private:
  // A version id is of use only where old versions can be opened.
  uint64_t Readable(uint64_t wanted) const {
    return keeps_old_versions_ ? wanted
                               : wanted & ~uint64_t{MORTISE_FILE_VERSION_ID};
  }

  bool keeps_old_versions_;
  Store store_;
};

}  // namespace
}  // namespace mortise::memory

MORTISE_PLUGIN("org.mortise.memory", MORTISE_VERSION,
               "Files in the memory of the process",
               mortise::Offer::Of<mortise::memory::MemoryFileSystem>(
                   "mem", {{"old_versions", MORTISE_OPTION_INTEGER, "0",
                            "How many former contents of each path to keep, so "
                            "that they can be read by their version id"}}))
