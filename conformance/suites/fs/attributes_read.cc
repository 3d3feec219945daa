// [attributes-read]: what stat and open_reader say. Only the last two cases
// need to write, if there is --expect.

#include <algorithm>
#include <chrono>

#include "base/capabilities.h"
#include "suites/fs/attributes.h"
#include "suites/fs/suite.h"

namespace mortise::conformance {
namespace {

// The name of a file that has as many attributes as this store allows.
std::string FileWithAttributes(Store& store) {
  std::string name = LargestFile(store.Sample()).first;
  if (store.trial().options().expect.empty() &&
      store.claims(MORTISE_FS_SET_ATTRIBUTES)) {
    store.SetAttributes(name, SampleAttributes(store, 0));
  }
  if (!store.Attributes(name).present()) Skip("its files have no attributes");
  return name;
}

void StatAndReaderAgree(Store& store) {
  const std::string name = FileWithAttributes(store);
  const FileInfo seen = store.Stat(name);
  const FileAttributes all = store.Attributes(name);
  // A store may open a file in another way for each of these.
  for (ReadHints hints :
       std::vector<ReadHints>{{},
                              {.access = MORTISE_ACCESS_SEQUENTIAL},
                              {.access = MORTISE_ACCESS_RANDOM,
                              .first_offset = 1,
                              .first_size = 1},
                              {.version = seen.version, .size = seen.size}}) {
    hints.attributes = MORTISE_FILE_ALL_ATTRIBUTES;
    ExpectSameAttributes(AttributesOf(store.OpenReader(name, hints)->info()),
                         all, "from open_reader, against those from stat");
  }
}

void EachAttributeAlone(Store& store) {
  const std::string name = FileWithAttributes(store);
  const FileAttributes all = store.Attributes(name);
  for (uint64_t bit = 1; bit <= MORTISE_FILE_ALL_ATTRIBUTES; bit <<= 1) {
    if (!(all.present() & bit)) continue;
    const FileInfo info = Must(store.fs().Stat({}, store.Path(name), bit),
                               "stat for one attribute");
    ExpectSameAttributes(AttributesOf(info).Only(bit), all.Only(bit),
                         "from stat, when one is asked for alone");
    const auto reader = store.OpenReader(name, {.attributes = bit});
    ExpectSameAttributes(AttributesOf(reader->info()).Only(bit), all.Only(bit),
                         "from open_reader, when one is asked for alone");
  }
}

// The validate layer does the checking. It gives every other such call the
// shorter mortise_file_info of revision 1, so each call is made twice.
void NoneUnlessAsked(Store& store) {
  const std::string name = FileWithAttributes(store);
  for (const uint64_t flags : {0, int{MORTISE_STAT_NO_FOLLOW}}) {
    Must(store.fs().Stat({}, store.Path(name), flags), "stat");
  }
  for (int i = 0; i < 2; ++i) store.OpenReader(name);
}

void AttributesAreWellFormed(Store& store) {
  const std::string name = FileWithAttributes(store);
  const FileAttributes all = store.Attributes(name);
  const auto expect = [&](bool met, uint64_t bit, std::string_view expected) {
    Expect(met, Cat("the attributes of ", Quote(name)), expected,
           Describe(all.Only(bit)));
  };
  expect(all.mode.value_or(0) <= 07777, MORTISE_FILE_MODE,
         "a mode of at most 07777, without the bits of the file's type");
  expect(!all.initial_mode, MORTISE_FILE_INITIAL_MODE, "no initial mode");
  expect(!all.link_target || *all.link_target == store.Read(name),
         MORTISE_FILE_LINK_TARGET,
         "no link target, unless that is its content");
  for (const auto& pair : all.properties.value_or(FileAttributes::Pairs())) {
    expect(std::ranges::count(kPropertyNames, pair.first) == 1,
           MORTISE_FILE_PROPERTIES, "only the five names, in lower case");
  }
  // Only an object store may have two times for one file.
  const int64_t time = store.Stat(name).modified_ns;
  if (store.claims(MORTISE_FS_REAL_DIRECTORIES) && all.modified_ns && time) {
    ExpectAttributes(all, {.modified_ns = time},
                     "against the time in mortise_file_info");
  }
}

void NewFileHasPresentTime(Store& store) {
  // This is wide enough for any clock that has been set, in any time zone.
  constexpr int64_t kLeewayNs = int64_t{48} * 3600 * kSecondNs;
  store.Write("file", "content");
  const std::optional<int64_t> time = store.Attributes("file").modified_ns;
  if (!time) Skip("a new file has no time among its attributes");
  const int64_t now = std::chrono::system_clock::now().time_since_epoch() /
                      std::chrono::nanoseconds(1);
  Expect(*time > now - kLeewayNs && *time < now + kLeewayNs,
         "the time of a new file", Cat("about ", now, " ns"),
         Cat(*time, " ns"));
}

void ReaderHasAttributesOfItsContent(Store& store) {
  SkipIfNothingIsKept(store);
  store.Write("file", "0", {.attributes = SampleAttributes(store, 0)});
  const FileInfo seen = store.Stat("file");
  store.OpenReader("file", kWithAttributes);  // A cache would now hold these.
  store.Write("file", "1", {.attributes = SampleAttributes(store, 1)});
  ReadHints stale = kWithAttributes;
  stale.version = seen.version;
  stale.size = seen.size;
  for (const ReadHints& hints : {stale, kWithAttributes}) {
    const auto reader = store.fs().OpenReader({}, store.Path("file"), hints);
    const auto content = reader.ok() ? ReadAll(**reader) : reader.status();
    if (!hints.version.empty() && kChanged.Matches(content.status())) continue;
    const int which = Must(content, "reading a replaced file") == "0" ? 0 : 1;
    ExpectAttributes(AttributesOf((*reader)->info()),
                     SampleAttributes(store, which),
                     Cat("of a reader that gives ", Quote(*content)));
  }
}

}  // namespace

void AddAttributesReadCases(StoreSuite& suite) {
  const auto add = [&](const char* name, uint64_t needs, const char* sentence,
                       void (*run)(Store&)) {
    suite.Add(Cat("attributes-read/", name), Rule::kAttributesRead,
              needs | MORTISE_FS_ATTRIBUTES, sentence, run);
  };
  add("agree", kNeedsSample,
      "open_reader gives the attributes that stat does, whatever its hints.",
      StatAndReaderAgree);
  add("each-alone", kNeedsSample,
      "Each attribute is given when it alone is asked for.",
      EachAttributeAlone);
  add("unasked", kNeedsSample,
      "None is given unless asked for, and the shorter struct of an older host "
      "is not overrun.",
      NoneUnlessAsked);
  add("form", kNeedsSample,
      "The mode, the time and the properties have the form of the contract.",
      AttributesAreWellFormed);
  add("time-of-new-file", MORTISE_FS_WRITE,
      "A new file's time is the present, in nanoseconds.",
      NewFileHasPresentTime);
  add("of-its-content", MORTISE_FS_WRITE | MORTISE_FS_SET_ATTRIBUTES,
      "A reader of a replaced file has the attributes of the bytes that it "
      "gives.",
      ReaderHasAttributesOfItsContent);
}

}  // namespace mortise::conformance
