// An object store that has a client library of its own. Link
// Mortise::objects_blocking, which needs neither libcurl nor OpenSSL, override
// four methods, and offer the class with OfferOf. docs/object-kit.md says what
// each optional method buys.

#ifndef MORTISE_OBJECTS_BLOCKING_BUCKET_H_
#define MORTISE_OBJECTS_BLOCKING_BUCKET_H_

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "mortise/objects/object.h"
#include "mortise/objects/offer.h"
#include "mortise/objects/traits.h"

namespace mortise::objects {

// A bucket whose methods each make one attempt, and block until it has ended.
// Only Get, Put, List and Remove are required, and the kit calls an optional
// method only if the traits say that it is there.
//
// Threads: each method that takes a Context runs on a thread of the kit's, and
// many run at once. Its arguments are valid until it returns.
//
// Retries: give UNAVAILABLE for what may pass, such as a broken connection or a
// timeout of your library's. The kit then calls the method again, and allows
// for the first attempt having taken effect. Any other failure is final.
//
// Cancellation: the kit's caller stops waiting on time whatever a method does.
// The method's context then ends, and it should return soon. If it cannot, its
// result is dropped, and the kit destroys the bucket only after it returns. The
// host may be gone by then, so use no Services once the context has ended.
class BlockingBucket {
 public:
  // Takes the next bytes of a range, and copies them. Once it has failed, Get
  // should return that failure.
  using Deliver = absl::FunctionRef<absl::Status(std::string_view bytes)>;

  // Gives a plugin's `own` options, and then those that the kit reads.
  static std::vector<Option> Options(std::vector<Option> own);

  explicit BlockingBucket(Traits traits = {}) : traits_(std::move(traits)) {}
  virtual ~BlockingBucket() = default;

  const Traits& traits() const { return traits_; }

  // Required. Delivers, in order, the object's `size` bytes from `offset`, or
  // those of them that it has, which may be none. `size` is at least 1.
  // Describes the whole object that those very bytes
  // came from, or gives NOT_FOUND.
  virtual absl::StatusOr<ObjectInfo> Get(const Context& context,
                                         const ObjectRef& object,
                                         uint64_t offset, uint64_t size,
                                         Deliver deliver) = 0;
  // Required. Makes or replaces an object in one step, so that no reader ever
  // sees a part of it. Gives its version, or "" if the store has none.
  virtual absl::StatusOr<std::string> Put(const Context& context,
                                          const Target& target,
                                          const Body& body) = 0;
  // Required. That no key has the prefix is no error, and NOT_FOUND means that
  // the bucket is missing.
  virtual absl::StatusOr<Page> List(const Context& context,
                                    const ListQuery& query) = 0;
  // Required. For an object that is missing, OK and NOT_FOUND both do.
  virtual absl::Status Remove(const Context& context,
                              const ObjectRef& object) = 0;

  // Describes an object exactly as Get does. The default gets its first byte.
  virtual absl::StatusOr<ObjectInfo> Stat(const Context& context,
                                          const ObjectRef& object);
  // Gives INVALID_ARGUMENT for a key that the store would refuse or alter. It
  // must not block. The default takes every key.
  virtual absl::Status CheckKey(std::string_view key) const;

  // These four go with UploadLimits::part_size. The first begins an upload, of
  // which nothing shows before it is completed, and gives its id.
  virtual absl::StatusOr<std::string> BeginUpload(const Context& context,
                                                  const Target& target);
  // Stores a part, in place of any with that index. Indices count from 0, and
  // come in any order. Gives a receipt for CompleteUpload, which may be "".
  virtual absl::StatusOr<std::string> PutPart(const Context& context,
                                              const Target& target,
                                              const std::string& upload_id,
                                              uint64_t index, const Body& part);
  // Makes the object from the parts, as Put would. It is given one receipt for
  // each, in order.
  virtual absl::StatusOr<std::string> CompleteUpload(
      const Context& context, const Target& target,
      const std::string& upload_id, std::span<const std::string> receipts);
  // Discards an upload that is not known to be complete. NOT_FOUND will do.
  virtual absl::Status AbortUpload(const Context& context, const Target& target,
                                   const std::string& upload_id);

  // With Traits::removals_at_once. Gives a result for each key, as Remove
  // would.
  virtual absl::StatusOr<std::vector<absl::Status>> RemoveMany(
      const Context& context, std::span<const std::string> keys);

  // With MORTISE_FS_COPY or MORTISE_FS_SET_ATTRIBUTES. Makes the target, with
  // its own attributes, from the content of `source`, which may have the same
  // key. It fails as Put does, or with SourceChanged() if the source has gone
  // or has another version. The default gives UNIMPLEMENTED, upon which the kit
  // reads the bytes and sends them back.
  virtual absl::StatusOr<std::string> Copy(const Context& context,
                                           const ObjectRef& source,
                                           const Target& target);

  // With MORTISE_FS_BUCKETS. These do what the methods of FileSystem do.
  virtual absl::Status MakeBucket(const Context& context);
  virtual absl::Status RemoveBucket(const Context& context);
  // With MORTISE_FS_SIGN. The key is a file's, and the method and the lifetime
  // have been checked.
  virtual absl::StatusOr<std::string> SignUrl(const Context& context,
                                              std::string_view key,
                                              const SignOptions& options);

 private:
  const Traits traits_;
};

// Makes a filesystem that owns the bucket. OfferOf calls this, so it is needed
// only to wrap that filesystem in another. It fails if the traits or the
// options are wrong.
absl::StatusOr<std::unique_ptr<FileSystem>> NewFileSystem(
    const Config& config, std::unique_ptr<BlockingBucket> bucket);

}  // namespace mortise::objects

#endif  // MORTISE_OBJECTS_BLOCKING_BUCKET_H_
