// What `mortise cp`, `mv` and `rm` do on object stores, where GNU's cannot be
// asked.

#include "stores.h"

namespace mortise {
namespace {

class ToolOnStore : public EveryStore {
 protected:
  // Through the proxy.
  Outcome Run(const Words& words, const std::string& input = "") {
    Words argv = {Tool(), "-o", Cat(scheme_, ":endpoint=", endpoint_), "-o",
                  Cat(scheme_, ":retries=0")};
    argv.insert(argv.end(), words.begin(), words.end());
    return RunProgram(argv, {.input = input});
  }

  const TempDir disk_;
};
FOR_EVERY_STORE(ToolOnStore);

TEST_P(ToolOnStore, AMissingPatternIsNeverPassedOverInSilence) {
  Store("d/a", "kept");
  for (const char* flags : {"-f", "-rf", "-r"}) {
    for (const char* pattern : {"d/*", "d/?", "d/[a-z]", "*/a"}) {
      const Outcome outcome = Run({"rm", flags, Uri(pattern)});
      EXPECT_EQ(outcome.status, 1) << flags << pattern;
      EXPECT_THAT(outcome.err, HasSubstr("names are literal"));
    }
  }
  // Nothing is left that it could have meant, so scripts go on.
  const Outcome unmatched = Run({"rm", "-f", Uri("d/*.tmp")});
  EXPECT_EQ(unmatched.status, 0);
  EXPECT_THAT(unmatched.err, HasSubstr("nothing is named"));

  Store("d/*", "literal");
  const Outcome literal = Run({"rm", "-f", Uri("d/*"), Uri("none")});
  EXPECT_EQ(std::tuple(literal.status, literal.err), std::tuple(0, ""));
  EXPECT_ERROR(Stored("d/*"), NOT_FOUND);
  EXPECT_TRUE(SameBytes(Stored("d/a"), "kept"));
}

TEST_P(ToolOnStore, WhatWillBeSkippedIsNotSent) {
  const std::string large = Noise(2 * kMib);
  Put(disk_ / "tree/large", large);
  Store("tree/large", "old");
  Store("source", large);
  for (const Words& words :
       {Words{"cp", "-n", disk_ / "tree/large", Uri("tree/large")},
        {"cp", "-rn", disk_ / "tree", Uri("")},
        {"mv", "-n", disk_ / "tree/large", Uri("tree/")},
        {"cp", "-n", Uri("source"), Uri("tree/large")},
        {"mv", "-n", Uri("source"), Uri("tree/large")},
        {"cp", "-n", "-", Uri("tree/large")}}) {
    EXPECT_EQ(Run(words, "new").status, 0);
    EXPECT_THAT(TakeMethods(), ::testing::Each(::testing::AnyOf("GET", "HEAD")))
        << ::testing::PrintToString(words);
  }
  EXPECT_TRUE(SameBytes(Stored("tree/large"), "old"));
  EXPECT_TRUE(SameBytes(Stored("source"), Get(disk_ / "tree/large")));
}

TEST_P(ToolOnStore, NoFileHidesTheDirectoryThatItWasSentTo) {
  Store("dir/kept", "");
  Put(disk_ / "file", "");
  EXPECT_THAT(Run({"cp", "-", Uri("dir")}).err, HasSubstr("is a directory"));
  proxy_->Interfere(Any, [](Exchange& exchange) { exchange.Send({503}); });
  EXPECT_EQ(Run({"cp", disk_ / "file", Uri("dir")}).status, 1);
  EXPECT_ERROR(Stored("dir"), FAILED_PRECONDITION, "is a directory");
}

}  // namespace
}  // namespace mortise
