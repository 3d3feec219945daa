#ifndef MORTISE_PLUGINS_MEMORY_NODE_H_
#define MORTISE_PLUGINS_MEMORY_NODE_H_

#include <memory>
#include <string>

#include "mortise/sdk/filesystem.h"

namespace mortise::memory {

// A file's bytes, or a symlink's target. The string is shared and never
// changes. That alone gives pinned reads, mapping, copying and old versions for
// free, and makes a commit one swap.
using Content = std::shared_ptr<const std::string>;

// A file, a directory or a symlink. It is a value that is cheap to copy.
struct Node {
  // Makes a node that was modified now, and has no other attribute.
  static Node Make(Kind kind, Content content = nullptr);

  bool is_file() const { return info.kind == Kind::kFile; }
  bool is_directory() const { return info.kind == Kind::kDirectory; }
  bool is_link() const { return info.kind == Kind::kSymlink; }

  // The mode, the owner, the properties and the metadata.
  FileAttributes kept() const {
    return info.attributes ? *info.attributes : FileAttributes();
  }

  // Takes the attributes that have a value, and keeps the others. The initial
  // mode counts only while the node has no mode.
  void Set(const FileAttributes& given);

  // What stat says, with the attributes among these MORTISE_FILE_ bits.
  FileInfo Describe(uint64_t wanted) const;

  FileInfo info;    // Its `attributes` are those of kept().
  Content content;  // Null for a directory.
};

// Refuses native attributes, since this store has none.
absl::Status CheckKeepable(const FileAttributes& given);

}  // namespace mortise::memory

#endif  // MORTISE_PLUGINS_MEMORY_NODE_H_
