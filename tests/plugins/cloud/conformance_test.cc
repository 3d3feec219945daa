// The bundled stores, through the tool, on real servers.

#include "stores.h"

namespace mortise {
namespace {

class Conformant
    : public ::testing::TestWithParam<std::tuple<std::string, bool>> {
 protected:
  Environment environment_;
};

// Isolation sees only the code that the stores share, so S3 does for it.
INSTANTIATE_TEST_SUITE_P(Servers, Conformant,
                         ::testing::Values(std::tuple("minio", false),
                                           std::tuple("minio", true),
                                           std::tuple("seaweedfs", false),
                                           std::tuple("seaweedfs", true),
                                           std::tuple("gcs", false),
                                           std::tuple("azurite", false)),
                         [](const auto& test) {
                           return std::get<0>(test.param) +
                                  (std::get<1>(test.param) ? "_isolated" : "");
                         });

TEST_P(Conformant, PassesTheWholeSuite) {
  const std::string server = std::get<0>(GetParam());
  USE_SERVER(server);
  const std::string scheme = server == "gcs"       ? "gs"
                             : server == "azurite" ? "az"
                                                   : "s3";
  Words flags = {"--scheme=" + scheme,
                 Cat("--root=", scheme, "://bucket/check"),
                 Cat("--spare-bucket=", scheme, "://check-spare")};
  for (const char* capability : {"directory-attributes", "keeps-checksums",
                                 "links", "copy-between", "buckets", "sign"}) {
    flags.push_back(Cat("--require=", capability));
  }
  // Only a service account can sign.
  if (server == "gcs") {
    flags.insert(flags.end(),
                 {"-o", Cat("credentials_file=", getenv("GCS_KEY_FILE"))});
  }
  if (std::get<1>(GetParam())) flags.emplace_back("--isolate");
  ExpectConformance(flags, 385);
}

class VersionedBucket : public ::testing::TestWithParam<std::string> {
 protected:
  Environment environment_;
};

// Azurite keeps no versions.
INSTANTIATE_TEST_SUITE_P(Servers, VersionedBucket,
                         ::testing::Values("minio", "gcs"),
                         [](const auto& test) { return test.param; });

TEST_P(VersionedBucket, PassesEveryCaseOfOldVersions) {
  USE_SERVER(GetParam());
  const std::string bucket =
      Cat(GetParam() == "gcs" ? "gs" : "s3", "://check-versions/");
  Peer({"versioned", bucket});
  ExpectConformance({"--root=" + bucket, "--filter=old-versions/*"}, 4);
}

class AcrossStores : public ::testing::Test {
 protected:
  Environment environment_;
};

TEST_F(AcrossStores, ATreeGoesFromDiskThroughAllThreeAndBack) {
  USE_SERVER("minio");
  USE_SERVER("gcs");
  USE_SERVER("azurite");
  const TempDir disk;
  const std::string tree = disk / "tree";
  ASSERT_EQ(RunProgram({"cp", "-r", InSourceTree("sdk"), tree}).status, 0);
  ASSERT_EQ(RunProgram({"mkdir", "-p", tree + "/hollow/inside"}).status, 0);
  Put(tree + "/a b+%41?#é/empty", "");
  Put(tree + "/large", Noise(20 * kMib));
  const Words stops = {tree, "s3://bucket/trip", "gs://bucket/trip",
                       "az://bucket/trip", disk / "back"};
  for (size_t i = 1; i < stops.size(); ++i) {
    const Outcome outcome = RunProgram(
        {Tool(), "cp", "-r", "-o", "durable=false", stops[i - 1], stops[i]});
    ASSERT_EQ(outcome.status, 0) << outcome.err;
  }
  EXPECT_TRUE(SameTree(disk / "back", tree));
}

}  // namespace
}  // namespace mortise
