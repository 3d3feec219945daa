// Reading. None of these cases needs to write, if there is --expect.

#include <algorithm>
#include <limits>

#include "suites/fs/model.h"
#include "suites/fs/suite.h"

namespace mortise::conformance {
namespace {

struct Extent {
  uint64_t offset;
  size_t size;
};

std::string_view Slice(std::string_view content, Extent extent) {
  return content.substr(std::min<uint64_t>(extent.offset, content.size()),
                        extent.size);
}

std::vector<Extent> ExtentsWithin(size_t size) {
  std::vector<Extent> extents = {{size / 2, size / 4}, {0, size}, {0, 1}};
  for (const size_t block : {512, 4096, 65536}) {
    if (size > block + 1) extents.push_back({block - 1, 2});
  }
  if (size > 0) extents.push_back({size - 1, 1});
  extents.push_back({size / 3, size / 2});
  return extents;
}

std::vector<Extent> ExtentsAtEnd(size_t size) {
  return {{size / 2, size + 1}, {size, 8}, {size + 1, 8},
          {size + 70'000, 8},   {0, 0},    {size, 0}};
}

std::vector<Extent> ExtentsFarAway(size_t size) {
  constexpr uint64_t kSigned = std::numeric_limits<int64_t>::max();
  const uint64_t wraps_to_zero = (size / (1ULL << 32) + 1) << 32;
  return {{wraps_to_zero, 8},     {wraps_to_zero + size / 2, 8},
          {wraps_to_zero / 2, 8}, {wraps_to_zero - 1, 8},
          {kSigned, 8},           {kSigned + 1, 8},
          {UINT64_MAX, 8}};
}

void ExpectExtent(Reader& reader, std::string_view content, Extent extent) {
  ExpectBytes(ReadRange(reader, extent.offset, extent.size),
              Slice(content, extent),
              Cat("read_at of ", extent.size, " bytes at ", extent.offset,
                  " in a file of ", content.size()));
}

template <auto Extents>
void ReadExtents(Store& store) {
  const auto [name, content] = LargestFile(store.Sample());
  const auto reader = store.OpenReader(name);
  for (const Extent extent : Extents(content.size())) {
    ExpectExtent(*reader, content, extent);
  }
}

void RootIsDirectory(Store& store) {
  for (const uint64_t flags : {0, int{MORTISE_STAT_NO_FOLLOW}}) {
    const FileInfo info = Must(store.fs().Stat({}, "/", flags), "stat '/'");
    ExpectNumber(static_cast<int>(info.kind), MORTISE_KIND_DIRECTORY,
                 "the kind of '/'");
  }
}

void MissingIsNotFound(Store& store) {
  for (const Verb& verb : Verbs()) {
    if (verb.changes() || !store.claims(verb.needs)) continue;
    const Step step{&verb, Cat(kFolderPrefix, "missing")};
    ExpectRefusal(Perform(store, step, {}), {MORTISE_NOT_FOUND}, step.Text());
  }
}

void WrongKinds(Store& store) {
  const Tree tree = store.Sample();
  const std::string file = LargestFile(tree).first;
  ExpectRefusal(store.TryRead("").status(),
                {MORTISE_FAILED_PRECONDITION, MORTISE_REASON_IS_A_DIRECTORY},
                "reading a directory");
  for (const Verb& verb : Verbs()) {
    if (verb.changes() || !store.claims(verb.needs)) continue;
    for (const char* suffix : {"", "/", "/below", ".absent"}) {
      const Step step{&verb, file + suffix};
      if (tree.contains(step.path) && verb.action != Action::kList) continue;
      PerformAsPredicted(store, step, tree,
                         Predict(tree, step, store.capabilities()))
          .IgnoreError();
    }
  }
}

void ReaderDescribesFile(Store& store) {
  for (const auto& [name, content] : store.Sample()) {
    if (!content) continue;
    const FileInfo info = store.OpenReader(name)->info();
    const std::string step = Cat("from open_reader ", Quote(name));
    ExpectNumber(static_cast<int>(info.kind), MORTISE_KIND_FILE,
                 "the kind " + step);
    if (info.size != MORTISE_UNKNOWN_SIZE) {
      ExpectNumber(info.size, std::ssize(*content), "the size " + step);
    }
  }
}

void HintsChangeNothing(Store& store) {
  const auto [name, content] = LargestFile(store.Sample());
  const FileInfo seen = store.Stat(name);
  const uint64_t size = content.size();
  for (const ReadHints& hints : std::vector<ReadHints>{
           {.access = MORTISE_ACCESS_SEQUENTIAL},
           {.access = MORTISE_ACCESS_RANDOM, .first_size = size / 2},
           {.first_offset = size / 2, .first_size = size},
           {.first_offset = size + 9, .first_size = 9},
           {.version = seen.version, .size = seen.size}}) {
    const auto reader = store.OpenReader(name, hints);
    for (const Extent extent : ExtentsWithin(size)) {
      ExpectExtent(*reader, content, extent);
    }
  }
}

// Reads these extents, and some within the file, in one call.
template <auto Extents>
void ReadRanges(Store& store) {
  const auto [name, content] = LargestFile(store.Sample());
  std::vector<Extent> extents = Extents(content.size());
  for (const Extent extent : ExtentsWithin(content.size())) {
    extents.push_back(extent);
  }
  std::vector<std::string> buffers(extents.size());
  std::vector<Range> ranges(extents.size());
  for (size_t i = 0; i < extents.size(); ++i) {
    buffers[i].resize(extents[i].size);
    ranges[i] = {extents[i].offset, buffers[i]};
  }
  const auto reader = store.OpenReader(name);
  Must(reader->ReadRanges({}, {}), "read_ranges of no ranges");
  Must(reader->ReadRanges({}, ranges), "read_ranges");
  for (size_t i = 0; i < extents.size(); ++i) {
    buffers[i].resize(ranges[i].count);
    ExpectBytes(buffers[i], Slice(content, extents[i]),
                Cat("range ", i, ", of ", extents[i].size, " bytes at ",
                    extents[i].offset));
  }
}

void Map(Store& store) {
  for (const auto& [name, content] : store.Sample()) {
    if (!content) continue;
    const std::string step = Cat("map ", Quote(name));
    const auto reader = store.OpenReader(name);
    ExpectBytes(Must(reader->Map({}), step).view(), *content, step);
  }
}

void ListEveryDirectory(Store& store, uint64_t flags) {
  const Tree tree = store.Sample();
  const auto list = [&](const std::string& name) {
    ExpectListing(
        Must(store.TryList(name, flags), Cat("listing ", Quote(name))), tree,
        name, flags);
  };
  list("");
  for (const auto& [name, content] : tree) {
    if (!content) list(name);
  }
}

void ListEveryPrefix(Store& store) {
  const Tree tree = store.Sample();
  for (const auto& entry : tree) {
    const std::string& name = entry.first;
    ExpectPrefixListing(store, tree, name);
    ExpectPrefixListing(store, tree, name + "-absent");
  }
}

void VersionsAgree(Store& store) {
  const std::string name = LargestFile(store.Sample()).first;
  const std::string version = store.Stat(name).version;
  Expect(!version.empty(), "stat", "a version", "none");
  ExpectBytes(store.Stat(name).version, version, "the version from stat again");
  ExpectBytes(store.OpenReader(name)->info().version, version,
              "the version from open_reader");
  if (!store.claims(MORTISE_FS_LIST)) return;
  const std::string parent = name.substr(0, name.rfind('/') + 1);
  for (const Entry& entry : Must(store.TryList(parent), "listing")) {
    if (parent + entry.name == name && !entry.info.version.empty()) {
      ExpectBytes(entry.info.version, version, "the version in a listing");
    }
  }
}

void ThreadsShareReader(Store& store) {
  const auto file = LargestFile(store.Sample());
  const std::string& content = file.second;
  const auto reader = store.OpenReader(file.first);
  const uint64_t seed = store.trial().random()();
  Concurrently(4, [&](int thread) {
    std::mt19937_64 random(seed + thread);
    for (int i = 0; i < 200; ++i) {
      ExpectExtent(*reader, content,
                   {random() % (content.size() + 1), random() % 5000});
    }
  });
}

void FirstUseFromThreads(Store& store) {
  const auto file = LargestFile(store.Sample());
  const std::string path = store.Path(file.first);
  // Where the content lives in the instance, another would be empty.
  const bool any_instance_has_it =
      store.claims(MORTISE_FS_SHARED) || !store.claims(MORTISE_FS_WRITE);
  const auto fresh = any_instance_has_it ? store.NewInstance() : nullptr;
  FileSystem& fs = fresh ? *fresh : store.fs();
  Concurrently(8, [&](int) {
    store.NewInstance();
    for (int i = 0; i < 5; ++i) {
      Must(fs.Stat({}, path, 0), "stat");
      const auto reader = Must(fs.OpenReader({}, path, {}), "open_reader");
      ExpectExtent(*reader, file.second, {0, 70'000});
    }
  });
}

}  // namespace

void AddReadingCases(StoreSuite& suite) {
  suite.Add("content/root", Rule::kStat, 0, "The root is a directory.",
            RootIsDirectory);
  suite.Add("content/missing", Rule::kPathCodes, 0,
            "Looking at a missing path gives NOT_FOUND.", MissingIsNotFound);
  const auto add = [&](const char* name, Rule rule, uint64_t needs,
                       const char* sentence, std::function<void(Store&)> run) {
    suite.Add(name, rule, needs | kNeedsSample, sentence, std::move(run));
  };
  add("content/tree", Rule::kReadBytes, 0,
      "Listing, stat and reading give exactly the expected content.",
      [](Store& store) { store.ExpectTree(store.Sample(), "no change"); });
  add("content/wrong-kind", Rule::kPathCodes, 0,
      "A directory is not read as a file, nor a file taken for a directory.",
      WrongKinds);
  add("content/reader-info", Rule::kStat, 0,
      "open_reader gives the kind and size of the file.", ReaderDescribesFile);
  add("content/offsets", Rule::kReadBytes, 0,
      "Reads in any order, and across block boundaries, give the file's bytes.",
      ReadExtents<ExtentsWithin>);
  add("content/end-of-file", Rule::kReadBytes, 0,
      "A read across the end is short; one at or past it, or of nothing, gives "
      "0 bytes.",
      ReadExtents<ExtentsAtEnd>);
  add("content/huge-offsets", Rule::kReadBytes, 0,
      "Offsets that overflow 31, 32 or 63 bits are past the end.",
      ReadExtents<ExtentsFarAway>);
  add("content/hints", Rule::kReadBytes, 0,
      "Hints do not change the bytes that a reader gives.", HintsChangeNothing);
  add("content/ranges", Rule::kReadRanges, MORTISE_FS_READ_RANGES,
      "Unordered, overlapping, empty and overlong ranges each get their bytes.",
      ReadRanges<ExtentsAtEnd>);
  add("content/huge-ranges", Rule::kReadRanges, MORTISE_FS_READ_RANGES,
      "Ranges whose offsets overflow 31, 32 or 63 bits are past the end.",
      ReadRanges<ExtentsFarAway>);
  add("content/map", Rule::kMap, MORTISE_FS_MAP,
      "Mapping gives the whole of each file, an empty one included.", Map);
  add("content/names-only", Rule::kListing, MORTISE_FS_LIST,
      "A listing of names only still has every name and kind.",
      [](Store& store) { ListEveryDirectory(store, MORTISE_LIST_NAMES_ONLY); });
  add("content/recursive", Rule::kListing, MORTISE_FS_LIST_RECURSIVE,
      "A recursive listing of each directory has all that is below it.",
      [](Store& store) { ListEveryDirectory(store, MORTISE_LIST_RECURSIVE); });
  add("content/prefix", Rule::kListing, MORTISE_FS_LIST_PREFIX,
      "Each name, taken as a prefix, lists the entries that begin with it.",
      ListEveryPrefix);
  add("content/versions", Rule::kVersions, MORTISE_FS_VERSIONS,
      "stat, open_reader and listings agree on a file's version.",
      VersionsAgree);
  add("threads/shared-reader", Rule::kAnyThread, 0,
      "Threads that share one reader each get the bytes that they ask for.",
      ThreadsShareReader);
  add("threads/first-use", Rule::kAnyThread, 0,
      "Many threads at once can make instances, and be the first to use one.",
      FirstUseFromThreads);
}

}  // namespace mortise::conformance
