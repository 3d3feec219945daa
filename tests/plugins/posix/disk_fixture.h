#ifndef MORTISE_TESTS_PLUGINS_POSIX_DISK_FIXTURE_H_
#define MORTISE_TESTS_PLUGINS_POSIX_DISK_FIXTURE_H_

#include <grp.h>
#include <unistd.h>

#include "support/testing.h"

namespace mortise {

// A host, and a scratch folder on the local disk.
class DiskTest : public ::testing::Test {
 protected:
  // Runs bash in the scratch folder, and gives its output.
  std::string Shell(const std::string& script) {
    const Outcome outcome =
        RunProgram({"bash", "-ec", script}, {.directory = disk_.path()});
    EXPECT_EQ(outcome.status, 0) << script << "\n" << outcome.err;
    return outcome.out;
  }

  // Runs `work` as a user whose only group has the number `group`.
  static bool As(uid_t user, gid_t group, const std::function<void()>& work) {
    return InChild([&] {
      ASSERT_TRUE(setgroups(0, nullptr) == 0 && setgid(group) == 0 &&
                  setuid(user) == 0);
      work();
    });
  }

  static bool CanMount() {
    return InChild([] { _exit(EnterMountNamespace() ? 0 : 1); });
  }

  const TempDir disk_;
  const std::string file_ = disk_ / "f";
  const Host host_ = NewHost();
};

}  // namespace mortise

#endif  // MORTISE_TESTS_PLUGINS_POSIX_DISK_FIXTURE_H_
