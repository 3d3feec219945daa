// [attributes-kept]: what a writer is given reads back, or is refused.

#include "suites/fs/attributes.h"
#include "suites/fs/suite.h"

namespace mortise::conformance {
namespace {

void ExpectReadsBack(Store& store, const FileAttributes& given) {
  store.Write("file", "content", {.attributes = given});
  ExpectAttributes(store.Attributes("file"), given, "of a new file");
}

// Writes a file with each of these, which a store may have no place for.
void ExpectKeptOrRefused(Store& store, const std::vector<FileAttributes>& odd) {
  int count = 0;
  for (const FileAttributes& given : odd) {
    const std::string name = Cat("odd-", ++count);
    const std::string step = Cat("writing with ", Describe(given));
    if (Accepted(store.TryWrite(name, "", {.attributes = given}).status(),
                 step)) {
      ExpectAttributes(store.Attributes(name), given, Cat("after ", step));
    } else {
      ExpectRefusal(store.fs().Stat({}, store.Path(name), 0).status(),
                    kNotFound, Cat("stat, after a refusal of ", step),
                    Rule::kNoSideEffects);
    }
  }
}

void KeepsModes(Store& store) {
  for (const uint32_t mode : {0600, 0666, 0755, 0400}) {
    ExpectReadsBack(store, {.mode = mode});
  }
  ExpectKeptOrRefused(store, {{.mode = 0}, {.mode = 04700}, {.mode = 01600}});
}

void KeepsTimes(Store& store) {
  for (const int which : {0, 1}) {
    ExpectReadsBack(store, EveryAttribute(which).Only(MORTISE_FILE_TIME));
  }
  // These are the epoch itself, a time before it, and one past 32 bits.
  ExpectKeptOrRefused(store, {{.modified_ns = 0},
                              {.modified_ns = -86'400 * kSecondNs - 1},
                              {.modified_ns = 4'400'000'000 * kSecondNs}});
}

void KeepsOwner(Store& store) {
  FileAttributes given = EveryAttribute(0).Only(MORTISE_FILE_OWNER);
  const absl::Status written =
      store.TryWrite("file", "content", {.attributes = given}).status();
  SkipIfOwnerIsRefused(written);
  Must(written, "writing with an owner");
  ExpectAttributes(store.Attributes("file"), given, "of a new file");
  if (!store.claims(MORTISE_FS_KEEPS_MODE)) return;
  // A store that sets the mode before the owner loses the setuid bit.
  given.mode = 04700;
  ExpectKeptOrRefused(store, {given});
}

// Values that mean something in a header, a URL, XML or JSON.
std::vector<std::string> OddValues() {
  using namespace std::string_literals;
  return {"",
          " padded ",
          "two  spaces",
          "caf\xc3\xa9",
          "\xff",
          "a\0b"s,
          "a\r\nx-other: b",
          "%41+\"<&>\\,;",
          "=?UTF-8?B?YQ==?=",
          std::string(70'000, 'v')};
}

void KeepsProperties(Store& store) {
  ExpectReadsBack(store, EveryAttribute(0).Only(MORTISE_FILE_PROPERTIES));
  // What is given wins over the type that the name suggests.
  const FileAttributes given{.properties = {{{"content-type", "text/csv"}}}};
  store.Write("page.html", "content", {.attributes = given});
  ExpectAttributes(store.Attributes("page.html"), given, "of 'page.html'");
}

void KeepsOddProperties(Store& store) {
  std::vector<FileAttributes> odd;
  for (const std::string& value : OddValues()) {
    odd.push_back({.properties = {{{"content-disposition", value}}}});
  }
  ExpectKeptOrRefused(store, odd);
}

void LeavesEncodedContent(Store& store) {
  using namespace std::string_literals;
  // This is the word "text", compressed by gzip.
  const std::string zipped =
      "\x1f\x8b\x08\0\0\0\0\0\x02\x03+I\xad(\x01\0\xc7\xa7\x8b;\x04\0\0\0"s;
  const FileAttributes given{.properties = {{{"content-encoding", "gzip"}}}};
  store.Write("file", zipped, {.attributes = given});
  store.ExpectTree({{"file", zipped}}, "writing it with a content encoding");
  ExpectAttributes(
      AttributesOf(store.OpenReader("file", kWithAttributes)->info()), given,
      "from open_reader");
}

void KeepsMetadata(Store& store) {
  // The pairs in which a store keeps the other attributes must not show.
  ExpectReadsBack(store, SampleAttributes(store, 0));
}

void KeepsOddMetadata(Store& store) {
  std::vector<FileAttributes> odd = {
      {.metadata = {{{"Twin", "upper"}, {"twin", "lower"}}}}};
  for (const std::string& value : OddValues()) {
    odd.push_back({.metadata = {{{"name", value}}}});
  }
  // The last four are names under which a store may keep other attributes.
  for (const char* name : {"", "a-b", "a_b", "1st", "a b", "a:b", "caf\xc3\xa9",
                           "mode", "Mtime", "uid", "content-type"}) {
    odd.push_back({.metadata = {{{name, "100644"}}}});
  }
  ExpectKeptOrRefused(store, odd);
}

void KeepsNative(Store& store) {
  const FileAttributes unknown{.native = {{{"mortise-check", "unknown"}}}};
  const absl::Status written =
      store.TryWrite("unknown", "content", {.attributes = unknown}).status();
  if (written.ok()) {
    const auto native = store.Attributes("unknown").native;
    Expect(native && native->contains("mortise-check"),
           "writing with a native attribute of a name that no store has",
           "it is refused, or reads back", "it was dropped");
  } else {
    ExpectAnyRefusal(written, {kInvalid, kUnimplemented},
                     "writing with an unknown native attribute");
  }
  // A host passes on those of one file when it writes another.
  store.Write("source", "content");
  const FileAttributes given =
      store.Attributes("source").Only(MORTISE_FILE_NATIVE);
  if (!given.native) return;
  store.Write("file", "content", {.attributes = given});
  const FileAttributes kept =
      store.Attributes("file").Only(MORTISE_FILE_NATIVE);
  Expect(kept == given, "writing with the native attributes of another file",
         Describe(given), Describe(kept));
}

// A replaced file may keep its mode. With real directories it may also keep its
// metadata, as one that is rewritten in place keeps its extended attributes.
void ReplacingDropsAttributes(Store& store) {
  const uint64_t may_stay =
      MORTISE_FILE_MODE |
      (store.claims(MORTISE_FS_REAL_DIRECTORIES) ? MORTISE_FILE_METADATA : 0);
  const FileAttributes old = SampleAttributes(store, 0).Only(~may_stay);
  SkipIfNothingIsKept(store);
  store.Write("file", "old", {.attributes = SampleAttributes(store, 0)});
  store.Write("file", "new");
  const FileAttributes now = store.Attributes("file");
  for (const Attribute& attribute : GivenAttributes()) {
    const FileAttributes one = old.Only(attribute.bit);
    Expect(!one.present() || !HasAttributes(now, one),
           "a file that was replaced by one with no attributes",
           Cat("not the old file's ", attribute.name), Describe(one));
  }
  ExpectReadsBack(store, SampleAttributes(store, 1));
}

void RenamingKeepsAttributes(Store& store) {
  SkipIfNothingIsKept(store);
  store.Write("from", "content", {.attributes = SampleAttributes(store, 0)});
  store.Write("to", "other", {.attributes = SampleAttributes(store, 1)});
  Must(store.fs().Rename({}, store.Path("from"), store.Path("to"), 0), "rename",
       Rule::kRename);
  ExpectAttributes(store.Attributes("to"), SampleAttributes(store, 0),
                   "of a renamed file");
  // A rename by copying may leave an object that differs from an uploaded one.
  store.SetAttributes("to", SampleAttributes(store, 1));
  ExpectAttributes(store.Attributes("to"), SampleAttributes(store, 1),
                   "of a renamed file, after they were set",
                   Rule::kSetAttributes);
}

void AppendingKeepsAttributes(Store& store) {
  const FileAttributes given =
      SampleAttributes(store, 0).Only(~uint64_t{MORTISE_FILE_TIME});
  if (!given.present()) Skip("keeps no mode, properties or metadata");
  store.Write("file", "one", {MORTISE_WRITE_APPEND, {}, 0, {}, given});
  store.Write("file", " two", {MORTISE_WRITE_APPEND});
  ExpectAttributes(store.Attributes("file"), given, "after an append");
  const FileAttributes other = SampleAttributes(store, 1);
  store.Write("file", " three", {MORTISE_WRITE_APPEND, {}, 0, {}, other});
  ExpectAttributes(store.Attributes("file"), other,
                   "after an append that was given others");
  store.ExpectTree({{"file", "one two three"}}, "appending", {}, Rule::kAppend);
}

void DirectoryKeepsAttributes(Store& store) {
  const FileAttributes given = SampleForDirectory(store, 0);
  if (!given.present()) Skip("keeps no mode, time or metadata");
  Must(store.fs().MakeDirectoryWith({}, store.Path("dir"), given),
       "make_directory_with");
  ExpectRefusal(store.fs().MakeDirectoryWith({}, store.Path("dir"),
                                             SampleForDirectory(store, 1)),
                kExists, "make_directory_with again", Rule::kDirectories);
  for (const char* name : {"dir", "dir/"}) {
    ExpectAttributes(store.Attributes(name), given, Cat("of ", Quote(name)));
  }
  // A new entry may change the time of its directory.
  store.Write("dir/-first", "content");
  ExpectAttributes(store.Attributes("dir"),
                   given.Only(~uint64_t{MORTISE_FILE_TIME}),
                   "of a directory that has gained a file");
}

}  // namespace

void AddAttributesKeptCases(StoreSuite& suite) {
  const auto add = [&](const char* name, uint64_t needs, const char* sentence,
                       void (*run)(Store&)) {
    suite.Add(Cat("attributes-kept/", name), Rule::kAttributesKept,
              needs | MORTISE_FS_WRITE | MORTISE_FS_SET_ATTRIBUTES, sentence,
              run);
  };
  add("mode", MORTISE_FS_KEEPS_MODE,
      "A mode reads back as it was given, whatever the umask.", KeepsModes);
  add("time", MORTISE_FS_KEEPS_TIME,
      "A time reads back to the second. One far from the present may be "
      "refused.",
      KeepsTimes);
  add("owner", MORTISE_FS_KEEPS_OWNER,
      "An owner reads back, and does not cost the file its mode.", KeepsOwner);
  add("properties", MORTISE_FS_KEEPS_PROPERTIES,
      "Each of the five properties reads back.", KeepsProperties);
  add("odd-properties", MORTISE_FS_KEEPS_PROPERTIES,
      "An awkward value of a property reads back, or is refused.",
      KeepsOddProperties);
  add("encoded-content", MORTISE_FS_KEEPS_PROPERTIES,
      "A file whose content encoding is gzip is read as it was written.",
      LeavesEncodedContent);
  add("metadata", MORTISE_FS_KEEPS_METADATA,
      "Metadata reads back, with no pair of the store's own among it.",
      KeepsMetadata);
  add("odd-metadata", MORTISE_FS_KEEPS_METADATA,
      "An awkward name or value of metadata reads back, or is refused.",
      KeepsOddMetadata);
  add("native", 0,
      "Native attributes can be passed on, and an unknown one is not dropped.",
      KeepsNative);
  add("replaced", 0,
      "A file does not inherit the time or properties of the one that it "
      "replaces, nor in an object store the metadata.",
      ReplacingDropsAttributes);
  add("renamed", MORTISE_FS_RENAME,
      "A renamed file keeps its attributes, and can be given others.",
      RenamingKeepsAttributes);
  add("appended", MORTISE_FS_APPEND,
      "An append keeps a file's attributes, unless it is given others.",
      AppendingKeepsAttributes);
  add("directory", MORTISE_FS_DIRECTORY_ATTRIBUTES,
      "A directory keeps the attributes that it was made with.",
      DirectoryKeepsAttributes);
}

}  // namespace mortise::conformance
