// The operations of an HttpBucket that are not about HTTP. Start from
// http_bucket.h, or from blocking_bucket.h, which needs nothing of this file.

#ifndef MORTISE_OBJECTS_BUCKET_H_
#define MORTISE_OBJECTS_BUCKET_H_

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "mortise/objects/call.h"
#include "mortise/objects/object.h"
#include "mortise/objects/traits.h"

namespace mortise::objects {

namespace internal {
class Source;
}  // namespace internal

// An object on its way up in parts, of which nothing shows before Complete. One
// thread at a time. It outlives its calls, and its bucket outlives it.
class Upload {
 public:
  virtual ~Upload() = default;

  // Makes the call that sends the next part. All but the last are whole MiB,
  // and the kit never sends an empty one.
  virtual Call Send(Body part, bool last) = 0;
  // Makes the object, once every part has arrived, and gives its version, or
  // "". It fails as Bucket::Put does, or with UploadConflict().
  virtual absl::StatusOr<std::string> Complete(const Context& context) = 0;
  // Removes what the store still holds for the upload. The kit calls it last,
  // whether or not Complete has succeeded, and again if its context ended.
  virtual absl::Status CleanUp(const Context& context) = 0;

  // For an append, before any Send: begins the object with as much of `base`,
  // which has its key, as the store can keep without being sent it. Gives that
  // count, which by default is 0.
  virtual absl::StatusOr<uint64_t> Keep(const Context& context,
                                        const ObjectInfo& base);
  // How many parts may be under way at once.
  virtual size_t width() const { return 16; }
  // Whether a part that is abandoned in mid-flight could outlive CleanUp. The
  // kit then waits a few seconds for such parts to arrive.
  virtual bool parts_linger() const { return false; }
};

// A digest of bytes that come in pieces. One thread at a time.
class Checksum {
 public:
  virtual ~Checksum() = default;
  virtual void Add(std::string_view bytes) = 0;
  // Gives the digest in base64. Nothing is added after it.
  virtual std::string Finish() = 0;
};

// A store of objects under keys. Only Put, List and Remove are required here,
// and the kit calls an optional method only if the traits say that it is there.
//
// Thread-safe, as an override must be. A method that takes a Context waits, and
// stops when that ends. One that gives a Call does not wait: it copies its
// inputs, and its outputs outlive the call and are set when that succeeds.
class Bucket {
 public:
  virtual ~Bucket();

  const Traits& traits() const { return traits_; }

  // Required. Makes or replaces an object in one step, so that no reader ever
  // sees a part of it. Gives its version, or "" if the store has none.
  virtual absl::StatusOr<std::string> Put(const Context& context,
                                          const Target& target, Body body) = 0;
  // Required. Fills `page`, which is empty. That no key has the prefix is no
  // error, and NOT_FOUND means that the bucket is missing.
  virtual Call List(const ListQuery& query, Page& page) = 0;
  // Required. For an object that is missing, OK and NOT_FOUND both do.
  virtual Call Remove(const ObjectRef& object) = 0;

  // Describes an object as a read does, or gives NOT_FOUND. The default reads
  // its first byte.
  virtual Call Stat(const ObjectRef& object, ObjectInfo& info);
  // Gives INVALID_ARGUMENT for a key that the store would refuse or alter. The
  // default takes every key.
  virtual absl::Status CheckKey(std::string_view key) const;

  // With UploadLimits::part_size. `size_hint` is 0 if the size is unknown.
  // `extends` says that Upload::Keep will be called.
  virtual absl::StatusOr<std::unique_ptr<Upload>> BeginUpload(
      const Context& context, const Target& target, uint64_t size_hint,
      bool extends);

  // With Traits::removals_at_once. Sets the result for each key that could not
  // be removed; they all start as OK. No key has a control character. If the
  // call gives UNIMPLEMENTED, the kit removes the keys one by one.
  virtual Call RemoveMany(std::span<const std::string> keys,
                          std::span<absl::Status> results);

  // With MORTISE_FS_COPY. Copies the object `from`, which `source` describes,
  // and returns once the copy is whole. It fails as Put does, or with
  // SourceChanged(). The copy gets the target's attributes, though kWriteToken
  // may be left out if there is no condition. The default reads the bytes and
  // sends them back, within one bucket.
  virtual absl::StatusOr<std::string> Copy(const Context& context,
                                           std::string_view from,
                                           const ObjectInfo& source,
                                           const Target& target);

  // With MORTISE_FS_COPY_BETWEEN. Two buckets give the same text if and only if
  // one service holds both, so that a request to the one can name the other.
  virtual std::string ServiceName() const;
  // The bucket's name, which by default is the authority of its URIs.
  virtual std::string name() const;

  // With MORTISE_FS_SET_ATTRIBUTES. Gives an object other attributes, and keeps
  // its content. `target` has its key, and its version as the condition. It
  // fails as Copy does. The default copies the object onto itself.
  virtual absl::Status Update(const Context& context, const ObjectInfo& object,
                              const Target& target);
  // Adds to an object's attributes those native ones that take a request of
  // their own, as tags often do. The default adds none.
  virtual absl::Status FetchTags(const Context& context,
                                 const ObjectRef& object,
                                 StoredAttributes& attributes);
  // Gives a pair of the user's metadata, which is UTF-8, as the store is to be
  // sent it. If the store cannot hold it, the error's message continues the
  // sentence "the metadata NAME". The default changes nothing.
  virtual absl::StatusOr<Fields::value_type> EncodeMetadata(
      const std::string& name, const std::string& value) const;
  // Undoes that for a value.
  virtual std::string DecodeMetadata(const std::string& value) const;
  // Starts a digest of the algorithm "md5" or "crc32c", or gives null, as the
  // default does. "crc32c" is needed if ObjectInfo::checksum is ever set.
  virtual std::unique_ptr<Checksum> NewChecksum(std::string_view algorithm);

  // With MORTISE_FS_BUCKETS. These do what the methods of FileSystem do.
  virtual absl::Status MakeBucket(const Context& context);
  virtual absl::Status RemoveBucket(const Context& context);
  // With MORTISE_FS_SIGN. The key is a file's, and the method and the lifetime
  // have been checked.
  virtual absl::StatusOr<std::string> SignUrl(const Context& context,
                                              std::string_view key,
                                              const SignOptions& options);

 private:
  friend struct internal::Access;
  friend class BlockingAdapter;
  friend class HttpBucket;
  Bucket(Traits traits, std::unique_ptr<internal::Source> source);

  const Traits traits_;
  const std::unique_ptr<internal::Source> source_;
};

}  // namespace mortise::objects

#endif  // MORTISE_OBJECTS_BUCKET_H_
