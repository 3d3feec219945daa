// The tool's commands for attributes, links, signed URLs, versions and buckets,
// on object stores.

#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "stores.h"

namespace mortise {
namespace {

class ToolAttributesOnStore : public EveryStore {
 protected:
  static Outcome Run(Words words, const std::string& input = "") {
    words.insert(words.begin(), Tool());
    return RunProgram(words, {.input = input});
  }
  static std::string Output(const Words& words, const std::string& input = "") {
    const Outcome outcome = Run(words, input);
    EXPECT_EQ(std::tuple(outcome.status, outcome.err), std::tuple(0, ""))
        << ::testing::PrintToString(words);
    return outcome.out;
  }
  static nlohmann::json AttributesOf(const std::string& uri) {
    return nlohmann::json::parse(
        Output({"stat", "--json", uri}))[0]["attributes"];
  }
  // Has curl, which knows no credentials, use a URL that `sign` has printed.
  static Outcome Curl(Words words, const std::string& line) {
    words.insert(words.begin(), {"curl", "-qsf"});
    words.emplace_back(absl::StripTrailingAsciiWhitespace(line));
    return RunProgram(words);
  }

  const TempDir disk_;
};
FOR_EVERY_STORE(ToolAttributesOnStore);

TEST_P(ToolAttributesOnStore, SetKeepsWhatItDoesNotName) {
  Store("f", "content");
  Output({"set", "--mode=600", "--time=@1000000000", "--cache-control=no-store",
          "--content-language=en", "--metadata=a=1", "--metadata=b=x=y",
          "--metadata=c=3", Uri("f")});
  Output({"set", "--content-type=text/x-a",
          "--content-language=", "--metadata=A=2", "--metadata=c=", Uri("f")});
  const nlohmann::json attributes = AttributesOf(Uri("f"));
  EXPECT_EQ(attributes["mode"], "0600");
  EXPECT_EQ(attributes["modified_ns"], 1'000'000'000'000'000'000);
  EXPECT_EQ(attributes["properties"].dump(),
            R"({"cache-control":"no-store","content-type":"text/x-a"})");
  EXPECT_EQ(absl::AsciiStrToLower(attributes["metadata"].dump()),
            R"({"a":"2","b":"x=y"})");
  EXPECT_THAT(Output({"stat", Uri("f")}),
              AllOf(HasSubstr("\nproperty  content-type=text/x-a\n"),
                    HasSubstr("\nmetadata  b=x=y\n")));
  EXPECT_TRUE(SameBytes(Stored("f"), "content"));
}

TEST_P(ToolAttributesOnStore, MakesLinksAndPrivateDirectories) {
  Output({"mkdir", "-m700", Uri("d")});
  EXPECT_EQ(AttributesOf(Uri("d"))["mode"], "0700");
  Output({"ln", "-s", "../f", Uri("d")});
  EXPECT_EQ(AttributesOf(Uri("d/f"))["link_target"], "../f");
  EXPECT_EQ(Run({"ln", "-s", "other", Uri("d/f")}).status, 1);
  Output({"ln", "-sf", "other", Uri("d/f")});
  EXPECT_EQ(AttributesOf(Uri("d/f"))["link_target"], "other");
  Store("only", "copy");
  EXPECT_THAT(Run({"ln", "-sf", "./only", Uri("only")}).err,
              HasSubstr("the same file"));
}

TEST_P(ToolAttributesOnStore, OnlyMbAndRbMakeAndRemoveABucket) {
  const std::string bucket = Cat(scheme_, "://tool-", getpid());
  Put(disk_ / "f", "");
  for (const Words& words : {Words{"mkdir", bucket},
                             {"mkdir", "-p", bucket + "/d"},
                             {"mkdir", "-pm700", bucket + "/d"},
                             {"cp", disk_ / "f", bucket + "/f"},
                             {"mb", bucket + "/d"},
                             {"rb", bucket}}) {
    EXPECT_EQ(Run(words).status, 1) << ::testing::PrintToString(words);
  }
  Output({"mb", bucket});
  EXPECT_EQ(Run({"mb", bucket}).status, 1);
  Output({"cp", disk_ / "f", bucket + "/f"});
  EXPECT_THAT(Run({"rb", bucket}).err, HasSubstr("not empty"));
  Output({"rm", bucket + "/f"});
  EXPECT_EQ(Run({"rm", "-r", bucket}).status, 1);
  Output({"rb", bucket + "/"});
  EXPECT_EQ(Run({"ls", bucket}).status, 1);
}

class ToolOnMinio : public ToolAttributesOnStore {
 protected:
  void SetUp() override { Use("minio"); }
};

TEST_F(ToolOnMinio, SignPrintsAUrlThatWorksAndShowsItNowhereElse) {
  Store("a b?#", "content");
  const Outcome outcome = Run({"sign", "--isolate", "--stats", "-o",
                               "trace=" + disk_ / "trace", Uri("a b?#")});
  EXPECT_THAT(outcome.out, HasSubstr("X-Amz-Expires=3600&"));
  EXPECT_EQ(Curl({}, outcome.out).out, "content");
  EXPECT_NE(Curl({"-XDELETE"}, outcome.out).status, 0);
  EXPECT_THAT(outcome.err + Get(disk_ / "trace"),
              AllOf(HasSubstr("sign_url"), Not(HasSubstr("X-Amz"))));

  const std::string upload = Output({"sign", "--method=put", Uri("new")});
  EXPECT_EQ(Curl({"-XPUT", "-dsent"}, upload).status, 0);
  EXPECT_TRUE(SameBytes(Stored("new"), "sent"));
}

TEST_F(ToolOnMinio, CatAndStatReadTheVersionThatStatHasShown) {
  const std::string bucket = Cat("s3://tool-versions-", getpid());
  const std::string uri = bucket + "/f";
  Peer({"versioned", bucket});
  Output({"cp", "-", uri}, "first");
  const std::string id = AttributesOf(uri)["version_id"];
  Output({"cp", "-", uri}, "the second");
  EXPECT_EQ(Output({"cat", "--version-id", id, uri}), "first");
  EXPECT_THAT(Output({"stat", "--version-id", id, uri}),
              AllOf(HasSubstr("\nsize      5\n"),
                    HasSubstr("\nversion-id " + id + "\n")));
}

TEST_F(ToolOnMinio, SignTakesALifetimeWithAUnit) {
  for (const auto& [given, seconds] : Settings{{"090", "90"},
                                               {"45s", "45"},
                                               {"15m", "900"},
                                               {"12h", "43200"},
                                               {"7d", "604800"}}) {
    EXPECT_THAT(Output({"sign", "--expires-in", given, Uri("f")}),
                HasSubstr(Cat("X-Amz-Expires=", seconds, "&")));
  }
  const Outcome too_long = Run({"sign", "--expires-in=8d", Uri("f")});
  EXPECT_EQ(std::tuple(too_long.status, too_long.out), std::tuple(1, ""));
}

}  // namespace
}  // namespace mortise
