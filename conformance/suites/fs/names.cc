// Awkward names, and listings of many names.

#include <algorithm>
#include <set>

#include "suites/fs/model.h"
#include "suites/fs/suite.h"

namespace mortise::conformance {
namespace {

// More than two pages of S3 and Google Cloud Storage. Azure's needs --large.
constexpr int kManyEntries = 2050;
constexpr int kVeryManyEntries = 10'050;

// Names that a careless store would take for one another.
struct Family {
  const char* label;
  const char* phrase;
  std::vector<std::string> names;
};

std::vector<Family> Families() {
  using namespace std::string_literals;
  std::vector<std::string> long_names;
  for (const size_t size : {255, 255, 256, 5000})
    long_names.emplace_back(size, 'n');
  long_names[1].back() = 'm';
  return {
      {"space", "spaces and plus signs", {"a b", "a+b", " a", "a ", "a"}},
      {"percent", "percent signs", {"a%20b", "a b", "100%", "a%2Fb", "%00"}},
      {"url",
       "the delimiters of a URL",
       {"a?b=c", "a#b", "a", "a&b;c", "a:b@"}},
      {"case", "both cases", {"name", "Name", "NAME"}},
      {"unicode",
       "composed, decomposed and four-byte characters",
       {"caf\xc3\xa9", "cafe\xcc\x81", "\xf0\x9f\x93\x81"}},
      {"not-utf8", "bytes that are not UTF-8", {"a\xff", "a\xfe", "a\xc3"}},
      {"control", "control characters", {"a\nb", "a\rb", "a\tb", "a\x01"}},
      {"nul", "a NUL", {"a\0b"s, "a\0c"s}},
      {"markup", "quotes and markup", {"<a>", "&amp;", "&", "\"a\"", "'a'"}},
      {"glob", "wildcards and backslashes", {"*", "?", "[a]", "a", "a\\b"}},
      {"dots", "dots and dashes", {".a", "a.", "...", "-a", "~", "a.tmp"}},
      {"long", "255 bytes and more", long_names},
  };
}

const Verb* Find(std::string_view name) {
  return &*std::find_if(Verbs().begin(), Verbs().end(),
                        [&](const Verb& verb) { return verb.name == name; });
}

void RoundTripNames(Store& store, const std::vector<std::string>& names) {
  Tree tree;
  for (const std::string& name : names) {
    const std::string content = Cat("file ", tree.size());
    const absl::Status written = store.TryWrite(name, content).status();
    if (Accepted(written, Cat("writing ", Quote(name)))) tree[name] = content;
  }
  try {
    store.ExpectTree(tree, "writing each name");
    const Tree accepted = tree;
    for (const auto& entry : accepted) {
      const std::string& name = entry.first;
      for (const Step& step : std::vector<Step>{{Find("copy"), name, "plain"},
                                                {Find("rename"), name, "plain"},
                                                {Find("rename"), "plain", name},
                                                {Find("remove"), name}}) {
        if (store.claims(step.verb->needs)) CheckStep(store, step, tree);
      }
    }
  } catch (Breach& breach) {
    // These operations have cases of their own, with plain names.
    breach.rule = Rule::kLiteralNames;
    throw;
  }
}

void AwkwardDirectory(Store& store) {
  const std::string directory = "a b+%41?#";
  if (store.claims(MORTISE_FS_REAL_DIRECTORIES)) {
    const absl::Status made =
        store.fs().MakeDirectory({}, store.Path(directory));
    if (absl::IsInvalidArgument(made)) return store.ExpectTree({}, "refusal");
    Must(made, Cat("make_directory ", Quote(directory)));
  }
  const std::string name = directory + "/file";
  const absl::Status written = store.TryWrite(name, "content").status();
  if (absl::IsInvalidArgument(written)) return;
  Must(written, Cat("writing ", Quote(name)));
  store.ExpectTree({{name, "content"}}, "writing");
}

void ListMany(Store& store, int count) {
  const Tree tree = CreateMany(store, count);
  ExpectListing(Must(store.TryList(""), "listing"), tree, "", 0);
  if (store.claims(MORTISE_FS_LIST_PREFIX)) {
    ExpectPrefixListing(store, tree, "entry-1");
  }
  if (!store.claims(MORTISE_FS_LIST_RECURSIVE)) return;
  ExpectListing(
      Must(store.TryList("", MORTISE_LIST_RECURSIVE), "listing recursively"),
      tree, "", MORTISE_LIST_RECURSIVE);
}

void RemoveWhileListing(Store& store) {
  Tree unseen = WithAncestors(CreateMany(store, kManyEntries / 2));
  std::erase_if(unseen, [](const auto& entry) {
    return entry.first.find('/') != std::string::npos;
  });
  FileSystem& fs = store.fs();
  const auto cursor = Must(fs.OpenCursor({}, store.Path(""), 0), "open_cursor");
  while (true) {
    const std::vector<Entry> batch = Must(cursor->Next({}), "next_entries");
    if (batch.empty()) break;
    for (const Entry& entry : batch) {
      Expect(unseen.erase(entry.name) == 1, "listing", "each entry once",
             Cat(Quote(entry.name), " again"));
      const std::string path = store.Path(entry.name);
      if (entry.info.kind == Kind::kFile) {
        Must(fs.RemoveFile({}, path), "remove_file", Rule::kRemove);
      } else {
        fs.RemoveDirectory({}, path).IgnoreError();  // Some are not empty.
      }
    }
  }
  ExpectNumber(std::ssize(unseen), 0, "entries that were never listed");
}

void ListByPrefix(Store& store) {
  // '-' and '0' sort on either side of '/'.
  Tree tree = {{"a", "1"},       {"ab", "22"},     {"abc/d/e", "333"},
               {"abc-", "4"},    {"abc0", "5"},    {"b/ab", "6"},
               {"b/a +%41", ""}, {"b/a +A", "77"}, {".a", "8"}};
  if (store.claims(MORTISE_FS_DIRECTORIES)) tree["abd"] = kDirectory;
  store.Create(tree);
  for (const char* path :
       {"a", "ab", "abc", "abc/d", "abd", "b", "b/", "b/a +%4", ".", "A", "c",
        "abcd", "abd/a", "missing/a", "ab/a"}) {
    ExpectPrefixListing(store, tree, path);
  }
}

void ListingIsFresh(Store& store) {
  Tree tree;
  for (const Step& step : std::vector<Step>{{Find("write"), "a", "", "1"},
                                            {Find("write"), "b", "", "2"},
                                            {Find("write"), "a", "", "longer"},
                                            {Find("remove"), "b"}}) {
    if (store.claims(step.verb->needs)) CheckStep(store, step, tree);
  }
}

}  // namespace

// Where they are to be had, most entries are directories, which need no flush.
Tree CreateMany(Store& store, int count) {
  const bool real = store.claims(MORTISE_FS_REAL_DIRECTORIES);
  std::vector<Tree> shares(4);
  for (int i = 0; i < count; ++i) {
    Tree& share = shares[i % shares.size()];
    const std::string name = Cat("entry-", i);
    if (i % 50 == 0) {
      share[name + "/inner"] = "x";
    } else if (real && i % 25 != 0) {
      share[name] = kDirectory;
    } else {
      share[name] = std::string(i % 7, 'x');
    }
  }
  store.Write("first", "");
  Concurrently(4, [&](int thread) { store.Create(shares[thread]); });
  Tree tree = {{"first", ""}};
  for (Tree& share : shares) tree.merge(share);
  return tree;
}

void AddNameCases(StoreSuite& suite) {
  constexpr uint64_t kListing = MORTISE_FS_WRITE | MORTISE_FS_LIST;
  suite.Add("list/many-pages", Rule::kListing, kListing,
            Cat("A listing of ", kManyEntries, " entries has each once."),
            [](Store& store) { ListMany(store, kManyEntries); });
  suite.Add("list/very-many-pages", Rule::kListing, kListing | kNeedsLarge,
            Cat("A listing of ", kVeryManyEntries, " entries has each once."),
            [](Store& store) { ListMany(store, kVeryManyEntries); });
  suite.Add("list/while-removing", Rule::kListing, kListing | MORTISE_FS_REMOVE,
            "Removing the entries that have been listed hides no other.",
            RemoveWhileListing);
  suite.Add("list/fresh", Rule::kListing, kListing,
            "A new listing shows each change at once.", ListingIsFresh);
  suite.Add("list/prefix", Rule::kListing, kListing | MORTISE_FS_LIST_PREFIX,
            "A listing by prefix has the entries that begin so, under their "
            "whole names; it is empty if there are none, or no such directory.",
            ListByPrefix);
  for (const Family& family : Families()) {
    suite.Add(
        Cat("names/", family.label), Rule::kLiteralNames, MORTISE_FS_WRITE,
        Cat("Names with ", family.phrase,
            " are refused, or are kept apart and exact by every "
            "operation."),
        [names = family.names](Store& store) { RoundTripNames(store, names); });
  }
  suite.Add("names/directory", Rule::kLiteralNames, MORTISE_FS_WRITE,
            "A directory's name is as literal as a file's.", AwkwardDirectory);
}

}  // namespace mortise::conformance
