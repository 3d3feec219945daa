// The gate behind LibraryPass.

#ifndef MORTISE_SDK_OBJECTS_HTTP_LIBRARY_GATE_H_
#define MORTISE_SDK_OBJECTS_HTTP_LIBRARY_GATE_H_

#include "mortise/objects/http_client.h"

namespace mortise::objects {

// Whether a fork, or the exit, is waiting for passes to be given up.
bool LibrariesAreBarred();

// Whether OpenSSL has been shut down, by the host or at exit. Other threads
// than the one that did it then get no pass, ever.
bool LibrariesAreGone();

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_HTTP_LIBRARY_GATE_H_
