// Making and removing buckets.

#include "stores.h"

namespace mortise {
namespace {

class BucketCalls : public StoreTest {
 protected:
  std::string Root() const { return Cat(scheme_, "://made-", folder_, "/"); }
  absl::Status Make() { return host_->files().MakeBucket(kForever, Root()); }
  absl::Status Remove() {
    return host_->files().RemoveBucket(kForever, Root());
  }
};

class Buckets : public BucketCalls,
                public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override { Use(GetParam()); }
};

INSTANTIATE_TEST_SUITE_P(Stores, Buckets,
                         ::testing::Values("minio", "seaweedfs", "gcs",
                                           "azurite"),
                         [](const auto& test) { return test.param; });

TEST_P(Buckets, OneIsMadeOnceAndRemovedOnlyWhenEmpty) {
  EXPECT_ERROR(Remove(), NOT_FOUND);
  EXPECT_OK(Make());
  EXPECT_ERROR(Make(), ALREADY_EXISTS);
  Must(direct_->WriteFile(kForever, Root() + "deep/down/a", "kept"));
  EXPECT_EQ(ReasonOf(Remove()), MORTISE_REASON_NOT_EMPTY);
  EXPECT_TRUE(
      SameBytes(direct_->ReadFile(kForever, Root() + "deep/down/a"), "kept"));
  Must(direct_->files().RemoveFile(kForever, Root() + "deep/down/a"));
  // The first reply is lost, so the second attempt finds no bucket.
  proxy_->Interfere(
      [](const Message& request) { return request.method == "DELETE"; },
      [](Exchange& exchange) {
        exchange.Forward();
        exchange.Reset();
      });
  EXPECT_OK(Remove());
  EXPECT_ERROR(direct_->Children(kForever, Root()), NOT_FOUND);
}

TEST_P(Buckets, NothingElseMakesOne) {
  FileSystem& files = host_->files();
  EXPECT_ERROR(host_->WriteFile(kForever, Root() + "a", "x"), NOT_FOUND);
  EXPECT_ERROR(Connect().WriteFile(kForever, Root() + "a", Noise(6 * kMib)),
               NOT_FOUND);
  EXPECT_ERROR(Connect().files().MakeLink(kForever, Root() + "a", "x", {}, 0),
               NOT_FOUND);
  EXPECT_ERROR(files.MakeDirectory(kForever, Root() + "d"), NOT_FOUND);
  EXPECT_ERROR(files.MakeDirectory(kForever, Root()), NOT_FOUND);
  EXPECT_ERROR(files.MakeBucket(kForever, Root() + "d"), INVALID_ARGUMENT);
  EXPECT_ERROR(files.MakeBucket(kForever, scheme_ + ":///"), INVALID_ARGUMENT,
               "no bucket");
  EXPECT_ERROR(direct_->Children(kForever, Root()), NOT_FOUND);
}

TEST_F(BucketCalls, S3NamesItsRegionUnlessThatIsTheFirst) {
  Use("minio");
  if (IsSkipped() || HasFatalFailure()) return;
  EXPECT_OK(Make());
  EXPECT_EQ(proxy_->TakeLog().back().body, "");
  // AWS would answer a second PUT with 200.
  EXPECT_ERROR(Make(), ALREADY_EXISTS);
  EXPECT_THAT(TakeMethods(), ElementsAre("HEAD"));
  EXPECT_OK(Remove());
  host_ = Connect({{"region", "eu-north-1"}});
  EXPECT_OK(Make());
  EXPECT_THAT(proxy_->TakeLog().back().body,
              HasSubstr("<LocationConstraint>eu-north-1<"));
  EXPECT_OK(Remove());
}

TEST_F(BucketCalls, GoogleNeedsAProject) {
  Use("gcs");
  if (IsSkipped() || HasFatalFailure()) return;
  environment_.Set({{"GOOGLE_CLOUD_PROJECT", ""}});
  EXPECT_ERROR(Make(), INVALID_ARGUMENT, "project");
}

TEST_F(BucketCalls, AzureKeepsAContainerWithOldVersionsOrThatCannotBeListed) {
  Use("azurite");
  if (IsSkipped() || HasFatalFailure()) return;
  EXPECT_OK(Make());
  // Azurite keeps no versions. The service may give an empty page first.
  for (const char* kind : {"versions", "snapshots"}) {
    proxy_->Interfere(
        [kind](const Message& request) {
          return request.Parameter("include") == kind;
        },
        [](Exchange& exchange) {
          exchange.Send({200, Cat("<EnumerationResults>",
                                  exchange.request.Has("marker=")
                                      ? "<Blobs><Blob/></Blobs>"
                                      : "<NextMarker>m</NextMarker>",
                                  "</EnumerationResults>")});
        },
        2);
    EXPECT_ERROR(Remove(), FAILED_PRECONDITION, "old versions");
  }
  proxy_->Interfere(IsListing,
                    [](Exchange& exchange) { exchange.Send({403}); });
  EXPECT_ERROR(Remove(), PERMISSION_DENIED);
  EXPECT_OK(Remove());
}

}  // namespace
}  // namespace mortise
