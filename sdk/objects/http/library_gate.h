#ifndef MORTISE_PLUGINS_CLOUD_CLIENT_LIBRARY_GATE_H_
#define MORTISE_PLUGINS_CLOUD_CLIENT_LIBRARY_GATE_H_

namespace mortise::cloud {

// Held while a thread is inside libcurl or OpenSSL. They take locks of their
// own, so fork() waits until no pass is held, and so does OpenSSL's clean-up at
// exit. Any number of threads may hold one. Do not take one while holding a
// ForkSafeMutex.
class LibraryPass {
 public:
  LibraryPass();
  LibraryPass(const LibraryPass&) = delete;
  LibraryPass& operator=(const LibraryPass&) = delete;
  ~LibraryPass();
};

// Whether a fork, or the exit, is waiting for passes to be given up.
bool LibrariesAreBarred();

// Whether OpenSSL has been shut down, by the host or at exit. Other threads
// than the one that did it then get no pass, ever.
bool LibrariesAreGone();

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_CLIENT_LIBRARY_GATE_H_
