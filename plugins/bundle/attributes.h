// The attributes of an entry, as far as its archive records them.

#ifndef MORTISE_PLUGINS_BUNDLE_ATTRIBUTES_H_
#define MORTISE_PLUGINS_BUNDLE_ATTRIBUTES_H_

#include <cstdint>

#include "directory.h"

namespace mortise::bundle {

// The longest target that Linux allows. A symlink entry with a longer one is
// shown as a plain file.
inline constexpr uint64_t kLongestLinkTarget = 4095;

// Whether the entry is a symlink, whose content is then its target.
bool IsLink(const Record& record);

// Gives those among the MORTISE_FILE_ bits of `wanted` that the central
// directory has, which a link's target is not.
FileAttributes AttributesOf(const Directory& directory, const Record& record,
                            uint64_t wanted);

}  // namespace mortise::bundle

#endif  // MORTISE_PLUGINS_BUNDLE_ATTRIBUTES_H_
