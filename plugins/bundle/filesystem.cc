// bundle://ARCHIVE!/ENTRY, the entries of a ZIP file in any store of the host.

#include "address.h"
#include "archive_cache.h"
#include "attributes.h"
#include "entry_reader.h"
#include "mortise/sdk/plugin.h"

namespace mortise::bundle {
namespace {

FileInfo DirectoryInfo() { return {Kind::kDirectory, 0}; }

// Lists records that are all in one directory, or below it.
class RecordCursor final : public Cursor {
 public:
  RecordCursor() = default;  // Lists nothing.
  RecordCursor(ArchiveCache::Shared archive, std::string_view directory,
               std::string_view start, bool recursive)
      : archive_(std::move(archive)),
        rest_(archive_->directory.Starting(Cat(directory, start))),
        directory_size_(directory.size()),
        recursive_(recursive) {}

  absl::StatusOr<std::vector<Entry>> Next(const Context& context) override {
    constexpr size_t kBatch = 512;
    MORTISE_RETURN_IF_ERROR(context.Check());
    std::vector<Entry> batch;
    while (batch.size() < kBatch && !rest_.empty()) {
      const Record& record = rest_.front();
      const std::string_view name = record.name.substr(directory_size_);
      const size_t slash = name.find('/');
      size_t taken = 1;
      if (!recursive_ && slash != std::string_view::npos) {
        batch.push_back({Cat(name.substr(0, slash)), DirectoryInfo()});
        taken =
            archive_->directory
                .Starting(record.name.substr(0, directory_size_ + slash + 1))
                .size();
      } else if (name.ends_with('/')) {
        batch.push_back(
            {Cat(name.substr(0, name.size() - 1)), DirectoryInfo()});
      } else if (!name.empty()) {
        batch.push_back({Cat(name), archive_->Describe(record)});
      }
      rest_ = rest_.subspan(taken);
    }
    return batch;
  }

 private:
  ArchiveCache::Shared archive_;
  std::span<const Record> rest_;
  size_t directory_size_ = 0;
  bool recursive_ = false;
};

// All archives whose URIs start with one authority.
class BundleFileSystem final : public FileSystem {
 public:
  static absl::StatusOr<std::unique_ptr<BundleFileSystem>> Create(
      const Context&, const Config& config) {
    MORTISE_RETURN_IF_ERROR(CheckAuthority(config.authority()));
    constexpr int64_t kMost = int64_t{1} << 40;  // Even as MiB, it fits.
    MORTISE_ASSIGN_OR_RETURN(const uint64_t directory,
                             config.IntegerIn("max_directory_mib", 0, kMost));
    MORTISE_ASSIGN_OR_RETURN(const uint64_t cache,
                             config.IntegerIn("cache_mib", 0, kMost));
    MORTISE_ASSIGN_OR_RETURN(const uint64_t age,
                             config.IntegerIn("max_age_ms", 0, kMost));
    MORTISE_ASSIGN_OR_RETURN(const uint64_t expansion,
                             config.IntegerIn("max_expansion", 0, kMost));
    MORTISE_ASSIGN_OR_RETURN(const uint64_t copy,
                             config.IntegerIn("max_copy_mib", 0, kMost));
    MORTISE_ASSIGN_OR_RETURN(auto files, config.services().Files());
    return std::make_unique<BundleFileSystem>(
        config, std::move(files),
        CacheRules{directory << 20, cache << 20,
                   std::chrono::milliseconds(age)},
        EntryRules{expansion, copy << 20, config.Bool("verify_maps")});
  }

  BundleFileSystem(const Config& config, std::unique_ptr<FileSystem> files,
                   const CacheRules& cache_rules, const EntryRules& entry_rules)
      : authority_(config.authority()),
        files_(std::move(files)),
        entry_rules_(entry_rules),
        most_directory_bytes_(cache_rules.most_directory_bytes),
        cache_(*files_, config.services(), cache_rules) {}

  // The archive's store reads ahead, or the host does for it. To do so for an
  // entry as well would hold each byte twice, and inflate out of order.
  uint64_t capabilities() const override {
    return MORTISE_FS_LIST | MORTISE_FS_LIST_RECURSIVE |
           MORTISE_FS_LIST_PREFIX | MORTISE_FS_READ_RANGES | MORTISE_FS_MAP |
           MORTISE_FS_REAL_DIRECTORIES | MORTISE_FS_PINNED_READS |
           MORTISE_FS_VERSIONS | MORTISE_FS_FORK_SAFE |
           MORTISE_FS_INTERRUPTIBLE | MORTISE_FS_ATTRIBUTES |
           MORTISE_FS_READS_AHEAD;
  }

  absl::StatusOr<FileInfo> Stat(const Context& context, std::string_view path,
                                uint64_t flags) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    if (path == "/") return DirectoryInfo();
    MORTISE_ASSIGN_OR_RETURN(const Found found, Find(context, path));
    const Record* record = found.node.file;
    FileInfo info = record ? found.archive->Describe(*record) : DirectoryInfo();
    const uint64_t wanted = flags & MORTISE_FILE_ALL_ATTRIBUTES;
    if (!wanted) return info;
    // A link's target is its content, so that takes a read of the archive.
    if (record && (wanted & MORTISE_FILE_LINK_TARGET) && IsLink(*record)) {
      const auto link = OpenReader(context, path, {.attributes = wanted});
      if (link.ok()) return (*link)->info();
      if (!absl::IsUnimplemented(link.status())) return link.status();
    }
    // A directory has attributes only if it has an entry of its own.
    const Directory& directory = found.archive->directory;
    if (!record) record = directory.Named(found.node.prefix);
    if (record) {
      info.attributes = std::make_shared<FileAttributes>(
          AttributesOf(directory, *record, wanted));
    }
    return info;
  }

  // Opening an entry opens the archive, which shows its version. So a kept
  // directory is tried first, and checking it costs no request of its own.
  absl::StatusOr<std::unique_ptr<Reader>> OpenReader(
      const Context& context, std::string_view path,
      const ReadHints& hints) override {
    constexpr int kAttempts = 3;
    MORTISE_RETURN_IF_ERROR(context.Check());
    if (path == "/") return ErrorForReason(MORTISE_REASON_IS_A_DIRECTORY);
    MORTISE_ASSIGN_OR_RETURN(const Address address, AddressOf(path));
    for (int attempt = 1;; ++attempt) {
      MORTISE_ASSIGN_OR_RETURN(const Found found, FindFile(context, address));
      auto reader = Open(context, address, found, hints);
      // Where there are no versions, a replacement looks like damage.
      const bool replaced =
          ReasonOf(reader.status()) == MORTISE_REASON_VERSION_CHANGED ||
          (absl::IsDataLoss(reader.status()) && attempt == 1);
      if (replaced || absl::IsNotFound(reader.status())) {
        cache_.Forget(address.archive, found.archive);
      }
      if (!replaced) return reader;
      if (attempt == kAttempts)
        return OpenUncached(context, address, hints.attributes);
    }
  }

  absl::StatusOr<std::unique_ptr<Cursor>> OpenCursor(const Context& context,
                                                     std::string_view path,
                                                     uint64_t flags) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    if (!(flags & MORTISE_LIST_PREFIX)) {
      return List(context, path, "", flags & MORTISE_LIST_RECURSIVE);
    }
    const size_t start = path.rfind('/') + 1;
    auto cursor =
        List(context, path.substr(0, start), path.substr(start), false);
    if (absl::IsNotFound(cursor.status()) ||
        ReasonOf(cursor.status()) == MORTISE_REASON_NOT_A_DIRECTORY) {
      return std::make_unique<RecordCursor>();
    }
    return cursor;
  }

 private:
  struct Found {
    ArchiveCache::Shared archive;
    Directory::Node node;
  };

  // The host has cut the archive's URI in two, at its first '/'.
  absl::StatusOr<Address> AddressOf(std::string_view path) const {
    return ParseAddress(Cat(authority_, path));
  }

  absl::StatusOr<Found> Find(const Context& context, const Address& address) {
    MORTISE_ASSIGN_OR_RETURN(auto archive, cache_.Get(context, address));
    MORTISE_ASSIGN_OR_RETURN(auto node, archive->directory.Find(address.entry));
    return Found{std::move(archive), std::move(node)};
  }

  absl::StatusOr<Found> Find(const Context& context, std::string_view path) {
    MORTISE_ASSIGN_OR_RETURN(const Address address, AddressOf(path));
    return Find(context, address);
  }

  // The archive of the answer may have been replaced.
  absl::StatusOr<Found> FindFile(const Context& context,
                                 const Address& address) {
    if (const auto kept = cache_.Unchecked(address.archive)) {
      const auto node = kept->directory.Find(address.entry);
      if (node.ok() && node->file) return Found{kept, *node};
    }
    MORTISE_ASSIGN_OR_RETURN(Found found, Find(context, address));
    if (!found.node.file) return ErrorForReason(MORTISE_REASON_IS_A_DIRECTORY);
    return found;
  }

  absl::StatusOr<std::unique_ptr<Reader>> Open(const Context& context,
                                               const Address& address,
                                               const Found& found,
                                               const ReadHints& hints) {
    const Record& record = *found.node.file;
    MORTISE_ASSIGN_OR_RETURN(
        auto file, files_->OpenReader(context, address.archive,
                                      HintsForArchive(record, hints)));
    if (!found.archive->Matches(file->info())) {
      return WithPrefix(ErrorForReason(MORTISE_REASON_VERSION_CHANGED),
                        "the archive has been replaced");
    }
    cache_.Confirm(address.archive, found.archive);
    return OpenEntry(context, std::move(file), *found.archive, record,
                     RulesFor(address), hints.attributes);
  }

  // For an archive that has another version each time that it is opened, as it
  // may on mirrors. The directory and the entry come through one reader.
  absl::StatusOr<std::unique_ptr<Reader>> OpenUncached(const Context& context,
                                                       const Address& address,
                                                       uint64_t wanted) {
    MORTISE_ASSIGN_OR_RETURN(auto file,
                             files_->OpenReader(context, address.archive, {}));
    MORTISE_ASSIGN_OR_RETURN(
        Directory directory,
        Directory::Read(context, *file, most_directory_bytes_));
    const Archive archive{file->info(), std::move(directory)};
    MORTISE_ASSIGN_OR_RETURN(const auto node,
                             archive.directory.Find(address.entry));
    if (!node.file) return ErrorForReason(MORTISE_REASON_IS_A_DIRECTORY);
    return OpenEntry(context, std::move(file), archive, *node.file,
                     RulesFor(address), wanted);
  }

  EntryRules RulesFor(const Address& address) const {
    EntryRules rules = entry_rules_;
    // To map a remote archive's entry, the outer bundle would fetch all of it.
    rules.map_archive = address.local || !address.nested;
    return rules;
  }

  absl::StatusOr<std::unique_ptr<Cursor>> List(const Context& context,
                                               std::string_view path,
                                               std::string_view start,
                                               bool recursive) {
    if (path == "/") return std::make_unique<RecordCursor>();
    MORTISE_ASSIGN_OR_RETURN(const Found found, Find(context, path));
    if (found.node.file) return ErrorForReason(MORTISE_REASON_NOT_A_DIRECTORY);
    return std::make_unique<RecordCursor>(found.archive, found.node.prefix,
                                          start, recursive);
  }

  const std::string authority_;
  const std::unique_ptr<FileSystem> files_;
  const EntryRules entry_rules_;
  const uint64_t most_directory_bytes_;
  ArchiveCache cache_;
};

std::vector<Option> Options() {
  return {
      {"max_age_ms", MORTISE_OPTION_INTEGER, "0",
       "For how long stat and listing trust a remote archive's directory"},
      {"cache_mib", MORTISE_OPTION_INTEGER, "256",
       "Memory for the directories of archives that have been opened"},
      {"max_directory_mib", MORTISE_OPTION_INTEGER, "256",
       "The largest central directory that is read"},
      {"max_expansion", MORTISE_OPTION_INTEGER, "100",
       "The ratio from which an archive of over 1 GiB of content is a bomb"},
      {"max_copy_mib", MORTISE_OPTION_INTEGER, "4096",
       "The largest entry that is copied in order to map it"},
      {"verify_maps", MORTISE_OPTION_BOOL, "true",
       "Check an entry's CRC-32 when mapping it, which reads all of it"}};
}

}  // namespace
}  // namespace mortise::bundle

MORTISE_PLUGIN("org.mortise.bundle", MORTISE_VERSION,
               "The entries of ZIP files, in any store",
               mortise::Offer::Of<mortise::bundle::BundleFileSystem>(
                   "bundle", mortise::bundle::Options()))
