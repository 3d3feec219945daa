#ifndef MORTISE_PLUGINS_POSIX_SHARED_DIRECTORY_H_
#define MORTISE_PLUGINS_POSIX_SHARED_DIRECTORY_H_

#include <memory>

#include "base/descriptor.h"

namespace mortise::posix {

// Gives a descriptor for the same directory, which is that of another open
// writer if there is one. A writer then takes one descriptor, as a file that
// the program has opened itself does, and not two. Thread-safe.
std::shared_ptr<const Descriptor> ShareDirectory(Descriptor directory);

}  // namespace mortise::posix

#endif  // MORTISE_PLUGINS_POSIX_SHARED_DIRECTORY_H_
