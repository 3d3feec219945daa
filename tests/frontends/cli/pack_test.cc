#include <sys/mman.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "support/testing.h"

namespace mortise {
namespace {

class Pack : public ::testing::Test {
 protected:
  Pack() {
    Put(disk_ / "t/a.txt", "alpha");
    Put(disk_ / "t/sub/empty", "");
    Put(disk_ / "t/sub.x", std::string((1 << 20) - 1, 's'));
    Put(disk_ / "t/sub/gr\xc3\xb6\xc3\x9f", std::string(1 << 20, 'l'));
    Put(disk_ / "t/latin\xe9", "not UTF-8");
    Sh("mkdir t/hollow");
  }

  // Runs bash in the scratch folder, where `m` is the tool. Gives the output,
  // the errors, and the status unless that is 0.
  std::string Sh(std::string_view script) {
    const Outcome outcome = RunProgram(
        {"bash", "-eo", "pipefail", "-c",
         Cat("m() { \"$0\" -o durable=false \"$@\"; }; ", script), Tool()},
        {.environment = {"LC_ALL=C.UTF-8"}, .directory = disk_.path()});
    return Cat(outcome.out, outcome.err,
               outcome.status ? Cat("status ", outcome.status) : "");
  }

  const TempDir disk_;
};

// Users keep hashes of their bundles. A change here is a new format.
TEST_F(Pack, TheBytesAreTheSameForEver) {
  EXPECT_EQ(
      Sh("m pack t b.zip; sha256sum <b.zip"),
      "1b38561b83442e330a406c08b412cd425fa147db0ca65105d2d34a8754556a57  -\n");
  EXPECT_EQ(Sh("m cp -r 'bundle://./b.zip!/' back; diff -r t back"), "");
}

TEST_F(Pack, SizesAndOffsetsPastFourGibibytesGoInZip64Fields) {
  // Unlike a hole on a disk, this one fills no page cache when it is read.
  const Descriptor zeros =
      Must(Descriptor::Check(memfd_create("zeros", MFD_CLOEXEC)));
  ASSERT_EQ(ftruncate(zeros.get(), int64_t{4100} << 20), 0);
  Sh(Cat("mkdir h; ln -s /proc/", getpid(), "/fd/", zeros.get(), " h/a"));
  EXPECT_EQ(Sh(R"(echo after >h/b
    m pack h - | tail -c 1000 >end
    python3 -c 'if 1:
      import struct, zipfile
      end, file = open("end", "rb").read(), open("sparse", "w+b")
      at = end.rindex(b"PK\6\6")
      file.seek(struct.unpack_from("<Q", end, at + 64)[0] - at)
      file.write(end)
      z = zipfile.ZipFile(file)
      print(z.getinfo("a").file_size >> 20, z.getinfo("b").header_offset >> 20,
            z.read("b"))'
    m cat 'bundle://./sparse!/b')"),
            "4100 4100 b'after\\n'\nafter\n");
}

TEST_F(Pack, TimesModesAndTheRouteMakeNoDifference) {
  EXPECT_EQ(Sh(R"(m pack t 1.zip
    touch -d 2001-01-01 t/a.txt; chmod 700 t/a.txt t/sub
    m pack "file://$PWD/t/" - | cmp - 1.zip
    m pack --isolate t 2.zip; cmp 1.zip 2.zip
    rm t/latin*; m pack t 1.zip  # In another tool's archive it is decoded.
    (cd t; zip -qr ../z.zip .); m pack 'bundle://./z.zip!' - | cmp - 1.zip)"),
            "");
}

TEST_F(Pack, PythonAndUnzipReadItAndFindEveryEntryAligned) {
  EXPECT_EQ(Sh(R"(m pack t b.zip; unzip -tqq b.zip; unzip -p b.zip a.txt
    python3 -c 'if 1:
      import struct, zipfile
      z, data = zipfile.ZipFile("b.zip"), open("b.zip", "rb").read()
      assert z.testzip() is None
      for entry in z.infolist():
        sizes = struct.unpack_from("<HH", data, entry.header_offset + 26)
        start = entry.header_offset + 30 + sum(sizes)
        assert start % 64 == 0
        assert data[start:start + entry.file_size] == z.read(entry)
      print(ascii(z.namelist()))')"),
            R"(alpha['a.txt', 'hollow/', 'latin\u0398', 'sub.x', 'sub/empty', )"
            R"('sub/gr\xf6\xdf'])"
            "\n");
}

TEST_F(Pack, ABundleThatAnotherToolHasAddedToStillOpens) {
  EXPECT_EQ(
      Sh(R"(m pack t b.zip; cp b.zip c.zip; echo 1 >more; zip -q b.zip more
    python3 -c 'import zipfile; zipfile.ZipFile("c.zip", "a").write("more")'
    m cat bundle://./{b,c}.zip!/{more,a.txt})"),
      "1\nalpha1\nalpha");
}

TEST_F(Pack, AnEmptyDirectoryMakesAnEmptyBundle) {
  EXPECT_EQ(Sh("m pack t/hollow b.zip; m ls 'bundle://./b.zip!/'"), "");
}

TEST_F(Pack, FollowsLinksAndReportsALoop) {
  EXPECT_EQ(Sh(R"(mkdir l; ln -s ../t/a.txt l/file; ln -s ../t/sub l/folder
    m pack l b.zip; m cat bundle://./b.zip!/{file,folder/empty})"),
            "alpha");
  EXPECT_THAT(Sh("ln -s .. t/sub/up; m pack t b.zip"),
              AllOf(HasSubstr("'t/sub/up'"), HasSubstr("status 1")));
}

TEST_F(Pack, RefusesToSwallowItsOutput) {
  for (const char* line : {"m pack t t/sub/b.zip", "cd t; m pack . b.zip",
                           "ln -s t/sub alias; m pack t alias/b.zip",
                           "mkdir l o; ln -s ../o l/o; m pack l o/b.zip",
                           "m pack mem:/// mem:///b.zip", "m pack t - >t/b.zip",
                           "ln -s t/a.txt link; m pack t link"}) {
    EXPECT_THAT(Sh(line), AllOf(HasSubstr("which is being packed"),
                                HasSubstr("status 1")))
        << line;
  }
  EXPECT_EQ(Sh("m pack t t/../t.zip"), "");
}

TEST_F(Pack, AFailureLeavesTheOldBundle) {
  Put(disk_ / "out/b.zip", "old");
  EXPECT_THAT(Sh("ulimit -f 1500; m pack t out/b.zip"), HasSubstr("status 1"));
  EXPECT_THAT(Sh("mkfifo t/pipe; m pack t out/b.zip"), HasSubstr("is a pipe"));
  EXPECT_EQ(Sh("ls -A out; cat out/b.zip"), "b.zip\nold");
}

TEST_F(Pack, RefusesWhatIsNoDirectoryAndWrongUsage) {
  EXPECT_THAT(Sh("m pack t/a.txt b.zip"), HasSubstr("Not a directory"));
  EXPECT_THAT(Sh("m pack absent b.zip"), HasSubstr("status 1"));
  EXPECT_THAT(Sh("m pack t"), HasSubstr("status 2"));
  EXPECT_THAT(Sh("m pack t b.zip c.zip"), HasSubstr("status 2"));
  EXPECT_THAT(Sh("script -qec \"$0 pack t -\" /dev/null"),
              HasSubstr("is a terminal"));
  EXPECT_THAT(Names(disk_.path()), Not(Contains("b.zip")));
}

TEST_F(Pack, StopsAtASourceThatIsDamaged) {
  EXPECT_THAT(Sh(R"(for i in {10..50}; do echo "file $i" >t/$i; done
    m pack t - | sed 's/file 20/file XX/' >bad.zip
    m pack 'bundle://./bad.zip!/' b.zip)"),
              AllOf(HasSubstr("!/20'"), HasSubstr("CRC-32")));
  EXPECT_THAT(Names(disk_.path()), Not(Contains("b.zip")));
}

TEST_F(Pack, RefusesANameThatWouldLeadOutOfTheBundle) {
  EXPECT_THAT(Sh("m pack probe:///dots b.zip --dso=" + TestPlugin("probe")),
              HasSubstr("'..' has a part that is"));
}

}  // namespace
}  // namespace mortise
