// [set-attributes]: changing the attributes of what exists.

#include "base/capabilities.h"
#include "suites/fs/attributes.h"
#include "suites/fs/suite.h"

namespace mortise::conformance {
namespace {

// Sets one attribute of `name`, and expects the others that the store keeps to
// stay. Checksums are left out, since a store may set attributes by writing the
// file again, and then know other digests.
void ExpectOnlyOneChanges(Store& store, const std::string& name,
                          const FileAttributes& change) {
  const FileAttributes others =
      store.Attributes(name).Only(AttributesKeptBy(store.capabilities()) &
                                  ~(change.present() | MORTISE_FILE_CHECKSUMS));
  const std::string step = Cat("setting ", Describe(change));
  const absl::Status set =
      store.fs().SetAttributes({}, store.Path(name), change, 0);
  if (change.owner) SkipIfOwnerIsRefused(set);
  Must(set, step);
  const FileAttributes after = store.Attributes(name);
  ExpectAttributes(after, change, Cat("after ", step));
  ExpectAttributes(after, others, Cat("that were left out, after ", step));
}

void SetOneAttribute(Store& store, uint64_t bit) {
  const WriteOptions options{.attributes = SampleAttributes(store, 0)};
  const Tree tree = {{"file", Pattern(5000)}, {"file.0", "neighbour"}};
  for (const auto& [name, content] : tree) {
    store.Write(name, content.value_or(""), options);
  }
  ExpectOnlyOneChanges(store, "file", EveryAttribute(1).Only(bit));
  store.ExpectTree(tree, "set_attributes", {"file"});
  ExpectAttributes(store.Attributes("file.0"), options.attributes,
                   "of another file", Rule::kNoSideEffects);
}

void SetEmptyLists(Store& store) {
  const FileAttributes given = SampleAttributes(store, 0);
  if (!given.properties && !given.metadata)
    Skip("keeps no properties or metadata");
  store.Write("file", "content", {.attributes = given});
  const FileAttributes::Pairs none;
  if (given.metadata) ExpectOnlyOneChanges(store, "file", {.metadata = none});
  if (given.properties)
    ExpectOnlyOneChanges(store, "file", {.properties = none});
}

void SetNothing(Store& store) {
  store.Write("file", "content", {.attributes = SampleAttributes(store, 0)});
  ExpectOnlyOneChanges(store, "file", {});
  store.ExpectTree({{"file", "content"}}, "set_attributes");
}

// Each goes with attributes that could be set, to catch a store that stops
// halfway.
void SetWhatCannotBeSet(Store& store) {
  store.Write("file", "123456789", {.attributes = SampleAttributes(store, 0)});
  const FileAttributes before = store.Attributes("file");
  const auto expect_refused = [&](auto field, const auto& value,
                                  uint64_t needs) {
    FileAttributes given = SampleAttributes(store, 1);
    given.*field = value;
    const std::string step = Cat("setting ", Describe(given));
    const absl::Status set =
        store.fs().SetAttributes({}, store.Path("file"), given, 0);
    if (store.claims(needs) || !kUnimplemented.Matches(set)) {
      ExpectRefusal(set, kInvalid, step);
    }
    ExpectSameAttributes(store.Attributes("file"), before,
                         Cat("after a refusal of ", step),
                         Rule::kNoSideEffects);
  };
  expect_refused(&FileAttributes::initial_mode, 0600, MORTISE_FS_KEEPS_MODE);
  expect_refused(&FileAttributes::mode, 0100600, MORTISE_FS_KEEPS_MODE);
  expect_refused(&FileAttributes::checksums, EveryAttribute(0).checksums,
                 MORTISE_FS_KEEPS_CHECKSUMS);
  expect_refused(&FileAttributes::link_target, "other", 0);
  expect_refused(&FileAttributes::version_id, "1", 0);
}

void SetAttributesOfDirectory(Store& store) {
  store.Create({{"dir/file", "content"}});
  const FileAttributes of_file = store.Attributes("dir/file");
  store.SetAttributes("dir", SampleForDirectory(store, 0));
  const FileAttributes next = SampleForDirectory(store, 1);
  for (const Attribute& attribute : GivenAttributes()) {
    if (next.present() & attribute.bit) {
      ExpectOnlyOneChanges(store, "dir", next.Only(attribute.bit));
    }
  }
  ExpectSameAttributes(store.Attributes("dir/file"), of_file,
                       "of a file in the directory", Rule::kNoSideEffects);
}

void DirectoryStaysWhenEmptied(Store& store) {
  store.Create({{"dir/file", "content"}});
  store.SetAttributes("dir", {});
  Must(store.fs().RemoveFile({}, store.Path("dir/file")), "remove_file",
       Rule::kRemove);
  store.ExpectTree({{"dir", kDirectory}},
                   "set_attributes and the removal of its file");
}

}  // namespace

void AddAttributesSetCases(StoreSuite& suite) {
  const auto add = [&](const char* name, uint64_t needs, std::string sentence,
                       std::function<void(Store&)> run) {
    suite.Add(Cat("set-attributes/", name), Rule::kSetAttributes,
              needs | MORTISE_FS_WRITE | MORTISE_FS_SET_ATTRIBUTES,
              std::move(sentence), std::move(run));
  };
  for (const Attribute& attribute : GivenAttributes()) {
    if (attribute.bit & (MORTISE_FILE_INITIAL_MODE | MORTISE_FILE_CHECKSUMS))
      continue;
    add(attribute.name, attribute.capability,
        Cat("Setting the ", attribute.name,
            " keeps the content and the other attributes."),
        [&attribute](Store& store) { SetOneAttribute(store, attribute.bit); });
  }
  add("empty-lists", 0, "An empty list of pairs replaces the whole list.",
      SetEmptyLists);
  add("nothing", 0, "Setting no attribute changes none.", SetNothing);
  add("invalid", 0,
      "What cannot be set is INVALID_ARGUMENT, and nothing is set beside it.",
      SetWhatCannotBeSet);
  add("directory", MORTISE_FS_DIRECTORY_ATTRIBUTES,
      "Setting one attribute of a directory keeps the others, and its files'.",
      SetAttributesOfDirectory);
  add("directory-stays", MORTISE_FS_DIRECTORY_ATTRIBUTES | MORTISE_FS_REMOVE,
      "A directory whose attributes were set stays when it is emptied.",
      DirectoryStaysWhenEmptied);
}

}  // namespace mortise::conformance
