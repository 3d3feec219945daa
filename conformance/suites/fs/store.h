// The filesystem under test as a case sees it: a fresh instance, and names that
// are relative to the case's folder. Functions that give no status fail the
// case when the plugin fails.

#ifndef MORTISE_CONFORMANCE_SUITES_FS_STORE_H_
#define MORTISE_CONFORMANCE_SUITES_FS_STORE_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "case.h"

namespace mortise::conformance {

// Names such as "dir/file", each with its content, or with none if it is a
// directory. The content of a symlink is its target, as an object store shows
// it.
using Tree = std::map<std::string, std::optional<std::string>>;
inline constexpr std::nullopt_t kDirectory = std::nullopt;

Tree WithAncestors(Tree tree);

absl::StatusOr<std::string> ReadAll(Reader& reader,
                                    const Context& context = {});
// The bytes that one read_at gives.
std::string ReadRange(Reader& reader, uint64_t offset, size_t size);

// Thread-safe once the instance and the folder exist, as after any write.
class Store {
 public:
  explicit Store(Trial& trial);
  // The same for the spare bucket, which must exist before Path is called.
  static Store InSpareBucket(Trial& trial);

  Trial& trial() const { return trial_; }
  uint64_t capabilities() const { return trial_.subject().capabilities; }
  bool claims(uint64_t bits) const;

  FileSystem& fs();
  std::unique_ptr<FileSystem> NewInstance() const;
  void ReleaseInstance() { fs_.reset(); }

  // What the plugin is given for a name; for "", the folder's own path.
  std::string Path(std::string_view name);
  // Goes on in a new, empty folder within the case's own.
  void StartAfresh();

  // Some content to read: that of --expect, to which names are then relative,
  // or else files that this writes.
  Tree Sample();

  FileInfo Stat(std::string_view name);
  // Every attribute that stat gives. `flags` may be MORTISE_STAT_NO_FOLLOW.
  FileAttributes Attributes(std::string_view name, uint64_t flags = 0);
  std::unique_ptr<Reader> OpenReader(std::string_view name,
                                     const ReadHints& hints = {});
  std::string Read(std::string_view name);
  absl::StatusOr<std::string> TryRead(std::string_view name,
                                      const Context& context = {});
  absl::StatusOr<std::vector<Entry>> TryList(std::string_view name,
                                             uint64_t flags = 0,
                                             const Context& context = {});

  // A writer that has been given `content`, and is not committed.
  absl::StatusOr<std::unique_ptr<Writer>> TryBegin(
      std::string_view name, std::string_view content,
      const WriteOptions& options = {}, const Context& context = {});
  std::unique_ptr<Writer> Begin(std::string_view name, std::string_view content,
                                const WriteOptions& options = {});
  // These two give the new version.
  absl::StatusOr<std::string> TryWrite(std::string_view name,
                                       std::string_view content,
                                       const WriteOptions& options = {},
                                       const Context& context = {});
  std::string Write(std::string_view name, std::string_view content,
                    const WriteOptions& options = {});
  void Create(const Tree& tree);
  void SetAttributes(std::string_view name, const FileAttributes& attributes,
                     uint64_t flags = 0);
  void MakeLink(std::string_view name, std::string_view target,
                const FileAttributes& attributes = {});
  // Copies a file of `source`, which may be this store, by a ticket.
  absl::Status TryCopyByTicket(Store& source, std::string_view from,
                               std::string_view to, uint64_t flags,
                               const Context& context = {});

  // Expects the folder to hold exactly this, by listing, stat and reading. The
  // names of `touched` are looked at even if nothing lists them. If there are
  // any, a difference outside them breaks [no-side-effects].
  void ExpectTree(const Tree& expected, std::string_view step,
                  const std::vector<std::string>& touched = {},
                  std::optional<Rule> rule = {});

 private:
  Store(Trial& trial, std::string address, std::string folder_uri);

  void MakeFolder();
  void Walk(const std::string& directory,
            std::map<std::string, FileInfo>& listed);
  // The target, if the name is a symlink that stat and reading would follow.
  std::optional<std::string> FollowedLink(const std::string& name);
  Tree Observe(std::vector<std::string> names);

  Trial& trial_;
  const std::string address_;     // The URI of the root.
  const std::string folder_uri_;  // Empty if the store cannot be written.
  std::unique_ptr<FileSystem> fs_;
  std::string folder_;  // Empty until it has been made.
  int fresh_starts_ = 0;
};

// The attributes in an info, or none.
FileAttributes AttributesOf(const FileInfo& info);

// Skips the case if a copy by ticket has said that it cannot reach the file.
void SkipIfUnreachable(const absl::Status& copied);

// Expects a listing of `directory` to give what `tree` has there.
void ExpectListing(const std::vector<Entry>& entries, const Tree& tree,
                   std::string_view directory, uint64_t flags);

// Expects a listing by a prefix such as "dir/sta" to give what `tree` has
// there.
void ExpectPrefixListing(Store& store, const Tree& tree, std::string_view path);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_FS_STORE_H_
