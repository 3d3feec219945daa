// The readers, writers and cursors of a store in memory. A store outlives the
// handles that refer to it.

#ifndef MORTISE_PLUGINS_MEMORY_HANDLES_H_
#define MORTISE_PLUGINS_MEMORY_HANDLES_H_

#include <memory>
#include <string>
#include <string_view>

#include "store.h"

namespace mortise::memory {

// Its info has the attributes among the MORTISE_FILE_ bits of `wanted`.
std::unique_ptr<Reader> NewReader(const Node& file, uint64_t wanted);

std::unique_ptr<Writer> NewWriter(Store& store, std::string_view path,
                                  const WriteOptions& options);

// Lists the entries below the directory `key` whose names begin with `start`.
std::unique_ptr<Cursor> NewCursor(Store& store, std::string key,
                                  std::string_view start, bool recursive);

}  // namespace mortise::memory

#endif  // MORTISE_PLUGINS_MEMORY_HANDLES_H_
