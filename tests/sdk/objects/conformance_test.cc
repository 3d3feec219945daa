// The stores of shelves.cc, through the tool.

#include "formats/json.h"
#include "support/rounds.h"
#include "support/testing.h"

namespace mortise::objects {
namespace {

// Expects the suite to pass so many cases and to fail none. Under a sanitizer
// it runs only those that keep the threads busy.
void ExpectPasses(const std::string& scheme,
                  const std::vector<std::string>& required, int least) {
  const TempDir folder;
  std::vector<std::string> argv = {Tool(),
                                   "check",
                                   "--dso=" + TestPlugin("shelves"),
                                   "--format=json",
                                   "--seed=1",
                                   "--timeout=300",
                                   "--scheme=" + scheme,
                                   Cat("--root=", scheme, "://bucket/c"),
                                   "-o",
                                   "folder=" + folder.path()};
  for (const std::string& name : required) argv.push_back("--require=" + name);
  if (kSanitized)
    argv.insert(argv.end(), {"--filter=read/*", "--filter=write/*"});
  const Outcome outcome = RunProgram(argv);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  const cloud::Json report = Must(cloud::Json::Parse(outcome.out));
  for (const cloud::Json& each : report["cases"].items()) {
    EXPECT_THAT(each["outcome"].text(), ::testing::AnyOf("pass", "skip"))
        << each["name"].text() << ": " << each["message"].text()
        << each["output"].text();
  }
  EXPECT_GE(std::stoi(report["summary"]["pass"].text()),
            kSanitized ? 15 : least);
}

TEST(Shelves, GetPutListAndRemoveAreEnoughToConform) {
  ExpectPasses("plain",
               {"list-recursive", "directories", "atomic-commit", "sync",
                "remove-many", "reads-ahead"},
               200);
}

TEST(Shelves, TheOptionalPartsConform) {
  ExpectPasses("full",
               {"pinned-reads", "append", "rename-no-replace", "links",
                "keeps-metadata", "fork-safe"},
               390);
}

TEST(Shelves, NeedNeitherLibcurlNorOpenSsl) {
  const auto needs = [](const std::string& plugin) {
    return RunProgram({"readelf", "--dynamic", plugin}).out;
  };
  EXPECT_THAT(needs(TestPlugin("shelves")),
              AllOf(HasSubstr("libc.so"), Not(HasSubstr("libcurl")),
                    Not(HasSubstr("libssl")), Not(HasSubstr("libcrypto"))));
  EXPECT_THAT(needs(BundledPlugin("s3")), HasSubstr("libcurl"));
}

}  // namespace
}  // namespace mortise::objects
