#ifndef MORTISE_HOST_FILES_COPY_TREE_H_
#define MORTISE_HOST_FILES_COPY_TREE_H_

#include <span>

#include "files/file_copier.h"
#include "files/tree.h"

namespace mortise::host {

// Copies the directory of the plan, which `source` describes, while it lists
// it. It goes on past an entry that fails.
absl::Status CopyTree(const Context& context, Router& files,
                      const CopyPlan& plan, FileCopier& copier,
                      const FileInfo& source);

// For a move: copies what WalkWithAttributes of that directory gave, and stops
// at the first failure. Gives the directories among it.
absl::StatusOr<Directories> CopyEntries(const Context& context, Router& files,
                                        const CopyPlan& plan,
                                        FileCopier& copier,
                                        const FileInfo& source,
                                        std::span<const Entry> entries);

}  // namespace mortise::host

#endif  // MORTISE_HOST_FILES_COPY_TREE_H_
