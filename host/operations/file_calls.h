// Every operation of a filesystem, described once for the whole host.
//
// To add one, give it a struct here, name that in FileCalls, and add its method
// to FileCallHandler. It is then routed, traced, throttled, retried, validated
// and sent to helper processes, and the caches forget what it changes.

#ifndef MORTISE_HOST_OPERATIONS_FILE_CALLS_H_
#define MORTISE_HOST_OPERATIONS_FILE_CALLS_H_

#include <algorithm>
#include <cassert>

#include "operations/file_call.h"

namespace mortise::host {

struct StatCall final : FileCall {
  static constexpr auto kSlot = &mortise_fs_table::stat;
  static constexpr Operation kOperation{
      .name = "stat", .verb = "stat", .repeats = Operation::Repeats::kAlways};
  StatCall() : FileCall(kOperation) {}

  absl::Status Run(const Context& context, FileSystem& fs) override {
    return Keep(fs.Stat(context, path(), flags), info);
  }
  Fields Arguments() override { return {&flags}; }
  Fields Results() override { return {&info}; }

  uint64_t flags = 0;
  FileInfo info;
};

struct OpenReaderCall final : FileCall {
  static constexpr auto kSlot = &mortise_fs_table::open_reader;
  static constexpr Operation kOperation{.name = "open_reader",
                                        .verb = "open",
                                        .repeats = Operation::Repeats::kAlways,
                                        .opens = Operation::Opens::kReader};
  OpenReaderCall() : FileCall(kOperation) {}

  absl::Status Run(const Context& context, FileSystem& fs) override {
    return Keep(fs.OpenReader(context, path(), hints), reader);
  }
  Fields Arguments() override { return {&hints}; }

  ReadHints hints;
};

struct OpenCursorCall final : FileCall {
  static constexpr auto kSlot = &mortise_fs_table::open_cursor;
  static constexpr Operation kOperation{.name = "open_cursor",
                                        .verb = "list",
                                        .capability = MORTISE_FS_LIST,
                                        .repeats = Operation::Repeats::kAlways,
                                        .opens = Operation::Opens::kCursor};
  OpenCursorCall() : FileCall(kOperation) {}

  absl::Status Check(uint64_t claimed) const override {
    return CheckListFlags(claimed, flags);
  }
  absl::Status Run(const Context& context, FileSystem& fs) override {
    return Keep(fs.OpenCursor(context, path(), flags), cursor);
  }
  Fields Arguments() override { return {&flags}; }

  uint64_t flags = 0;
};

// Only with atomic commit is a failed opening sure to have left no trace.
struct OpenWriterCall final : FileCall {
  static constexpr auto kSlot = &mortise_fs_table::open_writer;
  static constexpr Operation kOperation{
      .name = "open_writer",
      .verb = "write",
      .capability = MORTISE_FS_WRITE,
      .creates = true,
      .repeats = Operation::Repeats::kWithAtomicCommit,
      .opens = Operation::Opens::kWriter};
  OpenWriterCall() : FileCall(kOperation) {}

  absl::Status Check(uint64_t claimed) const override {
    return CheckWriteOptions(claimed, options);
  }
  absl::Status Run(const Context& context, FileSystem& fs) override {
    options.metadata = metadata;
    return Keep(fs.OpenWriter(context, path(), options), writer);
  }
  Fields Arguments() override {
    return {&options.mode, &options.version,    &options.size_hint,
            &metadata,     &options.attributes, &options.is_copy};
  }

  WriteOptions options;
  std::vector<mortise_pair> metadata;  // What `options.metadata` points to.
};

struct MakeDirectoryCall final : FileCall {
  static constexpr auto kSlot = &mortise_fs_table::make_directory;
  static constexpr Operation kOperation{
      .name = "make_directory",
      .verb = "make directory",
      .capability = MORTISE_FS_DIRECTORIES,
      .changes = Operation::Changes::kLastPath,
      .creates = true};
  MakeDirectoryCall() : FileCall(kOperation) {}

  absl::Status Run(const Context& context, FileSystem& fs) override {
    return fs.MakeDirectory(context, path());
  }
};

struct RemoveDirectoryCall final : FileCall {
  static constexpr auto kSlot = &mortise_fs_table::remove_directory;
  static constexpr Operation kOperation{
      .name = "remove_directory",
      .verb = "remove directory",
      .capability = MORTISE_FS_DIRECTORIES,
      .changes = Operation::Changes::kLastPath};
  RemoveDirectoryCall() : FileCall(kOperation) {}

  absl::Status Run(const Context& context, FileSystem& fs) override {
    return fs.RemoveDirectory(context, path());
  }
};

struct RemoveFileCall final : FileCall {
  static constexpr auto kSlot = &mortise_fs_table::remove_file;
  static constexpr Operation kOperation{
      .name = "remove_file",
      .verb = "remove",
      .capability = MORTISE_FS_REMOVE,
      .changes = Operation::Changes::kLastPath};
  RemoveFileCall() : FileCall(kOperation) {}

  absl::Status Run(const Context& context, FileSystem& fs) override {
    return fs.RemoveFile(context, path());
  }
};

struct RemoveFilesCall final : FileCall {
  static constexpr auto kSlot = &mortise_fs_table::remove_files;
  static constexpr Operation kOperation{
      .name = "remove_files",
      .verb = "remove",
      .capability = MORTISE_FS_REMOVE_MANY,
      .paths = Operation::Paths::kAnyNumber,
      .changes = Operation::Changes::kEveryPath};
  RemoveFilesCall() : FileCall(kOperation) {}

  absl::Status Run(const Context& context, FileSystem& fs) override {
    codes.resize(paths.size());
    return fs.RemoveFiles(context, {paths.data(), paths.size()}, codes);
  }
  Fields Results() override { return {&codes}; }

  std::vector<mortise_code> codes;  // Empty until the call has reached a store.
};

struct RenameCall final : FileCall {
  static constexpr auto kSlot = &mortise_fs_table::rename;
  static constexpr Operation kOperation{
      .name = "rename",
      .verb = "rename",
      .capability = MORTISE_FS_RENAME,
      .paths = Operation::Paths::kSourceAndTarget,
      .changes = Operation::Changes::kEveryPath};
  RenameCall() : FileCall(kOperation) {}

  absl::Status Check(uint64_t claimed) const override {
    return CheckRenameFlags(claimed, flags);
  }
  absl::Status Run(const Context& context, FileSystem& fs) override {
    return fs.Rename(context, paths[0], paths[1], flags);
  }
  Fields Arguments() override { return {&flags}; }

  uint64_t flags = 0;
};

struct CopyCall final : FileCall {
  static constexpr auto kSlot = &mortise_fs_table::copy;
  static constexpr Operation kOperation{
      .name = "copy",
      .verb = "copy",
      .capability = MORTISE_FS_COPY,
      .paths = Operation::Paths::kSourceAndTarget,
      .changes = Operation::Changes::kLastPath,
      .creates = true};
  CopyCall() : FileCall(kOperation) {}

  absl::Status Check(uint64_t claimed) const override {
    return CheckCopyFlags(claimed, flags);
  }
  absl::Status Run(const Context& context, FileSystem& fs) override {
    return fs.Copy(context, paths[0], paths[1], flags);
  }
  Fields Arguments() override { return {&flags}; }

  uint64_t flags = 0;
};

// Setting the same attributes twice does no harm, so it may be repeated.
struct SetAttributesCall final : FileCall {
  static constexpr auto kSlot = &mortise_fs_table::set_attributes;
  static constexpr Operation kOperation{
      .name = "set_attributes",
      .verb = "set attributes of",
      .capability = MORTISE_FS_SET_ATTRIBUTES,
      .changes = Operation::Changes::kLastPath,
      .repeats = Operation::Repeats::kAlways};
  SetAttributesCall() : FileCall(kOperation) {}

  absl::Status Check(uint64_t claimed) const override {
    return CheckSetAttributes(claimed, attributes, flags);
  }
  absl::Status Run(const Context& context, FileSystem& fs) override {
    return fs.SetAttributes(context, path(), attributes, flags);
  }
  Fields Arguments() override { return {&attributes, &flags}; }

  FileAttributes attributes;
  uint64_t flags = 0;
};

struct MakeDirectoryWithCall final : FileCall {
  static constexpr auto kSlot = &mortise_fs_table::make_directory_with;
  static constexpr Operation kOperation{
      .name = "make_directory_with",
      .verb = "make directory",
      .capability = MORTISE_FS_DIRECTORY_ATTRIBUTES,
      .changes = Operation::Changes::kLastPath,
      .creates = true};
  MakeDirectoryWithCall() : FileCall(kOperation) {}

  absl::Status Check(uint64_t claimed) const override {
    return CheckDirectoryAttributes(claimed, attributes);
  }
  absl::Status Run(const Context& context, FileSystem& fs) override {
    return fs.MakeDirectoryWith(context, path(), attributes);
  }
  Fields Arguments() override { return {&attributes}; }

  FileAttributes attributes;
};

struct MakeLinkCall final : FileCall {
  static constexpr auto kSlot = &mortise_fs_table::make_link;
  static constexpr Operation kOperation{
      .name = "make_link",
      .verb = "make symlink",
      .capability = MORTISE_FS_LINKS,
      .changes = Operation::Changes::kLastPath,
      .creates = true};
  MakeLinkCall() : FileCall(kOperation) {}

  absl::Status Check(uint64_t claimed) const override {
    return CheckNewLink(claimed, target, attributes, flags);
  }
  absl::Status Run(const Context& context, FileSystem& fs) override {
    return fs.MakeLink(context, path(), target, attributes, flags);
  }
  Fields Arguments() override { return {&target, &attributes, &flags}; }

  std::string_view target;
  FileAttributes attributes;
  uint64_t flags = 0;
};

struct IssueTicketCall final : FileCall {
  static constexpr auto kSlot = &mortise_fs_table::issue_ticket;
  static constexpr Operation kOperation{.name = "issue_ticket",
                                        .verb = "copy from",
                                        .capability = MORTISE_FS_COPY_BETWEEN,
                                        .repeats = Operation::Repeats::kAlways};
  IssueTicketCall() : FileCall(kOperation) {}

  absl::Status Run(const Context& context, FileSystem& fs) override {
    return Keep(fs.IssueTicket(context, path()), ticket);
  }
  Fields Results() override { return {&ticket}; }

  std::string ticket;
};

struct CopyByTicketCall final : FileCall {
  static constexpr auto kSlot = &mortise_fs_table::copy_by_ticket;
  static constexpr Operation kOperation{
      .name = "copy_by_ticket",
      .verb = "copy to",
      .capability = MORTISE_FS_COPY_BETWEEN,
      .changes = Operation::Changes::kLastPath,
      .creates = true};
  CopyByTicketCall() : FileCall(kOperation) {}

  absl::Status Check(uint64_t claimed) const override {
    return CheckTicketFlags(claimed, flags);
  }
  absl::Status Run(const Context& context, FileSystem& fs) override {
    return fs.CopyByTicket(context, path(), ticket, flags);
  }
  Fields Arguments() override { return {&ticket, &flags}; }

  std::string_view ticket;
  uint64_t flags = 0;
};

struct OpenVersionCall final : FileCall {
  static constexpr auto kSlot = &mortise_fs_table::open_version;
  static constexpr Operation kOperation{.name = "open_version",
                                        .verb = "open a version of",
                                        .capability = MORTISE_FS_OLD_VERSIONS,
                                        .repeats = Operation::Repeats::kAlways,
                                        .opens = Operation::Opens::kReader};
  OpenVersionCall() : FileCall(kOperation) {}

  absl::Status Run(const Context& context, FileSystem& fs) override {
    return Keep(fs.OpenVersion(context, path(), version_id, hints), reader);
  }
  Fields Arguments() override { return {&version_id, &hints}; }

  std::string_view version_id;
  ReadHints hints;
};

struct MakeBucketCall final : FileCall {
  static constexpr auto kSlot = &mortise_fs_table::make_bucket;
  static constexpr Operation kOperation{
      .name = "make_bucket",
      .verb = "make bucket",
      .capability = MORTISE_FS_BUCKETS,
      .changes = Operation::Changes::kLastPath,
      .creates = true};
  MakeBucketCall() : FileCall(kOperation) {}

  absl::Status Check(uint64_t claimed) const override {
    return CheckBucketPath(claimed, path());
  }
  absl::Status Run(const Context& context, FileSystem& fs) override {
    return fs.MakeBucket(context, path());
  }
};

struct RemoveBucketCall final : FileCall {
  static constexpr auto kSlot = &mortise_fs_table::remove_bucket;
  static constexpr Operation kOperation{
      .name = "remove_bucket",
      .verb = "remove bucket",
      .capability = MORTISE_FS_BUCKETS,
      .changes = Operation::Changes::kLastPath};
  RemoveBucketCall() : FileCall(kOperation) {}

  absl::Status Check(uint64_t claimed) const override {
    return CheckBucketPath(claimed, path());
  }
  absl::Status Run(const Context& context, FileSystem& fs) override {
    return fs.RemoveBucket(context, path());
  }
};

struct SignUrlCall final : FileCall {
  static constexpr auto kSlot = &mortise_fs_table::sign_url;
  static constexpr Operation kOperation{.name = "sign_url",
                                        .verb = "sign",
                                        .capability = MORTISE_FS_SIGN,
                                        .repeats = Operation::Repeats::kAlways};
  SignUrlCall() : FileCall(kOperation) {}

  absl::Status Run(const Context& context, FileSystem& fs) override {
    return Keep(fs.SignUrl(context, path(), options), url);
  }
  Fields Arguments() override { return {&options.method, &options.lifetime_s}; }
  Fields Results() override { return {&url}; }

  SignOptions options;
  std::string url;
};

// A list of the structs above.
template <typename... Calls>
struct CallList {
  static constexpr size_t kCount = sizeof...(Calls);

  // Calls a lambda of the form []<typename Call>() {...} for each of them.
  template <typename Function>
  static constexpr void ForEach(Function function) {
    (function.template operator()<Calls>(), ...);
  }
};

using FileCalls =
    CallList<StatCall, OpenReaderCall, OpenCursorCall, OpenWriterCall,
             MakeDirectoryCall, RemoveDirectoryCall, RemoveFileCall,
             RemoveFilesCall, RenameCall, CopyCall, SetAttributesCall,
             MakeDirectoryWithCall, MakeLinkCall, IssueTicketCall,
             CopyByTicketCall, OpenVersionCall, MakeBucketCall,
             RemoveBucketCall, SignUrlCall>;

// The table's other fields are struct_size, create, capabilities,
// find_interface and the four that release a handle.
static_assert(sizeof(mortise_fs_table) / sizeof(void*) ==
                  8 + std::size(kHandleOperations) + FileCalls::kCount,
              "each slot of mortise_fs_table needs a description");

// A filesystem whose every method makes a FileCall and hands it to Perform. The
// router, the layers and the proxy for an isolated plugin derive from it. Each
// overrides Perform, and only those methods that it treats in a special way.
class FileCallHandler : public FileSystem {
 public:
  absl::StatusOr<FileInfo> Stat(const Context& context, std::string_view path,
                                uint64_t flags) override {
    StatCall call;
    call.flags = flags;
    MORTISE_RETURN_IF_ERROR(PerformOn(context, call, {path}));
    return std::move(call.info);
  }

  absl::StatusOr<std::unique_ptr<Reader>> OpenReader(
      const Context& context, std::string_view path,
      const ReadHints& hints) override {
    OpenReaderCall call;
    call.hints = hints;
    MORTISE_RETURN_IF_ERROR(PerformOn(context, call, {path}));
    return std::move(call.reader);
  }

  absl::StatusOr<std::unique_ptr<Cursor>> OpenCursor(const Context& context,
                                                     std::string_view path,
                                                     uint64_t flags) override {
    OpenCursorCall call;
    call.flags = flags;
    MORTISE_RETURN_IF_ERROR(PerformOn(context, call, {path}));
    return std::move(call.cursor);
  }

  absl::StatusOr<std::unique_ptr<Writer>> OpenWriter(
      const Context& context, std::string_view path,
      const WriteOptions& options) override {
    OpenWriterCall call;
    call.options = options;
    call.metadata.assign(options.metadata.begin(), options.metadata.end());
    MORTISE_RETURN_IF_ERROR(PerformOn(context, call, {path}));
    return std::move(call.writer);
  }

  absl::Status MakeDirectory(const Context& context,
                             std::string_view path) override {
    MakeDirectoryCall call;
    return PerformOn(context, call, {path});
  }

  absl::Status RemoveDirectory(const Context& context,
                               std::string_view path) override {
    RemoveDirectoryCall call;
    return PerformOn(context, call, {path});
  }

  absl::Status RemoveFile(const Context& context,
                          std::string_view path) override {
    RemoveFileCall call;
    return PerformOn(context, call, {path});
  }

  absl::Status RemoveFiles(const Context& context,
                           std::span<const std::string_view> paths,
                           std::span<mortise_code> codes) override {
    RemoveFilesCall call;
    absl::Status status =
        PerformOn(context, call, {paths.begin(), paths.end()});
    if (call.codes.size() != codes.size()) {
      // Either a layer failed the call, or a helper process gave a bad answer.
      status.Update(Error(MORTISE_INTERNAL,
                          "the plugin answered for the wrong number of paths"));
      call.codes.assign(codes.size(), CodeOf(status));
    }
    std::ranges::copy(call.codes, codes.begin());
    return status;
  }

  absl::Status Rename(const Context& context, std::string_view from,
                      std::string_view to, uint64_t flags) override {
    RenameCall call;
    call.flags = flags;
    return PerformOn(context, call, {from, to});
  }

  absl::Status Copy(const Context& context, std::string_view from,
                    std::string_view to, uint64_t flags) override {
    CopyCall call;
    call.flags = flags;
    return PerformOn(context, call, {from, to});
  }

  absl::Status SetAttributes(const Context& context, std::string_view path,
                             const FileAttributes& attributes,
                             uint64_t flags) override {
    SetAttributesCall call;
    call.attributes = attributes;
    call.flags = flags;
    return PerformOn(context, call, {path});
  }

  absl::Status MakeDirectoryWith(const Context& context, std::string_view path,
                                 const FileAttributes& attributes) override {
    MakeDirectoryWithCall call;
    call.attributes = attributes;
    return PerformOn(context, call, {path});
  }

  absl::Status MakeLink(const Context& context, std::string_view path,
                        std::string_view target,
                        const FileAttributes& attributes,
                        uint64_t flags) override {
    MakeLinkCall call;
    call.target = target;
    call.attributes = attributes;
    call.flags = flags;
    return PerformOn(context, call, {path});
  }

  absl::StatusOr<std::string> IssueTicket(const Context& context,
                                          std::string_view path) override {
    IssueTicketCall call;
    MORTISE_RETURN_IF_ERROR(PerformOn(context, call, {path}));
    return std::move(call.ticket);
  }

  absl::Status CopyByTicket(const Context& context, std::string_view to,
                            std::string_view ticket, uint64_t flags) override {
    CopyByTicketCall call;
    call.ticket = ticket;
    call.flags = flags;
    return PerformOn(context, call, {to});
  }

  absl::StatusOr<std::unique_ptr<Reader>> OpenVersion(
      const Context& context, std::string_view path,
      std::string_view version_id, const ReadHints& hints) override {
    OpenVersionCall call;
    call.version_id = version_id;
    call.hints = hints;
    MORTISE_RETURN_IF_ERROR(PerformOn(context, call, {path}));
    return std::move(call.reader);
  }

  absl::Status MakeBucket(const Context& context,
                          std::string_view path) override {
    MakeBucketCall call;
    return PerformOn(context, call, {path});
  }

  absl::Status RemoveBucket(const Context& context,
                            std::string_view path) override {
    RemoveBucketCall call;
    return PerformOn(context, call, {path});
  }

  absl::StatusOr<std::string> SignUrl(const Context& context,
                                      std::string_view path,
                                      const SignOptions& options) override {
    SignUrlCall call;
    call.options = options;
    MORTISE_RETURN_IF_ERROR(PerformOn(context, call, {path}));
    return std::move(call.url);
  }

 protected:
  // Carries out the call, and leaves its results in it. It may change
  // `call.paths`, which nothing reads afterwards.
  virtual absl::Status Perform(const Context& context, FileCall& call) = 0;

 private:
  absl::Status PerformOn(const Context& context, FileCall& call,
                         FileCall::Paths paths) {
    call.paths = std::move(paths);
    assert(call.HasItsPaths());
    return Perform(context, call);
  }
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_OPERATIONS_FILE_CALLS_H_
