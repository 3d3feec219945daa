#ifndef MORTISE_HOST_LAYERS_CHANGES_H_
#define MORTISE_HOST_LAYERS_CHANGES_H_

#include <functional>
#include <memory>
#include <string_view>

#include "mortise/sdk/filesystem.h"

namespace mortise::host {

using ChangeListener = std::function<void(std::string_view path)>;

// Adds a layer that tells a cache of each path that a call may have changed,
// before that call returns. Failed calls are reported too, since they may have
// done a part of their work. `changed` is called from any thread.
//
// Without atomic commit, each write is a change. If `written` is given, it is
// told of those in place of `changed`.
std::shared_ptr<FileSystem> WatchChanges(std::shared_ptr<FileSystem> inner,
                                         ChangeListener changed,
                                         ChangeListener written = nullptr);

}  // namespace mortise::host

#endif  // MORTISE_HOST_LAYERS_CHANGES_H_
