#ifndef MORTISE_PLUGINS_MEMORY_TREE_H_
#define MORTISE_PLUGINS_MEMORY_TREE_H_

#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "node.h"

namespace mortise::memory {

// What a path means when its last name is a symlink. A symlink before the last
// name is always followed.
enum class LastLink { kFollow, kKeep };

// The nodes of one store, each under its key, which is its path without any
// symlink: "" for the root, then "/a", "/a/b". It takes no lock; Store does.
class Tree {
 public:
  // A place whose parent is a directory, and what is there now.
  struct Slot {
    std::string key;
    const Node* node;      // Null if nothing is. Valid until the tree changes.
    bool names_directory;  // The path was written with a trailing '/'.
  };

  // It remembers this many former contents for each key.
  explicit Tree(size_t old_versions);

  absl::StatusOr<Slot> Locate(std::string_view path, LastLink last) const;
  absl::StatusOr<Slot> LocateExisting(std::string_view path,
                                      LastLink last) const;
  // Finds anything but a directory.
  absl::StatusOr<Slot> LocateFile(std::string_view path, LastLink last) const;
  absl::StatusOr<Slot> LocateDirectory(std::string_view path,
                                       LastLink last) const;
  // Finds where a writer in this mode may put a file or a symlink.
  absl::StatusOr<Slot> LocateForWriting(std::string_view path, LastLink last,
                                        int64_t mode,
                                        std::string_view version = {}) const;

  // Finds the file that had this version at the path, now or formerly.
  absl::StatusOr<Node> FindVersion(std::string_view path,
                                   std::string_view version) const;

  // Stores a node with these attributes, and gives it an identity and a
  // version. A file that replaces another inherits its mode and owner.
  const Node& Put(const Slot& slot, Node node, const FileAttributes& given);

  // These three need a node under the first key.
  void SetAttributes(const std::string& key, const FileAttributes& given);
  void Erase(const std::string& key);
  // Moves all that is below the node as well.
  void Move(const std::string& from, const std::string& to);

  bool HasChildren(const std::string& key) const;

  // A batch of the entries below a directory whose names begin with `start` and
  // sort after `after`.
  std::vector<Entry> List(const std::string& key, const std::string& start,
                          const std::string& after, bool recursive) const;

 private:
  const Node* Find(const std::string& key) const;

  // Goes from the directory at `slot` along a path or a symlink's target.
  // `links` counts the symlinks that have been followed.
  absl::Status Walk(std::string_view path, LastLink last, int& links,
                    Slot& slot) const;

  // Remembers the file under this key, if there is one, before it goes.
  void Retire(const std::string& key);

  size_t old_versions_;
  uint64_t volume_id_;
  uint64_t serial_ = 0;  // Of the last node that was stored.
  std::map<std::string, Node> nodes_;
  std::map<std::string, std::deque<Node>> retired_;  // The oldest comes first.
};

inline absl::Status Exists() {
  return Error(MORTISE_ALREADY_EXISTS, "it exists");
}
inline absl::Status IsADirectory() {
  return ErrorForReason(MORTISE_REASON_IS_A_DIRECTORY);
}
inline absl::Status NotADirectory() {
  return ErrorForReason(MORTISE_REASON_NOT_A_DIRECTORY);
}

}  // namespace mortise::memory

#endif  // MORTISE_PLUGINS_MEMORY_TREE_H_
