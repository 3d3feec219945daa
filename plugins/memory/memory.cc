// mem://, a filesystem in the memory of the process. Each authority is a store
// of its own. It fills every slot in the plainest way, so read it first.
//
// A file's content is an immutable string that is shared. That alone gives
// pinned reads, mapping and copying for free, and makes a commit one swap.

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>

#include "absl/strings/str_split.h"
#include "mortise/sdk/fork.h"
#include "mortise/sdk/plugin.h"

namespace mortise {
namespace {

using Content = std::shared_ptr<const std::string>;

struct Node {
  FileInfo info;
  Content content;  // Null for a directory.
  bool is_directory() const { return !content; }
};

absl::Status Missing() {
  return Error(MORTISE_NOT_FOUND, "no such file or directory");
}
absl::Status Exists() { return Error(MORTISE_ALREADY_EXISTS, "it exists"); }
absl::Status IsADirectory() {
  return ErrorForReason(MORTISE_REASON_IS_A_DIRECTORY);
}
absl::Status NotADirectory() {
  return ErrorForReason(MORTISE_REASON_NOT_A_DIRECTORY);
}

// Every node under its path: "" for the root, then "/a", "/a/b". It takes no
// lock; MemoryFileSystem does.
class Tree {
 public:
  // A path whose parent is a directory, and what is there now, if anything.
  struct Slot {
    std::string key;
    const Node* node;
    bool names_directory;  // It was written with a trailing '/'.
  };

  Tree() { Put("", nullptr); }

  absl::StatusOr<Slot> Locate(std::string_view path) const {
    if (!path.starts_with('/')) {
      return Error(MORTISE_INVALID_ARGUMENT, "a path starts with '/'");
    }
    Slot slot{"", Find(""), path.ends_with('/')};
    if (slot.names_directory) path.remove_suffix(1);
    if (path.empty()) return slot;
    for (const absl::string_view name :
         absl::StrSplit(std::string(path.substr(1)), '/')) {
      if (name.empty() || name == "." || name == "..") {
        return Error(MORTISE_INVALID_ARGUMENT,
                     "a name may not be empty, '.' or '..'");
      }
      if (!slot.node) return Missing();
      if (!slot.node->is_directory()) return NotADirectory();
      absl::StrAppend(&slot.key, "/", name);
      slot.node = Find(slot.key);
    }
    if (slot.names_directory && slot.node && !slot.node->is_directory()) {
      return NotADirectory();
    }
    return slot;
  }

  absl::StatusOr<Slot> LocateExisting(std::string_view path) const {
    MORTISE_ASSIGN_OR_RETURN(Slot slot, Locate(path));
    if (!slot.node) return Missing();
    return slot;
  }

  absl::StatusOr<Slot> LocateFile(std::string_view path) const {
    MORTISE_ASSIGN_OR_RETURN(Slot slot, LocateExisting(path));
    if (slot.node->is_directory()) return IsADirectory();
    return slot;
  }

  absl::StatusOr<Slot> LocateDirectory(std::string_view path) const {
    MORTISE_ASSIGN_OR_RETURN(Slot slot, LocateExisting(path));
    if (!slot.node->is_directory()) return NotADirectory();
    return slot;
  }

  // Where a writer in this mode may put a file.
  absl::StatusOr<Slot> LocateForWriting(std::string_view path, int64_t mode,
                                        std::string_view version) const {
    MORTISE_ASSIGN_OR_RETURN(Slot slot, Locate(path));
    if (slot.names_directory || (slot.node && slot.node->is_directory())) {
      return IsADirectory();
    }
    if (mode == MORTISE_WRITE_CREATE_ONLY && slot.node) return Exists();
    if (mode == MORTISE_WRITE_IF_VERSION &&
        (!slot.node || slot.node->info.version != version)) {
      return ErrorForReason(MORTISE_REASON_VERSION_CHANGED);
    }
    return slot;
  }

  const Node& Put(const std::string& key, Content content) {
    const std::chrono::nanoseconds now =
        std::chrono::system_clock::now().time_since_epoch();
    FileInfo info{Kind::kDirectory, 0, now.count()};
    if (content) {
      info = {Kind::kFile, std::ssize(*content), now.count(), Cat(++version_)};
    }
    return nodes_[key] = {std::move(info), std::move(content)};
  }

  void Erase(const std::string& key) { nodes_.erase(key); }

  bool HasChildren(const std::string& key) const {
    const auto first = nodes_.lower_bound(key + "/");
    return first != nodes_.end() && first->first.starts_with(key + "/");
  }

  // Moves a node and all below it.
  void Move(const std::string& from, const std::string& to) {
    nodes_[to] = std::move(nodes_.extract(from).mapped());
    while (HasChildren(from)) {
      auto child = nodes_.extract(nodes_.lower_bound(from + "/"));
      child.key().replace(0, from.size(), to);
      nodes_.insert(std::move(child));
    }
  }

  // A batch of the entries below a directory whose names begin with `start` and
  // sort after `after`.
  std::vector<Entry> List(const std::string& key, const std::string& start,
                          const std::string& after, bool recursive) const {
    constexpr size_t kBatch = 256;
    const std::string prefix = key + "/";
    const std::string wanted = prefix + start;
    std::vector<Entry> batch;
    auto next = after.empty() ? nodes_.lower_bound(wanted)
                              : nodes_.upper_bound(prefix + after);
    while (batch.size() < kBatch && next != nodes_.end() &&
           next->first.starts_with(wanted)) {
      const size_t slash = next->first.find('/', prefix.size());
      if (recursive || slash == std::string::npos) {
        batch.push_back({next->first.substr(prefix.size()), next->second.info});
        ++next;
      } else {  // Skip the whole subdirectory: '0' is the byte after '/'.
        next = nodes_.lower_bound(next->first.substr(0, slash) + "0");
      }
    }
    return batch;
  }

 private:
  const Node* Find(const std::string& key) const {
    const auto found = nodes_.find(key);
    return found == nodes_.end() ? nullptr : &found->second;
  }

  std::map<std::string, Node> nodes_;
  uint64_t version_ = 0;
};

// The tree behind its lock. Every operation goes through With, which is also
// what makes the plugin interruptible and fork-safe.
class Store {
 public:
  template <typename Function>
  std::invoke_result_t<Function, Tree&> With(const Context& context,
                                             Function function) {
    MORTISE_RETURN_IF_ERROR(context.Check());
    const std::lock_guard lock(mutex_);
    return function(tree_);
  }

 private:
  ForkSafeMutex mutex_;
  Tree tree_;
};

class MemoryReader final : public Reader {
 public:
  explicit MemoryReader(const Node& node)
      : Reader(node.info), content_(node.content) {}

  absl::StatusOr<uint64_t> ReadAt(const Context& context, uint64_t offset,
                                  std::span<char> data) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    return CopyFrom(*content_, offset, data);
  }

  absl::Status ReadRanges(const Context& context,
                          std::span<Range> ranges) override {
    return ReadEachRange(context, *this, ranges);
  }

  absl::StatusOr<Buffer> Map(const Context& context) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    return Buffer::Holding(*content_, std::make_unique<Content>(content_));
  }

 private:
  Content content_;
};

class MemoryWriter final : public Writer {
 public:
  MemoryWriter(Store& store, std::string_view path, const WriteOptions& options)
      : store_(store),
        path_(path),
        mode_(options.mode),
        version_(options.version) {}

  absl::Status Write(const Context& context, std::string_view data) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    pending_ += data;
    return absl::OkStatus();
  }

  absl::Status Sync(const Context& context) override {
    return Commit(context).status();
  }

  absl::StatusOr<std::string> Commit(const Context& context) override {
    return store_.With(context, [&](Tree& tree) -> absl::StatusOr<std::string> {
      MORTISE_ASSIGN_OR_RETURN(const Tree::Slot slot,
                               tree.LocateForWriting(path_, mode_, version_));
      std::string content = std::exchange(pending_, {});
      if (mode_ == MORTISE_WRITE_APPEND && slot.node) {
        content.insert(0, *slot.node->content);
      }
      mode_ = MORTISE_WRITE_APPEND;  // For what follows a sync.
      return tree
          .Put(slot.key, std::make_shared<std::string>(std::move(content)))
          .info.version;
    });
  }

 private:
  Store& store_;
  std::string path_;
  int64_t mode_;
  std::string version_;
  std::string pending_;
};

class MemoryCursor final : public Cursor {
 public:
  MemoryCursor(Store& store, std::string key, std::string_view start,
               bool recursive)
      : store_(store),
        key_(std::move(key)),
        start_(start),
        recursive_(recursive) {}

  absl::StatusOr<std::vector<Entry>> Next(const Context& context) override {
    return store_.With(
        context, [&](Tree& tree) -> absl::StatusOr<std::vector<Entry>> {
          std::vector<Entry> batch = tree.List(key_, start_, last_, recursive_);
          if (!batch.empty()) last_ = batch.back().name;
          return batch;
        });
  }

 private:
  Store& store_;
  std::string key_;
  std::string start_;
  bool recursive_;
  std::string last_;
};

class MemoryFileSystem final : public FileSystem {
 public:
  uint64_t capabilities() const override {
    return MORTISE_FS_LIST | MORTISE_FS_LIST_RECURSIVE |
           MORTISE_FS_LIST_PREFIX | MORTISE_FS_READ_RANGES | MORTISE_FS_MAP |
           MORTISE_FS_LOCAL | MORTISE_FS_WRITE | MORTISE_FS_CREATE_ONLY |
           MORTISE_FS_APPEND | MORTISE_FS_IF_VERSION | MORTISE_FS_SYNC |
           MORTISE_FS_DIRECTORIES | MORTISE_FS_REMOVE | MORTISE_FS_REMOVE_MANY |
           MORTISE_FS_RENAME | MORTISE_FS_RENAME_NO_REPLACE | MORTISE_FS_COPY |
           MORTISE_FS_REAL_DIRECTORIES | MORTISE_FS_ATOMIC_COMMIT |
           MORTISE_FS_ATOMIC_RENAME | MORTISE_FS_PINNED_READS |
           MORTISE_FS_VERSIONS | MORTISE_FS_FORK_SAFE |
           MORTISE_FS_INTERRUPTIBLE;
  }

  absl::StatusOr<FileInfo> Stat(const Context& context, std::string_view path,
                                uint64_t /*flags*/) override {
    return store_.With(context, [&](Tree& tree) -> absl::StatusOr<FileInfo> {
      MORTISE_ASSIGN_OR_RETURN(const auto slot, tree.LocateExisting(path));
      return slot.node->info;
    });
  }

  absl::StatusOr<std::unique_ptr<Reader>> OpenReader(
      const Context& context, std::string_view path,
      const ReadHints& /*hints*/) override {
    return store_.With(
        context, [&](Tree& tree) -> absl::StatusOr<std::unique_ptr<Reader>> {
          MORTISE_ASSIGN_OR_RETURN(const auto slot, tree.LocateFile(path));
          return std::make_unique<MemoryReader>(*slot.node);
        });
  }

  absl::StatusOr<std::unique_ptr<Cursor>> OpenCursor(const Context& context,
                                                     std::string_view path,
                                                     uint64_t flags) override {
    if (flags & MORTISE_LIST_PREFIX) {
      // No key begins with the path unless its directory is there.
      MORTISE_RETURN_IF_ERROR(context.Check());
      const size_t slash = path.rfind('/');
      return std::make_unique<MemoryCursor>(store_, Cat(path.substr(0, slash)),
                                            path.substr(slash + 1), false);
    }
    MORTISE_ASSIGN_OR_RETURN(auto slot, store_.With(context, [&](Tree& tree) {
      return tree.LocateDirectory(path);
    }));
    return std::make_unique<MemoryCursor>(store_, std::move(slot.key), "",
                                          flags & MORTISE_LIST_RECURSIVE);
  }

  absl::StatusOr<std::unique_ptr<Writer>> OpenWriter(
      const Context& context, std::string_view path,
      const WriteOptions& options) override {
    // The commit checks again; this only lets the caller fail early.
    MORTISE_RETURN_IF_ERROR(store_.With(context, [&](Tree& tree) {
      return tree.LocateForWriting(path, options.mode, options.version)
          .status();
    }));
    return std::make_unique<MemoryWriter>(store_, path, options);
  }

  absl::Status MakeDirectory(const Context& context,
                             std::string_view path) override {
    return store_.With(context, [&](Tree& tree) -> absl::Status {
      MORTISE_ASSIGN_OR_RETURN(const auto slot, tree.Locate(path));
      if (slot.node)
        return slot.node->is_directory() ? Exists() : NotADirectory();
      tree.Put(slot.key, nullptr);
      return absl::OkStatus();
    });
  }

  absl::Status RemoveDirectory(const Context& context,
                               std::string_view path) override {
    return store_.With(context, [&](Tree& tree) -> absl::Status {
      MORTISE_ASSIGN_OR_RETURN(const auto slot, tree.LocateDirectory(path));
      if (tree.HasChildren(slot.key)) {
        return ErrorForReason(MORTISE_REASON_NOT_EMPTY);
      }
      if (slot.key.empty()) {
        return Error(MORTISE_FAILED_PRECONDITION, "the root cannot be removed");
      }
      tree.Erase(slot.key);
      return absl::OkStatus();
    });
  }

  absl::Status RemoveFile(const Context& context,
                          std::string_view path) override {
    return store_.With(context, [&](Tree& tree) -> absl::Status {
      MORTISE_ASSIGN_OR_RETURN(const auto slot, tree.LocateFile(path));
      tree.Erase(slot.key);
      return absl::OkStatus();
    });
  }

  absl::Status RemoveFiles(const Context& context,
                           std::span<const std::string_view> paths,
                           std::span<mortise_code> codes) override {
    return RemoveEachFile(context, *this, paths, codes);
  }

  absl::Status Rename(const Context& context, std::string_view from,
                      std::string_view to, uint64_t flags) override {
    return store_.With(context, [&](Tree& tree) -> absl::Status {
      MORTISE_ASSIGN_OR_RETURN(const auto source, tree.LocateExisting(from));
      MORTISE_ASSIGN_OR_RETURN(const auto target, tree.Locate(to));
      if (target.node && (flags & MORTISE_NO_REPLACE)) return Exists();
      if (source.key == target.key) return absl::OkStatus();
      MORTISE_RETURN_IF_ERROR(CheckReplaceable(tree, source, target));
      tree.Move(source.key, target.key);
      return absl::OkStatus();
    });
  }

  absl::Status Copy(const Context& context, std::string_view from,
                    std::string_view to, uint64_t flags) override {
    const int64_t mode = flags & MORTISE_NO_REPLACE ? MORTISE_WRITE_CREATE_ONLY
                                                    : MORTISE_WRITE_REPLACE;
    return store_.With(context, [&](Tree& tree) -> absl::Status {
      MORTISE_ASSIGN_OR_RETURN(const auto source, tree.LocateFile(from));
      MORTISE_ASSIGN_OR_RETURN(const auto target,
                               tree.LocateForWriting(to, mode, ""));
      if (source.key == target.key) {
        return Error(MORTISE_FAILED_PRECONDITION, "they are the same file");
      }
      tree.Put(target.key, source.node->content);
      return absl::OkStatus();
    });
  }

 private:
  static absl::Status CheckReplaceable(const Tree& tree,
                                       const Tree::Slot& source,
                                       const Tree::Slot& target) {
    if (!source.node->is_directory()) {
      if (target.node && target.node->is_directory()) return IsADirectory();
      return target.names_directory ? NotADirectory() : absl::OkStatus();
    }
    if (target.key.starts_with(source.key + "/")) {
      return Error(MORTISE_INVALID_ARGUMENT,
                   "a directory cannot be moved into itself");
    }
    if (target.node && !target.node->is_directory()) return NotADirectory();
    if (tree.HasChildren(target.key)) {
      return ErrorForReason(MORTISE_REASON_NOT_EMPTY);
    }
    return absl::OkStatus();
  }

  Store store_;
};

}  // namespace
}  // namespace mortise

MORTISE_PLUGIN("org.mortise.memory", MORTISE_VERSION,
               "Files in the memory of the process",
               mortise::Offer::Of<mortise::MemoryFileSystem>("mem"))
