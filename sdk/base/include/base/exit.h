#ifndef MORTISE_SDK_BASE_EXIT_H_
#define MORTISE_SDK_BASE_EXIT_H_

#include <sys/wait.h>

#include <cstring>
#include <string>

#include "mortise/sdk/text.h"

namespace mortise {

// How a child ended, from its wait status: "was killed by SIGSEGV".
inline std::string DescribeExit(int status) {
  if (WIFEXITED(status)) return Cat("exited with status ", WEXITSTATUS(status));
  const char* name = sigabbrev_np(WTERMSIG(status));
  return name ? Cat("was killed by SIG", name)
              : Cat("was killed by signal ", WTERMSIG(status));
}

}  // namespace mortise

#endif  // MORTISE_SDK_BASE_EXIT_H_
