// What `mortise cp` and `mv` carry to an object store, out of it, and between
// its buckets.

#include <sys/stat.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "stores.h"

namespace mortise {
namespace {

class CarriedByTool : public EveryStore {
 protected:
  ~CarriedByTool() override {
    umask(umask_);
    RunProgram({"chmod", "-R", "u+rwx", disk_.path()});
  }

  // Runs the tool in the scratch folder, through the proxy.
  Outcome Run(const Words& words) {
    Words argv = {Tool(), "-o", Cat(scheme_, ":endpoint=", endpoint_), "-o",
                  "file:durable=false"};
    argv.insert(argv.end(), words.begin(), words.end());
    return RunProgram(argv, {.directory = disk_.path()});
  }
  void Succeeds(const Words& words) {
    const Outcome outcome = Run(words);
    EXPECT_EQ(std::tuple(outcome.status, outcome.err), std::tuple(0, ""))
        << ::testing::PrintToString(words);
  }
  void Fails(const Words& words, const std::string& cause) {
    const Outcome outcome = Run(words);
    EXPECT_EQ(outcome.status, 1) << ::testing::PrintToString(words);
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }

  std::string Shell(const std::string& line) {
    const Outcome outcome =
        RunProgram({"sh", "-ec", line}, {.directory = disk_.path()});
    EXPECT_EQ(outcome.err, "");
    return outcome.out;
  }
  // `format` is that of find's -printf.
  std::string Survey(const std::string& directory, const std::string& format) {
    return Shell(Cat("cd ", directory, "; find . -printf '", format,
                     "\\n' | LC_ALL=C sort"));
  }

  void Store(std::string_view name, std::string_view content,
             const FileAttributes& attributes = {}) {
    Must(direct_->WriteFile(kForever, Uri(name), content,
                            {.attributes = attributes}));
  }
  void StoreLink(std::string_view name, std::string_view target) {
    Must(direct_->files().MakeLink(kForever, Uri(name), target, {}, 0));
  }
  FileAttributes AttributesAt(const std::string& uri, uint64_t bits) {
    return Must(direct_->files().Stat(kForever, uri, bits))
        .attributes->Only(bits);
  }

  // A folder of this test's own in a second bucket.
  std::string InOtherBucket(std::string_view name) {
    const std::string bucket = Cat(scheme_, "://moved-to");
    const absl::Status made = direct_->files().MakeBucket(kForever, bucket);
    if (!absl::IsAlreadyExists(made)) Must(made);
    return Cat(bucket, "/", Key(name));
  }

  const mode_t umask_ = umask(022);
  const TempDir disk_;
};
FOR_EVERY_STORE(CarriedByTool);

TEST_P(CarriedByTool, AnArchivingCopyTakesATreeThereAndBack) {
  Shell(
      "mkdir -p tree/keys tree/fixed/empty; cd tree;"
      "echo k >keys/key; echo t >fixed/text; echo r >run; : >nothing;"
      "ln -s keys/key link; ln -s keys to_keys; ln -s /nowhere fixed/dangling;"
      "chmod 600 keys/key; chmod 775 run; chmod 700 keys; chmod 555 fixed;"
      "chmod 750 .; find . -exec touch -h -d @1234567890.123456789 {} +");
  const std::string format = "%p %y %m %T@ %l";
  Succeeds({"cp", "-a", "tree", Uri("t")});
  Succeeds({"cp", "-a", Uri("t"), "back"});
  EXPECT_EQ(Survey("back", format), Survey("tree", format));

  // Both are done again, over what the first two have left.
  Shell("echo new >tree/fixed/text; chmod 710 tree/keys");
  Succeeds({"cp", "--isolate", "-aT", "tree", Uri("t")});
  Succeeds({"cp", "--isolate", "-aT", Uri("t"), "back"});
  EXPECT_EQ(Survey("back", format), Survey("tree", format));
  EXPECT_EQ(Shell("cat back/link back/fixed/text"), "k\nnew\n");

  Succeeds({"mv", Uri("t"), InOtherBucket("t")});
  Succeeds({"mv", InOtherBucket("t"), "moved"});
  EXPECT_EQ(Survey("moved", format), Survey("tree", format));
  EXPECT_ERROR(direct_->Exists(kForever, Uri("t")), NOT_FOUND);
}

TEST_P(CarriedByTool, APlainCopyKeepsWhatIsPrivatePrivate) {
  Shell(
      "mkdir -p tree/keys/deep tree/open; cd tree; echo k >keys/deep/key;"
      "echo r >open/run; chmod 600 keys/deep/key; chmod 777 open/run;"
      "chmod 700 . keys");
  Succeeds({"cp", "-r", "tree", Uri("t")});
  Succeeds({"cp", "-r", Uri("t"), Uri("again")});
  Succeeds({"cp", "-r", Uri("again"), "back"});
  EXPECT_EQ(Survey("back", "%p %m"),
            ". 700\n./keys 700\n./keys/deep 755\n./keys/deep/key 600\n"
            "./open 755\n./open/run 755\n");
  Succeeds({"cp", Uri("t/keys/deep/key"), "key"});
  EXPECT_EQ(Shell("stat -c %a key"), "600\n");
}

TEST_P(CarriedByTool, AnOrdinaryDirectoryCostsNoRequest) {
  Shell(
      "mkdir -p flat deep/a/b deep/c; echo 1 | tee flat/1 flat/2 deep/a/b/1 "
      "deep/c/2");
  std::vector<size_t> requests;
  for (const std::string tree : {"flat", "deep"}) {
    Succeeds({"cp", "-r", tree, Uri(tree)});
    Succeeds({"cp", "-r", Uri(tree), tree + ".back"});
    requests.push_back(proxy_->TakeLog().size());
  }
  EXPECT_EQ(requests[0], requests[1]);
}

TEST_P(CarriedByTool, OwnersAndSetuidBitsArriveOnlyWhenAskedFor) {
  const FileAttributes::Owner owner =
      geteuid() == 0 ? FileAttributes::Owner{1234, 5678}
                     : FileAttributes::Owner{geteuid(), getegid()};
  Store("t/run", "x", {.mode = 06755, .owner = owner});
  Succeeds({"cp", "-a", Uri("t"), "wary"});
  Succeeds({"cp", "-a", "--trust-source", Uri("t"), "trusting"});
  Succeeds({"mv", Uri("t/run"), "moved"});
  EXPECT_EQ(Shell("stat -c '%a %u' wary/run moved trusting/run"),
            Cat("755 ", geteuid(), "\n755 ", geteuid(), "\n6755 ",
                owner.user_id, "\n"));
}

TEST_P(CarriedByTool, NothingIsWrittenThroughALinkThatCameFromTheStore) {
  Put(disk_ / "outside/victim", "old");
  StoreLink("t/dir", disk_ / "outside");
  StoreLink("t/file", disk_ / "outside/victim");
  Succeeds({"cp", "-aT", Uri("t"), "back"});

  Store("t/file", "new");
  Store("u/dir/victim", "new");
  for (const char* flags : {"-a", "-r"}) {
    Fails({"cp", flags, "-T", Uri("t"), "back"}, "is a symlink");
    Fails({"cp", flags, "-T", Uri("u"), "back"}, "is a symlink");
    Fails({"cp", flags, Uri("t/file"), "back"}, "is a symlink");
    Fails({"cp", flags, Uri("u/dir"), "back"}, "symlink");
  }
  // MinIO does not list what is below the name of an object.
  if (GetParam() != "minio") {
    Store("t/dir/victim", "new");
    Fails({"cp", "-a", Uri("t"), "fresh"}, "a file and a directory");
  }
  EXPECT_EQ(Survey("outside", "%p"), ".\n./victim\n");
  EXPECT_EQ(Get(disk_ / "outside/victim"), "old");
}

TEST_P(CarriedByTool, ALinkObjectIsNeverTakenForAFile) {
  Store("runs/9/weights", "content");
  StoreLink("runs/latest", "9");
  StoreLink("t/best", "../runs/latest/weights");
  StoreLink("t/run", "../runs/latest");
  Succeeds({"cp", Uri("t/best"), "named"});
  Succeeds({"cp", "-P", Uri("t/best"), "kept"});
  Succeeds({"cp", "-r", Uri("t"), "plain"});
  Succeeds({"cp", "-rL", Uri("t"), Uri("followed")});
  Succeeds({"cp", "-a", Uri("followed"), "followed"});
  EXPECT_EQ(Shell("cat named followed/best followed/run/weights"),
            "contentcontentcontent");
  EXPECT_EQ(Shell("readlink kept plain/run"),
            "../runs/latest/weights\n../runs/latest\n");

  StoreLink("bad/absolute", "/etc/hostname");
  StoreLink("bad/above", "../../../x");
  StoreLink("bad/self", "self");
  StoreLink("loop/a/up", "..");
  Fails({"cp", Uri("bad/absolute"), "x"}, "outside its store");
  Fails({"cp", Uri("bad/above"), "x"}, "outside its store");
  Fails({"cp", Uri("bad/self"), "x"}, "loop");
  Fails({"cp", "-rL", Uri("loop"), "loop"}, "loop/a/up");
}

TEST_P(CarriedByTool, NoFileTakesTheNameOfADirectoryOnRequest) {
  Store("dir/kept", "");
  Put(disk_ / "file", "");
  Fails({"cp", "-T", "file", Uri("dir")}, "is a directory");
  Fails({"mv", "-T", "file", Uri("dir")}, "is a directory");
}

TEST_P(CarriedByTool, AMoveBetweenBucketsSendsNoBytesAndLosesNothing) {
  constexpr uint64_t kCompared = MORTISE_FILE_MODE | MORTISE_FILE_OWNER |
                                 MORTISE_FILE_PROPERTIES |
                                 MORTISE_FILE_METADATA | MORTISE_FILE_NATIVE;
  const std::string content = Noise(256 * kKib);
  Store("t/page", content,
        {.mode = 04700,
         .modified_ns = 1'234'567'890'000'000'000,
         .owner = {{12, 34}},
         .properties = {{{"content-type", "text/html"},
                         {"content-encoding", "gzip"}}},
         .metadata = {{{"origin", "lab"}}}});
  if (scheme_ == "s3") Peer({"tag", Uri("t/page")});
  const FileAttributes attributes = AttributesAt(Uri("t/page"), kCompared);
  // The vendor's own client says what the object has. The token by which the
  // plugin recognises its own writes is new with each.
  const auto describe = [](const std::string& uri) {
    auto object = nlohmann::json::parse(Peer({"describe", uri}));
    object["metadata"].erase("mortisetoken");
    return object;
  };
  const auto described = describe(Uri("t/page"));

  Succeeds({"mv", Uri("t"), InOtherBucket("t")});
  Succeeds({"cp", InOtherBucket("t/page"), Uri("copied")});
  EXPECT_LT(proxy_->TakeBytesReceived(), content.size() / 4);
  EXPECT_THAT(proxy_->TakeLog(),
              ::testing::Each(Not(::testing::Truly(IsDownload))));
  EXPECT_EQ(describe(InOtherBucket("t/page")), described);
  EXPECT_ERROR(Stored("t/page"), NOT_FOUND);

  // Under another endpoint the bucket seems to belong to another service.
  const FaultServer second(RealServer(GetParam())
                               .at(scheme_ == "gs" ? "STORAGE_EMULATOR_HOST"
                                   : scheme_ == "az"
                                       ? "AZURE_STORAGE_CONNECTION_STRING"
                                       : "AWS_ENDPOINT_URL"));
  Succeeds({"mv", "-o",
            Cat(scheme_, "://moved-to:endpoint=", second.url(),
                scheme_ == "az" ? "/account" : ""),
            InOtherBucket("t/page"), Uri("streamed")});
  EXPECT_GE(proxy_->TakeBytesReceived(), content.size());
  EXPECT_EQ(AttributesAt(Uri("streamed"), kCompared), attributes);
  EXPECT_EQ(describe(Uri("streamed")), described);
  EXPECT_TRUE(SameBytes(Stored("streamed"), content));
}

TEST_P(CarriedByTool, AMoveKeepsTheTimeOfAnObjectThatHasRecordedNone) {
  Store("a", "x");
  const auto time = AttributesAt(Uri("a"), MORTISE_FILE_TIME).modified_ns;
  Succeeds({"mv", Uri("a"), InOtherBucket("a")});
  EXPECT_EQ(AttributesAt(InOtherBucket("a"), MORTISE_FILE_TIME).modified_ns,
            time);
  // The service's own time may still be in the same second.
  EXPECT_THAT(Peer({"describe", InOtherBucket("a")}), HasSubstr("mtime"));
}

TEST_P(CarriedByTool, TheOptionForTheTypeOverridesThatOfAnotherStoresFile) {
  const Host host = CloudHost(scheme_);
  Must(host.Load(BundledPlugin("memory")));
  Must(host.SetOption(scheme_, "content_type", "text/x-option"));
  const FileAttributes given{.properties = {{{"content-type", "text/html"},
                                             {"content-language", "de"}}}};
  Must(host.WriteFile(kForever, "mem:///a", "x", {.attributes = given}));
  Must(host.Copy(kForever, "mem:///a", Uri("copied")));
  Must(host.WriteFile(kForever, Uri("written"), "x", {.attributes = given}));
  EXPECT_EQ(AttributesAt(Uri("copied"), MORTISE_FILE_PROPERTIES).properties,
            FileAttributes::Pairs({{"content-type", "text/x-option"},
                                   {"content-language", "de"}}));
  EXPECT_EQ(AttributesAt(Uri("written"), MORTISE_FILE_PROPERTIES), given);
}

using CarriedToAzure = StoreTest;

TEST_F(CarriedToAzure, MetadataWithNoPlaceStopsAllButAPlainCopy) {
  USE_SERVER("azurite");
  Use("minio");
  if (IsSkipped() || HasFatalFailure()) return;
  const FileAttributes given{
      .properties = {{{"content-encoding", "gzip"}, {"content-type", "a/b"}}},
      .metadata = {{{"my-key", "1"}, {"other", "2"}}}};
  Must(direct_->WriteFile(kForever, Uri("a"), "x", {.attributes = given}));
  const std::string target = "az://bucket/" + Key("a");
  for (const Words& words : {Words{"mv"}, {"cp", "-a"}}) {
    Words argv = {Tool(), Uri("a"), target};
    argv.insert(argv.begin() + 1, words.begin(), words.end());
    const Outcome refused = RunProgram(argv);
    EXPECT_EQ(refused.status, 1);
    EXPECT_THAT(refused.err, HasSubstr("'my-key'"));
  }
  const Outcome plain = RunProgram({Tool(), "cp", Uri("a"), target});
  EXPECT_EQ(plain.status, 0);
  EXPECT_THAT(plain.err, HasSubstr("'my-key'"));
  const auto arrived =
      Must(CloudHost("az").files().Stat(kForever, target, given.present()))
          .attributes;
  EXPECT_EQ(arrived->properties, given.properties);
  EXPECT_EQ(arrived->metadata, FileAttributes::Pairs({{"other", "2"}}));
}

}  // namespace
}  // namespace mortise
