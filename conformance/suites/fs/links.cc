// [links], and what the other operations do when they meet a symlink. Every
// target that is followed lies inside the case's folder.

#include "suites/fs/attributes.h"
#include "suites/fs/suite.h"

namespace mortise::conformance {
namespace {

constexpr uint64_t kNoFollow = MORTISE_STAT_NO_FOLLOW;

bool FollowsLinks(const Store& store) {
  return store.claims(MORTISE_FS_REAL_DIRECTORIES);
}

void ExpectKind(const FileInfo& info, Kind kind, std::string_view of) {
  ExpectNumber(static_cast<int>(info.kind), static_cast<int>(kind),
               Cat("the kind of ", of));
}

void ExpectLink(Store& store, const std::string& name,
                const std::string& target) {
  const std::string link = Cat("the link ", Quote(name));
  const FileAttributes expected{.link_target = target};
  const FileInfo info =
      Must(store.fs().Stat({}, store.Path(name),
                           kNoFollow | MORTISE_FILE_LINK_TARGET),
           Cat("stat of ", link, " itself"));
  ExpectKind(info, FollowsLinks(store) ? Kind::kSymlink : Kind::kFile, link);
  ExpectAttributes(AttributesOf(info), expected, Cat("of ", link));
  if (FollowsLinks(store)) return;
  ExpectAttributes(store.Attributes(name), expected,
                   Cat("of ", link, ", without NO_FOLLOW"));
  const auto reader = store.OpenReader(name, kWithAttributes);
  ExpectAttributes(AttributesOf(reader->info()), expected,
                   Cat("of ", link, ", from open_reader"));
  ExpectBytes(Must(ReadAll(*reader), "read_at"), target,
              Cat("the content of ", link));
}

void ExpectNoLink(Store& store, const std::string& name, uint64_t flags) {
  ExpectSameAttributes(
      store.Attributes(name, flags).Only(MORTISE_FILE_LINK_TARGET), {},
      Cat("of ", Quote(name)));
}

// Makes a file, a directory, and a link to each and to nothing.
Tree FurnishWithLinks(Store& store) {
  Tree tree = {{"file", "the file"}, {"dir/inner", "inner"}};
  store.Create(tree);
  for (const auto& [name, target] :
       Tree{{"to-file", "file"}, {"to-dir", "dir"}, {"dangling", "absent"}}) {
    store.MakeLink(name, target.value_or(""));
    tree[name] = target;
  }
  return tree;
}

void LinksReadBack(Store& store) {
  const Tree tree = FurnishWithLinks(store);
  ExpectLink(store, "to-file", "file");
  ExpectLink(store, "to-dir", "dir");
  ExpectLink(store, "dangling", "absent");
  ExpectNoLink(store, "file", kNoFollow);
  store.ExpectTree(tree, "making links");
}

void OddTargetsReadBack(Store& store) {
  int count = 0;
  // A store that tidies or decodes a target changes where it leads.
  for (const std::string& target : std::vector<std::string>{
           store.Path("absent"), "a/../b//./c/", " a%20b+?#\n",
           "caf\xc3\xa9\xff",
           Cat(std::string(250, 'a'), "/", std::string(250, 'b'))}) {
    const std::string name = Cat("link-", ++count);
    if (Accepted(store.fs().MakeLink({}, store.Path(name), target, {}, 0),
                 Cat("make_link to ", DescribeBytes(target)))) {
      ExpectLink(store, name, target);
    }
  }
}

void InvalidLinksAreRefused(Store& store) {
  const std::string path = store.Path("link");
  ExpectRefusal(store.fs().MakeLink({}, path, "", {}, 0), kInvalid,
                "make_link with an empty target");
  ExpectAnyRefusal(store.fs().MakeLink({}, path, "file", {.mode = 0600}, 0),
                   {kInvalid, kUnimplemented}, "make_link with a mode");
  store.ExpectTree({}, "the refusals", {"link"}, Rule::kNoSideEffects);
}

// Gives a link one attribute as it is made, and another value afterwards.
void LinkHasOwnAttribute(Store& store, uint64_t bit) {
  store.Write("file", "the file");
  const FileAttributes of_file = store.Attributes("file");
  const FileAttributes first = EveryAttribute(0).Only(bit);
  const absl::Status made =
      store.fs().MakeLink({}, store.Path("link"), "file", first, 0);
  if (first.owner) SkipIfOwnerIsRefused(made);
  Must(made, "make_link");
  ExpectAttributes(store.Attributes("link", kNoFollow), first, "of a new link");

  const FileAttributes second = EveryAttribute(1).Only(bit);
  store.SetAttributes("link", second, kNoFollow);
  ExpectAttributes(store.Attributes("link", kNoFollow), second,
                   "of a link, after they were set with NO_FOLLOW");
  ExpectLink(store, "link", "file");
  ExpectSameAttributes(store.Attributes("file"), of_file,
                       "of the link's target");
}

void LinkReplacesLink(Store& store) {
  Tree tree = FurnishWithLinks(store);
  for (const char* name : {"to-file", "to-dir", "dangling"}) {
    store.MakeLink(name, "elsewhere");
    tree[name] = "elsewhere";
  }
  store.ExpectTree(tree, "make_link over each link");
}

void LinkTakesUpItsName(Store& store) {
  const Tree tree = FurnishWithLinks(store);
  for (const char* name : {"to-file", "dangling"}) {
    ExpectRefusal(store.fs().MakeLink({}, store.Path(name), "other", {},
                                      MORTISE_NO_REPLACE),
                  kExists, Cat("make_link with NO_REPLACE over ", Quote(name)),
                  Rule::kNoReplace);
    ExpectRefusal(
        store.TryWrite(name, "new", {MORTISE_WRITE_CREATE_ONLY}).status(),
        kExists, Cat("a create-only write to ", Quote(name)),
        Rule::kCreateOnly);
  }
  store.ExpectTree(tree, "the refusals", {}, Rule::kNoSideEffects);
}

void WritingToLink(Store& store) {
  Tree tree = FurnishWithLinks(store);
  store.Write("to-file", "new");
  tree[FollowsLinks(store) ? "file" : "to-file"] = "new";
  store.ExpectTree(tree, "writing to the name of a link");
  ExpectNoLink(store, "to-file", 0);
}

void RemovingLinks(Store& store) {
  Tree tree = FurnishWithLinks(store);
  if (store.claims(MORTISE_FS_DIRECTORIES)) {
    ExpectRefusal(store.fs().RemoveDirectory({}, store.Path("to-dir")),
                  kNotDirectory, "remove_directory of a link",
                  Rule::kPathCodes);
  }
  const std::vector<std::string> links = {"to-file", "to-dir", "dangling"};
  for (const std::string& name : links) {
    Must(store.fs().RemoveFile({}, store.Path(name)),
         Cat("remove_file ", Quote(name)));
    tree.erase(name);
  }
  store.ExpectTree(tree, "removing each link", links);
}

void RenamingLinks(Store& store) {
  Tree tree = FurnishWithLinks(store);
  store.Write("new", "new");
  tree["new"] = "new";
  for (const auto& [from, to] :
       {std::pair("dangling", "moved"), std::pair("to-file", "moved-too"),
        std::pair("new", "to-dir")}) {
    Must(store.fs().Rename({}, store.Path(from), store.Path(to), 0),
         Cat("rename ", Quote(from), " to ", Quote(to)));
    tree[to] = tree[from];
    tree.erase(from);
  }
  store.ExpectTree(tree, "the renames");
  ExpectLink(store, "moved-too", "file");
  ExpectNoLink(store, "to-dir", kNoFollow);
}

void LinksAreFollowed(Store& store) {
  FurnishWithLinks(store);
  store.MakeLink("dir/up", "../to-file");
  const FileInfo file = store.Stat("file");
  for (const char* name : {"to-file", "to-dir/up"}) {
    const FileInfo info = store.Stat(name);
    ExpectKind(info, Kind::kFile, Cat("what ", Quote(name), " leads to"));
    ExpectNumber(info.size, file.size, Cat("the size from stat ", Quote(name)));
    Expect(info.volume_id == file.volume_id && info.file_id == file.file_id,
           Cat("volume_id and file_id of ", Quote(name)), "those of its target",
           "others");
    ExpectBytes(store.Read(name), "the file", Cat("reading ", Quote(name)));
    ExpectNoLink(store, name, 0);
  }
  const FileInfo directory = store.Stat("to-dir");
  ExpectKind(directory, Kind::kDirectory, "what 'to-dir' leads to");
  Expect(directory.volume_id != file.volume_id ||
             directory.file_id != file.file_id,
         "volume_id and file_id of a file and a directory", "they differ",
         "they are the same");
  // The flag is about the last name of a path only.
  ExpectLink(store, "to-dir/up", "../to-file");
  ExpectRefusal(store.fs().Stat({}, store.Path("dangling"), 0).status(),
                kNotFound, "stat through a link to nothing");
  if (!store.claims(MORTISE_FS_SET_ATTRIBUTES)) return;
  store.SetAttributes("to-file", SampleAttributes(store, 0));
  ExpectAttributes(store.Attributes("file"), SampleAttributes(store, 0),
                   "of a file, after they were set through a link");
}

void ListingShowsLinks(Store& store) {
  const Tree tree = FurnishWithLinks(store);
  for (const uint64_t flags :
       {0, int{MORTISE_LIST_NAMES_ONLY}, int{MORTISE_LIST_RECURSIVE}}) {
    if (flags == MORTISE_LIST_RECURSIVE &&
        !store.claims(MORTISE_FS_LIST_RECURSIVE))
      continue;
    const std::vector<Entry> entries =
        Must(store.TryList("", flags), "listing");
    ExpectListing(entries, tree, "", flags);
    for (const Entry& entry : entries) {
      if (entry.name.starts_with("to-") || entry.name == "dangling") {
        ExpectKind(entry.info, Kind::kSymlink,
                   Cat(Quote(entry.name), " in a listing"));
      }
    }
  }
  ExpectListing(Must(store.TryList("to-dir"), "listing through a link"), tree,
                "dir", 0);
}

void LoopIsRefused(Store& store) {
  constexpr Refusal kLoop{MORTISE_FAILED_PRECONDITION,
                          MORTISE_REASON_LINK_LOOP};
  store.MakeLink("one", "two");
  store.MakeLink("two", "one");
  store.trial().BlameCrashOn(Rule::kLinks, "following a loop of links");
  ExpectRefusal(store.fs().Stat({}, store.Path("one"), 0).status(), kLoop,
                "stat");
  ExpectRefusal(store.TryRead("one/below").status(), kLoop, "reading");
  ExpectRefusal(store.TryWrite("one/below", "new").status(), kLoop, "writing");
  if (store.claims(MORTISE_FS_LIST)) {
    ExpectRefusal(store.TryList("one").status(), kLoop, "listing");
  }
  store.ExpectTree({{"one", "two"}, {"two", "one"}}, "the refusals");
}

}  // namespace

void AddLinkCases(StoreSuite& suite) {
  const auto add = [&](const char* name, Rule rule, uint64_t needs,
                       const char* sentence, std::function<void(Store&)> run) {
    suite.Add(Cat("links/", name), rule,
              needs | MORTISE_FS_WRITE | MORTISE_FS_LINKS, sentence,
              std::move(run));
  };
  add("read-back", Rule::kLinks, 0,
      "A link to a file, to a directory or to nothing gives its target back.",
      LinksReadBack);
  add("odd-targets", Rule::kLinks, 0,
      "An awkward target reads back byte for byte, or is refused.",
      OddTargetsReadBack);
  add("invalid", Rule::kLinks, 0,
      "A link with an empty target, or with a mode, is refused.",
      InvalidLinksAreRefused);
  add("time", Rule::kLinks, MORTISE_FS_KEEPS_TIME,
      "A link has a time of its own, and setting that leaves its target alone.",
      [](Store& store) { LinkHasOwnAttribute(store, MORTISE_FILE_TIME); });
  add("owner", Rule::kLinks, MORTISE_FS_KEEPS_OWNER,
      "A link has an owner of its own, and setting that leaves its target "
      "alone.",
      [](Store& store) { LinkHasOwnAttribute(store, MORTISE_FILE_OWNER); });
  add("replace", Rule::kLinks, 0,
      "A new link replaces a link, and not what that leads to.",
      LinkReplacesLink);
  add("no-replace", Rule::kNoReplace, MORTISE_FS_CREATE_ONLY,
      "A link takes up its name, even if it leads to nothing.",
      LinkTakesUpItsName);
  add("write", Rule::kLinks, 0,
      "A write follows a link where there are real directories, and otherwise "
      "replaces it.",
      WritingToLink);
  add("remove", Rule::kRemove, MORTISE_FS_REMOVE,
      "Removing a link leaves what it leads to.", RemovingLinks);
  add("rename", Rule::kRename, MORTISE_FS_RENAME,
      "A rename moves or replaces a link itself.", RenamingLinks);
  add("follow", Rule::kLinks, MORTISE_FS_REAL_DIRECTORIES,
      "stat, reading and set_attributes follow links, each from its own "
      "directory.",
      LinksAreFollowed);
  add("list", Rule::kListing, MORTISE_FS_REAL_DIRECTORIES | MORTISE_FS_LIST,
      "A listing shows a link as a link, and does not go below it.",
      ListingShowsLinks);
  add("loop", Rule::kLinks, MORTISE_FS_REAL_DIRECTORIES,
      "Following a loop of links gives the reason LINK_LOOP.", LoopIsRefused);
}

}  // namespace mortise::conformance
