// A correct store in the manner of S3: keys with no real directories, and
// listings in pages. It takes the suite down the branches that posix does not.
// With the option `service` it also has what only an object service has.

#include "absl/strings/str_split.h"
#include "base/capabilities.h"
#include "bucket.h"
#include "mortise/sdk/plugin.h"
#include "web.h"

namespace mortise::flat {
namespace {

constexpr size_t kPageSize = 100;

constexpr uint64_t kClaims =
    MORTISE_FS_WRITE | MORTISE_FS_CREATE_ONLY | MORTISE_FS_REMOVE |
    MORTISE_FS_COPY | MORTISE_FS_ATOMIC_COMMIT | MORTISE_FS_PINNED_READS |
    MORTISE_FS_LIST | MORTISE_FS_LIST_RECURSIVE | MORTISE_FS_LIST_PREFIX |
    MORTISE_FS_REMOVE_MANY;
constexpr uint64_t kClaimsOfService =
    MORTISE_FS_ATTRIBUTES | MORTISE_FS_SET_ATTRIBUTES | MORTISE_FS_KEEPS_MODE |
    MORTISE_FS_KEEPS_TIME | MORTISE_FS_KEEPS_PROPERTIES |
    MORTISE_FS_KEEPS_METADATA | MORTISE_FS_KEEPS_CHECKSUMS | MORTISE_FS_LINKS |
    MORTISE_FS_COPY_BETWEEN | MORTISE_FS_OLD_VERSIONS | MORTISE_FS_BUCKETS |
    MORTISE_FS_SIGN;

FileInfo InfoOf(const SharedObject& object, bool with_attributes = false) {
  FileInfo info{Kind::kFile, std::ssize(object->content)};
  if (with_attributes) info.attributes = {object, &object->attributes};
  return info;
}

class Download final : public Reader {
 public:
  Download(SharedObject object, bool with_attributes)
      : Reader(InfoOf(object, with_attributes)), object_(std::move(object)) {}
  absl::StatusOr<uint64_t> ReadAt(const Context&, uint64_t offset,
                                  std::span<char> data) override {
    return CopyFrom(object_->content, offset, data);
  }

 private:
  SharedObject object_;
};

class Upload final : public Writer {
 public:
  Upload(Bucket& bucket, std::string_view key, const WriteOptions& options)
      : bucket_(bucket),
        key_(key),
        create_only_(options.mode == MORTISE_WRITE_CREATE_ONLY),
        object_{"", options.attributes} {}
  absl::Status Write(const Context&, std::string_view data) override {
    object_.content.append(data);
    return absl::OkStatus();
  }
  absl::StatusOr<std::string> Commit(const Context&) override {
    const MutexLock lock(mutex);
    MORTISE_RETURN_IF_ERROR(
        bucket_.Put(key_, std::move(object_), create_only_));
    return "";
  }

 private:
  Bucket& bucket_;
  std::string key_;
  bool create_only_;
  Object object_;
};

class Pages final : public Cursor {
 public:
  Pages(const Bucket& bucket, Services services, const std::string& prefix,
        const std::string& start, bool recursive)
      : bucket_(bucket),
        services_(services),
        prefix_(prefix),
        wanted_(prefix + start),
        next_(start.empty() ? prefix + '\0' : wanted_),
        recursive_(recursive) {}

  absl::StatusOr<std::vector<Entry>> Next(const Context&) override {
    const MutexLock lock(mutex);
    std::vector<Entry> page;
    while (page.size() < kPageSize) {
      const auto key = bucket_.keys.lower_bound(next_);
      if (key == bucket_.keys.end() || !key->first.starts_with(wanted_)) break;
      std::string name = key->first.substr(prefix_.size());
      const size_t slash = name.find('/');
      next_ = key->first + '\0';
      if (!recursive_ && slash != name.npos) {
        name.resize(slash);
        next_ = prefix_ + name + char{'/' + 1};
        page.push_back({name, {Kind::kDirectory}});
      } else if (key->second) {
        page.push_back({name, InfoOf(key->second)});
      } else if (!bucket_.HasKeysBelow(key->first)) {
        // A directory that is not empty may be left out, and is.
        name.pop_back();
        page.push_back({name, {Kind::kDirectory}});
      }
    }
    services_.Count("flat.keys_listed", std::ssize(page));
    return page;
  }

 private:
  const Bucket& bucket_;
  Services services_;
  std::string prefix_;
  std::string wanted_;  // What the keys to list begin with.
  std::string next_;    // The continuation token.
  bool recursive_;
};

class Flat final : public FileSystem {
 public:
  explicit Flat(const Config& config)
      : capabilities_(kClaims |
                      (config.Bool("markers") ? MORTISE_FS_DIRECTORIES : 0) |
                      (config.Bool("service") ? kClaimsOfService : 0)),
        name_(config.authority()),
        locked_(config.Text("locked")),
        services_(config.services()) {
    if (config.Bool("service")) {
      const MutexLock lock(mutex);
      bucket_ = BucketOfService(name_);
    } else {
      bucket_ = std::make_shared<Bucket>();
      bucket_->exists = true;
    }
  }

  static absl::StatusOr<std::unique_ptr<Flat>> Create(const Context&,
                                                      const Config& config) {
    return std::make_unique<Flat>(config);
  }

  uint64_t capabilities() const override { return capabilities_; }

  absl::StatusOr<FileInfo> Stat(const Context&, std::string_view path,
                                uint64_t) override {
    const MutexLock lock(mutex);
    const auto object = bucket_->Find(path);
    if (object.ok()) return InfoOf(*object, has_attributes());
    if (bucket_->IsDirectory(path)) return FileInfo{Kind::kDirectory};
    return object.status();
  }

  absl::StatusOr<std::unique_ptr<Reader>> OpenReader(
      const Context&, std::string_view path, const ReadHints&) override {
    const MutexLock lock(mutex);
    MORTISE_ASSIGN_OR_RETURN(SharedObject object, bucket_->Find(path));
    return std::make_unique<Download>(std::move(object), has_attributes());
  }

  absl::StatusOr<std::unique_ptr<Reader>> OpenVersion(
      const Context&, std::string_view path, std::string_view id,
      const ReadHints&) override {
    const MutexLock lock(mutex);
    MORTISE_ASSIGN_OR_RETURN(SharedObject object,
                             bucket_->FindVersion(path, id));
    return std::make_unique<Download>(std::move(object), has_attributes());
  }

  absl::StatusOr<std::unique_ptr<Cursor>> OpenCursor(const Context&,
                                                     std::string_view path,
                                                     uint64_t flags) override {
    const MutexLock lock(mutex);
    if (flags & MORTISE_LIST_PREFIX) {
      const size_t name = path.rfind('/') + 1;
      return std::make_unique<Pages>(*bucket_, services_,
                                     Cat(path.substr(0, name)),
                                     Cat(path.substr(name)), false);
    }
    MORTISE_RETURN_IF_ERROR(bucket_->NeedDirectory(path));
    return std::make_unique<Pages>(*bucket_, services_, Bucket::PrefixOf(path),
                                   "", flags & MORTISE_LIST_RECURSIVE);
  }

  absl::StatusOr<std::unique_ptr<Writer>> OpenWriter(
      const Context&, std::string_view path,
      const WriteOptions& options) override {
    return std::make_unique<Upload>(*bucket_, path, options);
  }

  absl::Status MakeDirectory(const Context&, std::string_view path) override {
    MORTISE_RETURN_IF_ERROR(Require(capabilities_, MORTISE_FS_DIRECTORIES));
    const MutexLock lock(mutex);
    MORTISE_RETURN_IF_ERROR(bucket_->NeedBucket());
    if (bucket_->IsDirectory(path))
      return Error(MORTISE_ALREADY_EXISTS, "it exists");
    bucket_->keys[Bucket::PrefixOf(path)] = nullptr;
    return absl::OkStatus();
  }

  absl::Status RemoveDirectory(const Context&, std::string_view path) override {
    MORTISE_RETURN_IF_ERROR(Require(capabilities_, MORTISE_FS_DIRECTORIES));
    const MutexLock lock(mutex);
    MORTISE_RETURN_IF_ERROR(bucket_->NeedDirectory(path));
    const std::string prefix = Bucket::PrefixOf(path);
    if (bucket_->HasKeysBelow(prefix))
      return ErrorForReason(MORTISE_REASON_NOT_EMPTY);
    bucket_->keys.erase(prefix);
    return absl::OkStatus();
  }

  absl::Status RemoveFile(const Context&, std::string_view path) override {
    const MutexLock lock(mutex);
    MORTISE_RETURN_IF_ERROR(bucket_->Find(path).status());
    if (!locked_.empty() && path.ends_with(locked_)) {
      return Error(MORTISE_PERMISSION_DENIED, "it is locked");
    }
    bucket_->Remove(path);
    return absl::OkStatus();
  }

  absl::Status RemoveFiles(const Context& context,
                           std::span<const std::string_view> paths,
                           std::span<mortise_code> codes) override {
    return RemoveEachFile(context, *this, paths, codes);
  }

  absl::Status Copy(const Context&, std::string_view from, std::string_view to,
                    uint64_t flags) override {
    const MutexLock lock(mutex);
    MORTISE_ASSIGN_OR_RETURN(const SharedObject object, bucket_->Find(from));
    return PutCopy(to, object, flags);
  }

  absl::Status SetAttributes(const Context&, std::string_view path,
                             const FileAttributes& given, uint64_t) override {
    const MutexLock lock(mutex);
    const auto found = bucket_->Find(path);
    if (ReasonOf(found.status()) == MORTISE_REASON_IS_A_DIRECTORY) {
      return Require(capabilities_, MORTISE_FS_DIRECTORY_ATTRIBUTES);
    }
    MORTISE_RETURN_IF_ERROR(found.status());
    Object object = **found;
    if (given.mode) object.attributes.mode = given.mode;
    if (given.modified_ns) object.attributes.modified_ns = given.modified_ns;
    if (given.properties) object.attributes.properties = given.properties;
    if (given.metadata) object.attributes.metadata = given.metadata;
    object.attributes.native = given.native;
    return bucket_->Put(path, std::move(object), false);
  }

  absl::Status MakeLink(const Context&, std::string_view path,
                        std::string_view target,
                        const FileAttributes& attributes,
                        uint64_t flags) override {
    Object link{Cat(target), attributes};
    link.attributes.link_target = target;
    const MutexLock lock(mutex);
    return bucket_->Put(path, std::move(link), flags & MORTISE_NO_REPLACE);
  }

  // A ticket has three lines: the bucket, the version id and the key.
  absl::StatusOr<std::string> IssueTicket(const Context&,
                                          std::string_view path) override {
    const MutexLock lock(mutex);
    MORTISE_ASSIGN_OR_RETURN(const SharedObject object, bucket_->Find(path));
    return Cat(name_, "\n", object->attributes.version_id.value_or(""), "\n",
               path);
  }

  absl::Status CopyByTicket(const Context&, std::string_view to,
                            std::string_view ticket, uint64_t flags) override {
    const std::vector<std::string> lines =
        absl::StrSplit(Cat(ticket), absl::MaxSplits('\n', 2));
    if (lines.size() != 3) return ErrorForReason(MORTISE_REASON_CROSS_DEVICE);
    const MutexLock lock(mutex);
    const std::shared_ptr<Bucket> source = BucketOfService(lines[0]);
    if (!source->exists) return ErrorForReason(MORTISE_REASON_CROSS_DEVICE);
    const auto object = source->FindVersion(lines[2], lines[1]);
    if (!object.ok()) return ErrorForReason(MORTISE_REASON_VERSION_CHANGED);
    return PutCopy(to, *object, flags);
  }

  absl::Status MakeBucket(const Context&, std::string_view path) override {
    MORTISE_RETURN_IF_ERROR(CheckBucketPath(capabilities_, path));
    const MutexLock lock(mutex);
    if (bucket_->exists) return Error(MORTISE_ALREADY_EXISTS, "it exists");
    bucket_->exists = true;
    return absl::OkStatus();
  }

  absl::Status RemoveBucket(const Context&, std::string_view path) override {
    MORTISE_RETURN_IF_ERROR(CheckBucketPath(capabilities_, path));
    const MutexLock lock(mutex);
    MORTISE_RETURN_IF_ERROR(bucket_->NeedBucket());
    if (!bucket_->keys.empty()) return ErrorForReason(MORTISE_REASON_NOT_EMPTY);
    bucket_->exists = false;
    bucket_->previous.clear();
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> SignUrl(const Context&, std::string_view path,
                                      const SignOptions& options) override {
    return SignedUrl(name_, path, options);
  }

 private:
  bool has_attributes() const { return capabilities_ & MORTISE_FS_ATTRIBUTES; }

  // Every copy has all the attributes of its source, as in S3.
  absl::Status PutCopy(std::string_view to, const SharedObject& source,
                       uint64_t flags) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    if (bucket_->Find(to).value_or(nullptr) == source) {
      return Error(MORTISE_FAILED_PRECONDITION, "the same key");
    }
    return bucket_->Put(to, *source, flags & MORTISE_NO_REPLACE);
  }

  const uint64_t capabilities_;
  const std::string name_;
  const std::string locked_;
  const Services services_;
  std::shared_ptr<Bucket> bucket_;
};

}  // namespace
}  // namespace mortise::flat

MORTISE_PLUGIN("test.flat", "1", "An object store in memory",
               mortise::Offer::Of<mortise::flat::Flat>(
                   "flat",
                   {{"markers", MORTISE_OPTION_BOOL, "false",
                     "Keep empty directories, as keys that end in /"},
                    {"service", MORTISE_OPTION_BOOL, "false",
                     "Share buckets within the process, and have attributes, "
                     "links, tickets, old versions and signed URLs"},
                    {"locked", MORTISE_OPTION_TEXT, "",
                     "Refuse to remove the keys that end in this"},
                    {"token", MORTISE_OPTION_TEXT, "", "Not used",
                     MORTISE_OPTION_SECRET}}))
