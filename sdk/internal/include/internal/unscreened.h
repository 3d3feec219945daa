#ifndef MORTISE_SDK_INTERNAL_UNSCREENED_H_
#define MORTISE_SDK_INTERNAL_UNSCREENED_H_

#include <memory>

#include "mortise/sdk/filesystem.h"

namespace mortise {

// As Export, but every mode and flag is passed on. It is for a filesystem that
// was itself imported, whose plugin is to give its own refusals.
mortise_fs* ExportUnscreened(std::shared_ptr<FileSystem> fs);

}  // namespace mortise

#endif  // MORTISE_SDK_INTERNAL_UNSCREENED_H_
