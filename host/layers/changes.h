#ifndef MORTISE_HOST_LAYERS_CHANGES_H_
#define MORTISE_HOST_LAYERS_CHANGES_H_

#include <functional>
#include <memory>
#include <string_view>

#include "mortise/sdk/filesystem.h"

namespace mortise::host {

using ChangeListener = std::function<void(std::string_view path)>;

// Tells a cache of each path that a call may have changed, before that call
// returns. One that fails may have changed it too.
std::shared_ptr<FileSystem> WatchChanges(std::shared_ptr<FileSystem> inner,
                                         ChangeListener changed);

}  // namespace mortise::host

#endif  // MORTISE_HOST_LAYERS_CHANGES_H_
