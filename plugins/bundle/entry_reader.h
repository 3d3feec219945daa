// Reading one entry of an archive.

#ifndef MORTISE_PLUGINS_BUNDLE_ENTRY_READER_H_
#define MORTISE_PLUGINS_BUNDLE_ENTRY_READER_H_

#include <cstdint>
#include <memory>

#include "archive.h"

namespace mortise::bundle {

struct EntryRules {
  uint64_t most_expansion;
  uint64_t most_copied;  // Bytes, for a mapping that has to be a copy.
  bool verify_maps;
  bool map_archive = true;  // Whether to ask the store for a mapping.
};

// The hints with which to open the archive in order to read this entry as the
// caller's `hints` say. On a remote store that one request fetches the entry's
// header, and all of it if it is small.
ReadHints HintsForArchive(const Record& record, const ReadHints& hints);

// `file` is a reader of the version that `archive` describes. The info of the
// answer has the attributes among the MORTISE_FILE_ bits of `wanted`.
absl::StatusOr<std::unique_ptr<Reader>> OpenEntry(const Context& context,
                                                  std::unique_ptr<Reader> file,
                                                  const Archive& archive,
                                                  const Record& record,
                                                  const EntryRules& rules,
                                                  uint64_t wanted);

}  // namespace mortise::bundle

#endif  // MORTISE_PLUGINS_BUNDLE_ENTRY_READER_H_
