#ifndef MORTISE_SDK_INTERNAL_UNSCREENED_H_
#define MORTISE_SDK_INTERNAL_UNSCREENED_H_

#include <memory>

#include "mortise/sdk/filesystem.h"

namespace mortise {

// Like Export, but it passes on a mode or a flag that the filesystem does not
// claim, where Export would refuse it. Use it for a filesystem that was itself
// imported, so that the caller gets the plugin's own refusal.
mortise_fs* ExportUnscreened(std::shared_ptr<FileSystem> fs);

}  // namespace mortise

#endif  // MORTISE_SDK_INTERNAL_UNSCREENED_H_
