// What a store has to say for itself: its requests and its replies. The rest of
// a filesystem is made from these, once for all stores.

#ifndef MORTISE_PLUGINS_CLOUD_OBJECTS_BUCKET_H_
#define MORTISE_PLUGINS_CLOUD_OBJECTS_BUCKET_H_

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/call.h"
#include "formats/digest.h"
#include "mortise/sdk/filesystem.h"
#include "objects/recorded.h"

namespace mortise::cloud {

// Whether a header is among FileAttributes::properties.
bool IsProperty(std::string_view header);

// An object's attributes in the form in which its service holds them.
// attributes.h makes these from FileAttributes, and reading_attributes.h goes
// the other way.
struct StoredAttributes {
  // The properties, the native attributes, and whatever else the plugin needs
  // to know in order to copy the object.
  Fields headers;
  // The metadata, which also has the mode, the time and the owner.
  Fields custom;
  std::string md5{};  // Of the whole content, as raw bytes. Empty if unknown.

  bool operator==(const StoredAttributes&) const = default;
};

// Those of a reply, whose custom ones are headers that start with `prefix`.
StoredAttributes AttributesOf(const Reply& reply, std::string_view prefix);

// Whether they have the same pairs, in any order.
bool SamePairs(const Fields& one, const Fields& other);
// Whether two lists of headers agree on every property.
bool SameProperties(const Fields& one, const Fields& other);

// What a service says about an object.
struct ObjectInfo {
  FileInfo file;  // Its kind is a directory if the object stands for one.
  StoredAttributes attributes{};
  std::string checksum{};    // The CRC32C in base64, or empty.
  std::string version_id{};  // Empty unless the service can keep old versions.
  // The caller may not read the object, and a listing has given `file` alone.
  bool only_listed = false;
  // For the source of a copy, the bucket that holds it if that is another one
  // of the service. The tags of such an object have been fetched.
  std::string other_bucket{};
};

// For a store whose replies have ETag and Last-Modified.
absl::StatusOr<FileInfo> FileInfoOf(const Reply& reply);

// Where objects can be read in ranges.
class Source : public Service {
 public:
  using Service::Service;

  // A GET of the stored bytes. If `version` is not empty, it should fail unless
  // the object has that one.
  virtual Request ReadRequest(std::string_view key,
                              std::string_view version) = 0;
  // From the headers of the reply to such a request.
  virtual absl::StatusOr<ObjectInfo> Describe(const Reply& reply) = 0;
  Parse DescribeInto(ObjectInfo& info);
  // Needed if Describe gives a checksum.
  virtual std::unique_ptr<Checksum> NewChecksum() { return nullptr; }
};

// An object that is to be made.
struct Target {
  std::string key;
  StoredAttributes attributes{};
  // The version that it must replace, or "" if it must replace nothing.
  std::optional<std::string> condition{};

  bool create_only() const { return condition && condition->empty(); }
};

// Takes the ETag of a reply as `version`.
Service::Parse VersionFromTag(std::string& version);

// Adds If-Match or If-None-Match, for a store whose versions are entity tags.
void AddCondition(Request& request, const Target& target);

// An object on its way up in parts, of which nothing shows before Complete. One
// thread at a time.
class Upload {
 public:
  virtual ~Upload() = default;

  // May come first. Begins the object with as much of `base`, which has its
  // key, as the store can keep without being sent it. Gives that count.
  virtual absl::StatusOr<uint64_t> Keep(const Context& context,
                                        const ObjectInfo& base) = 0;
  // The next part, which is not empty. All but the last are whole MiB.
  virtual Call Send(std::shared_ptr<const Spool> part, bool last) = 0;
  // Once every part has arrived. Gives the version.
  virtual absl::StatusOr<std::string> Complete(const Context& context) = 0;
  // Removes what the store still holds for it, complete or not.
  virtual absl::Status CleanUp(const Context& context) = 0;

  // How many parts may be under way at once.
  virtual size_t width() const { return 16; }
  // Whether a part that is abandoned in mid-flight could outlive CleanUp.
  virtual bool parts_linger() const { return false; }
};

struct UploadLimits {
  uint64_t part_size = 8 * kMiB;  // At first.
  uint64_t largest_part = 4000 * kMiB;
  uint64_t most_parts = 10'000;
  bool equal_parts = false;
  // An append sends a smaller object again, rather than ask to keep it.
  uint64_t resend_below = 0;

  // The size of a part, by its index from 0. Parts grow, so that a stream of
  // any length fits, and are large enough at once for one whose length is
  // known.
  uint64_t PartSize(uint64_t index, uint64_t size_hint) const;
};

struct ListQuery {
  std::string prefix;
  bool delimited = false;  // By '/'.
  std::string token{};
  int most = 1000;
};

struct Page {
  std::vector<Entry> objects;         // By their whole keys.
  std::vector<std::string> prefixes;  // Each ends in '/'.
  std::string token;                  // Empty on the last page.
};

// A Call writes its result when it succeeds, and copies its other arguments.
// Thread-safe.
class Bucket : public Source {
 public:
  struct AttributeRules {
    TimeFormat time_format = TimeFormat::kS3;
    // Whether two names of metadata that differ only by case are the same.
    bool ignores_case = true;
    // Whether a property or a native attribute must be ASCII.
    bool ascii_headers = false;
    // For the names and the values of the metadata together.
    size_t most_metadata_bytes = 8 * kKiB;
    // The names of the headers that are native attributes.
    std::vector<std::string> native{};
    // The headers that the instance's options give every object that it makes.
    Fields from_options{};
    // The MORTISE_FILE_ bits of the attributes that Stat gives and the reply to
    // a ReadRequest does not.
    uint64_t not_in_downloads = 0;
  };

  struct Traits {
    UploadLimits upload{};
    size_t removals_at_once = 1000;
    bool conditional_writes = true;
    // If not empty, an object with this metadata stands for a directory.
    Fields directory_metadata{};
    AttributeRules attributes{};
    // The parameter of a query that names a version of an object by its id.
    std::string_view version_parameter{};
    int64_t most_signed_days = 7;  // The longest life of a signed URL.
  };

  Bucket(Client& client, const Traits& traits)
      : Source(client), traits_(traits) {}

  const Traits& traits() const { return traits_; }

  // It is empty for the instance that lists buckets.
  virtual std::string name() const = 0;
  // Two buckets have the same text here if and only if one service holds both,
  // so that a request to the one can name the other.
  virtual std::string ServiceName() const = 0;

  // INVALID_ARGUMENT unless an object could be so named. It is UTF-8.
  virtual absl::Status CheckKey(std::string_view key) const = 0;

  Call Stat(std::string_view key, ObjectInfo& info) {
    return StatVersion(key, "", info);
  }
  // An empty id stands for the current version, here and below.
  virtual Call StatVersion(std::string_view key, std::string_view version_id,
                           ObjectInfo& info) = 0;
  // Makes a request about an object one about that version of it.
  void AddVersionId(Request& request, std::string_view version_id) const;
  virtual Call List(const ListQuery& query, Page& page) = 0;
  // The cheapest listing whose entries show that keys lie under the prefix.
  virtual ListQuery ProbeQuery(std::string_view prefix, int most) const {
    return {std::string(prefix), true, "", most};
  }

  // These three fail with reason VERSION_CHANGED, or with ALREADY_EXISTS or
  // NOT_FOUND, if the target's condition does not hold.
  virtual absl::StatusOr<std::string> Put(const Context& context,
                                          const Target& target, Body body) = 0;
  // `size_hint` is 0 if unknown. `extends` says that Keep will be called.
  virtual absl::StatusOr<std::unique_ptr<Upload>> BeginUpload(
      const Context& context, const Target& target, uint64_t size_hint,
      bool extends) = 0;
  // Returns once the copy is whole. Gives SourceChanged() if the source no
  // longer has its version. The copy gets the target's attributes, but a store
  // may leave their token out of a copy that is safe to repeat.
  virtual absl::StatusOr<std::string> Copy(const Context& context,
                                           std::string_view from,
                                           const ObjectInfo& source,
                                           const Target& target) = 0;

  // Gives an object other attributes, and keeps its content. `target` has its
  // key, and its version as the condition. It fails as Put and Copy do.
  virtual absl::Status Update(const Context& context, const ObjectInfo& object,
                              const Target& target) = 0;
  // If the attributes only count the object's tags, puts the tags themselves in
  // place of the count. A request that writes such attributes does so itself.
  virtual absl::Status FetchTags(const Context&, std::string_view /*key*/,
                                 std::string_view /*version_id*/,
                                 StoredAttributes&) {
    return absl::OkStatus();
  }
  // A pair of the user's metadata, which is UTF-8, as the service is sent it.
  // If the service cannot hold it, the error's message continues the sentence
  // "the metadata NAME".
  virtual absl::StatusOr<Fields::value_type> EncodeMetadata(
      const std::string& name, const std::string& value) const {
    return Fields::value_type(name, value);
  }
  virtual std::string DecodeMetadata(const std::string& value) const {
    return value;
  }

  // If `version` is not empty, only if the object has it. It may succeed for an
  // object that is missing.
  virtual Call Remove(std::string_view key, std::string_view version) = 0;
  // Sets a result for each key, of which none has a control character. One that
  // is missing is OK or NOT_FOUND.
  virtual Call RemoveMany(std::span<const std::string> keys,
                          std::span<absl::Status> results) = 0;

  // These three do what the operations of FileSystem do. The bucket has a name,
  // the key is that of a file, and the options are within the traits' limits.
  virtual absl::Status MakeBucket(const Context& context) = 0;
  virtual absl::Status RemoveBucket(const Context& context) = 0;
  virtual absl::StatusOr<std::string> SignUrl(const Context& context,
                                              std::string_view key,
                                              const SignOptions& options) = 0;

 private:
  Traits traits_;
};

absl::Status SourceChanged();
absl::Status VersionChanged();
// Reason CROSS_DEVICE, for a source that the service cannot copy by itself.
absl::Status OutOfReach(std::string_view why);
// Reason NOT_EMPTY, for a bucket that a listing shows as empty.
absl::Status HoldsOldVersions();

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_OBJECTS_BUCKET_H_
