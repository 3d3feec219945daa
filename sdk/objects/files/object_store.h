#ifndef MORTISE_PLUGINS_CLOUD_OBJECTS_OBJECT_STORE_H_
#define MORTISE_PLUGINS_CLOUD_OBJECTS_OBJECT_STORE_H_

#include <memory>

#include "objects/bucket.h"

namespace mortise::cloud {

// The key that a path stands for, with its final '/' if it has one. Gives
// INVALID_ARGUMENT if no object of the bucket could have that name.
absl::StatusOr<std::string_view> KeyOf(const Bucket& bucket,
                                       std::string_view path);

// A bucket as a filesystem. The path "/a/b" is the key "a/b". A directory is a
// prefix that some key has, or that a marker stands for. Where an object and a
// directory have one name, "/a" is the object and "/a/" the directory.
//
// A plugin derives from it or decorates it, and adds Create.
class ObjectStore : public FileSystem {
 public:
  // With the options of Client, and those that PartSizeOption reads.
  static std::vector<Option> Options(std::vector<Option> own);
  static absl::StatusOr<uint64_t> PartSizeOption(const Config& config,
                                                 int64_t least_mib);

  ObjectStore(std::unique_ptr<Client> client, std::unique_ptr<Bucket> bucket)
      : client_(std::move(client)), bucket_(std::move(bucket)) {}

  uint64_t capabilities() const override;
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

  absl::StatusOr<Name> Parse(const Context& context,
                             std::string_view path) const;
  absl::StatusOr<std::string> KeyToWrite(const Context& context,
                                         std::string_view path) const;
  absl::StatusOr<ObjectInfo> Find(const Context& context, const Name& name);
  absl::StatusOr<ObjectInfo> FindFile(const Context& context, const Name& name);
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

  std::unique_ptr<Client> client_;
  std::unique_ptr<Bucket> bucket_;
};

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_OBJECTS_OBJECT_STORE_H_
