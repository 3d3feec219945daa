// A mount of S3: what it stores, and what that costs in requests.

#include "mounted.h"

namespace mortise {
namespace {

class S3Mount : public StoreTest {
 protected:
  void SetUp() override {
    NEEDS_FUSE();
    Use("minio");
    if (!direct_) return;
    Must(direct_->files().MakeDirectory(kForever, Uri("")));
    mount_.emplace(Uri(""), Words{"-o", "endpoint=" + endpoint_, "-o",
                                  "part_mib=5", "--cache-seconds=600"});
    proxy_->TakeLog();
  }
  std::string At(std::string_view name) const { return *mount_ / name; }

  std::optional<Mounted> mount_;
};

TEST_F(S3Mount, TheUsualToolsWriteAndRead) {
  const TempDir local;
  PlantTree(local / "tree");
  mount_->Shell(Cat("t=", local / "tree", " o=", local.path(), R"(
    cp -r $t cp; diff -r $t cp
    mkdir tar; tar -C $t -c . | tar -C tar -x
    rsync -a $t/ rsync
    diff <(cd $t; find . -printf '%y %p\n' | sort) <(cd tar; find . -printf '%y %p\n' | sort)
    mkdir $o/tar; tar -C tar -c . | tar -C $o/tar -x; diff -r $t $o/tar
    rsync -a rsync/ $o/rsync; diff -r $t $o/rsync
    mv cp moved; cp -r moved $o/cp; diff -r $t $o/cp; rm -r tar
    echo changed >> $t/sizes/70001; rm $t/sizes/1; rsync -a --delete $t/ rsync)"));
  EXPECT_THAT(NamesOf(Must(direct_->Children(kForever, Uri("")))),
              ElementsAre("moved", "rsync"));
  Must(direct_->Copy(kForever, Uri("rsync"), local / "stored", kRecursive));
  EXPECT_TRUE(SameTree(local / "stored", local / "tree"));
  EXPECT_EQ(mount_->log(), "");
}

TEST_F(S3Mount, ShellRedirectionStoresEveryByte) {
  const TempDir local;
  const std::string large = Noise(11 * kMib);
  Put(local / "large", large);
  mount_->Shell(Cat("echo x > f; echo y >> f; touch empty;", "{ echo a; cat ",
                    local / "large", "; echo b; } > group"));
  EXPECT_EQ(Must(Stored("f")), "x\ny\n");
  EXPECT_EQ(Must(Stored("empty")), "");
  EXPECT_TRUE(SameBytes(Stored("group"), Cat("a\n", large, "b\n")));
}

TEST_F(S3Mount, ALongListingIsOneRequest) {
  std::string expected;
  // More than the kernel takes in one reply.
  OnThreads(4, [&](int index) {
    for (int i = index; i < 240; i += 4) Store(Cat(100 + i), Noise(i % 7));
  });
  for (int i = 0; i < 240; ++i) expected += Cat(i % 7, " ", 100 + i, "\n");
  EXPECT_EQ(mount_->Shell("ls -l | awk 'NR > 1 { print $5, $9 }'"), expected);
  const std::vector<Message> log = proxy_->TakeLog();
  ASSERT_THAT(log, SizeIs(1));
  EXPECT_TRUE(IsListing(log[0]));
  EXPECT_EQ(Get(At("106")), Noise(6));
  EXPECT_THAT(TakeMethods(), ElementsAre("GET"));
}

TEST_F(S3Mount, AWrittenFileIsOneUpload) {
  Descriptor file = OpenAt(At("f"), O_WRONLY | O_CREAT | O_EXCL);
  proxy_->TakeLog();
  for (int i = 0; i < 100; ++i) ASSERT_EQ(WriteTo(file, "line\n"), 0);
  EXPECT_EQ(SizeAt(At("f")), 500);
  EXPECT_EQ(CloseCopy(file), 0);
  EXPECT_EQ(Close(file), 0);
  EXPECT_THAT(TakeMethods(), ElementsAre("PUT"));
}

TEST_F(S3Mount, ReadingInOrderFetchesEachByteOnceInGrowingPieces) {
  const std::string content = Noise(24 * kMib);
  Store("f", content);
  EXPECT_TRUE(SameBytes(Get(At("f")), content));
  uint64_t fetched = 0;
  int downloads = 0;
  for (const Message& request : proxy_->TakeLog()) {
    if (!IsDownload(request)) continue;
    const std::string range = request["range"].substr(std::strlen("bytes="));
    fetched +=
        std::stoull(range.substr(range.find('-') + 1)) + 1 - std::stoull(range);
    ++downloads;
  }
  EXPECT_EQ(fetched, content.size());
  EXPECT_LT(downloads, 64);  // The kernel reads 192 times.
}

TEST_F(S3Mount, RandomReadsAndMappingsFetchLittle) {
  const std::string content = Noise(24 * kMib);
  Store("f", content);
  const Descriptor file = OpenAt(At("f"), O_RDONLY);
  proxy_->TakeLog();
  for (const size_t offset : {20 * kMib + 1, 3 * kMib + 2, 11 * kMib + 3})
    EXPECT_EQ(ReadFrom(file, offset, 100), content.substr(offset, 100));
  EXPECT_THAT(TakeMethods(), ElementsAre("GET", "GET", "GET"));
  EXPECT_EQ(mount_->Shell(R"(python3 -c 'import mmap, sys
m = mmap.mmap(0, 0, prot=mmap.PROT_READ)
sys.stdout.buffer.write(m[-50:] + m[7000000:7000050])' < f)"),
            content.substr(content.size() - 50) + content.substr(7000000, 50));
}

TEST_F(S3Mount, AnOpenFileFollowsARenameAndNeverMixesVersions) {
  const std::string content = Noise(4 * kMib);
  Store("a", content);
  const Descriptor file = OpenAt(At("a"), O_RDONLY);
  ASSERT_EQ(rename(At("a").c_str(), At("b").c_str()), 0);
  EXPECT_EQ(ReadFrom(file, 3 * kMib, 10), content.substr(3 * kMib, 10));
  Store("b", Noise(4 * kMib, 2));
  EXPECT_TRUE(SameBytes(Get(At("b")), Noise(4 * kMib, 2)));
  char byte = 0;
  EXPECT_EQ(ErrnoAfter(pread(file.get(), &byte, 1, 2 * kMib)), ESTALE);
}

TEST_F(S3Mount, AnOpenThatAWriteOvertakesSparesOtherDescriptors) {
  Store("f", "old");
  const Descriptor earlier = OpenAt(At("f"), O_RDONLY);
  proxy_->Interfere(IsDownload, [&](Exchange& exchange) {
    const Message reply = exchange.Forward();
    EXPECT_EQ(ErrnoAfter(truncate(At("f").c_str(), 0)), 0);
    exchange.Send(reply);
  });
  const Descriptor overtaken = OpenAt(At("f"), O_RDONLY);
  Put(At("f"), "newer");
  EXPECT_EQ(ReadFrom(earlier, 0, 99), "newer");
  EXPECT_EQ(ReadFrom(overtaken, 0, 99), "newer");
}

TEST_F(S3Mount, AReadInTheMidstOfARenameFollowsIt) {
  const std::string content = Noise(4 * kMib);
  Store("a", content);
  const Descriptor file = OpenAt(At("a"), O_RDONLY);
  Rendezvous removed(2);
  Rendezvous missed(2);
  proxy_->Interfere(
      [](const Message& request) {
        return request.method == "DELETE" || IsDownload(request);
      },
      [&](Exchange& exchange) {
        const Message reply = exchange.Forward();
        const bool removal = !IsDownload(exchange.request);
        if (removal) removed.Arrive();
        missed.Arrive();
        if (removal) std::this_thread::sleep_for(std::chrono::milliseconds(99));
        exchange.Send(reply);
      },
      2);
  const std::jthread mover(
      [&] { EXPECT_EQ(rename(At("a").c_str(), At("b").c_str()), 0); });
  removed.Arrive();
  EXPECT_EQ(ReadFrom(file, 3 * kMib, 10), content.substr(3 * kMib, 10));
  EXPECT_TRUE(removed.met() && missed.met());
}

TEST_F(S3Mount, ADirectoryOutlastsItsLastFile) {
  Store("a/b/only", "x");
  Store("c/d/only", "x");
  const Mounted forgetful(Uri(""), {"--cache-seconds=0"});
  EXPECT_EQ(ErrnoAfter(rename(At("a").c_str(), At("z").c_str())), EXDEV);
  EXPECT_EQ(forgetful.Shell("rm a/b/only; ls a; echo y > a/b/new; rm -r c; ls"),
            "b\na\n");
  EXPECT_EQ(Must(Stored("a/b/new")), "y\n");
  EXPECT_ERROR(direct_->Exists(kForever, Uri("c")), NOT_FOUND);
}

TEST_F(S3Mount, AFileHidesTheDirectoryOfItsName) {
  // MinIO cannot hold both.
  Store("a", "file");
  proxy_->Interfere(IsListing, [&](Exchange& exchange) {
    Message reply = exchange.Forward();
    reply.body.insert(reply.body.rfind("</"),
                      Cat("<CommonPrefixes><Prefix>", Key("a/"),
                          "</Prefix></CommonPrefixes>"));
    exchange.Send(reply);
  });
  proxy_->TakeLog();
  EXPECT_EQ(mount_->Shell("find . -mindepth 1 -printf '%y %f\n'; cat a"),
            "f a\nfile");
}

TEST_F(S3Mount, ARefusedUploadFailsTheClose) {
  Store("f", "old");
  proxy_->Interfere(Publishes, [](Exchange& exchange) {
    exchange.Send({403, "<Error><Code>AccessDenied</Code></Error>"});
  });
  Descriptor file = OpenAt(At("f"), O_WRONLY | O_TRUNC);
  ASSERT_EQ(WriteTo(file, "newer"), 0);
  EXPECT_EQ(Close(file), EACCES);
  EXPECT_EQ(Get(At("f")), "old");
  EXPECT_THAT(mount_->log(), HasSubstr("AccessDenied"));
}

TEST_F(S3Mount, ThreadsWaitForTheStoreSideBySide) {
  constexpr int kReaders = 16;
  for (int i = 0; i < kReaders; ++i) Store(Cat(i), Cat(i));
  Rendezvous rendezvous(kReaders);
  proxy_->Interfere(
      IsDownload, [&](Exchange&) { rendezvous.Arrive(); }, kReaders);
  OnThreads(kReaders, [&](int i) { EXPECT_EQ(Get(At(Cat(i))), Cat(i)); });
  EXPECT_TRUE(rendezvous.met());
}

TEST_F(S3Mount, OnlyAFatalSignalInterruptsAWait) {
  Store("f", "content");
  const TempDir local;
  std::atomic<int> signal = SIGUSR1;
  proxy_->Interfere(
      IsDownload,
      [&](Exchange& exchange) {
        kill(std::stoi(Get(local / "pid")), signal);
        if (signal == SIGTERM) return exchange.Stall();
        std::this_thread::sleep_for(std::chrono::milliseconds(200));
      },
      2);
  const std::string script = Cat("trap : USR1; echo $$ > ", local / "pid",
                                 "; read -r -n 7 word < f; echo $word");
  EXPECT_EQ(mount_->Shell(script), "content\n");
  EXPECT_THAT(TakeMethods(), ElementsAre("HEAD", "GET"));
  signal = SIGTERM;
  EXPECT_EQ(RunProgram({"bash", "-c", script}, {.directory = At("")}).status,
            128 + SIGTERM);
  EXPECT_THAT(TakeMethods(), ElementsAre("GET"));  // It was not tried again.
}

TEST_F(S3Mount, ASignalFailsACloseThatIsUnderWay) {
  std::atomic<bool> uploading = false;
  proxy_->Interfere(Publishes, [&](Exchange& exchange) {
    uploading = true;
    exchange.Stall();
  });
  Descriptor file = OpenAt(At("f"), O_WRONLY | O_CREAT | O_TRUNC);
  ASSERT_EQ(WriteTo(file, "bytes"), 0);
  std::thread closer([&] { EXPECT_EQ(Close(file), EIO); });
  while (!uploading) std::this_thread::yield();
  EXPECT_EQ(mount_->Stop(SIGINT), 1) << mount_->log();
  closer.join();
  EXPECT_ERROR(Stored("f"), NOT_FOUND);
}

}  // namespace
}  // namespace mortise
