// Runs a program under lower resource limits than this process has.

#ifndef MORTISE_TESTS_SUPPORT_LIMITS_H_
#define MORTISE_TESTS_SUPPORT_LIMITS_H_

#include <unistd.h>

#include "support/rounds.h"
#include "support/testing.h"

namespace mortise {

// A sanitizer reserves terabytes of address space, and needs a descriptor and a
// thread of its own at times.
inline constexpr bool kCanExhaustLimits = !kSanitized;

// `limits` are flags of ulimit, such as "-n 256". They set the hard limit too.
inline std::vector<std::string> UnderLimits(std::string_view limits,
                                            std::vector<std::string> argv) {
  argv.insert(argv.begin(),
              {"bash", "-c", Cat("ulimit ", limits, R"( && exec "$@")"), "-"});
  return argv;
}

// The limit on processes counts all those of a user, and spares root. This has
// it count only the program's own: root gives it a user id that is not in use,
// with the right to every file, and anyone else a namespace.
inline std::vector<std::string> AsLoneUser(std::vector<std::string> argv) {
  if (getuid() == 0) {
    argv.insert(argv.begin(),
                {"setpriv", Cat("--reuid=", 60'000 + getpid() % 5000),
                 "--inh-caps=+dac_override", "--ambient-caps=+dac_override"});
  } else {
    argv.insert(argv.begin(), {"unshare", "--map-current-user"});
  }
  return argv;
}

#define SKIP_UNDER_SANITIZER() \
  if (!kCanExhaustLimits) GTEST_SKIP() << "not under a sanitizer"

#define NEEDS_LONE_USER()                             \
  SKIP_UNDER_SANITIZER();                             \
  NEEDS(RunProgram(AsLoneUser({"true"})).status == 0, \
        "needs to be root, or to be allowed a user namespace")

}  // namespace mortise

#endif  // MORTISE_TESTS_SUPPORT_LIMITS_H_
