// Runs `mortise check` among a project's own GoogleTest tests, one test for
// each case. At namespace scope, or before RUN_ALL_TESTS():
//
//   const bool kRegistered = mortise::conformance::RegisterTests(
//       "Tape", {"mortise", "check", "--dso=tape.so", "--scheme=tape"});
//
// The case "tape/stat/missing" becomes the test Tape.tape/stat/missing, with
// '_' for each character that --gtest_filter would not take.

#ifndef MORTISE_CONFORMANCE_GTEST_H_
#define MORTISE_CONFORMANCE_GTEST_H_

#include <gtest/gtest.h>

#include <cctype>
#include <cstdio>
#include <functional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace mortise::conformance {
namespace gtest_internal {

struct ToolOutput {
  bool ok = false;
  std::string text;  // Standard output and error.
};

inline ToolOutput RunTool(std::vector<std::string> command,
                          const std::vector<std::string>& flags) {
  command.insert(command.end(), flags.begin(), flags.end());
  std::string line;
  for (const std::string& word : command) {
    line += '\'';
    for (const char c : word) line += c == '\'' ? "'\\''" : std::string(1, c);
    line += "' ";
  }
  // NOLINTNEXTLINE(cert-env33-c): every word is quoted.
  FILE* pipe = popen((line + "2>&1").c_str(), "re");
  if (!pipe) return {false, "cannot run " + line};
  std::string text;
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;) text += static_cast<char>(c);
  return {pclose(pipe) == 0, text};
}

inline void RunCase(const std::vector<std::string>& command,
                    const std::string& name) {
  const ToolOutput run = RunTool(command, {"--verbose", "--filter=" + name});
  if (run.ok) return;
  // To the tool, a run of nothing but a skip is an error.
  const std::string skip = "skip " + name + ": ";
  if (run.text.rfind(skip, 0) == 0) {
    GTEST_SKIP() << run.text.substr(skip.size(),
                                    run.text.find('\n') - skip.size());
  }
  FAIL() << run.text;
}

class Test : public ::testing::Test {
 public:
  explicit Test(std::function<void()> body) : body_(std::move(body)) {}
  void TestBody() override { body_(); }

 private:
  std::function<void()> body_;
};

inline void Register(const std::string& suite, std::string name,
                     const std::function<void()>& body) {
  for (char& c : name) {
    if (c != '/' && !std::isalnum(static_cast<unsigned char>(c))) c = '_';
  }
  ::testing::RegisterTest(suite.c_str(), name.c_str(), nullptr, nullptr,
                          __FILE__, __LINE__,
                          [body] { return new Test(body); });
}

}  // namespace gtest_internal

// `command` is the tool, "check" and its flags, but for --filter and --format.
// If the cases cannot be listed, this registers one test that fails with the
// reason, and returns false.
inline bool RegisterTests(const std::string& suite,
                          const std::vector<std::string>& command) {
  const gtest_internal::ToolOutput list =
      gtest_internal::RunTool(command, {"--list"});
  if (!list.ok) {
    gtest_internal::Register(suite, "list", [list] { FAIL() << list.text; });
    return false;
  }
  std::istringstream lines(list.text);
  for (std::string line; std::getline(lines, line);) {
    const std::string name = line.substr(0, line.find('\t'));
    gtest_internal::Register(suite, name, [command, name] {
      gtest_internal::RunCase(command, name);
    });
  }
  return true;
}

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_GTEST_H_
