#include "suites/fs/store.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "mortise/host/uri.h"

namespace mortise::conformance {
namespace {

std::string DescribeIn(const Tree& tree, const std::string& name) {
  const auto found = tree.find(name);
  if (found == tree.end()) return "nothing";
  if (!found->second) return "a directory";
  return Cat("a file holding ", DescribeBytes(*found->second));
}

// A symlink is followed, unless the store holds its target as a file's content.
Tree ReadLocalCopy(
    const std::string& directory,
    absl::FunctionRef<bool(const std::string& name)> is_file_with_target) {
  namespace local = std::filesystem;
  Tree tree;
  for (const local::directory_entry& entry :
       local::recursive_directory_iterator(directory)) {
    const std::string name = entry.path().lexically_relative(directory);
    auto& content = tree[name];
    if (entry.is_symlink() && is_file_with_target(name)) {
      content = local::read_symlink(entry.path());
      continue;
    }
    if (entry.is_directory()) continue;
    content.emplace(entry.file_size(), '\0');
    const Handle<FILE> file(std::fopen(entry.path().c_str(), "rbe"),
                            {[](FILE* open) { std::fclose(open); }});
    if (!file || std::fread(content->data(), 1, content->size(), file.get()) !=
                     content->size()) {
      throw std::system_error(errno, std::generic_category(), entry.path());
    }
  }
  return tree;
}

bool SizeAgrees(int64_t reported, size_t size) {
  return reported == MORTISE_UNKNOWN_SIZE ||
         reported == static_cast<int64_t>(size);
}

void ExpectEntryAgrees(const std::string& name, const FileInfo& listed,
                       const FileInfo& stat) {
  if (listed.kind == Kind::kSymlink) return;
  ExpectNumber(static_cast<int>(listed.kind), static_cast<int>(stat.kind),
               Cat("the kind of ", Quote(name), " in a listing"),
               Rule::kListing);
  if (stat.kind == Kind::kFile && listed.size >= 0 && stat.size >= 0) {
    ExpectNumber(listed.size, stat.size,
                 Cat("the size of ", Quote(name), " in a listing"),
                 Rule::kListing);
  }
}

}  // namespace

Tree WithAncestors(Tree tree) {
  for (const auto& entry : tree) {
    const std::string& name = entry.first;
    for (size_t at = name.find('/'); at != name.npos;
         at = name.find('/', at + 1)) {
      tree.emplace(name.substr(0, at), kDirectory);
    }
  }
  return tree;
}

absl::StatusOr<std::string> ReadAll(Reader& reader, const Context& context) {
  // More than the stated size, which may be wrong.
  const auto block = static_cast<size_t>(
      std::clamp<int64_t>(reader.info().size, 1 << 10, 16 << 20) + 1);
  std::string content;
  for (size_t count = block; count == block;) {
    const size_t offset = content.size();
    content.resize(offset + block);
    MORTISE_ASSIGN_OR_RETURN(
        count, reader.ReadAt(context, offset, {&content[offset], block}));
    content.resize(offset + count);
  }
  return content;
}

std::string ReadRange(Reader& reader, uint64_t offset, size_t size) {
  std::string bytes(size, '\0');
  bytes.resize(Must(reader.ReadAt({}, offset, bytes),
                    Cat("read_at of ", size, " bytes at ", offset)));
  return bytes;
}

FileAttributes AttributesOf(const FileInfo& info) {
  return info.attributes ? *info.attributes : FileAttributes();
}

void SkipIfUnreachable(const absl::Status& copied) {
  if (kCrossDevice.Matches(copied))
    Skip("the store cannot reach the file of a ticket");
}

Store::Store(Trial& trial)
    : Store(trial, trial.subject().address, trial.folder()) {}

Store::Store(Trial& trial, std::string address, std::string folder_uri)
    : trial_(trial),
      address_(std::move(address)),
      folder_uri_(std::move(folder_uri)) {}

Store Store::InSpareBucket(Trial& trial) {
  return {trial, trial.subject().spare_bucket, trial.SpareFolder()};
}

bool Store::claims(uint64_t bits) const {
  return (capabilities() & bits) == bits;
}

FileSystem& Store::fs() {
  if (!fs_) fs_ = NewInstance();
  return *fs_;
}

std::unique_ptr<FileSystem> Store::NewInstance() const {
  return Must(trial_.host().CreateFileSystem({}, address_), "create");
}

std::string Store::Path(std::string_view name) {
  if (folder_.empty()) {
    const bool writable = trial_.subject().writable();
    folder_ = ParseUri(writable ? folder_uri_ : address_).path;
    if (writable) MakeFolder();
  }
  if (name.empty()) return folder_;
  return Cat(folder_, folder_.ends_with('/') ? "" : "/", name);
}

void Store::MakeFolder() {
  if (!claims(MORTISE_FS_DIRECTORIES)) return;
  const absl::Status made = fs().MakeDirectory({}, folder_);
  // A child process of the case may have come first.
  if (absl::IsAlreadyExists(made)) return;
  Must(made, Cat("make_directory ", Quote(folder_)), Rule::kDirectories);
}

void Store::StartAfresh() {
  Path("");
  folder_ = Cat(ParseUri(folder_uri_).path, "/", ++fresh_starts_);
  MakeFolder();
}

Tree Store::Sample() {
  if (!trial_.options().expect.empty()) {
    folder_ = ParseUri(address_).path;
    fs();
    // Archives and object stores show a symlink in this way.
    const auto is_file_with_target = [&](const std::string& name) {
      if (!claims(MORTISE_FS_ATTRIBUTES)) return false;
      const auto info = fs().Stat({}, Path(name), MORTISE_FILE_LINK_TARGET);
      return info.ok() && AttributesOf(*info).link_target.has_value();
    };
    try {
      return ReadLocalCopy(trial_.options().expect, is_file_with_target);
    } catch (const std::system_error& error) {
      Fail("reading the folder of --expect", "OK", error.what());
    }
  }
  const Tree tree = {{"big", Pattern(200'003)},
                     {"empty", ""},
                     {"dir/small", "small"},
                     {"dir/sub/deep", Pattern(4097, 1)}};
  Create(tree);
  return WithAncestors(tree);
}

FileInfo Store::Stat(std::string_view name) {
  return Must(fs().Stat({}, Path(name), 0), Cat("stat ", Quote(name)));
}

FileAttributes Store::Attributes(std::string_view name, uint64_t flags) {
  return AttributesOf(
      Must(fs().Stat({}, Path(name), flags | MORTISE_FILE_ALL_ATTRIBUTES),
           Cat("stat ", Quote(name), " for its attributes")));
}

std::unique_ptr<Reader> Store::OpenReader(std::string_view name,
                                          const ReadHints& hints) {
  return Must(fs().OpenReader({}, Path(name), hints),
              Cat("open_reader ", Quote(name)));
}

std::string Store::Read(std::string_view name) {
  return Must(TryRead(name), Cat("reading ", Quote(name)));
}

absl::StatusOr<std::string> Store::TryRead(std::string_view name,
                                           const Context& context) {
  MORTISE_ASSIGN_OR_RETURN(const auto reader,
                           fs().OpenReader(context, Path(name), {}));
  return ReadAll(*reader, context);
}

absl::StatusOr<std::vector<Entry>> Store::TryList(std::string_view name,
                                                  uint64_t flags,
                                                  const Context& context) {
  MORTISE_ASSIGN_OR_RETURN(const auto cursor,
                           fs().OpenCursor(context, Path(name), flags));
  std::vector<Entry> entries;
  std::set<std::string> seen;
  while (true) {
    MORTISE_ASSIGN_OR_RETURN(std::vector<Entry> batch, cursor->Next(context));
    if (batch.empty()) return entries;
    for (Entry& entry : batch) {
      // With --expect, other cases are at work in the root.
      if (entry.name.starts_with(kFolderPrefix)) continue;
      if (!seen.insert(entry.name).second) {
        Fail(Cat("listing ", Quote(name)), "each entry once",
             Cat(Quote(entry.name), " twice"), Rule::kListing);
      }
      entries.push_back(std::move(entry));
    }
  }
}

absl::StatusOr<std::unique_ptr<Writer>> Store::TryBegin(
    std::string_view name, std::string_view content,
    const WriteOptions& options, const Context& context) {
  MORTISE_ASSIGN_OR_RETURN(auto writer,
                           fs().OpenWriter(context, Path(name), options));
  if (!content.empty())
    MORTISE_RETURN_IF_ERROR(writer->Write(context, content));
  return writer;
}

std::unique_ptr<Writer> Store::Begin(std::string_view name,
                                     std::string_view content,
                                     const WriteOptions& options) {
  return Must(TryBegin(name, content, options),
              Cat("starting to write ", Quote(name)));
}

absl::StatusOr<std::string> Store::TryWrite(std::string_view name,
                                            std::string_view content,
                                            const WriteOptions& options,
                                            const Context& context) {
  MORTISE_ASSIGN_OR_RETURN(const auto writer,
                           TryBegin(name, content, options, context));
  return writer->Commit(context);
}

std::string Store::Write(std::string_view name, std::string_view content,
                         const WriteOptions& options) {
  return Must(TryWrite(name, content, options), Cat("writing ", Quote(name)),
              options.mode == MORTISE_WRITE_REPLACE
                  ? std::optional(Rule::kCommit)
                  : std::nullopt);
}

void Store::Create(const Tree& tree) {
  const bool real = claims(MORTISE_FS_REAL_DIRECTORIES);
  for (const auto& [name, content] : real ? WithAncestors(tree) : tree) {
    if (content) {
      Write(name, *content);
    } else {
      Must(fs().MakeDirectory({}, Path(name)),
           Cat("make_directory ", Quote(name)), Rule::kDirectories);
    }
  }
}

void Store::SetAttributes(std::string_view name,
                          const FileAttributes& attributes, uint64_t flags) {
  Must(fs().SetAttributes({}, Path(name), attributes, flags),
       Cat("set_attributes ", Quote(name)), Rule::kSetAttributes);
}

void Store::MakeLink(std::string_view name, std::string_view target,
                     const FileAttributes& attributes) {
  Must(fs().MakeLink({}, Path(name), target, attributes, 0),
       Cat("make_link ", Quote(name)), Rule::kLinks);
}

absl::Status Store::TryCopyByTicket(Store& source, std::string_view from,
                                    std::string_view to, uint64_t flags,
                                    const Context& context) {
  MORTISE_ASSIGN_OR_RETURN(const std::string ticket,
                           source.fs().IssueTicket({}, source.Path(from)));
  return fs().CopyByTicket(context, Path(to), ticket, flags);
}

void Store::Walk(const std::string& directory,
                 std::map<std::string, FileInfo>& listed) {
  absl::StatusOr<std::vector<Entry>> entries = TryList(directory);
  // A folder that could not be made exists only while it holds something.
  if (directory.empty() && !claims(MORTISE_FS_DIRECTORIES) &&
      absl::IsNotFound(entries.status())) {
    return;
  }
  for (const Entry& entry :
       Must(std::move(entries), Cat("listing ", Quote(directory)),
            Rule::kListing)) {
    const std::string name =
        directory.empty() ? entry.name : Cat(directory, "/", entry.name);
    listed[name] = entry.info;
    if (entry.info.kind == Kind::kDirectory && !name.empty()) {
      Walk(name, listed);
    }
  }
}

std::optional<std::string> Store::FollowedLink(const std::string& name) {
  // The local copy of --expect is read through its links, and so is the store.
  if (!claims(MORTISE_FS_LINKS | MORTISE_FS_REAL_DIRECTORIES) ||
      folder_ == ParseUri(address_).path) {
    return std::nullopt;
  }
  const absl::StatusOr<FileInfo> info =
      fs().Stat({}, Path(name),
                uint64_t{MORTISE_STAT_NO_FOLLOW} | MORTISE_FILE_LINK_TARGET);
  if (!info.ok() || info->kind != Kind::kSymlink) return std::nullopt;
  return AttributesOf(*info).link_target.value_or("");
}

Tree Store::Observe(std::vector<std::string> names) {
  std::map<std::string, FileInfo> listed;
  if (claims(MORTISE_FS_LIST)) Walk("", listed);
  for (const auto& entry : listed) names.push_back(entry.first);

  Tree tree;
  for (const std::string& name : std::set(names.begin(), names.end())) {
    if (!listed.contains(name) || listed[name].kind == Kind::kSymlink) {
      if (const std::optional<std::string> target = FollowedLink(name)) {
        Expect(listed.contains(name) || !claims(MORTISE_FS_LIST),
               Cat("the symlink ", Quote(name)), "it is listed", "it is not",
               Rule::kListing);
        tree[name] = target;
        continue;
      }
    }
    const std::string step = Cat("stat ", Quote(name));
    const absl::StatusOr<FileInfo> info = fs().Stat({}, Path(name), 0);
    const bool absent =
        absl::IsNotFound(info.status()) ||
        ReasonOf(info.status()) == MORTISE_REASON_NOT_A_DIRECTORY;
    if (!absent) Must(info.status(), step, Rule::kStat);
    if (claims(MORTISE_FS_LIST) && absent == listed.contains(name)) {
      Fail(Cat("listing, and ", step), "they agree",
           absent ? "it is listed, but stat does not find it"
                  : "stat finds it, but it is not listed",
           Rule::kListing);
    }
    if (absent) continue;
    std::optional<std::string>& content = tree[name];
    if (info->kind != Kind::kDirectory) {
      content =
          Must(TryRead(name), Cat("reading ", Quote(name)), Rule::kReadBytes);
      Expect(SizeAgrees(info->size, content->size()), step,
             Cat("size ", content->size(), ", as reading gives"),
             Cat("size ", info->size), Rule::kStat);
    }
    if (listed.contains(name)) ExpectEntryAgrees(name, listed[name], *info);
  }
  return tree;
}

void Store::ExpectTree(const Tree& expected, std::string_view step,
                       const std::vector<std::string>& touched,
                       std::optional<Rule> rule) {
  const Tree whole = WithAncestors(expected);
  std::vector<std::string> names = touched;
  for (const auto& entry : whole) names.push_back(entry.first);
  const Tree actual = Observe(names);
  if (actual == whole) return;

  const auto ends =
      std::mismatch(whole.begin(), whole.end(), actual.begin(), actual.end());
  const bool lacking =
      ends.second == actual.end() ||
      (ends.first != whole.end() && ends.first->first < ends.second->first);
  const std::string& name = (lacking ? ends.first : ends.second)->first;
  const auto related = [&](const std::string& other) {
    return (name + "/").starts_with(other + "/") ||
           other.starts_with(name + "/");
  };
  if (!touched.empty() &&
      std::none_of(touched.begin(), touched.end(), related)) {
    rule = Rule::kNoSideEffects;
  }
  const std::string wanted = DescribeIn(whole, name);
  const std::string found = DescribeIn(actual, name);
  Fail(Cat(Quote(name), " after ", step), wanted,
       found == wanted ? Cat(found, ", but other ones") : found, rule);
}

void ExpectListing(const std::vector<Entry>& entries, const Tree& tree,
                   std::string_view directory, uint64_t flags) {
  const std::string step = Cat("listing ", Quote(directory));
  const std::string prefix = directory.empty() ? "" : Cat(directory, "/");
  const bool recursive = (flags & MORTISE_LIST_RECURSIVE) != 0;
  Tree below;
  for (const auto& [name, content] : WithAncestors(tree)) {
    if (name.starts_with(prefix) &&
        (recursive || name.find('/', prefix.size()) == name.npos)) {
      below[name.substr(prefix.size())] = content;
    }
  }
  Tree seen;
  for (const Entry& entry : entries) {
    const auto found = below.find(entry.name);
    const bool is_directory = entry.info.kind == Kind::kDirectory;
    seen[entry.name];
    if (found != below.end() &&
        (entry.info.kind == Kind::kSymlink ||
         (is_directory
              ? !found->second
              : found->second &&
                    ((flags & MORTISE_LIST_NAMES_ONLY) ||
                     SizeAgrees(entry.info.size, found->second->size()))))) {
      continue;
    }
    Fail(Cat(Quote(entry.name), " in ", step), DescribeIn(below, entry.name),
         is_directory ? "a directory" : Cat("a file of size ", entry.info.size),
         Rule::kListing);
  }
  seen = WithAncestors(std::move(seen));
  for (const auto& entry : below) {
    if (!seen.contains(entry.first)) {
      Fail(Cat(Quote(entry.first), " in ", step),
           DescribeIn(below, entry.first),
           Cat("not among the ", entries.size(), " entries"), Rule::kListing);
    }
  }
}

void ExpectPrefixListing(Store& store, const Tree& tree,
                         std::string_view path) {
  const size_t name_at = path.rfind('/') + 1;
  Tree matching;
  for (const auto& [name, content] : tree) {
    if (name.starts_with(path)) matching[name.substr(name_at)] = content;
  }
  const std::string step = Cat("listing by the prefix ", Quote(path));
  const auto entries = Must(store.TryList(path, MORTISE_LIST_PREFIX), step);
  try {
    ExpectListing(entries, matching, "", 0);
  } catch (Breach& breach) {
    breach.step =
        Cat(breach.step.substr(0, breach.step.rfind("listing")), step);
    throw;
  }
}

}  // namespace mortise::conformance
