// The filesystem interface, for plugins to implement and hosts to call. The
// contract is that of mortise/filesystem.h. An operation that is not overridden
// gives UNIMPLEMENTED; claim the capability of each that is.

#ifndef MORTISE_SDK_FILESYSTEM_H_
#define MORTISE_SDK_FILESYSTEM_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "mortise/filesystem.h"
#include "mortise/sdk/abi.h"
#include "mortise/sdk/attributes.h"
#include "mortise/sdk/buffer.h"

namespace mortise {

enum class Kind {
  kFile = MORTISE_KIND_FILE,
  kDirectory = MORTISE_KIND_DIRECTORY,
  kSymlink = MORTISE_KIND_SYMLINK,
  kOther = MORTISE_KIND_OTHER,
};

// What stat, a listing or an open reader says about a path.
struct FileInfo {
  Kind kind = Kind::kFile;
  int64_t size = MORTISE_UNKNOWN_SIZE;
  int64_t modified_ns = 0;
  std::string version{};
  uint64_t volume_id = 0;
  uint64_t file_id = 0;
  // Null unless attributes were asked for and the store has some. A listing
  // never has them.
  std::shared_ptr<const FileAttributes> attributes{};
};

struct Entry {
  std::string name;
  FileInfo info;
};

struct ReadHints {
  int64_t access = MORTISE_ACCESS_UNKNOWN;
  std::string_view version{};
  int64_t size = 0;
  uint64_t first_offset = 0;
  uint64_t first_size = 0;
  uint64_t attributes = 0;  // The MORTISE_FILE_ bits of those that are wanted.
};

struct Range {
  uint64_t offset = 0;
  std::span<char> data{};
  uint64_t count = 0;  // Set by the read.
};

struct WriteOptions {
  int64_t mode = MORTISE_WRITE_REPLACE;
  std::string_view version{};
  uint64_t size_hint = 0;
  std::span<const mortise_pair> metadata{};
  FileAttributes attributes{};  // These need MORTISE_FS_SET_ATTRIBUTES.
  uint64_t is_copy = 0;  // 1 if they are those of a file that is being copied.
};

struct SignOptions {
  std::string_view method = "GET";
  int64_t lifetime_s = 3600;
};

// A file that is open for reading at any offset. Thread-safe.
class Reader {
 public:
  explicit Reader(FileInfo info) : info_(std::move(info)) {}
  virtual ~Reader() = default;

  // The file as it was when it was opened.
  const FileInfo& info() const { return info_; }

  // Gives the count, which is short only at the end of the file.
  virtual absl::StatusOr<uint64_t> ReadAt(const Context& context,
                                          uint64_t offset,
                                          std::span<char> data) = 0;
  // Does for each range what ReadAt would, and sets its count.
  virtual absl::Status ReadRanges(const Context&, std::span<Range>) {
    return internal::Unsupported("vectored reads");
  }
  // Gives the whole file as read-only memory, which may outlive the reader.
  virtual absl::StatusOr<Buffer> Map(const Context&) {
    return internal::Unsupported("mapping");
  }

 private:
  FileInfo info_;
};

// ReadAt for content that is in memory.
uint64_t CopyFrom(std::string_view content, uint64_t offset,
                  std::span<char> data);

// ReadRanges as one ReadAt after another.
absl::Status ReadEachRange(const Context& context, Reader& reader,
                           std::span<Range> ranges);

// A file that is being written from its start to its end. It takes one call at
// a time. Destroying it abandons what was not synced or committed.
class Writer {
 public:
  virtual ~Writer() = default;
  // Takes all of `data`, or fails.
  virtual absl::Status Write(const Context& context, std::string_view data) = 0;
  // Publishes what has been written so far, and stays open.
  virtual absl::Status Sync(const Context&) {
    return internal::Unsupported("sync");
  }
  // Publishes the file and gives its new version, or "". No call follows it.
  virtual absl::StatusOr<std::string> Commit(const Context& context) = 0;
};

// A listing that is under way. It takes one call at a time.
class Cursor {
 public:
  virtual ~Cursor() = default;
  // Gives the next batch. An empty one ends the listing.
  virtual absl::StatusOr<std::vector<Entry>> Next(const Context& context) = 0;
};

// A store of files. Only Stat and OpenReader are required. Export has checked
// flags, modes and attributes against capabilities() before a method is called.
//
// Thread-safe. An implementation's readers, writers and cursors may refer to
// it, since Export keeps it alive for them.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  // The MORTISE_FS_ bits that this instance claims. They never change.
  virtual uint64_t capabilities() const { return 0; }

  // Gives another interface of this instance, such as a vendor's own.
  virtual Interface FindInterface(std::string_view id);

  // Describes what is at the path. `flags` has MORTISE_STAT_NO_FOLLOW and the
  // MORTISE_FILE_ bits of the attributes that are wanted.
  virtual absl::StatusOr<FileInfo> Stat(const Context& context,
                                        std::string_view path,
                                        uint64_t flags) = 0;

  virtual absl::StatusOr<std::unique_ptr<Reader>> OpenReader(
      const Context& context, std::string_view path,
      const ReadHints& hints) = 0;

  // Starts to list a directory. `flags` has MORTISE_LIST_ bits.
  virtual absl::StatusOr<std::unique_ptr<Cursor>> OpenCursor(
      const Context&, std::string_view /*path*/, uint64_t /*flags*/) {
    return internal::Unsupported("listing");
  }

  // Starts to write a file.
  virtual absl::StatusOr<std::unique_ptr<Writer>> OpenWriter(
      const Context&, std::string_view /*path*/,
      const WriteOptions& /*options*/) {
    return internal::Unsupported("writing");
  }

  // Makes one directory, whose parent exists.
  virtual absl::Status MakeDirectory(const Context&,
                                     std::string_view /*path*/) {
    return internal::Unsupported("making directories");
  }

  // Removes a directory that is empty.
  virtual absl::Status RemoveDirectory(const Context&,
                                       std::string_view /*path*/) {
    return internal::Unsupported("removing directories");
  }

  // Removes anything but a directory.
  virtual absl::Status RemoveFile(const Context&, std::string_view /*path*/) {
    return internal::Unsupported("removing files");
  }

  // Tries to remove each path, and sets its code. `codes` is as long as
  // `paths`.
  virtual absl::Status RemoveFiles(const Context& context,
                                   std::span<const std::string_view> paths,
                                   std::span<mortise_code> codes);

  // Moves a file or a directory. `flags` may be MORTISE_NO_REPLACE.
  virtual absl::Status Rename(const Context&, std::string_view /*from*/,
                              std::string_view /*to*/, uint64_t /*flags*/) {
    return internal::Unsupported("renaming");
  }

  // Copies one file. `flags` has MORTISE_NO_REPLACE and
  // MORTISE_KEEP_ATTRIBUTES.
  virtual absl::Status Copy(const Context&, std::string_view /*from*/,
                            std::string_view /*to*/, uint64_t /*flags*/) {
    return internal::Unsupported("copying");
  }

  // Sets the attributes that have a value, and keeps the others. `flags` may be
  // MORTISE_STAT_NO_FOLLOW.
  virtual absl::Status SetAttributes(const Context&, std::string_view /*path*/,
                                     const FileAttributes& /*attributes*/,
                                     uint64_t /*flags*/) {
    return internal::Unsupported("setting attributes");
  }

  // Makes a directory that has these attributes from its first moment.
  virtual absl::Status MakeDirectoryWith(const Context&,
                                         std::string_view /*path*/,
                                         const FileAttributes& /*attributes*/) {
    return internal::Unsupported("directories with attributes");
  }

  // Makes a symlink. Stat reads one, as the attribute link_target. `flags` may
  // be MORTISE_NO_REPLACE.
  virtual absl::Status MakeLink(const Context&, std::string_view /*path*/,
                                std::string_view /*target*/,
                                const FileAttributes& /*attributes*/,
                                uint64_t /*flags*/) {
    return internal::Unsupported("symlinks");
  }

  // Describes a file so that another instance can copy it with CopyByTicket.
  virtual absl::StatusOr<std::string> IssueTicket(const Context&,
                                                  std::string_view /*path*/) {
    return internal::Unsupported("copying between stores");
  }

  // Copies the file of a ticket within its service. `flags` are those of Copy.
  virtual absl::Status CopyByTicket(const Context&, std::string_view /*to*/,
                                    std::string_view /*ticket*/,
                                    uint64_t /*flags*/) {
    return internal::Unsupported("copying between stores");
  }

  // Opens the content that had the attribute `version_id`.
  virtual absl::StatusOr<std::unique_ptr<Reader>> OpenVersion(
      const Context&, std::string_view /*path*/,
      std::string_view /*version_id*/, const ReadHints& /*hints*/) {
    return internal::Unsupported("older versions");
  }

  // Makes the bucket that this instance stands for. It must refuse any path but
  // "/".
  virtual absl::Status MakeBucket(const Context&, std::string_view /*path*/) {
    return internal::Unsupported("making buckets");
  }

  // Removes that bucket, if it is empty and the path is "/".
  virtual absl::Status RemoveBucket(const Context&, std::string_view /*path*/) {
    return internal::Unsupported("removing buckets");
  }

  // Gives a URL with which anybody may use the file for a while.
  virtual absl::StatusOr<std::string> SignUrl(const Context&,
                                              std::string_view /*path*/,
                                              const SignOptions& /*options*/) {
    return internal::Unsupported("signed URLs");
  }
};

// RemoveFiles as one RemoveFile after another.
absl::Status RemoveEachFile(const Context& context, FileSystem& fs,
                            std::span<const std::string_view> paths,
                            std::span<mortise_code> codes);

// The table for every handle that Export gives. Its `create` is NULL. It
// refuses modes and flags that the filesystem does not claim, and its handles
// may be released in any order.
const mortise_fs_table* ExportedFileSystemTable();
mortise_fs* Export(std::shared_ptr<FileSystem> fs);

// The interface to an instance. It, and all that it opens, keep `fs` alive.
// The table must have the required slots.
std::unique_ptr<FileSystem> Import(const mortise_fs_table* table,
                                   Handle<mortise_fs> fs);

}  // namespace mortise

#endif  // MORTISE_SDK_FILESYSTEM_H_
