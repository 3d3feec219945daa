// What PoCL needs in every test program, and in each process that one starts.

#include <cstdlib>

#include "support/sandbox.h"

namespace mortise {
namespace {

[[maybe_unused]] const bool kSet = [] {
  constexpr int kUnlessSet = 0;
  // It takes seconds over each program, so all share what is compiled.
  setenv("POCL_CACHE_DIR", Built("tests/pocl-cache").c_str(), kUnlessSet);
  setenv("MORTISE_OPENCL_CACHE", Built("tests/opencl-cache").c_str(),
         kUnlessSet);
  const std::string options = "print_suppressions=0:suppressions='" +
                              InSourceTree("tests/plugins/opencl/leaks.supp") +
                              "'";
  setenv("LSAN_OPTIONS", options.c_str(), kUnlessSet);
  return true;
}();

}  // namespace
}  // namespace mortise

// The same for this process, which has read its options by now.
extern "C" __attribute__((visibility("default"))) const char*
__lsan_default_suppressions() {
  return "leak:libpocl.so";
}
