// [old-versions]: reading content by its version id. A bucket need not keep
// versions, so NOT_FOUND for an older one skips a case. Other content fails it.

#include "suites/fs/attributes.h"
#include "suites/fs/suite.h"

namespace mortise::conformance {
namespace {

std::string VersionIdOf(Store& store, std::string_view name) {
  const std::optional<std::string> id = store.Attributes(name).version_id;
  if (!id) Skip("its files have no version id");
  return *id;
}

absl::StatusOr<std::unique_ptr<Reader>> TryOpenVersion(Store& store,
                                                       std::string_view name,
                                                       std::string_view id) {
  return store.fs().OpenVersion({}, store.Path(name), id, kWithAttributes);
}

// Expects a reader of this content, and gives its attributes.
FileAttributes ExpectVersion(Store& store, std::string_view name,
                             const std::string& id,
                             const std::string& content) {
  const std::string step = Cat("open_version ", Quote(name), " at ", Quote(id));
  const auto reader = Must(TryOpenVersion(store, name, id), step);
  ExpectBytes(Must(ReadAll(*reader), "read_at"), content, step);
  // A store may make another request for this, and must name the version again.
  ExpectBytes(ReadRange(*reader, content.size() / 2, 10),
              content.substr(content.size() / 2, 10),
              Cat("a range after ", step));
  if (reader->info().size != MORTISE_UNKNOWN_SIZE) {
    ExpectNumber(reader->info().size, std::ssize(content),
                 Cat("the size from ", step));
  }
  FileAttributes attributes = AttributesOf(reader->info());
  ExpectAttributes(attributes, {.version_id = id}, Cat("from ", step));
  return attributes;
}

void CurrentVersionOpens(Store& store) {
  const auto [name, content] = LargestFile(store.Sample());
  ExpectVersion(store, name, VersionIdOf(store, name), content);
}

void OldVersionOutlives(Store& store, absl::FunctionRef<void()> change) {
  const std::string content = Pattern(300'000);
  store.Write("file", content, {.attributes = SampleAttributes(store, 0)});
  const std::string id = VersionIdOf(store, "file");
  change();
  if (absl::IsNotFound(TryOpenVersion(store, "file", id).status())) {
    Skip("the bucket keeps no older versions");
  }
  ExpectAttributes(ExpectVersion(store, "file", id, content),
                   SampleAttributes(store, 0), "of the older version");
}

void UnknownVersionIsNotFound(Store& store) {
  store.Write("file", "the file");
  store.Write("other", "another file");
  const FileAttributes own = store.Attributes("file");
  const std::optional<std::string> other = store.Attributes("other").version_id;
  // A store that put the third into a URL as it is would find the real id.
  std::vector<std::string> ids = {"", "1234567",
                                  own.version_id.value_or("1") + "&a=b"};
  if (other) ids.push_back(*other);
  for (const std::string& id : ids) {
    if (id == own.version_id) continue;
    ExpectAnyRefusal(
        TryOpenVersion(store, "file", id).status(), {kNotFound, kInvalid},
        Cat("open_version at ", Quote(id), ", an id that it never had"));
  }
  if (!own.version_id) return;
  ExpectRefusal(TryOpenVersion(store, "missing", *own.version_id).status(),
                kNotFound, "open_version of a missing path");
}

}  // namespace

void AddOldVersionCases(StoreSuite& suite) {
  const auto add = [&](const char* name, uint64_t needs, const char* sentence,
                       void (*run)(Store&)) {
    suite.Add(Cat("old-versions/", name), Rule::kOldVersions,
              needs | MORTISE_FS_OLD_VERSIONS, sentence, run);
  };
  add("current", kNeedsSample, "A file's own version id opens its content.",
      CurrentVersionOpens);
  add("replaced", MORTISE_FS_WRITE,
      "The id of a replaced file opens the old content, with its attributes.",
      [](Store& store) {
        OldVersionOutlives(store, [&] {
          store.Write("file", "newer",
                      {.attributes = SampleAttributes(store, 1)});
        });
      });
  add("removed", MORTISE_FS_WRITE | MORTISE_FS_REMOVE,
      "The id of a removed file opens the old content, with its attributes.",
      [](Store& store) {
        OldVersionOutlives(store, [&] {
          Must(store.fs().RemoveFile({}, store.Path("file")), "remove_file",
               Rule::kRemove);
        });
      });
  add("unknown", MORTISE_FS_WRITE, "An id that a file never had opens nothing.",
      UnknownVersionIsNotFound);
}

}  // namespace mortise::conformance
