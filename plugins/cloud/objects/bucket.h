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
#include "mortise/sdk/filesystem.h"

namespace mortise::cloud {

// The attributes that all stores have, by the names of their headers.
inline constexpr std::string_view kStandardAttributes[] = {
    "content-type", "content-encoding", "content-language",
    "content-disposition", "cache-control"};

struct Attributes {
  // The standard ones, and those of the store's that a copy should keep.
  Fields headers;
  Fields custom;
};

// Those of a reply, whose custom ones are headers that start with `prefix`.
Attributes AttributesOf(const Reply& reply, std::string_view prefix);

// If the option content_type is set, takes the type out of an object's
// attributes, so that a copy or an append does not inherit it.
void PreferTypeOption(std::string_view option, Attributes& inherited);

struct ObjectInfo {
  FileInfo file;  // Its kind is a directory if the object stands for one.
  Attributes attributes{};
  std::string checksum{};  // As Checksum::Finish gives it, or empty.
};

// For a store whose replies have ETag and Last-Modified.
absl::StatusOr<FileInfo> FileInfoOf(const Reply& reply);

class Checksum {
 public:
  virtual ~Checksum() = default;
  virtual void Add(std::string_view bytes) = 0;
  virtual std::string Finish() = 0;
};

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
  Attributes attributes{};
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
  struct Traits {
    UploadLimits upload{};
    size_t removals_at_once = 1000;
    bool conditional_writes = true;
    // If not empty, an object with this metadata stands for a directory.
    Fields directory_metadata{};
  };

  Bucket(Client& client, const Traits& traits)
      : Source(client), traits_(traits) {}

  const Traits& traits() const { return traits_; }

  // INVALID_ARGUMENT unless an object could be so named. It is UTF-8.
  virtual absl::Status CheckKey(std::string_view key) const = 0;

  virtual Call Stat(std::string_view key, ObjectInfo& info) = 0;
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
  // longer has its version. The target has the source's attributes and a token,
  // which a store may leave out of a copy that is safe to repeat.
  virtual absl::StatusOr<std::string> Copy(const Context& context,
                                           std::string_view from,
                                           const ObjectInfo& source,
                                           const Target& target) = 0;

  // If `version` is not empty, only if the object has it. It may succeed for an
  // object that is missing.
  virtual Call Remove(std::string_view key, std::string_view version) = 0;
  // Sets a result for each key, of which none has a control character. One that
  // is missing is OK or NOT_FOUND.
  virtual Call RemoveMany(std::span<const std::string> keys,
                          std::span<absl::Status> results) = 0;

 private:
  Traits traits_;
};

absl::Status SourceChanged();
absl::Status VersionChanged();

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_OBJECTS_BUCKET_H_
