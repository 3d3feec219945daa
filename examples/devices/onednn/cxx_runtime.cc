// conda-forge builds oneDNN with a newer GCC than Debian 12 has. The host has
// loaded the system's libstdc++ before any plugin, and the loader would refuse
// oneDNN for lack of one function in it. So oneDNN is made to ask this library
// instead, which has that function and brings in libstdc++ for all the others.

#include <exception>

// It is called when an exception reaches a function that is `noexcept`.
extern "C" [[gnu::visibility("default")]] void __cxa_call_terminate(void*) {
  std::terminate();
}
