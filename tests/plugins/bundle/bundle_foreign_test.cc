// bundle:// on what Python's zipfile and Info-ZIP write, and on hostile files.

#include <unistd.h>

#include <random>

#include "support/testing.h"

namespace mortise {
namespace {

// `z` is an archive open for writing. After z.close(), patch() changes a field
// that lies `at` bytes into the nth record with a signature.
constexpr std::string_view kPrelude = R"(
import struct, sys, zipfile
from zipfile import ZipFile, ZipInfo, ZIP_DEFLATED
z = ZipFile('z.zip', 'w')
LOCAL, CENTRAL, END = b'PK\3\4', b'PK\1\2', b'PK\5\6'
def patch(signature, at, form, value, nth=0):
    data = bytearray(open('z.zip', 'rb').read())
    start = -1
    for _ in range(nth + 1):
        start = data.index(signature, start + 1)
    struct.pack_into(form, data, start + at, value)
    open('z.zip', 'wb').write(data)
)";

// It compresses, and no two places in it are alike.
std::string Prose(size_t size) {
  std::string text = Noise(size);
  for (char& letter : text) letter = static_cast<char>('a' + (letter & 7));
  return text;
}

class ForeignZip : public ::testing::Test {
 protected:
  ForeignZip() {
    Must(host_.Load(BundledPlugin("bundle"), 0));
    Must(host_.SetOption("", "stats", "true"));
    Must(host_.SetOption("", "durable", "false"));
  }

  void Run(const std::vector<std::string>& command) {
    const Outcome outcome = RunProgram(command, {.directory = disk_.path()});
    EXPECT_EQ(outcome.status, 0)
        << command.back() << outcome.out << outcome.err;
  }
  void Python(std::string_view script) {
    Run({"python3", "-c", Cat(kPrelude, script, "\nz.close()")});
  }

  absl::StatusOr<std::string> Entry(std::string_view name) {
    return host_.ReadFile(kForever, Cat(root_, name));
  }
  FileAttributes Attributes(std::string_view name) {
    const FileInfo info = Must(host_.files().Stat(kForever, Cat(root_, name),
                                                  MORTISE_FILE_ALL_ATTRIBUTES));
    return info.attributes ? *info.attributes : FileAttributes();
  }
  absl::Status OpenArchive() { return host_.Exists(kForever, root_); }
  // "name=content" for each file, after copying them all out.
  std::vector<std::string> Extracted() {
    const TempDir out;
    Must(host_.Copy(kForever, root_, out / "in", {MORTISE_COPY_RECURSIVE}));
    std::vector<std::string> files;
    for (const std::string& name : Names(out.path())) {
      const auto content = host_.ReadFile(kForever, out / name);
      if (content.ok()) files.push_back(Cat(name, "=", *content));
    }
    return files;
  }

  const Host host_ = NewHost();
  const TempDir disk_;
  const std::string root_ = "bundle://" + disk_ / "z.zip!/";
};

TEST_F(ForeignZip, ReadsEachFormThatInfoZipWrites) {
  Put(disk_ / "t/sub/text", Prose(400'000));
  Put(disk_ / "t/noise", Noise(3000));
  Put(disk_ / "t/empty", "");
  for (const char* line :
       {"zip -qr z.zip t", "zip -qr0 z.zip t", "zip -qrD -fz z.zip t",
        "zip -qr - t | cat >z.zip", "echo a comment | zip -qrz z.zip t",
        "zip -qr p.zip t; cat /bin/true p.zip >z.zip",
        "cat /bin/true p.zip >z.zip; zip -qA z.zip",
        "zip -qr -fz q.zip t; cat /bin/true q.zip >z.zip",
        "cp p.zip z.zip; truncate -s %10240 z.zip"}) {
    Run({"sh", "-ec", Cat("rm -rf z.zip out; ", line)});
    EXPECT_OK(host_.Copy(kForever, root_ + "t", disk_ / "out",
                         {MORTISE_COPY_RECURSIVE}))
        << line;
    Run({"diff", "-r", "t", "out"});
  }
}

TEST_F(ForeignZip, HasTheAttributesThatInfoZipRecords) {
  Run({"sh", "-ec",
       R"(mkdir -p t/private; cd t; printf 123456789 >run; : >key; : >late
    chmod 755 run; chmod 600 key; chmod 700 private; ln -s ../elsewhere link
    touch -d @1000000001 run; touch -d @-86400 key; touch -d @2500000001 late
    zip -qry ../z.zip .)"});
  const FileAttributes run = Attributes("run");
  EXPECT_EQ(run.mode, 0755U);
  EXPECT_EQ(run.modified_ns, 1'000'000'001'000'000'000);
  EXPECT_EQ(run.owner, (FileAttributes::Owner{geteuid(), getegid()}));
  EXPECT_EQ(run.checksums, (FileAttributes::Pairs{{"crc32", "cbf43926"}}));
  EXPECT_EQ(run.link_target, std::nullopt);
  EXPECT_EQ(Attributes("key").mode, 0600U);
  EXPECT_EQ(Attributes("key").modified_ns, -86'400'000'000'000);
  EXPECT_EQ(Attributes("late").modified_ns, 2'500'000'001'000'000'000);
  EXPECT_EQ(Attributes("private").mode, 0700U);
  EXPECT_EQ(Attributes("link").link_target, "../elsewhere");
  EXPECT_EQ(Attributes("link").mode, std::nullopt);
  for (const char* name : {"run", "link"}) {
    const auto reader = Must(host_.files().OpenReader(
        kForever, root_ + name, {.attributes = MORTISE_FILE_ALL_ATTRIBUTES}));
    EXPECT_EQ(*reader->info().attributes, Attributes(name)) << name;
  }
}

TEST_F(ForeignZip, HasNoAttributeThatTheArchiveDoesNotRecord) {
  Python(R"(
def add(name, mode, content, system=3, extra=b''):
    info = ZipInfo(name)
    info.external_attr, info.create_system, info.extra = mode << 16, system, extra
    z.writestr(info, content, ZIP_DEFLATED)
add('script', 0o100750, 'x', extra=struct.pack('<HHBBH', 0x7875, 4, 1, 4, 7))
add('implied/windows', 0o100777, 'x', system=0)
add('link', 0o120777, 'script')
add('long', 0o120777, 'x' * 4096)
add('nul', 0o120777, 'a\0b'))");
  EXPECT_EQ(Attributes("script").mode, 0750U);
  EXPECT_EQ(Attributes("script").owner, std::nullopt);
  EXPECT_EQ(Attributes("implied/windows").mode, std::nullopt);
  EXPECT_EQ(Attributes("implied"), FileAttributes());
  EXPECT_EQ(Attributes("link").link_target, "script");
  for (const char* name : {"long", "nul"}) {
    EXPECT_EQ(Attributes(name).present() &
                  (MORTISE_FILE_LINK_TARGET | MORTISE_FILE_MODE),
              0U)
        << name;
  }
}

TEST_F(ForeignZip, ABundleHasModesOnlyWhereAnotherToolHasAddedThem) {
  Run({"sh", "-ec",
       R"(mkdir t; : >t/key; : >added; chmod 600 t/key; chmod 644 added
    "$0" pack t z.zip; zip -q z.zip added)",
       Tool()});
  EXPECT_EQ(Attributes("key").mode, std::nullopt);
  EXPECT_EQ(Attributes("added").mode, 0644U);
}

TEST_F(ForeignZip, DeflatedEntriesPassCheck) {
  Put(disk_ / "t/text", Prose(600'000));
  Put(disk_ / "t/sub/short", Prose(900));
  Run({"sh", "-c", "cd t && zip -qr ../z.zip ."});
  Run({Tool(), "check", "--root=" + root_, "--expect=t"});
}

// A link is the largest file here, so the cases on attributes choose it.
TEST_F(ForeignZip, SymlinksPassCheckAgainstTheTreeThatWasZipped) {
  Run({"sh", "-ec",
       R"(mkdir -p t/dir; cd t; echo a >file; echo b >dir/inner
    ln -s file to-file; ln -s dir to-dir; ln -s leads-nowhere dangling
    zip -qry ../z.zip .)"});
  std::vector<std::string> check = {Tool(), "check", "--root=" + root_,
                                    "--expect=t"};
  Run(check);

  Run({"ln", "-sfn", "dir/inner", "t/to-file"});
  check.emplace_back("--filter=content/tree");
  const Outcome outcome = RunProgram(check, {.directory = disk_.path()});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, HasSubstr("a file holding 'dir/inner'"));
}

TEST_F(ForeignZip, ReadsDescriptorsAndTheLongestComment) {
  Python(R"(
class Pipe:
    write, flush = z.fp.write, z.fp.flush
keep, z = z, ZipFile(Pipe(), 'w')
z.writestr('stored', 'one')
z.writestr('deflated', 'two', ZIP_DEFLATED)
z.writestr('nothing', '', ZIP_DEFLATED)
with z.open('wide', 'w', force_zip64=True) as entry:
    entry.write(b'three')
z.comment = (END + bytes(18)).ljust(65535, b'x')
keep._didModify = False)");
  EXPECT_THAT(Extracted(), ElementsAre("in/deflated=two", "in/nothing=",
                                       "in/stored=one", "in/wide=three"));
}

TEST_F(ForeignZip, PassesOverBytesAfterTheEndRecord) {
  Put(disk_ / "f", "one");
  const std::string false_end = Cat("PK\5\6", std::string(30, 'x'));
  for (const char* line : {"zip -q z.zip f", "zip -q -fz z.zip f",
                           "echo a comment | zip -qz z.zip f"}) {
    Run({"sh", "-ec", Cat("rm -f z.zip; ", line)});
    const std::string archive = Get(disk_ / "z.zip");
    for (const std::string& rest :
         {Cat("\n"), Cat("PK\5\6"), false_end, Noise(65'000)}) {
      Must(host_.WriteFile(kForever, disk_ / "z.zip", archive + rest));
      EXPECT_THAT(Extracted(), ElementsAre("in/f=one")) << line << rest.size();
    }
  }
}

TEST_F(ForeignZip, NeedsNotAllOfItsComment) {
  Python(R"(
z.writestr('f', 'one')
z.close()
patch(END, 20, '<H', 100))");
  EXPECT_THAT(Extracted(), ElementsAre("in/f=one"));
}

TEST_F(ForeignZip, DecodesNamesAsZipfileDoes) {
  // Each entry holds the name that it should have.
  Python(R"(
import zlib
class Raw(ZipInfo):
    def _encodeFilenameFlags(self):
        return self.comment, self.flag_bits
def add(written, expected, unicode=None, version=1, made_for=None):
    entry = Raw('unused')
    entry.comment, entry.create_system = written, 0
    if unicode is not None:
        body = struct.pack('<BI', version, zlib.crc32(made_for or written)) + unicode
        entry.extra = struct.pack('<HH', 0x7075, len(body)) + body
    z.writestr(entry, expected)
for start in 128, 192:
    high = bytes(range(start, start + 64))
    add(high, high.decode('cp437'))
add(b'gr\x94\xe1e.txt', 'größe.txt', 'größe.txt'.encode())
add('表'.encode('cp932'), '表', '表'.encode())  # Its second byte is a backslash.
add(b'???', 'мир', '../мир'.encode())
add(b'renamed\x94', 'renamedö', b'old', made_for=b'old')
add(b'later\x94', 'laterö', b'other', version=2)
add(b'empty\x94', 'emptyö', b'')
add(b'invalid\x94', 'invalidö', b'\xff')
add(b'cut\0off', 'cut')
add('unflagged é'.encode(), 'unflagged é')
z.writestr('twice é', 'hidden by the later one')
add(b'twice \x82', 'twice é'))");
  const auto names = NamesOf(Must(host_.Children(kForever, root_)));
  EXPECT_EQ(names.size(), 12U);
  for (const std::string& name : names) EXPECT_EQ(Must(Entry(name)), name);
}

TEST_F(ForeignZip, ReadsAnEntryBeyondFourGibibytes) {
  Python("z.start_dir = 5 << 30; z.writestr('far', 'away')");
  EXPECT_EQ(Must(Entry("far")), "away");
}

TEST_F(ForeignZip, FindsEachOfManyLikeNamesInAnyOrder) {
  Python(R"(
import random
random.seed(1)
for number in range(3000):
    name = 'n' * random.choice([1, 7, 8, 300]) + ''.join(
        random.choices('a\xe9', k=random.randrange(6)))
    z.writestr(name, str(number))
random.shuffle(z.filelist)
last = {entry.filename: z.read(entry) for entry in z.filelist}
for name, content in last.items():
    z.writestr('expected/' + content.decode(), name))");
  const auto expected = Must(host_.Children(kForever, root_ + "expected"));
  EXPECT_GT(expected.size(), 200U);
  EXPECT_EQ(Must(host_.Children(kForever, root_)).size(), expected.size() + 1);
  for (const std::string& content : NamesOf(expected)) {
    EXPECT_EQ(Must(Entry(Must(Entry("expected/" + content)))), content);
  }
}

TEST_F(ForeignZip, TimesAreUtc) {
  Python(R"(
z.writestr(ZipInfo('dos', (2001, 9, 9, 1, 46, 40)), '')
unix = ZipInfo('unix')
unix.extra = struct.pack('<HHBI', 0x5455, 5, 1, 1234567891)
z.writestr(unix, ''))");
  const auto entries = Must(host_.Children(kForever, root_));
  EXPECT_EQ(entries.at(0).info.modified_ns, 1'000'000'000'000'000'000);
  EXPECT_EQ(entries.at(1).info.modified_ns, 1'234'567'891'000'000'000);
}

TEST_F(ForeignZip, NoNameLeadsOutOfTheArchive) {
  Python(R"(
for name in ['../x', '/abs', 'a/../../../b', './c//d', '..', 'unix\\name']:
    z.writestr(name, '1')
windows = ZipInfo('..\\w\\file')
windows.create_system = 0
z.writestr(windows, '2'))");
  EXPECT_THAT(Extracted(),
              ElementsAre("in/a/b=1", "in/abs=1", "in/c/d=1", "in/unix\\name=1",
                          "in/w/file=2", "in/x=1"));
}

TEST_F(ForeignZip, OfEntriesWithOneNameOneShowsAndTheHostIsWarned) {
  Python(R"(
for name, content in [('twice', 'old'), ('twice', 'new'), ('x', 'true'),
                      ('../x', 'false'), ('d/in', 'kept'), ('d.', ''), ('d', '')]:
    z.writestr(name, content))");
  EXPECT_THAT(Extracted(), ElementsAre("in/d.=", "in/d/in=kept", "in/twice=new",
                                       "in/x=true"));
  EXPECT_THAT(RunProgram({Tool(), "ls", root_}).err,
              HasSubstr("hide 3 of its files"));
}

TEST_F(ForeignZip, WhatCannotBeReadIsNamedAndTheRestStillCanBe) {
  for (const char* name : {"plain", "secret", "bz"})
    Put(disk_ / name, Prose(999));
  Run({"sh", "-ec",
       "zip z.zip plain; zip -P word z.zip secret; zip -Z bzip2 z.zip bz"});
  EXPECT_ERROR(Entry("secret"), UNIMPLEMENTED, "encrypted");
  EXPECT_ERROR(Entry("bz"), UNIMPLEMENTED, "method 12");
  EXPECT_EQ(Must(Entry("plain")), Prose(999));
  Put(disk_ / "noise", Noise(100'000));
  Run({"sh", "-ec", "rm z.zip; zip -s 64k z.zip noise"});
  EXPECT_ERROR(OpenArchive(), UNIMPLEMENTED, "split");
}

TEST_F(ForeignZip, ThreadsReadADeflatedEntryAnywhereWithoutStartingOver) {
  const std::string text = Prose(4'000'000);
  Put(disk_ / "text", text);
  Run({"zip", "-1", "z.zip", "text"});
  const auto reader =
      Must(host_.files().OpenReader(kForever, root_ + "text", {}));
  const auto expect_at = [&](uint64_t offset) {
    std::string part(3000, '\0');
    part.resize(Must(reader->ReadAt(kForever, offset, part)));
    EXPECT_TRUE(part == text.substr(offset, 3000)) << offset;
  };
  OnThreads(3, [&](int thread) {
    std::mt19937 random(thread);
    for (int i = 0; i < 20; ++i) expect_at(random() % text.size());
  });
  expect_at(text.size() - 1);
  for (const uint64_t offset : {3'900'000, 3'000'000, 2'000'000}) {
    const int64_t before = host_.Counters()["file.read_at.bytes"];
    expect_at(offset);
    EXPECT_LT(host_.Counters()["file.read_at.bytes"] - before, 500'000);
  }
}

TEST_F(ForeignZip, ADeflatedEntryThatIsNotAsDeclaredIsDataLoss) {
  Python(R"(
for name in ['longer', 'hidden', 'shorter', 'absurd', 'cut', 'crc', 'garbled']:
    z.writestr(name, 'x' * 5000, ZIP_DEFLATED)
z.close()
for nth, size in enumerate([4999, 0, 5001, 1 << 20]):
    patch(CENTRAL, 24, '<I', size, nth)
patch(CENTRAL, 20, '<I', 10, 4)
patch(CENTRAL, 16, '<I', 7, 5)
patch(LOCAL, 14, '<I', 7, 5)
patch(LOCAL, 37, 'B', 7, 6))");
  EXPECT_ERROR(Entry("longer"), DATA_LOSS, "more than its 4999");
  EXPECT_ERROR(Entry("hidden"), DATA_LOSS, "more than its 0");
  EXPECT_ERROR(Entry("shorter"), DATA_LOSS, "5000 of its 5001");
  EXPECT_ERROR(Entry("absurd"), DATA_LOSS, "cannot hold");
  EXPECT_ERROR(Entry("cut"), DATA_LOSS, "ends early");
  EXPECT_ERROR(Entry("crc"), DATA_LOSS, "CRC-32");
  EXPECT_ERROR(Entry("garbled"), DATA_LOSS, "invalid block type");
}

TEST_F(ForeignZip, ADirectoryThatDisagreesWithTheRestIsDataLoss) {
  const std::string two =
      "z.writestr('a', '1'); z.writestr('b', '2'); z.close();";
  Python(two + "patch(CENTRAL, 42, '<I', 0, 1)");
  EXPECT_ERROR(OpenArchive(), DATA_LOSS, "overlaps");
  Python(two + "patch(END, 10, '<H', 3)");
  EXPECT_ERROR(OpenArchive(), DATA_LOSS, "should have 3");
  Python(two + "patch(CENTRAL, 46, 'c', b'c')");
  EXPECT_ERROR(Entry("c"), DATA_LOSS, "disagrees");
}

TEST_F(ForeignZip, ABombIsRefusedUnlessTheLimitIsRaised) {
  // Sizes that deflate could reach. The data is never asked to bear them out.
  Python(R"(
z.writestr('bomb', bytes(2 << 20), ZIP_DEFLATED, 0)
z.close()
patch(CENTRAL, 24, '<I', 2000 << 20))");
  EXPECT_ERROR(Entry("bomb"), RESOURCE_EXHAUSTED, "max_expansion");
  Must(host_.SetOption("bundle://file:", "max_expansion", "1033"));
  EXPECT_OK(host_.files().OpenReader(
      kForever, "bundle://file://" + disk_ / "z.zip!/bomb", {}));
}

TEST_F(ForeignZip, AHugeDirectoryIsRefusedUnread) {
  Python(R"(
z.close()
with open('z.zip', 'wb') as file:
    file.seek(3 << 30)
    file.write(END + struct.pack('<4H2IH', 0, 0, 1, 1, 3 << 30, 0, 0)))");
  EXPECT_ERROR(OpenArchive(), RESOURCE_EXHAUSTED, "max_directory_mib");
  EXPECT_EQ(host_.Counters()["file.read_at.calls"], 1);
}

}  // namespace
}  // namespace mortise
