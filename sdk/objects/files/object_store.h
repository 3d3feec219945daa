#ifndef MORTISE_SDK_OBJECTS_FILES_OBJECT_STORE_H_
#define MORTISE_SDK_OBJECTS_FILES_OBJECT_STORE_H_

#include <memory>

#include "files/claims.h"

namespace mortise::objects {

// A bucket as a filesystem. The path "/a/b" is the key "a/b". A directory is a
// prefix that some key has, or that a marker stands for. Where an object and a
// directory have one name, "/a" is the object and "/a/" the directory.
// Thread-safe.
class ObjectStore final : public FileSystem {
 public:
  // It fails if the bucket's traits are wrong.
  static absl::StatusOr<std::unique_ptr<FileSystem>> Create(
      std::shared_ptr<Bucket> bucket);

  uint64_t capabilities() const override { return capabilities_; }
  absl::StatusOr<FileInfo> Stat(const Context& context, std::string_view path,
                                uint64_t flags) override;
  absl::StatusOr<std::unique_ptr<Reader>> OpenReader(
      const Context& context, std::string_view path,
      const ReadHints& hints) override;
  absl::StatusOr<std::unique_ptr<Cursor>> OpenCursor(const Context& context,
                                                     std::string_view path,
                                                     uint64_t flags) override;
  absl::StatusOr<std::unique_ptr<Writer>> OpenWriter(
      const Context& context, std::string_view path,
      const WriteOptions& options) override;
  absl::Status MakeDirectory(const Context& context,
                             std::string_view path) override;
  absl::Status RemoveDirectory(const Context& context,
                               std::string_view path) override;
  absl::Status RemoveFile(const Context& context,
                          std::string_view path) override;
  absl::Status RemoveFiles(const Context& context,
                           std::span<const std::string_view> paths,
                           std::span<mortise_code> codes) override;
  absl::Status Rename(const Context& context, std::string_view from,
                      std::string_view to, uint64_t flags) override;
  absl::Status Copy(const Context& context, std::string_view from,
                    std::string_view to, uint64_t flags) override;
  absl::Status MakeDirectoryWith(const Context& context, std::string_view path,
                                 const FileAttributes& attributes) override;

  // In object_store_attributes.cc.
  absl::Status SetAttributes(const Context& context, std::string_view path,
                             const FileAttributes& attributes,
                             uint64_t flags) override;
  absl::Status MakeLink(const Context& context, std::string_view path,
                        std::string_view target,
                        const FileAttributes& attributes,
                        uint64_t flags) override;
  absl::StatusOr<std::string> IssueTicket(const Context& context,
                                          std::string_view path) override;
  absl::Status CopyByTicket(const Context& context, std::string_view to,
                            std::string_view ticket, uint64_t flags) override;
  absl::StatusOr<std::unique_ptr<Reader>> OpenVersion(
      const Context& context, std::string_view path,
      std::string_view version_id, const ReadHints& hints) override;
  absl::Status MakeBucket(const Context& context,
                          std::string_view path) override;
  absl::Status RemoveBucket(const Context& context,
                            std::string_view path) override;
  absl::StatusOr<std::string> SignUrl(const Context& context,
                                      std::string_view path,
                                      const SignOptions& options) override;

 private:
  // A path, checked.
  struct Name {
    std::string key;     // Without the trailing '/'.
    std::string prefix;  // Of the keys under it.
    bool is_directory;   // As it is written.
  };

  // What is at a path.
  struct Found : ObjectInfo {
    // The caller may not read the object, and a listing has given `file` alone.
    bool only_listed = false;
  };

  ObjectStore(std::shared_ptr<Bucket> bucket, uint64_t capabilities)
      : bucket_(std::move(bucket)), capabilities_(capabilities) {}

  absl::StatusOr<Name> Parse(const Context& context,
                             std::string_view path) const;
  absl::StatusOr<std::string> KeyToWrite(const Context& context,
                                         std::string_view path) const;
  absl::StatusOr<Found> Find(const Context& context, const Name& name);
  absl::StatusOr<Found> FindFile(const Context& context, const Name& name);
  absl::Status FindDirectory(const Context& context, const Name& name,
                             const absl::Status& as_object);
  absl::StatusOr<std::vector<std::string>> SiblingMarkers(
      const Context& context, const Name& name);
  absl::StatusOr<ObjectInfo> CopyFile(const Context& context, const Name& from,
                                      std::string_view to, uint64_t flags);
  absl::StatusOr<ObjectInfo> FindMarker(const Context& context,
                                        const Name& name, ObjectInfo found);
  absl::StatusOr<FileInfo> WithAttributes(const Context& context,
                                          const Name& name, ObjectInfo found,
                                          uint64_t wanted);
  absl::Status PutNewMarker(const Context& context, const Name& name,
                            const FileAttributes& given);
  absl::Status MarkDirectory(const Context& context, const Name& name,
                             const ObjectInfo& found,
                             const FileAttributes& given);

  const std::shared_ptr<Bucket> bucket_;
  const uint64_t capabilities_;
};

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_FILES_OBJECT_STORE_H_
