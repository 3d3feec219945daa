#include "http/library_gate.h"

#include <curl/curl.h>
#include <openssl/crypto.h>
#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "mortise/sdk/fork.h"

namespace mortise::objects {
namespace {

using std::chrono::steady_clock;

// As fork() and exit() belong to the process, so does this.
constinit std::atomic<int> inside = 0;
constinit std::atomic<int> bars = 0;
constinit std::atomic<bool> gone = false;
constinit thread_local int depth = 0;

void Pause() { std::this_thread::sleep_for(std::chrono::microseconds(50)); }

void Bar(steady_clock::duration patience) {
  ++bars;
  const auto limit = steady_clock::now() + patience;
  while (inside > 0 && steady_clock::now() < limit) Pause();
}

void Install() {
  // Handlers that are registered later run first. A thread with a pass may want
  // a ForkSafeMutex, so the gate must close before those are seized.
  [[maybe_unused]] const ProcessStamp registers_the_mutexes;
  // Only a name server that does not answer keeps a thread inside for long.
  pthread_atfork([] { Bar(std::chrono::seconds(30)); }, [] { --bars; },
                 [] {
                   inside = 0;
                   bars = gone ? 1 : 0;
                 });
}

void StartLibraries() {
  // Files can then still be written from a static destructor. It has no effect
  // if the host has used OpenSSL first, hence the handler.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  OPENSSL_atexit([] {
    gone = true;
    Bar(std::chrono::seconds(1));
    depth = 1;
  });
  curl_global_init(CURL_GLOBAL_DEFAULT);
}

}  // namespace

LibraryPass::LibraryPass() {
  if (depth++ > 0) return;
  static pthread_once_t installed = PTHREAD_ONCE_INIT;
  pthread_once(&installed, Install);
  for (++inside; bars > 0; ++inside) {
    --inside;
    while (bars > 0) Pause();
  }
  static pthread_once_t started = PTHREAD_ONCE_INIT;
  pthread_once(&started, StartLibraries);
}

LibraryPass::~LibraryPass() {
  if (--depth == 0) --inside;
}

bool LibrariesAreBarred() { return bars > 0; }

bool LibrariesAreGone() { return gone; }

}  // namespace mortise::objects
