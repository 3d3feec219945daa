// A fixture that runs the tool as a user would, from a shell.

#ifndef MORTISE_TESTS_FRONTENDS_CLI_SHELL_H_
#define MORTISE_TESTS_FRONTENDS_CLI_SHELL_H_

#include "support/testing.h"

namespace mortise {

class Cli : public ::testing::Test {
 protected:
  // Runs a line of bash in the scratch folder, with the tool on PATH.
  Outcome Shell(const std::string& line) {
    return RunProgram(
        {"bash", "-o", "pipefail", "-c", line},
        {.environment = {Cat("PATH=", Built("bin"), ":", std::getenv("PATH")),
                         "SHELL=/bin/bash"},
         .directory = disk_.path()});
  }
  std::string Output(const std::string& line) {
    const Outcome outcome = Shell(line);
    EXPECT_EQ(outcome.status, 0) << line;
    EXPECT_EQ(outcome.err, "") << line;
    return outcome.out;
  }
  void ExpectFailure(const std::string& line, int status,
                     const std::string& cause) {
    const Outcome outcome = Shell(line);
    EXPECT_EQ(outcome.status, status) << line;
    EXPECT_THAT(outcome.err, HasSubstr(cause)) << line;
  }
  // What a terminal is sent.
  std::string OnTerminal(const std::string& line) {
    return Output("script -qec \"" + line + "\" /dev/null");
  }

  const TempDir disk_;
};

}  // namespace mortise

#endif  // MORTISE_TESTS_FRONTENDS_CLI_SHELL_H_
