#ifndef MORTISE_PLUGINS_S3_TREE_GUARD_H_
#define MORTISE_PLUGINS_S3_TREE_GUARD_H_

#include <memory>
#include <vector>

#include "bucket.h"

namespace mortise::s3 {

// The bucket under a TreeGuard. It makes room for a copy itself, since by then
// the source has been found, and that reply has shown the kind of server.
class GuardedBucket final : public S3Bucket {
 public:
  using S3Bucket::S3Bucket;

  absl::Status Authorize(const Context& context,
                         objects::Request& request) override;
  absl::StatusOr<std::string> Copy(const Context& context,
                                   std::string_view from,
                                   const objects::ObjectInfo& source,
                                   const objects::Target& target) override;
  absl::StatusOr<bool> CopiesFaithfully(
      const Context& context, std::string_view key,
      const objects::ObjectInfo& object) override;

  // In tree_attributes.cc.
  absl::StatusOr<objects::ObjectInfo> Describe(
      const objects::Reply& reply) override;
  absl::StatusOr<std::string> Put(const Context& context,
                                  const objects::Target& target,
                                  objects::Body body) override;

 private:
  bool CanCopyAtOnce(const objects::ObjectInfo& source,
                     const objects::Target& target) const override;
};

// A decorator that protects a store whose server speaks of keys but keeps real
// directories, as SeaweedFS does. Left to itself, such a server stores "a//b"
// as "a/b", turns a file into a directory when a key is put under it, and goes
// on listing directories that have been emptied. Once the server is known to be
// of another kind, every call passes straight through.
//
// An operation that is missing here gives UNIMPLEMENTED, so none can reach the
// store unguarded. Thread-safe.
class TreeGuard : public FileSystem {
 public:
  // `store` owns `bucket`, through which the guard asks its own questions.
  TreeGuard(std::unique_ptr<FileSystem> store, GuardedBucket& bucket)
      : store_(std::move(store)), bucket_(bucket) {}

  uint64_t capabilities() const override { return store_->capabilities(); }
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
  absl::Status RemoveFiles(const Context& context,
                           std::span<const std::string_view> paths,
                           std::span<mortise_code> codes) override;
  absl::Status MakeDirectory(const Context& context,
                             std::string_view path) override;
  absl::Status MakeDirectoryWith(const Context& context, std::string_view path,
                                 const FileAttributes& attributes) override;
  absl::Status RemoveDirectory(const Context& context,
                               std::string_view path) override;
  absl::Status RemoveFile(const Context& context,
                          std::string_view path) override;
  absl::Status Rename(const Context& context, std::string_view from,
                      std::string_view to, uint64_t flags) override;
  absl::Status Copy(const Context& context, std::string_view from,
                    std::string_view to, uint64_t flags) override;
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
  // These checks pass a path that the store is going to refuse anyway.

  // Gives INVALID_ARGUMENT if the server would take the name for another.
  absl::Status CheckName(const Context& context, std::string_view path);
  // These two check the names, and then that nothing is in the way of what is
  // about to be made.
  absl::Status PrepareFile(const Context& context, std::string_view path);
  absl::Status PrepareDirectory(const Context& context, std::string_view path);
  // Says for each path why it must stay out of a batch of removals, or OK. The
  // server would remove a directory that a batch names.
  std::vector<absl::Status> RefuseRemovals(
      const Context& context, std::span<const std::string_view> paths);

  const std::unique_ptr<FileSystem> store_;
  GuardedBucket& bucket_;
};

}  // namespace mortise::s3

#endif  // MORTISE_PLUGINS_S3_TREE_GUARD_H_
