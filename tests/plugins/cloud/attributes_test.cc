// Attributes, links and content types, on every store.

#include "formats/digest.h"
#include "stores.h"

namespace mortise {
namespace {

using ::testing::Optional;
using Pairs = FileAttributes::Pairs;

constexpr int64_t kSomeTime = 1'700'000'000'500'000'000;
// The checksums of "123456789", which are the usual test vectors.
constexpr char kDigitsMd5[] = "25f9e794323b453885f5181f1b624d0b";
constexpr char kDigitsCrc32c[] = "e3069283";

std::string HexMd5(const std::string& bytes) {
  return cloud::Hex(Must(cloud::Digest("MD5", {bytes})));
}

class ObjectAttributes : public EveryStore {
 protected:
  static constexpr uint64_t kGivenByAll =
      MORTISE_FILE_MODE | MORTISE_FILE_TIME | MORTISE_FILE_OWNER |
      MORTISE_FILE_PROPERTIES | MORTISE_FILE_METADATA;

  static FileAttributes Full() {
    return {.mode = 04750,
            .modified_ns = kSomeTime,
            .owner = {{12, 34}},
            .properties = {{{"content-type", "text/x-mine"},
                            {"content-language", "de"},
                            {"content-disposition", "inline"},
                            {"cache-control", "no-cache"}}},
            .metadata = Pairs{{"colour", "light  blue"}}};
  }

  // A class of storage that is not the default, and tags where there are any.
  Pairs Native() const {
    if (scheme_ == "gs") {
      return {{"storage-class", "NEARLINE"},
              {"custom-time", "2020-01-02T03:04:05Z"}};
    }
    if (scheme_ == "az")
      return {{"x-ms-access-tier", "Cool"}, {"x-ms-tags", "a=1&b=x%20y"}};
    return {{"x-amz-storage-class", "REDUCED_REDUNDANCY"},
            {"x-amz-server-side-encryption", "AES256"},
            {"x-amz-tagging", "a=1&b=x%20y"},
            {"expires", "Thu, 01 Dec 2050 16:00:00 GMT"}};
  }

  FileSystem& files() const { return host_->files(); }

  FileAttributes Of(std::string_view name,
                    uint64_t wanted = MORTISE_FILE_ALL_ATTRIBUTES) const {
    const FileInfo info = Must(files().Stat(kForever, Uri(name), wanted));
    return info.attributes ? *info.attributes : FileAttributes();
  }

  std::string TypeOf(std::string_view name) const {
    return Of(name).properties.value().at("content-type");
  }

  absl::Status Write(std::string_view name, std::string_view content,
                     const FileAttributes& given,
                     int64_t mode = MORTISE_WRITE_REPLACE) const {
    return host_->WriteFile(kForever, Uri(name), content,
                            {.mode = mode, .attributes = given});
  }

  // Stores the pairs as they are, as another tool would.
  void WriteRaw(std::string_view name, std::string_view content,
                const Pairs& pairs) const {
    std::vector<mortise_pair> raw;
    for (const auto& [key, value] : pairs)
      raw.push_back({ToC(key), ToC(value)});
    Must(host_->WriteFile(kForever, Uri(name), content, {.metadata = raw}));
  }

  absl::Status Set(std::string_view name, const FileAttributes& given) const {
    return files().SetAttributes(kForever, Uri(name), given, 0);
  }

  // Longer than one part, after UseSmallParts.
  static std::string Large() { return Noise(5 * kMib + 1); }
  void UseSmallParts() { host_ = Connect({{"part_mib", "5"}}); }
};
FOR_EVERY_STORE(ObjectAttributes);

TEST_P(ObjectAttributes, ComeBackFromOneRequestOrFromParts) {
  UseSmallParts();
  for (const std::string& content : {std::string(), Noise(9), Large()}) {
    EXPECT_OK(Write("f", content, Full()));
    proxy_->TakeLog();
    EXPECT_EQ(Of("f").Only(kGivenByAll), Full());
    EXPECT_THAT(TakeMethods(), SizeIs(1));
  }
}

TEST_P(ObjectAttributes, AReaderHasThemHoweverItIsOpened) {
  FileAttributes given = Full();
  given.native = Native();
  EXPECT_OK(Write("f", "123456789", given));
  const FileInfo info = Must(files().Stat(kForever, Uri("f"), 0));
  EXPECT_EQ(info.attributes, nullptr);
  EXPECT_EQ(Open("f")->info().attributes, nullptr);
  const FileAttributes all = Of("f");
  EXPECT_EQ(all.checksums.value().at("md5"), kDigitsMd5);
  for (const std::string& version : {std::string(), info.version}) {
    const auto reader = Open("f", {.version = version,
                                   .size = 9,
                                   .attributes = MORTISE_FILE_ALL_ATTRIBUTES});
    EXPECT_THAT(reader->info().attributes, ::testing::Pointee(all));
    EXPECT_TRUE(SameBytes(ReadAt(*reader, 0, 20), "123456789"));
  }
  // Only GCS leaves the metadata out of a download.
  proxy_->TakeLog();
  EXPECT_THAT(Open("f", {.attributes = kGivenByAll})->info().attributes,
              ::testing::Pointee(Full()));
  EXPECT_THAT(TakeMethods(), SizeIs(scheme_ == "gs" ? 2 : 1));
}

TEST_P(ObjectAttributes, CopiesRenamesAndChangesKeepAllTheRest) {
  FileAttributes expected = Full();
  expected.native = Native();
  EXPECT_OK(Write("a", "123456789", expected));
  const auto expect_kept = [&](std::string_view name) {
    const FileAttributes found = Of(name);
    EXPECT_EQ(found.Only(expected.present()), expected) << name;
    EXPECT_EQ(found.checksums.value().at("md5"), kDigitsMd5) << name;
    EXPECT_TRUE(SameBytes(Stored(name), "123456789"));
  };
  expect_kept("a");
  EXPECT_OK(files().Copy(kForever, Uri("a"), Uri("b"), 0));
  expect_kept("b");
  EXPECT_OK(files().Copy(kForever, Uri("a"), Uri("b"), 0));
  expect_kept("b");
  EXPECT_OK(files().Rename(kForever, Uri("b"), Uri("c"), MORTISE_NO_REPLACE));
  expect_kept("c");

  // The options are for new objects, and leave this one alone.
  host_ = Connect({{"content_type", "text/x-option"}});
  EXPECT_OK(Set("c", {.mode = expected.mode = 0600}));
  expect_kept("c");
  expected.metadata = Pairs{{"shape", "round"}};
  expected.properties = Pairs{{"content-type", "text/x-other"}};
  EXPECT_OK(
      Set("c", expected.Only(MORTISE_FILE_METADATA | MORTISE_FILE_PROPERTIES)));
  expect_kept("c");
  expected.native =
      scheme_ == "gs" ? Pairs{{"storage-class", "COLDLINE"}}
      : scheme_ == "az"
          ? Pairs{{"x-ms-access-tier", "Hot"}, {"x-ms-tags", "c=2"}}
          : Pairs{{"x-amz-server-side-encryption", "AES256"},
                  {"x-amz-tagging", "c=2"}};
  EXPECT_OK(Set("c", {.native = expected.native}));
  expect_kept("c");
}

TEST_P(ObjectAttributes, AChangeIsOneRequestAfterALookAndNoneIfNeedless) {
  EXPECT_OK(Write("f", "x", Full()));
  proxy_->TakeLog();
  EXPECT_OK(Set("f", {.mode = 0600}));
  EXPECT_THAT(TakeMethods(), SizeIs(2));
  EXPECT_OK(Set("f", {.mode = 0600}));
  EXPECT_THAT(TakeMethods(), SizeIs(1));
  EXPECT_ERROR(Set("missing", {.mode = 0600}), NOT_FOUND);
}

TEST_P(ObjectAttributes, AChangeDoesNotUndoAWriteThatCameBetween) {
  EXPECT_OK(Write("f", "old", Full()));
  proxy_->Interfere(
      [](const Message& request) { return request.method.starts_with('P'); },
      [&](Exchange&) { Store("f", "newer"); });
  EXPECT_OK(Set("f", {.mode = 0600}));
  EXPECT_TRUE(SameBytes(Stored("f"), "newer"));
  EXPECT_EQ(Of("f").mode, 0600);
  EXPECT_EQ(Of("f").metadata, std::nullopt);
}

TEST_P(ObjectAttributes, TheTimeOfAnObjectIsRecordedBeforeItWouldBeLost) {
  Store("a", "x");
  // The service says that it received the object long ago.
  proxy_->Handle([&](Exchange& exchange) {
    if (!exchange.request.path().ends_with("/a") ||
        !(exchange.request.method == "HEAD" ||
          exchange.request.method == "GET"))
      return;
    Message reply = exchange.Forward();
    reply.Set("last-modified", "Sun, 09 Sep 2001 01:46:40 GMT");
    if (const size_t at = reply.body.find("updated"); at != std::string::npos)
      reply.body.replace(reply.body.find('2', at), 23,
                         "2001-09-09T01:46:40.000");
    exchange.Send(reply);
  });
  constexpr int64_t kLongAgo = 1'000'000'000'000'000'000;
  EXPECT_EQ(Of("a").modified_ns, kLongAgo);
  EXPECT_OK(files().Copy(kForever, Uri("a"), Uri("plain"), 0));
  EXPECT_GT(Of("plain").modified_ns, kLongAgo);
  EXPECT_OK(
      files().Copy(kForever, Uri("a"), Uri("kept"), MORTISE_KEEP_ATTRIBUTES));
  EXPECT_EQ(Of("kept").modified_ns, kLongAgo);
  EXPECT_OK(files().Rename(kForever, Uri("a"), Uri("moved"), 0));
  EXPECT_EQ(Of("moved").modified_ns, kLongAgo);
  Store("a", "x");
  EXPECT_OK(Set("a", {.mode = 0600}));
  proxy_->Handle({});
  EXPECT_EQ(Of("a").modified_ns, kLongAgo);
}

TEST_P(ObjectAttributes, AnAppendKeepsAllButTheTimeAndTheChecksum) {
  UseSmallParts();
  for (const std::string& old : {Noise(9), Large()}) {
    FileAttributes expected = Full();
    expected.native = Native();
    expected.checksums = Pairs{{"md5", HexMd5(old)}};
    EXPECT_OK(Write("f", old, expected));
    EXPECT_EQ(Of("f").checksums.value().at("md5"), HexMd5(old));
    EXPECT_OK(Write("f", "more", {.initial_mode = 0666}, MORTISE_WRITE_APPEND));
    const FileAttributes found = Of("f");
    const uint64_t kept =
        (kGivenByAll & ~MORTISE_FILE_TIME) | MORTISE_FILE_NATIVE;
    EXPECT_EQ(found.Only(kept), expected.Only(kept));
    EXPECT_GT(found.modified_ns, kSomeTime);
    if (found.checksums && found.checksums->contains("md5")) {
      EXPECT_EQ(found.checksums->at("md5"), HexMd5(old + "more"));
    }
    EXPECT_OK(Write("f", "", {.mode = 0600}, MORTISE_WRITE_APPEND));
    EXPECT_EQ(Of("f").mode, 0600);
    EXPECT_TRUE(SameBytes(Stored("f"), old + "more"));
  }
  EXPECT_OK(Write("new", "x", {.initial_mode = 0640}, MORTISE_WRITE_APPEND));
  EXPECT_EQ(Of("new").mode, 0640);
}

TEST_P(ObjectAttributes, ASyncShowsTheModeButNotTheChecksumOfTheWhole) {
  FileAttributes given = Full();
  given.checksums = Pairs{{"md5", kDigitsMd5}};
  const auto writer = Create("f", {.attributes = given});
  EXPECT_OK(writer->Write(kForever, "1234"));
  EXPECT_OK(writer->Sync(kForever));
  EXPECT_EQ(Of("f").mode, given.mode);
  EXPECT_EQ(Of("f").checksums.value().at("md5"), HexMd5("1234"));
  EXPECT_OK(writer->Write(kForever, "56789"));
  EXPECT_OK(writer->Commit(kForever));
  EXPECT_EQ(Of("f").Only(kGivenByAll), Full());
  EXPECT_EQ(Of("f").checksums.value().at("md5"), kDigitsMd5);
}

TEST_P(ObjectAttributes, BytesThatDoNotMatchTheirChecksumAreNotPublished) {
  UseSmallParts();
  const FileAttributes digits{.checksums = Pairs{{"md5", kDigitsMd5}}};
  Store("f", "1234");
  EXPECT_ERROR(Write("f", "wrong", digits), DATA_LOSS, kDigitsMd5);
  EXPECT_ERROR(Write("f", Large(), digits), DATA_LOSS, kDigitsMd5);
  EXPECT_ERROR(Write("f", "", digits, MORTISE_WRITE_APPEND), DATA_LOSS);
  EXPECT_TRUE(SameBytes(Stored("f"), "1234"));
  EXPECT_OK(Write("f", "56789", digits, MORTISE_WRITE_APPEND));

  EXPECT_ERROR(Write("f", "", {.checksums = Pairs{{"md5", "25"}}}),
               INVALID_ARGUMENT, "32 hex digits");
  EXPECT_ERROR(Write("f", "", {.checksums = Pairs{{"sha1", "25"}}}),
               UNIMPLEMENTED, "sha1");
  const FileAttributes crc{.checksums = Pairs{{"crc32c", kDigitsCrc32c}}};
  if (scheme_ != "gs") {
    EXPECT_ERROR(Write("f", "123456789", crc), UNIMPLEMENTED, "crc32c");
    return;
  }
  EXPECT_ERROR(Write("f", "wrong", crc), DATA_LOSS, kDigitsCrc32c);
  EXPECT_OK(Write("f", "123456789", crc));
  EXPECT_EQ(Of("f").checksums.value().at("crc32c"), kDigitsCrc32c);
}

TEST_P(ObjectAttributes, MetadataComesBackAsItWasGivenOrIsRefusedAtOnce) {
  struct Case {
    std::string name, value, refused_by;
  };
  for (const Case& each :
       std::vector<Case>{{"with-dash", "x", "az"},
                         {"1st", "x", "az"},
                         {"accent", "é  日本", "az"},
                         {"padded", " x ", "az"},
                         {"empty", "", "az"},
                         {"encoded", "=?UTF-8?Q?a?=", ""},
                         {"mode", "training", ""},
                         {"uid", "5", ""},
                         {"é", "x", "s3 az"},
                         {"a: b\r\nc", "x", "s3 az"},
                         {"broken", "x\r\nx-amz-acl: public-read", "s3 az"},
                         {"", "x", "s3 gs az"},
                         {"bytes", "\xff", "s3 gs az"},
                         {"long", std::string(9000, 'x'), "s3 gs az"},
                         {"mode", "100777", "s3 gs az"},
                         {"MTime", "1", "s3 gs az"},
                         {"mortisetoken", "x", "s3 gs az"}}) {
    SCOPED_TRACE(each.name);
    const FileAttributes given{.metadata = Pairs{{each.name, each.value}}};
    proxy_->TakeLog();
    if (each.refused_by.find(scheme_) != std::string::npos) {
      EXPECT_ERROR(Write("f", "x", given), INVALID_ARGUMENT, "metadata");
      EXPECT_THAT(TakeMethods(), IsEmpty());
    } else {
      EXPECT_OK(Write("f", "x", given));
      EXPECT_EQ(Of("f").metadata, given.metadata);
    }
  }
  EXPECT_ERROR(
      Write("f", "x", {.mode = 0600, .metadata = Pairs{{"mode", "a"}}}),
      INVALID_ARGUMENT, "'mode'");
  EXPECT_ERROR(
      Write("f", "x", {.properties = Pairs{{"cache-control", "a\nb: c"}}}),
      INVALID_ARGUMENT, "cache-control");
  EXPECT_ERROR(Write("f", "x", {.native = Pairs{{"x-amz-acl", "public-read"}}}),
               INVALID_ARGUMENT, "x-amz-acl");
}

TEST_P(ObjectAttributes, ADirectoryKeepsThemOnItsMarker) {
  EXPECT_OK(files().MakeDirectoryWith(kForever, Uri("made"), Full()));
  EXPECT_EQ(Of("made").Only(kGivenByAll), Full());
  EXPECT_OK(Set("made/", {.mode = 01777}));
  EXPECT_EQ(Of("made/").mode, 01777);
  EXPECT_EQ(Of("made").owner, Full().owner);
  EXPECT_OK(files().RemoveDirectory(kForever, Uri("made")));

  Store("implied/f", "x");
  EXPECT_EQ(Of("implied"), FileAttributes());
  EXPECT_OK(Set("implied", {.mode = 0700}));
  EXPECT_OK(files().RemoveFile(kForever, Uri("implied/f")));
  EXPECT_EQ(Of("implied").mode, 0700);
  EXPECT_ERROR(files().SetAttributes(kForever, scheme_ + "://bucket/",
                                     {.mode = 0700}, 0),
               UNIMPLEMENTED, "root");
}

TEST_P(ObjectAttributes, ALinkIsAnObjectThatHoldsItsTarget) {
  const std::string target = "../a b/\xff";
  EXPECT_OK(files().MakeLink(kForever, Uri("l.txt"), target,
                             {.modified_ns = kSomeTime}, 0));
  EXPECT_ERROR(
      files().MakeLink(kForever, Uri("l.txt"), "x", {}, MORTISE_NO_REPLACE),
      ALREADY_EXISTS);
  EXPECT_OK(Set("l.txt", {.owner = {{1, 2}}}));
  EXPECT_ERROR(Set("l.txt", {.mode = 0600}), INVALID_ARGUMENT, "symlink");
  EXPECT_OK(files().Rename(kForever, Uri("l.txt"), Uri("l"), 0));
  EXPECT_EQ(Of("l").link_target, target);
  EXPECT_EQ(Of("l").modified_ns, kSomeTime);
  EXPECT_EQ(Of("l").mode, std::nullopt);
  EXPECT_EQ(Open("l", {.attributes = MORTISE_FILE_LINK_TARGET})
                ->info()
                .attributes->link_target,
            target);
  EXPECT_TRUE(SameBytes(Stored("l"), target));
  EXPECT_OK(Write("l", "x", {}, MORTISE_WRITE_APPEND));
  EXPECT_EQ(Of("l").link_target, std::nullopt);

  // This is how s3fs-fuse marks a link. No link has these other contents.
  const Pairs mark = {{"mode", "41471"}};
  WriteRaw("l", "there", mark);
  EXPECT_EQ(Of("l").link_target, "there");
  for (const std::string& content :
       {std::string(), std::string("a\0b", 3), std::string(5000, 'x')}) {
    WriteRaw("l", content, mark);
    EXPECT_EQ(Of("l", MORTISE_FILE_LINK_TARGET | MORTISE_FILE_MODE),
              FileAttributes());
  }
  EXPECT_ERROR(
      files().MakeLink(kForever, Uri("l"), std::string(5000, 'x'), {}, 0),
      INVALID_ARGUMENT, "4095");
}

TEST_P(ObjectAttributes,
       TheTypeIsTheWritersOrTheOptionsOrTheOldOrTheExtensions) {
  UseSmallParts();
  Store("a.HTML", "x");
  EXPECT_EQ(TypeOf("a.HTML"), "text/html");
  EXPECT_OK(Write("x.tar.gz", Large(), {}));
  EXPECT_THAT(Of("x.tar.gz").properties,
              Optional(Pairs{{"content-type", "application/gzip"}}));
  EXPECT_OK(Write("x.json.gz", "x",
                  {.properties = Pairs{{"content-encoding", "gzip"}}}));
  EXPECT_EQ(TypeOf("x.json.gz"), "application/json");
  for (const char* name : {".html", "d.html/plain", "x.nosuchextension"}) {
    Store(name, "x");
    EXPECT_THAT(TypeOf(name), HasSubstr("/octet-stream"));
  }

  EXPECT_OK(files().Copy(kForever, Uri("a.HTML"), Uri("b.png"), 0));
  EXPECT_OK(Write("b.png", "y", {}, MORTISE_WRITE_APPEND));
  EXPECT_EQ(TypeOf("b.png"), "text/html");

  host_ = Connect({{"content_type", "text/x-option"}});
  EXPECT_EQ(TypeOf("b.png"), "text/html");
  EXPECT_OK(Write("b.png", "z", {}, MORTISE_WRITE_APPEND));
  EXPECT_EQ(TypeOf("b.png"), "text/x-option");
  EXPECT_OK(Write("b.png", "z", Full()));
  EXPECT_EQ(TypeOf("b.png"), "text/x-mine");
}

class AttributesOnSeaweedFs : public ObjectAttributes {};
INSTANTIATE_TEST_SUITE_P(Stores, AttributesOnSeaweedFs,
                         ::testing::Values("seaweedfs"));

TEST_P(AttributesOnSeaweedFs, WhatTheServerWouldDropIsKept) {
  Store("d/f", "x");
  EXPECT_EQ(Of("d").mode, std::nullopt);
  EXPECT_OK(Set("d", {.mode = 0700, .modified_ns = kSomeTime}));
  EXPECT_OK(Set("d/f", Full()));
  EXPECT_EQ(Of("d/f").Only(kGivenByAll), Full());
  EXPECT_OK(files().RemoveFile(kForever, Uri("d/f")));
  EXPECT_EQ(Of("d").mode, 0700);
  EXPECT_EQ(Of("d").modified_ns, kSomeTime);

  // Such a rename uploads one part, which the server then refuses to match.
  const FileAttributes blank{.metadata = Pairs{{"blank", ""}}};
  EXPECT_OK(Write("a", "x", blank));
  EXPECT_OK(files().Rename(kForever, Uri("a"), Uri("b"), MORTISE_NO_REPLACE));
  EXPECT_OK(Set("b", {.mode = 0600}));
  EXPECT_EQ(Of("b").mode, 0600);
  EXPECT_EQ(Of("b").metadata, blank.metadata);
}

}  // namespace
}  // namespace mortise
