// That s3:// needs no more rights than the AWS tool does for the same work.

#include "stores.h"

namespace mortise {
namespace {

class S3Rights : public StoreTest {
 protected:
  void SetUp() override { Use("minio"); }

  // From now on `host_` and the tool have these rights on the bucket and no
  // others, by a policy that MinIO enforces.
  void Grant(Words actions) {
    actions.insert(actions.begin(), {"grant", Uri("")});
    const std::string keys = Peer(actions);
    const auto parts = cloud::Split(keys, ' ');
    options_ = {{"access_key_id", Cat(parts.at(0))},
                {"secret_access_key", Cat(parts.at(1))},
                {"session_token", Cat(parts.at(2))}};
    host_ = Connect(options_);
  }

  // Gives "" if the tool succeeds, and otherwise its status and its complaint.
  std::string Run(Words words, const std::string& input = "") const {
    Environment environment;
    environment.Set(
        {{"AWS_ACCESS_KEY_ID", options_.at("access_key_id")},
         {"AWS_SECRET_ACCESS_KEY", options_.at("secret_access_key")},
         {"AWS_SESSION_TOKEN", options_.at("session_token")}});
    words.insert(words.begin(), Tool());
    const Outcome outcome = RunProgram(words, {.input = input});
    return outcome.status == 0 ? "" : Cat(outcome.status, ": ", outcome.err);
  }

  absl::Status Append(std::string_view name, std::string_view content) const {
    return host_->WriteFile(kForever, Uri(name), content,
                            {MORTISE_WRITE_APPEND});
  }

  const TempDir disk_;
  Settings options_;
};

TEST_F(S3Rights, PutObjectAloneWritesAndAppendsToANewKey) {
  const std::string large = Noise(9 * kMib);
  Put(disk_ / "tree/sub/large", large);
  Put(disk_ / "small", "x");
  Grant({"PutObject"});
  EXPECT_EQ(Run({"cp", "-r", disk_ / "tree", Uri("tree")}), "");
  EXPECT_EQ(Run({"cp", disk_ / "small", Uri("into/")}), "");
  EXPECT_EQ(Run({"cp", "-n", disk_ / "small", Uri("new")}), "");
  EXPECT_EQ(Run({"cp", "-", Uri("piped")}, "x"), "");
  EXPECT_EQ(Run({"mv", disk_ / "small", Uri("moved")}), "");
  EXPECT_EQ(Run({"mkdir", "-p", Uri("a/b")}), "");
  EXPECT_OK(Append("log", "x"));
  EXPECT_OK(Append("long log", large));
  for (const char* name : {"into/small", "new", "piped", "moved", "log"})
    EXPECT_TRUE(SameBytes(Stored(name), "x")) << name;
  for (const char* name : {"tree/sub/large", "long log"})
    EXPECT_TRUE(SameBytes(Stored(name), large)) << name;
  EXPECT_EQ(Run({"mv", disk_ / "tree", Uri("moved tree")}), "");

  // What cannot be read is not taken for missing, and so is not overwritten.
  for (const std::string& more : {std::string("y"), large})
    EXPECT_ERROR(Append("log", more), PERMISSION_DENIED, "has to read");
  options_["conditional_writes"] = "false";
  host_ = Connect(options_);
  EXPECT_ERROR(Append("log", "y"), PERMISSION_DENIED, "has to read");
  EXPECT_TRUE(SameBytes(Stored("log"), "x"));
}

TEST_F(S3Rights, DeleteObjectAloneRemovesFiles) {
  for (const char* name : {"a", "b", "c"}) Store(name, "x");
  Grant({"DeleteObject"});
  EXPECT_EQ(Run({"rm", Uri("a"), Uri("b")}), "");
  EXPECT_THAT(NamesOf(Must(direct_->Children(kForever, Uri("")))),
              ElementsAre("c"));
  Grant({"PutObject"});
  EXPECT_THAT(Run({"rm", "-f", Uri("c")}), HasSubstr("AccessDenied"));
}

TEST_F(S3Rights, ListBucketStandsInForGetObjectExceptToRead) {
  for (const char* name : {"a", "ab", "d/e/f"}) Store(name, "xyz");
  Grant({"ListBucket", "DeleteObject"});
  EXPECT_EQ(Must(host_->files().Stat(kForever, Uri("a"), 0)).size, 3);
  EXPECT_ERROR(host_->ReadFile(kForever, Uri("a")), PERMISSION_DENIED);
  EXPECT_THAT(Run({"rm", Uri("d")}), HasSubstr("use -r"));
  EXPECT_EQ(Run({"rm", "-r", Uri("a"), Uri("d")}), "");
  EXPECT_ERROR(host_->files().RemoveFile(kForever, Uri("a")), NOT_FOUND);
  EXPECT_THAT(NamesOf(Must(direct_->Children(kForever, Uri("")))),
              ElementsAre("ab"));
}

TEST_F(S3Rights, CopyingMovingAndAppendingNeedNoListBucket) {
  Grant({"GetObject", "PutObject", "DeleteObject"});
  // Another writer makes the key after this one was denied a look at it.
  proxy_->Interfere(Publishes, [&](Exchange&) { Store("a", "1"); });
  EXPECT_OK(Append("a", "2"));
  EXPECT_EQ(Run({"cp", Uri("a"), Uri("b")}), "");
  EXPECT_EQ(Run({"cp", "-n", Uri("b"), Uri("c")}), "");
  EXPECT_EQ(Run({"mv", Uri("c"), Uri("d")}), "");
  EXPECT_EQ(Run({"mv", Uri("d"), disk_ / "d"}), "");
  EXPECT_EQ(Get(disk_ / "d"), "12");
  // The removal is done and its reply lost, so the source is then denied.
  proxy_->Interfere(
      [](const Message& request) { return request.method == "DELETE"; },
      [](Exchange& exchange) {
        exchange.Forward();
        exchange.Send({503});
      });
  EXPECT_OK(host_->files().Rename(kForever, Uri("b"), Uri("e"), 0));
  EXPECT_THAT(NamesOf(Must(direct_->Children(kForever, Uri("")))),
              ElementsAre("a", "e"));
}

TEST_F(S3Rights, TheGuardsForSeaweedFsNeedNoListing) {
  Use("seaweedfs");
  if (IsSkipped() || HasFatalFailure()) return;
  proxy_->Interfere(
      IsListing, [](Exchange& exchange) { exchange.Send({403}); }, kAlways);
  EXPECT_OK(host_->WriteFile(kForever, Uri("a"), "x"));
  EXPECT_OK(host_->Move(kForever, Uri("a"), disk_ / "a"));
  EXPECT_EQ(Get(disk_ / "a"), "x");
  EXPECT_ERROR(Stored("a"), NOT_FOUND);
}

}  // namespace
}  // namespace mortise
