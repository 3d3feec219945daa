// [buckets]: making and removing one. These calls go only to the spare bucket,
// and remove_bucket only if that was not there before the check. The root's
// bucket may hold the user's data.

#include <atomic>

#include "mortise/host/uri.h"
#include "suites/fs/suite.h"

namespace mortise::conformance {
namespace {

// The spare bucket, through an instance of its own.
class SpareBucket {
 public:
  explicit SpareBucket(Trial& trial)
      : store_(Store::InSpareBucket(trial)),
        folder_(ParseUri(trial.SpareFolder()).path) {}

  // A service limits how often a bucket is made, so one life checks everything.
  void CheckLife() {
    ExpectNothingMakesIt();
    Must(fs().MakeBucket({}, "/"), "make_bucket");
    ExpectThere(true, "make_bucket");
    ExpectRefusal(fs().MakeBucket({}, "/"), kExists, "make_bucket again");
    ExpectNothingRemovesIt();
    Must(fs().RemoveBucket({}, "/"), "remove_bucket");
    ExpectThere(false, "remove_bucket");
  }

 private:
  FileSystem& fs() { return store_.fs(); }

  // Asks a new instance, which has nothing in a cache.
  void ExpectThere(bool expected, std::string_view after) {
    const auto fresh = store_.NewInstance();
    const auto cursor = fresh->OpenCursor({}, "/", 0);
    const absl::Status listed =
        cursor.ok() ? (*cursor)->Next({}).status() : cursor.status();
    const std::string step = Cat("listing the bucket after ", after);
    expected ? Must(listed, step) : ExpectRefusal(listed, kNotFound, step);
  }

  // Makes the two calls that must be refused whatever the bucket's state.
  void ExpectRefusals(absl::Status (FileSystem::*call)(const Context&,
                                                       std::string_view),
                      std::string_view name) {
    ExpectRefusal((fs().*call)({}, folder_), kInvalid,
                  Cat(name, " with a path"));
    if (!store_.claims(MORTISE_FS_INTERRUPTIBLE)) return;
    const std::atomic<bool> cancelled = true;
    ExpectRefusal((fs().*call)(Context(&cancelled), "/"), {MORTISE_CANCELLED},
                  Cat("a cancelled ", name), Rule::kInterruptible);
  }

  void ExpectNothingMakesIt() {
    ExpectRefusal(fs().RemoveBucket({}, "/"), kNotFound,
                  "remove_bucket of a missing bucket");
    ExpectRefusals(&FileSystem::MakeBucket, "make_bucket");
    // Whatever these answer, they must not make the bucket.
    fs().MakeDirectory({}, "/").IgnoreError();
    fs().MakeDirectory({}, folder_).IgnoreError();
    if (const auto writer = fs().OpenWriter({}, folder_ + "/file", {});
        writer.ok()) {
      (*writer)->Commit({}).IgnoreError();
    }
    ExpectThere(false, "refused calls, make_directory and a write");
  }

  void ExpectNothingRemovesIt() {
    const Tree tree = {{"file", "the file"}};
    store_.Create(tree);
    ExpectRefusal(fs().RemoveBucket({}, "/"), kNotEmpty,
                  "remove_bucket of a bucket that holds a file");
    store_.ExpectTree(tree, "a refused remove_bucket");
    Must(fs().RemoveFile({}, store_.Path("file")), "remove_file",
         Rule::kRemove);
    if (store_.claims(MORTISE_FS_DIRECTORIES)) {
      ExpectRefusal(fs().RemoveBucket({}, "/"), kNotEmpty,
                    "remove_bucket of a bucket that holds an empty directory");
      Must(fs().RemoveDirectory({}, folder_), "remove_directory",
           Rule::kDirectories);
      fs().RemoveDirectory({}, "/").IgnoreError();
    }
    ExpectRefusals(&FileSystem::RemoveBucket, "remove_bucket");
    ExpectThere(true, "it was emptied, and calls were refused");
  }

  Store store_;
  const std::string folder_;  // The path under which the case may write.
};

void BucketsAreRefused(Store& store) {
  Store spare = Store::InSpareBucket(store.trial());
  ExpectRefusal(spare.fs().MakeBucket({}, "/"), kUnimplemented, "make_bucket");
  if (store.trial().subject().spare_existed) return;
  ExpectRefusal(spare.fs().RemoveBucket({}, "/"), kUnimplemented,
                "remove_bucket");
}

}  // namespace

void AddBucketCases(StoreSuite& suite) {
  constexpr uint64_t kNeeds = MORTISE_FS_WRITE | kNeedsSpareBucket;
  suite.Add("buckets/life", Rule::kBuckets,
            kNeeds | MORTISE_FS_BUCKETS | MORTISE_FS_LIST | MORTISE_FS_REMOVE,
            "A bucket is made and removed by those two calls and no other, and "
            "is not removed while it holds anything.",
            [](Store& store) {
              if (store.trial().subject().spare_existed) {
                Skip("the spare bucket exists already, and so is not removed");
              }
              SpareBucket(store.trial()).CheckLife();
            });
  if (suite.claims(MORTISE_FS_BUCKETS)) return;
  suite.Add(
      "unclaimed/buckets", Rule::kUnclaimedRefused, kNeeds,
      "buckets is not claimed, so making or removing one gives UNIMPLEMENTED.",
      BucketsAreRefused);
}

}  // namespace mortise::conformance
