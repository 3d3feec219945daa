// The pairs that record a mode, a time and an owner. Users' objects have them,
// so the values that are written here must never change.

#include "files/recorded.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "stores.h"

namespace mortise {
namespace {

using objects::Fields;
using objects::PairsToRecord;
using objects::ReadRecorded;
using objects::TimeFormat;

TEST(RecordedPairs, AreWrittenAsRcloneWritesThem) {
  const FileAttributes given{.mode = 04750,
                             .modified_ns = 1'700'000'000'500'000'000,
                             .owner = {{12, 34}}};
  EXPECT_EQ(PairsToRecord(given, Kind::kFile, TimeFormat::kSeconds),
            (Fields{{"mtime", "1700000000.5"},
                    {"mode", "104750"},
                    {"uid", "12"},
                    {"gid", "34"}}));
  const FileAttributes time = given.Only(MORTISE_FILE_TIME);
  EXPECT_EQ(PairsToRecord(time, Kind::kFile, TimeFormat::kRfc3339AndSeconds),
            (Fields{{"mtime", "2023-11-14T22:13:20.5Z"},
                    {"goog-reserved-file-mtime", "1700000000"}}));
  EXPECT_EQ(PairsToRecord(time, Kind::kFile, TimeFormat::kRfc3339),
            (Fields{{"mtime", "2023-11-14T22:13:20.500000000Z"}}));
  EXPECT_EQ(PairsToRecord({.mode = 0700, .modified_ns = 10'000'000'000},
                          Kind::kDirectory, TimeFormat::kSeconds),
            (Fields{{"mtime", "10"}, {"mode", "40700"}}));
  EXPECT_EQ(
      PairsToRecord({.modified_ns = -1}, Kind::kSymlink, TimeFormat::kSeconds),
      (Fields{{"mtime", "-0.000000001"}, {"mode", "120777"}}));
}

TEST(RecordedPairs, EveryTimeComesBackInEveryFormat) {
  for (const TimeFormat format :
       {TimeFormat::kSeconds, TimeFormat::kRfc3339AndSeconds,
        TimeFormat::kRfc3339}) {
    for (const int64_t ns : {INT64_MIN, int64_t{-1'500'000'000}, int64_t{0},
                             int64_t{1}, INT64_MAX}) {
      const Fields pairs =
          PairsToRecord({.modified_ns = ns}, Kind::kFile, format);
      EXPECT_EQ(ReadRecorded(pairs, Kind::kFile).modified_ns, ns);
    }
  }
}

TEST(RecordedPairs, EveryModeComesBackFromOctalAndFromDecimal) {
  for (const auto& [kind, type] : {std::pair(Kind::kFile, S_IFREG),
                                   std::pair(Kind::kDirectory, S_IFDIR)}) {
    for (uint32_t mode = 0; mode <= 07777; ++mode) {
      ASSERT_EQ(
          ReadRecorded(
              PairsToRecord({.mode = mode}, kind, TimeFormat::kSeconds), kind)
              .mode,
          mode);
      ASSERT_EQ(ReadRecorded({{"mode", Cat(type | mode)}}, kind).mode, mode);
    }
  }
}

TEST(RecordedPairs, ThoseOfGsutilAreReadWhereRclonesAreMissing) {
  Fields pairs = {{"goog-reserved-posix-mode", "640"},
                  {"goog-reserved-posix-uid", "1"},
                  {"goog-reserved-posix-gid", "2"},
                  {"goog-reserved-file-mtime", "3"}};
  const objects::Recorded recorded = ReadRecorded(pairs, Kind::kFile);
  EXPECT_EQ(recorded.mode, 0640);
  EXPECT_EQ(recorded.owner, (FileAttributes::Owner{1, 2}));
  EXPECT_EQ(recorded.modified_ns, 3'000'000'000);
  EXPECT_THAT(recorded.users, IsEmpty());
  pairs.emplace_back("Mode", "0100600");
  EXPECT_EQ(ReadRecorded(pairs, Kind::kFile).mode, 0600);
}

TEST(RecordedPairs, AValueThatMakesNoSenseRecordsNothing) {
  for (const char* mode :
       {"", "7", "-644", "+644", "0x1ff", "644 ", "rwx", "999", "40755",
        "60644", "120644", "1100644", "40000100644"}) {
    const objects::Recorded recorded =
        ReadRecorded({{"mode", mode}}, Kind::kFile);
    EXPECT_EQ(recorded.mode, std::nullopt) << mode;
    EXPECT_FALSE(recorded.is_link) << mode;
    EXPECT_THAT(recorded.users, SizeIs(1)) << mode;
  }
  for (const char* time :
       {"", "-", ".", "1.2.3", "1.-2", "1e9", "nan", "infinite-future",
        "9223372037", "99999999999999999999", "9999-01-01T00:00:00Z"}) {
    EXPECT_EQ(ReadRecorded({{"mtime", time}}, Kind::kFile).modified_ns,
              std::nullopt)
        << time;
  }
  for (const char* id : {"", "-1", "root", "4294967295", "4294967296"}) {
    EXPECT_EQ(ReadRecorded({{"uid", id}, {"gid", "1"}}, Kind::kFile).owner,
              std::nullopt)
        << id;
  }
}

class BesideRclone : public EveryStore {
 protected:
  static constexpr int64_t kTimeNs = 1'600'000'000'123'456'789;

  void SetUp() override {
    EveryStore::SetUp();
    if (IsSkipped() || HasFailure()) return;
    NEEDS(std::filesystem::exists(program_),
          "rclone is missing: put micromamba on PATH, and run ./dev test");
    // Every remote has its endpoint on loopback, and looks for no credentials.
    const Settings& server = RealServer(GetParam());
    Settings remote;
    if (scheme_ == "s3") {
      remote = {{"TYPE", "s3"},
                {"PROVIDER", "Minio"},
                {"ENDPOINT", server.at("AWS_ENDPOINT_URL")},
                {"ACCESS_KEY_ID", server.at("AWS_ACCESS_KEY_ID")},
                {"SECRET_ACCESS_KEY", server.at("AWS_SECRET_ACCESS_KEY")}};
    } else if (scheme_ == "az") {
      remote = {
          {"TYPE", "azureblob"},
          {"CONNECTION_STRING", server.at("AZURE_STORAGE_CONNECTION_STRING")}};
    } else {
      remote = {
          {"TYPE", "gcs"},
          {"ANONYMOUS", "true"},
          {"BUCKET_POLICY_ONLY", "true"},
          {"ENDPOINT", server.at("STORAGE_EMULATOR_HOST") + "/storage/v1/"}};
    }
    for (const auto& [name, value] : remote)
      environment_.Set({{"RCLONE_CONFIG_STORE_" + name, value}});
  }

  std::string Remote(std::string_view name) const {
    return "store:bucket/" + Key(name);
  }

  void Rclone(const Words& arguments) const {
    Words argv = {program_, "--config=/dev/null", "--metadata", "--retries=1",
                  "--low-level-retries=1"};
    argv.insert(argv.end(), arguments.begin(), arguments.end());
    const Outcome outcome = RunProgram(argv);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
  }

  // rclone keeps only the time on GCS.
  bool keeps_mode() const { return scheme_ != "gs"; }

  const std::string program_ =
      Cat(getenv("XDG_CACHE_HOME"), "/mortise/rclone/bin/rclone");
  const TempDir disk_;
};
FOR_EVERY_STORE(BesideRclone);

TEST_P(BesideRclone, ItReadsWhatWeWrite) {
  const FileAttributes::Owner owner{getuid(), getgid()};
  EXPECT_OK(host_->WriteFile(
      kForever, Uri("f"), "x",
      {.attributes = {.mode = 0751, .modified_ns = kTimeNs, .owner = owner}}));
  Rclone({"copyto", Remote("f"), disk_ / "f"});
  struct stat found {};
  ASSERT_EQ(stat((disk_ / "f").c_str(), &found), 0);
  EXPECT_EQ(found.st_mtim.tv_sec * 1'000'000'000 + found.st_mtim.tv_nsec,
            kTimeNs);
  if (keeps_mode()) {
    EXPECT_EQ(found.st_mode & 07777, 0751);
  }
}

TEST_P(BesideRclone, WeReadWhatItWrites) {
  const std::string path = disk_ / "f";
  Put(path, "123456789");
  const timespec time{kTimeNs / 1'000'000'000, kTimeNs % 1'000'000'000};
  const timespec times[] = {time, time};
  ASSERT_EQ(chmod(path.c_str(), 0751), 0);
  ASSERT_EQ(utimensat(AT_FDCWD, path.c_str(), times, 0), 0);
  // On S3 it goes up in parts, so that its ETag is no MD5.
  Rclone({"copyto", "--s3-upload-cutoff=0", path, Remote("f")});
  const auto found =
      Must(host_->files().Stat(kForever, Uri("f"), MORTISE_FILE_ALL_ATTRIBUTES))
          .attributes;
  EXPECT_EQ(found->modified_ns, kTimeNs);
  EXPECT_EQ(found->checksums.value().at("md5"),
            "25f9e794323b453885f5181f1b624d0b");
  if (!keeps_mode()) return;
  EXPECT_EQ(found->mode, 0751);
  EXPECT_EQ(found->owner, (FileAttributes::Owner{getuid(), getgid()}));
}

}  // namespace
}  // namespace mortise
