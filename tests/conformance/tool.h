// Running `mortise check` from a test.

#ifndef MORTISE_TESTS_CONFORMANCE_TOOL_H_
#define MORTISE_TESTS_CONFORMANCE_TOOL_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "broken/variants.h"
#include "mortise/sdk/text.h"
#include "support/rounds.h"
#include "support/sandbox.h"

namespace mortise::testing {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;
using Words = std::vector<std::string>;

inline Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline Words CheckCommand() { return {Tool(), "check"}; }

inline Outcome Check(const Words& flags) {
  return RunProgram(CheckCommand() + flags);
}

// The wrapper around a real plugin, with a defect or with none.
struct Broken {
  std::string base;
  std::string defect;
  TempDir root{};

  Words Environment() const {
    return {"env",
            Cat(broken::kBaseVariable, "=",
                base == "async" || base == "flat" ? TestPlugin(base)
                                                  : BundledPlugin(base)),
            Cat(broken::kDefectVariable, "=", defect)};
  }

  Words Command() const {
    Words flags = {"--dso=" + TestPlugin("broken")};
    if (base == "memory") flags.emplace_back("--root=broken:///");
    if (base == "posix") flags.push_back("--root=broken://" + root.path());
    if (base == "flat") {
      flags =
          flags + Words{"-o", "service=true", "--spare-bucket=broken://spare"};
    }
    return Environment() + CheckCommand() + flags;
  }

  Outcome Check(const Words& flags) const {
    return RunProgram(Command() + flags);
  }
};

}  // namespace mortise::testing

#endif  // MORTISE_TESTS_CONFORMANCE_TOOL_H_
