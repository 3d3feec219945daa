// Reading the versions that a bucket keeps of replaced and removed objects.

#include "stores.h"

namespace mortise {
namespace {

class VersionIds : public StoreTest {
 protected:
  std::string IdOf(const std::string& uri) const {
    return Must(direct_->files().Stat(kForever, uri, MORTISE_FILE_VERSION_ID))
        .attributes->version_id.value();
  }
  absl::StatusOr<std::unique_ptr<Reader>> OpenAt(const std::string& uri,
                                                 std::string_view id) const {
    return host_->files().OpenVersion(
        kForever, uri, id, {.attributes = MORTISE_FILE_ALL_ATTRIBUTES});
  }
};

class OldVersions : public VersionIds,
                    public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    Use(GetParam());
    if (IsSkipped() || HasFatalFailure()) return;
    root_ = Cat(scheme_, "://versions-", folder_, "/");
    Peer({"versioned", root_});
  }

  std::string root_;
};

// Azurite keeps no versions.
INSTANTIATE_TEST_SUITE_P(Stores, OldVersions,
                         ::testing::Values("minio", "seaweedfs", "gcs"),
                         [](const auto& test) { return test.param; });

TEST_P(OldVersions, DoNotKeepATreeFromBeingRemoved) {
  Must(direct_->WriteFile(kForever, root_ + "tree/sub/deep/file", "x"));
  EXPECT_EQ(Must(direct_->files().Stat(kForever, root_ + "tree", 0)).kind,
            Kind::kDirectory);
  EXPECT_ERROR(direct_->ReadFile(kForever, root_ + "tree"),
               FAILED_PRECONDITION);
  EXPECT_OK(direct_->RemoveTree(kForever, root_ + "tree"));
  EXPECT_ERROR(direct_->Exists(kForever, root_ + "tree"), NOT_FOUND);
}

TEST_P(OldVersions, OutliveTheirObjectWithTheirAttributes) {
  const std::string uri = root_ + "a b";
  const std::string content = Noise(600 * kKib);
  FileAttributes attributes{.mode = 0600};
  if (scheme_ == "s3") attributes.native = {{{"x-amz-tagging", "age=old"}}};
  Must(direct_->WriteFile(kForever, uri, content, {.attributes = attributes}));
  const std::string first = IdOf(uri);
  Must(direct_->files().MakeLink(kForever, uri, "target", {}, 0));
  const std::string link = IdOf(uri);
  Must(direct_->WriteFile(kForever, uri, "newest"));

  // A server that passes over the id answers about the current version.
  const std::string current = IdOf(uri);
  proxy_->Interfere(Any, [&](Exchange& exchange) {
    // The signature of a request to S3 covers its query.
    if (scheme_ == "s3")
      return exchange.Send(exchange.Forward().Set("x-amz-version-id", current));
    exchange.request.target.erase(exchange.request.target.find('?'));
  });
  EXPECT_ERROR(OpenAt(uri, first), NOT_FOUND, "no version");
  for (const std::string& id :
       {std::string(), std::string("12345"), first + "&a=b"})
    EXPECT_ERROR(OpenAt(uri, id), NOT_FOUND) << id;

  Must(direct_->files().RemoveFile(kForever, uri));
  const auto reader = Must(OpenAt(uri, first));
  EXPECT_TRUE(SameBytes(ReadAt(*reader, 500 * kKib, 10),
                        content.substr(500 * kKib, 10)));
  EXPECT_TRUE(SameBytes(ReadAt(*reader, 0, kMib), content));
  const FileAttributes& found = *reader->info().attributes;
  EXPECT_EQ(found.mode, 0600);
  EXPECT_EQ(found.version_id, first);
  if (scheme_ == "s3") {
    EXPECT_EQ(found.native->at("x-amz-tagging"), "age=old");
  }
  EXPECT_EQ(Must(OpenAt(uri, link))->info().attributes->link_target, "target");

  const absl::Status removed = host_->files().RemoveBucket(kForever, root_);
  EXPECT_EQ(ReasonOf(removed), MORTISE_REASON_NOT_EMPTY) << removed;
  if (scheme_ != "s3") return;
  std::string marker;
  proxy_->Interfere(
      [](const Message& request) { return request.method == "DELETE"; },
      [&](Exchange& exchange) {
        Message reply = exchange.Forward();
        marker = reply["x-amz-version-id"];
        exchange.Send(std::move(reply));
      });
  Must(direct_->WriteFile(kForever, uri, "again"));
  Must(host_->files().RemoveFile(kForever, uri));
  ASSERT_NE(marker, "");
  EXPECT_ERROR(OpenAt(uri, marker), NOT_FOUND, "no version");
}

TEST_F(VersionIds, AzureIsAskedForTheVersionInEachRequest) {
  Use("azurite");
  if (IsSkipped() || HasFatalFailure()) return;
  const std::string id = "2024-01-02T03:04:05.0000000Z";
  Store("a", "content");
  // Azurite ignores the id, and gives none.
  EXPECT_ERROR(OpenAt(Uri("a"), id), NOT_FOUND, "no version");
  proxy_->Interfere(
      Any,
      [&](Exchange& exchange) {
        exchange.Send(exchange.Forward().Set("x-ms-version-id", id));
      },
      kAlways);
  EXPECT_TRUE(SameBytes(ReadAt(*Must(OpenAt(Uri("a"), id)), 0, 99), "content"));
  for (const Message& request : proxy_->TakeLog())
    EXPECT_EQ(request.Parameter("versionid"), id);
}

}  // namespace
}  // namespace mortise
