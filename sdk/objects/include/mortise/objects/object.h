// The values that pass between the kit and a store. They are plain data, which
// any number of threads may read at once.

#ifndef MORTISE_OBJECTS_OBJECT_H_
#define MORTISE_OBJECTS_OBJECT_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "mortise/objects/encoding.h"
#include "mortise/sdk/filesystem.h"

namespace mortise::objects {

// Names the object that is to be read, described or removed.
struct ObjectRef {
  // UTF-8 with no NUL, and not empty. The key of a directory's marker ends in
  // '/'.
  std::string key;
  // If this is not empty, the object is wanted only while it has this version.
  // A read may ignore it, since the kit compares the version that comes back. A
  // removal is given one only if the store claims MORTISE_FS_IF_VERSION.
  std::string version{};
  // If this is not empty, it is the ObjectInfo::version_id of the content that
  // is meant. Only a store with MORTISE_FS_OLD_VERSIONS is given one.
  std::string version_id{};
};

// An object's attributes, in the form in which its store holds them. A store
// without MORTISE_FS_SET_ATTRIBUTES keeps what it has a place for, if anything.
struct StoredAttributes {
  // The properties, such as "content-type", and the native attributes. A store
  // may add whatever else it needs to know in order to copy the object.
  Fields headers{};
  // The metadata, in which the kit also records the mode, the time and the
  // owner.
  Fields custom{};
  std::string md5{};  // Of the whole content, as raw bytes. Empty if unknown.

  bool operator==(const StoredAttributes&) const = default;
};

// The name of a pair that the kit adds to the metadata of a write that cannot
// simply be repeated. If the reply is lost, the value shows whose write won.
inline constexpr std::string_view kWriteToken = "mortisetoken";

// What a store says about an object.
struct ObjectInfo {
  // The size of the whole object is required. The time and the version are
  // optional, and let the kit notice that an object was replaced while it was
  // being read. A version is printable ASCII with no space and none of "*,\.
  // The kind is a directory if the object only stands for one.
  FileInfo file;
  StoredAttributes attributes{};
  // The CRC32C of the content in base64, or empty. The kit verifies it when the
  // whole object is read.
  std::string checksum{};
  std::string version_id{};  // Empty unless the store can keep old versions.
  // Set by the kit for the source of a copy: the name of the bucket that holds
  // it, if that is another one of the service.
  std::string other_bucket{};
};

// An object that is to be made.
struct Target {
  std::string key;
  StoredAttributes attributes{};
  // The version that it must replace, or "" if it must replace nothing. It is
  // set only for a store with MORTISE_FS_IF_VERSION or MORTISE_FS_CREATE_ONLY.
  // If it does not hold, the write fails with ALREADY_EXISTS, with NOT_FOUND or
  // with the reason VERSION_CHANGED.
  std::optional<std::string> condition{};

  bool create_only() const { return condition && condition->empty(); }
};

// Bytes of a file, which the kit holds in memory or in a temporary file. They
// never change, and may be read any number of times. Thread-safe.
class Content {
 public:
  virtual ~Content() = default;

  virtual uint64_t size() const = 0;
  // Fills `data` from `offset`. The range must lie within the content.
  virtual absl::Status Read(uint64_t offset, std::span<char> data) const = 0;
  // Shows `visit` all the bytes in order, and stops at its first failure. A
  // piece is valid only during its visit.
  virtual absl::Status ForEachPiece(
      absl::FunctionRef<absl::Status(std::string_view)> visit) const = 0;
};

// Bytes that are to be sent: `head`, then `content`, then
// `tail`. It may be far larger than memory, so read it in pieces. Copying a
// body does not copy its content, and no copy may outlive the bucket.
struct Body {
  std::string head{};
  std::shared_ptr<const Content> content{};  // May be null.

  std::string tail{};

  uint64_t size() const;
  // Copies bytes from `offset`. Gives the count, which is short only at the
  // end.
  absl::StatusOr<size_t> Read(uint64_t offset, std::span<char> data) const;
  // As Content::ForEachPiece. A piece may be empty.
  absl::Status ForEachPiece(
      absl::FunctionRef<absl::Status(std::string_view)> visit) const;
};

// Asks for one page of the keys that begin with `prefix`.
struct ListQuery {
  std::string prefix;  // It may be empty, and need not end in '/'.
  // Whether a key with a '/' after the prefix is to be given only up to that
  // '/', among Page::prefixes. It is false unless Traits::delimits is set.
  bool delimited = false;
  std::string token{};  // That of the page before, or "" for the first.
  // How many entries are wanted, though more or fewer will do. It is 1 or 2
  // when the kit only needs to know whether a directory has any.
  int most = 1000;
};

// One page of a listing. All the pages together have each key once. A store
// that delimits gives its keys in order, and any other in any order.
struct Page {
  // Each by its whole key, with its size, and with its time and its version if
  // the store has those.
  std::vector<Entry> objects{};
  std::vector<std::string> prefixes{};  // Each ends in '/'.
  std::string token{};  // Asks for the next page. Empty on the last.
};

// The failure of a copy whose source has gone, or no longer has its version.
// The kit then looks at the source again.
absl::Status SourceChanged();

// The failure of an upload in parts that another write to its key has spoilt,
// so that only a new upload can succeed.
absl::Status UploadConflict();

// The failure for a reply that makes no sense. It is INTERNAL, and so is not
// retried. `how` continues the sentence "the server's reply is malformed: ".
absl::Status Malformed(std::string_view how);

}  // namespace mortise::objects

#endif  // MORTISE_OBJECTS_OBJECT_H_
