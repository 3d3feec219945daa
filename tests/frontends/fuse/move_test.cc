// One property of every move: whatever its two names are, and wherever it is
// interrupted, each file's bytes exist under one of them.

#include <filesystem>
#include <random>

#include "mounted.h"

namespace mortise {
namespace {

// A way to name a directory.
struct Spelling {
  std::string name;
  std::string real;  // The same directory, with no mount or link on the way.
};

// What is moved and where to, relative to a new folder in each Spelling.
struct Shape {
  const char* from;
  const char* to;
  Words files;  // Below `from`. With none it is an empty directory.
  uint64_t flags = 0;
};

const Words kOneFile = {""};
const Words kThreeFiles = {"/a", "/sub/b", "/sub/sub/b"};
const Shape kShapes[] = {{"f", "f", kOneFile},
                         {"f", "old", kOneFile},
                         {"d", "d", kThreeFiles},
                         {"d", "d", kThreeFiles, MORTISE_COPY_SKIP_EXISTING},
                         {"d", "new", kThreeFiles},
                         {"d", "d/sub/new", kThreeFiles},
                         {"d", "d", {}},
                         {"d", "d", {}, MORTISE_COPY_SKIP_EXISTING}};

// A call that is cancelled from its `limit`-th check on. At that check it first
// runs `inspect`, while every other thread waits, to see what a kill would
// leave.
class Interruption : public mortise_call {
 public:
  Interruption(int limit, std::function<void()> inspect)
      : mortise_call{}, limit_(limit), inspect_(std::move(inspect)) {
    struct_size = sizeof(mortise_call);
    self = this;
    deadline_ns = MORTISE_NO_DEADLINE;
    check = [](const mortise_call* call) -> mortise_code {
      auto& own = *static_cast<Interruption*>(call->self);
      const std::lock_guard lock(own.mutex_);
      if (++own.checks_ == own.limit_) own.inspect_();
      return own.checks_ < own.limit_ ? MORTISE_OK : MORTISE_CANCELLED;
    };
  }
  int checks() const { return checks_; }

 private:
  const int limit_;
  const std::function<void()> inspect_;
  std::mutex mutex_;
  int checks_ = 0;
};

class AnyMove : public ::testing::Test {
 protected:
  ~AnyMove() override {
    mounts_.clear();
    std::filesystem::remove_all(other_volume_);
  }

  void SetUp() override {
    NEEDS_FUSE();
    for (const char* server : {"minio", "azurite", "gcs"}) {
      USE_SERVER(server);
    }
    host_ = CloudHost("");
    witness_ = CloudHost("");
    std::filesystem::create_directory(other_volume_);
  }

  Spelling Mount(const std::string& uri) {
    Must(host_->MakeDirectories(kForever, uri));
    return {mounts_.emplace_back(uri).path(), uri};
  }

  static Spelling Plain(const std::string& uri) { return {uri, uri}; }

  // Makes the files, moves them with at most `limit` checks, and expects the
  // property. Gives the checks that the move made.
  int Try(const Spelling& source, const Spelling& target, const Shape& shape,
          int limit = kAlways) {
    const std::string folder = Cat("/", ++trials_, "/");
    const std::string from = Cat(source.real, folder, shape.from);
    const std::string to = Cat(target.real, folder, shape.to);
    SCOPED_TRACE(Cat(source.name, folder, shape.from, " to ", target.name,
                     folder, shape.to, ", flags ", shape.flags, ", limit ",
                     limit));
    const bool apart = source.real != target.real;
    Plant(target.real + folder + "old");
    if (shape.files.empty()) Must(witness_->MakeDirectories(kForever, from));
    for (const std::string& file : shape.files) Plant(from + file);
    if (apart && std::string_view(shape.to).starts_with("d/"))
      Must(witness_->MakeDirectories(kForever, target.real + folder + "d/sub"));

    // The source comes first: it goes only once the target is there.
    const auto expect_kept = [&] {
      for (const std::string& file : shape.files) {
        EXPECT_TRUE(Holds(from + file, from + file) ||
                    Holds(to + file, from + file))
            << file;
      }
      EXPECT_TRUE(!shape.files.empty() || Has(from) || Has(to));
    };
    Interruption call(limit, expect_kept);
    const absl::Status status =
        host_->Move(Context(&call), Cat(source.name, folder, shape.from),
                    Cat(target.name, folder, shape.to), {shape.flags});
    expect_kept();
    const bool can_move = apart || !to.starts_with(from);
    if (can_move && (status.ok() || limit == kAlways)) {
      EXPECT_OK(status);
      EXPECT_FALSE(Has(from));
    }
    return call.checks();
  }

  void TryEachShape(const Spelling& source, const Spelling& target) {
    for (const Shape& shape : kShapes) Try(source, target, shape);
  }

  // Interrupts some moves, each at a point that the seed chooses.
  void Interrupt(const std::vector<Spelling>& spellings, int moves) {
    std::mt19937 random(15);
    for (int move = 0; move < moves; ++move) {
      const Spelling& source = spellings[random() % spellings.size()];
      const Spelling& target = spellings[random() % spellings.size()];
      const Shape& shape = kShapes[random() % std::size(kShapes)];
      const int checks = Try(source, target, shape);
      Try(source, target, shape, 1 + static_cast<int>(random() % checks));
    }
  }

  // A file holds its first name.
  void Plant(const std::string& uri) {
    if (uri.starts_with('/')) return Put(uri, uri);
    Must(witness_->WriteFile(kForever, uri, uri));
  }
  bool Holds(const std::string& uri, const std::string& content) {
    return witness_->ReadFile(kForever, uri).value_or("") == content;
  }
  bool Has(const std::string& uri) {
    return witness_->Exists(kForever, uri).ok();
  }

  Environment environment_;
  const TempDir disk_;
  const std::string other_volume_ = Cat("/dev/shm/mortise-moves-", getpid());
  std::optional<Host> host_;
  std::optional<Host> witness_;  // It sets files up, and looks at them.
  std::list<Mounted> mounts_;
  static inline int trials_ = 0;
};

TEST_F(AnyMove, KeepsTheBytesBetweenAnyTwoNamesOfADisk) {
  const std::string real = disk_ / "real";
  std::filesystem::create_directory_symlink(real, disk_ / "link");
  const Spelling spellings[] = {Plain(real),
                                {disk_ / "link", real},
                                {"file://localhost" + real, real},
                                Mount(real),
                                Mount(real),
                                Plain(other_volume_)};
  for (const Spelling& source : spellings) {
    for (const Spelling& target : spellings) TryEachShape(source, target);
  }
}

TEST_F(AnyMove, KeepsTheBytesBetweenABucketAndItsMount) {
  const Spelling bucket = Plain("s3://bucket/moves");
  const Spelling mount = Mount(bucket.real);
  TryEachShape(bucket, mount);
  TryEachShape(mount, bucket);
}

TEST_F(AnyMove, KeepsTheBytesIfAMountRemembersThatTheyWereMissing) {
  const std::string bucket = "s3://bucket/stale-mount";
  Plant(bucket + "/other");
  const Mounted mount(bucket, {"-o", "metadata_age_ms=600000"});
  for (const auto& [name, file] : {std::pair("a", "/a"), {"d", "/d/b"}}) {
    EXPECT_FALSE(Has(mount / name));
    Plant(bucket + file);
    ASSERT_FALSE(Has(mount / name));
    EXPECT_ERROR(host_->Move(kForever, Cat(bucket, "/", name), mount / name),
                 FAILED_PRECONDITION, "the same file");
    EXPECT_TRUE(Holds(bucket + file, bucket + file));
  }
}

TEST_F(AnyMove, KeepsTheBytesBetweenTwoSchemesOfOneContainer) {
  const Spelling container = Plain("az://bucket/moves");
  TryEachShape(container, {"abfs://bucket/moves", container.real});
}

TEST_F(AnyMove, KeepsTheBytesAtEveryPointBetweenTwoVolumes) {
  const Spelling source = Plain(disk_.path());
  const Spelling target = Plain(other_volume_);
  for (const Shape& shape : kShapes) {
    for (int limit = Try(source, target, shape); limit > 0; --limit)
      Try(source, target, shape, limit);
  }
}

TEST_F(AnyMove, KeepsTheBytesAtSeededPointsBetweenAnyStores) {
  Interrupt({Plain(disk_.path()),
             Mount(disk_.path()),
             Plain("s3://bucket/moves"),
             Mount("s3://bucket/moves"),
             Plain("gs://bucket/moves"),
             Plain("az://bucket/moves"),
             {"abfs://bucket/moves", "az://bucket/moves"}},
            40);
}

TEST_F(AnyMove, TheToolRefusesAnObjectOntoItsOwnMountAndLeavesNothingBehind) {
  const std::string bucket = "s3://bucket/own-mount";
  const Spelling mount = Mount(bucket);
  Plant(bucket + "/a");
  Plant(bucket + "/d/b");
  for (const auto& [from, to, cause] :
       {std::tuple(bucket + "/a", mount.name + "/", "the same file"),
        {mount.name + "/a", bucket + "/", "the same file"},
        {bucket + "/d", mount.name + "/d", "into itself"}}) {
    const Outcome outcome = RunProgram({Tool(), "mv", from, to});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
  EXPECT_EQ(RunProgram({Tool(), "ls", "-r", bucket}).out, "a\nd\nd/b\n");
}

}  // namespace
}  // namespace mortise
