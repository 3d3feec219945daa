#include "suites/fs/model.h"

#include <algorithm>

namespace mortise::conformance {
namespace {

constexpr Verb kVerbs[] = {
    {"stat", Action::kStat, 0, Rule::kStat},
    {"read", Action::kRead, 0, Rule::kReadBytes},
    {"list", Action::kList, MORTISE_FS_LIST, Rule::kListing},
    {"list-recursive", Action::kList, MORTISE_FS_LIST_RECURSIVE, Rule::kListing,
     MORTISE_LIST_RECURSIVE},
    {"write", Action::kWrite, MORTISE_FS_WRITE, Rule::kCommit},
    {"create-only", Action::kWrite, MORTISE_FS_CREATE_ONLY, Rule::kCreateOnly,
     MORTISE_WRITE_CREATE_ONLY},
    {"append", Action::kWrite, MORTISE_FS_APPEND, Rule::kAppend,
     MORTISE_WRITE_APPEND},
    {"if-version", Action::kWrite, MORTISE_FS_IF_VERSION, Rule::kIfVersion,
     MORTISE_WRITE_IF_VERSION},
    {"make-directory", Action::kMakeDirectory, MORTISE_FS_DIRECTORIES,
     Rule::kDirectories},
    {"remove-directory", Action::kRemoveDirectory, MORTISE_FS_DIRECTORIES,
     Rule::kDirectories},
    {"remove", Action::kRemove, MORTISE_FS_REMOVE, Rule::kRemove},
    {"remove-many", Action::kRemoveMany, MORTISE_FS_REMOVE_MANY,
     Rule::kRemoveMany},
    {"rename", Action::kRename, MORTISE_FS_RENAME, Rule::kRename},
    {"rename-no-replace", Action::kRename, MORTISE_FS_RENAME_NO_REPLACE,
     Rule::kRename, MORTISE_NO_REPLACE},
    {"copy", Action::kCopy, MORTISE_FS_COPY, Rule::kCopy},
    {"copy-no-replace", Action::kCopy, MORTISE_FS_COPY | MORTISE_FS_CREATE_ONLY,
     Rule::kCopy, MORTISE_NO_REPLACE},
    {"stat-attributes", Action::kStat, MORTISE_FS_ATTRIBUTES,
     Rule::kAttributesRead, MORTISE_FILE_ALL_ATTRIBUTES},
    {"set-attributes", Action::kSetAttributes, MORTISE_FS_SET_ATTRIBUTES,
     Rule::kSetAttributes},
    {"make-directory-with", Action::kMakeDirectoryWith,
     MORTISE_FS_DIRECTORY_ATTRIBUTES, Rule::kDirectories},
    {"make-link", Action::kMakeLink, MORTISE_FS_LINKS, Rule::kLinks},
    {"make-link-no-replace", Action::kMakeLink,
     MORTISE_FS_LINKS | MORTISE_FS_CREATE_ONLY, Rule::kLinks,
     MORTISE_NO_REPLACE},
    {"copy-keep-attributes", Action::kCopy,
     MORTISE_FS_COPY | MORTISE_FS_SET_ATTRIBUTES, Rule::kCopy,
     MORTISE_KEEP_ATTRIBUTES},
    {"copy-by-ticket", Action::kCopyByTicket, MORTISE_FS_COPY_BETWEEN,
     Rule::kCopyBetween},
    {"copy-by-ticket-no-replace", Action::kCopyByTicket,
     MORTISE_FS_COPY_BETWEEN | MORTISE_FS_CREATE_ONLY, Rule::kCopyBetween,
     MORTISE_NO_REPLACE},
};

// What a path leads to.
struct Spot {
  enum State { kFree, kNoParent, kUnderFile, kFile, kEmptyFolder, kFullFolder };
  std::string name;  // Without the trailing slash.
  bool slash;
  State state = kFree;

  bool folder() const { return state >= kEmptyFolder; }
  bool exists() const { return state >= kFile; }
};

// Works out the prediction for one step. Each part of the contract that the
// step offends adds its refusal, and the step succeeds if none does.
class Predictor {
 public:
  Predictor(const Tree& tree, uint64_t capabilities)
      : whole_(WithAncestors(tree)),
        capabilities_(capabilities),
        real_(capabilities & MORTISE_FS_REAL_DIRECTORIES),
        result_{.after = tree} {}

  Prediction Run(const Step& step) && {
    const Spot spot = Find(step.path);
    const int64_t mode = step.verb->mode;
    const bool no_replace = mode & MORTISE_NO_REPLACE;
    switch (step.verb->action) {
      case Action::kStat:
        NeedAnything(spot);
        break;
      case Action::kRead:
        NeedFile(spot);
        break;
      case Action::kList:
        NeedFolder(spot);
        break;
      case Action::kWrite:
        Write(spot, mode, step.content);
        break;
      case Action::kMakeDirectory:
      case Action::kMakeDirectoryWith:
        MakeDirectory(spot);
        break;
      case Action::kMakeLink:
        PutFile(spot, step.content);
        if (no_replace) NeedVacancy(spot, Rule::kNoReplace);
        break;
      case Action::kSetAttributes:
        SetAttributes(spot);
        break;
      case Action::kRemoveDirectory:
        NeedFolder(spot);
        if (spot.state == Spot::kFullFolder) Refuse(kNotEmpty);
        result_.after.erase(spot.name);
        break;
      case Action::kRemove:
        NeedFile(spot);
        result_.after.erase(spot.name);
        break;
      case Action::kRemoveMany:
        RemoveMany(spot);
        break;
      case Action::kRename:
        Rename(spot, Find(step.target), no_replace);
        break;
      case Action::kCopy:
        Copy(spot, Find(step.target), no_replace);
        break;
      case Action::kCopyByTicket:
        Copy(spot, Find(step.target), no_replace);
        Allow(kCrossDevice);
        break;
    }
    result_.clash &= result_.may_succeed;
    return std::move(result_);
  }

 private:
  Spot Find(const std::string& path) const {
    Spot spot{path, path.ends_with('/')};
    if (spot.slash) spot.name.pop_back();
    const std::string& name = spot.name;
    for (size_t at = name.find('/'); at != name.npos;
         at = name.find('/', at + 1)) {
      const auto ancestor = whole_.find(name.substr(0, at));
      if (ancestor == whole_.end()) {
        if (real_) spot.state = Spot::kNoParent;
        return spot;
      }
      if (ancestor->second) {
        spot.state = Spot::kUnderFile;
        return spot;
      }
    }
    const auto found = whole_.find(name);
    if (found == whole_.end()) return spot;
    const auto next = whole_.lower_bound(name + "/");
    const bool full =
        next != whole_.end() && next->first.starts_with(name + "/");
    if (found->second) {
      spot.state = spot.slash ? Spot::kUnderFile : Spot::kFile;
    } else {
      spot.state = full ? Spot::kFullFolder : Spot::kEmptyFolder;
    }
    return spot;
  }

  // The step may give this refusal, though it need not fail.
  void Allow(Refusal refusal) {
    std::vector<Refusal>& refusals = result_.refusals;
    if (std::count(refusals.begin(), refusals.end(), refusal) == 0) {
      refusals.push_back(refusal);
    }
  }

  // The step must fail, with this refusal or with another that is allowed.
  void Refuse(Refusal refusal, Rule rule = Rule::kPathCodes) {
    if (result_.may_succeed) result_.refusal_rule = rule;
    result_.may_succeed = false;
    Allow(refusal);
  }

  // A store without real directories need not notice, and then makes a clash.
  void RefuseIfReal(Refusal refusal) {
    if (real_) return Refuse(refusal);
    Allow(refusal);
    result_.clash = true;
  }

  void NeedAnything(const Spot& spot) {
    if (spot.exists()) return;
    Refuse(spot.state == Spot::kUnderFile ? kNotDirectory : kNotFound);
    if (!real_) Allow(kNotFound);
  }

  void NeedFile(const Spot& spot) {
    NeedAnything(spot);
    if (spot.folder()) Refuse(kIsDirectory);
    // The slash alone shows that no file is meant.
    if (spot.slash) Allow(kIsDirectory);
  }

  void NeedFolder(const Spot& spot) {
    NeedAnything(spot);
    if (spot.state == Spot::kFile) Refuse(kNotDirectory);
  }

  void NeedParent(const Spot& spot) {
    if (spot.state == Spot::kNoParent) Refuse(kNotFound);
    if (spot.state == Spot::kUnderFile) RefuseIfReal(kNotDirectory);
  }

  void PutFile(const Spot& spot, const std::string& content) {
    NeedParent(spot);
    if (spot.folder()) RefuseIfReal(kIsDirectory);
    if (spot.slash) {
      Refuse(kIsDirectory);
      Allow(kNotDirectory);
      if (spot.state == Spot::kFree) Allow(kNotFound);
    }
    result_.after[spot.name] = content;
  }

  void NeedVacancy(const Spot& spot, Rule rule) {
    if (spot.state == Spot::kFile) Refuse(kExists, rule);
    if (spot.folder()) RefuseIfReal(kExists);
    if (spot.slash && whole_.contains(spot.name)) Allow(kExists);
  }

  std::string ContentOf(const Spot& spot) const {
    return spot.state == Spot::kFile ? whole_.at(spot.name).value_or("") : "";
  }

  void Write(const Spot& spot, int64_t mode, const std::string& content) {
    PutFile(spot,
            mode == MORTISE_WRITE_APPEND ? ContentOf(spot) + content : content);
    if (mode == MORTISE_WRITE_CREATE_ONLY) NeedVacancy(spot, Rule::kCreateOnly);
    if (mode == MORTISE_WRITE_IF_VERSION && spot.state != Spot::kFile) {
      Refuse(kChanged, Rule::kIfVersion);
    }
  }

  void MakeDirectory(const Spot& spot) {
    NeedParent(spot);
    if (spot.state == Spot::kFile) RefuseIfReal(kNotDirectory);
    if (spot.folder()) Refuse(kExists, Rule::kDirectories);
    result_.after[spot.name] = kDirectory;
  }

  void SetAttributes(const Spot& spot) {
    NeedAnything(spot);
    const bool of_directories = capabilities_ & MORTISE_FS_DIRECTORY_ATTRIBUTES;
    // The slash alone shows that a directory is meant.
    if (spot.slash && !of_directories) Allow(kUnimplemented);
    if (!spot.folder()) return;
    if (!of_directories) Refuse(kUnimplemented, Rule::kUnclaimedRefused);
    result_.after[spot.name] = kDirectory;
  }

  void RemoveMany(const Spot& spot) {
    if (spot.state == Spot::kFile) {
      result_.after.erase(spot.name);
    } else if (spot.folder() || spot.state == Spot::kUnderFile) {
      // An object store's bulk delete cannot tell these from a missing key.
      const Refusal refusal = spot.folder() ? kIsDirectory : kNotDirectory;
      real_ ? Refuse(refusal) : Allow(refusal);
    }
    if (spot.slash) Allow(kIsDirectory);
  }

  void Rename(const Spot& from, const Spot& to, bool no_replace) {
    NeedAnything(from);
    if (from.folder() && !real_) Allow(kUnimplemented);
    if (from.exists() && to.exists() && from.name == to.name) {
      if (no_replace) Allow(kExists);
      return;
    }
    if (from.folder()) {
      MoveFolder(from, to);
    } else {
      result_.after.erase(from.name);
      PutFile(to, ContentOf(from));
      // rename(2) says this of a target that is the source's ancestor.
      if (to.state == Spot::kFullFolder) Allow(kNotEmpty);
    }
    if (no_replace) NeedVacancy(to, Rule::kNoReplace);
  }

  void MoveFolder(const Spot& from, const Spot& to) {
    if (!real_) Refuse(kUnimplemented, Rule::kRename);
    if (to.name.starts_with(from.name + "/")) Refuse(kInvalid, Rule::kRename);
    NeedParent(to);
    if (to.state == Spot::kFile) Refuse(kNotDirectory);
    if (to.state == Spot::kFullFolder) Refuse(kNotEmpty);
    if (!result_.may_succeed) return;
    for (const auto& [name, content] : whole_) {
      if (!(name + "/").starts_with(from.name + "/")) continue;
      result_.after.erase(name);
      result_.after[to.name + name.substr(from.name.size())] = content;
    }
  }

  void Copy(const Spot& from, const Spot& to, bool no_replace) {
    NeedFile(from);
    if (from.exists() && from.name == to.name) {
      Refuse({MORTISE_FAILED_PRECONDITION}, Rule::kCopy);
    }
    PutFile(to, ContentOf(from));
    if (no_replace) NeedVacancy(to, Rule::kNoReplace);
  }

  const Tree whole_;
  const uint64_t capabilities_;
  const bool real_;  // Whether the store has real directories.
  Prediction result_;
};

}  // namespace

std::span<const Verb> Verbs() { return kVerbs; }

std::string Step::Text() const {
  std::string text = Cat(verb->name, " ", Quote(path));
  if (verb->takes_target()) return Cat(text, " to ", Quote(target));
  if (verb->action != Action::kWrite) return text;
  return Cat(text, " with ", DescribeBytes(content));
}

bool Prediction::Allows(const absl::Status& status) const {
  if (status.ok()) return may_succeed;
  return std::any_of(refusals.begin(), refusals.end(),
                     [&](Refusal refusal) { return refusal.Matches(status); });
}

std::string Prediction::Text() const {
  if (refusals.empty()) return "OK";
  return Cat(may_succeed ? "OK or " : "", Describe(refusals));
}

Prediction Predict(const Tree& tree, const Step& step, uint64_t capabilities) {
  return Predictor(tree, capabilities).Run(step);
}

}  // namespace mortise::conformance
