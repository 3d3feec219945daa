#include "files/copy_tree.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <optional>

#include "files/aliases.h"
#include "files/directory_copier.h"
#include "files/failures.h"
#include "files/object_links.h"
#include "files/work_queue.h"
#include "mortise/host/uri.h"

namespace mortise::host {
namespace {

constexpr uint64_t kDefaultJobs = 16;
// A small object costs a round trip and little else, so many go at once. One
// counts as a job for each 128 KiB, until kDefaultJobs of them are all that go.
constexpr uint64_t kObjectJobs = 128;
constexpr uint64_t kBytesOfAJob = 128 << 10;
// After so many files in a row have failed for a cause that is the store's and
// not their own, the rest of a tree would only fail too, and slowly.
constexpr size_t kMostStoreFailuresInARow = 100;

bool IsStoreFailure(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsUnauthenticated(status) ||
         absl::IsResourceExhausted(status);
}

bool WeighsObjects(const CopyPlan& plan) {
  return plan.options.jobs == 0 &&
         !(plan.source_can & plan.target_can & MORTISE_FS_LOCAL);
}

uint64_t JobsOf(const CopyPlan& plan) {
  if (WeighsObjects(plan)) return kObjectJobs;
  return plan.options.jobs ? plan.options.jobs : kDefaultJobs;
}

uint64_t WeightOf(const CopyPlan& plan, const FileInfo& file) {
  if (!WeighsObjects(plan)) return 1;
  // An unknown size is taken to be large.
  return std::min(static_cast<uint64_t>(file.size) / kBytesOfAJob + 1,
                  kObjectJobs / kDefaultJobs);
}

absl::Status LoopAt(std::string_view uri) {
  return WithPrefix(ErrorForReason(MORTISE_REASON_LINK_LOOP),
                    Cat("copy ", Quote(uri)));
}

// Copies one tree. The calling thread lists the source, and a queue copies.
//
// Symlinks are made only once every file and directory is, so that nothing is
// written through one. Real directories get their attributes last of all.
class TreeCopier {
 public:
  TreeCopier(const Context& context, Router& files, const CopyPlan& plan,
             FileCopier& copier, const FileInfo& source)
      : caller_(context),
        files_(files),
        plan_(plan),
        copier_(copier),
        directory_copier_(files, plan),
        source_(source),
        to_(Below(plan.to)) {}

  absl::Status CopyAll() {
    return Run([&] {
      if (!HasIdentity(source_) && !plan_.real_source())
        return AddListing(plan_.from, "");
      if (HasIdentity(source_)) {
        ancestors_.push_back(
            files_.Stat(context(), plan_.to, 0).value_or(FileInfo()));
      }
      return AddLevelByLevel(plan_.from, source_, "", 0);
    });
  }

  absl::StatusOr<Directories> CopyOnly(std::span<const Entry> entries) {
    MORTISE_RETURN_IF_ERROR(Run([&] {
      for (const Entry& entry : entries) MORTISE_RETURN_IF_ERROR(Add(entry));
      return absl::OkStatus();
    }));
    Directories names;
    for (const auto& each : directories_) names.insert(names.end(), each.first);
    return names;
  }

 private:
  struct Directory {
    std::string from;  // What the URIs of its entries in the source start with.
    FileInfo source;
    std::optional<DirectoryCopier::Begun> begun;  // In a target with real ones.
    // In an object store: it has nothing yet, not even a marker, to exist by.
    bool bare = true;
    bool failed = false;  // Nothing below it is copied.
  };

  const Context& context() const { return queue_->context(); }

  // `list` calls Add for each entry.
  absl::Status Run(absl::FunctionRef<absl::Status()> list) {
    absl::Status status = RunStage([&] {
      MORTISE_RETURN_IF_ERROR(AddDirectory("", Below(plan_.from), source_));
      return list();
    });
    // Following a link may turn up more links.
    for (auto links = TakeLinks(); status.ok() && !links.empty();
         links = TakeLinks()) {
      status = RunStage([&] { return AddLinks(links); });
    }
    // A move that has failed leaves its directories for a second try to finish.
    if (plan_.moving) MORTISE_RETURN_IF_ERROR(status);
    if (plan_.real_target()) {
      status.Update(RunStage([&] { return FinishDirectories(); }));
    } else if (status.ok()) {
      status = RunStage([&] { return MarkEmptyDirectories(); });
    }
    MORTISE_RETURN_IF_ERROR(status);
    const absl::Status summary = failures_.Summary();
    if (summary.ok() || !plan_.options.failed) return summary;
    const size_t count = failures_.count();
    return plan_.Refusal(WithMessage(
        summary, Cat(count, count == 1 ? " entry was" : " entries were",
                     " not copied")));
  }

  // Calls `produce` with a new queue, and waits for the tasks that it adds.
  absl::Status RunStage(absl::FunctionRef<absl::Status()> produce) {
    queue_.emplace(caller_, JobsOf(plan_));
    return queue_->Finish(produce());
  }

  // Takes the outcome of one entry, from any thread. Gives OK if the copy is to
  // go on.
  absl::Status Settle(std::string_view uri, const absl::Status& outcome) {
    if (!IsStoreFailure(outcome)) {
      store_failures_in_a_row_ = 0;
    } else if (++store_failures_in_a_row_ >= kMostStoreFailuresInARow) {
      return WithPrefix(outcome, Cat("stopped after ", kMostStoreFailuresInARow,
                                     " failures in a row"));
    }
    // A move that has failed removes nothing, so it gains nothing by going on.
    if (outcome.ok() || plan_.moving || !context().Check().ok()) return outcome;
    failures_.Add(uri, outcome);
    copier_.ReportFailure(outcome);
    return absl::OkStatus();
  }

  // Adds all that is below a directory of an object store. In the copy, its
  // entries have `prefix` before their names.
  absl::Status AddListing(std::string_view uri, const std::string& prefix) {
    return WalkWithAttributes(context(), files_, uri,
                              plan_.carried.WantedOfDirectory(),
                              [&](const Entry& entry) {
                                return Add({prefix + entry.name, entry.info});
                              });
  }

  // Does the same in any other store, where it can go through symlinks.
  absl::Status AddLevelByLevel(std::string_view uri, const FileInfo& info,
                               const std::string& prefix, size_t depth) {
    MORTISE_RETURN_IF_ERROR(CheckDepth(depth, uri));
    auto children = Children(context(), files_, uri, 0);
    if (!children.ok()) {
      directories_[prefix].failed = true;
      return depth == 0 ? children.status() : Settle(uri, children.status());
    }
    ancestors_.push_back(info);
    for (Entry& child : *children) {
      const std::string from = Join(uri, child.name);
      child.name.insert(0, prefix);
      if (const absl::Status found = Describe(from, info, child.info);
          !found.ok()) {
        MORTISE_RETURN_IF_ERROR(Settle(from, found));
        continue;
      }
      MORTISE_RETURN_IF_ERROR(Add(child));
      if (child.info.kind == Kind::kDirectory &&
          !directories_[child.name + "/"].failed) {
        MORTISE_RETURN_IF_ERROR(
            AddLevelByLevel(from, child.info, child.name + "/", depth + 1));
      }
    }
    ancestors_.pop_back();
    return absl::OkStatus();
  }

  // A listing does not give what a link leads to, or a directory's identity and
  // attributes. This puts them in `child`, and refuses a loop.
  absl::Status Describe(std::string_view uri, const FileInfo& parent,
                        FileInfo& child) {
    const uint64_t wanted = plan_.carried.WantedOfDirectory();
    if ((child.kind == Kind::kSymlink && !plan_.keeps_links()) ||
        (child.kind == Kind::kDirectory && (wanted || HasIdentity(parent)))) {
      MORTISE_ASSIGN_OR_RETURN(child, files_.Stat(context(), uri, wanted));
    }
    for (const FileInfo& above : ancestors_) {
      if (SameObject(above, child)) return LoopAt(uri);
    }
    return absl::OkStatus();
  }

  // A directory comes before what it holds. `from` is empty unless the entry is
  // what a link object leads to.
  absl::Status Add(const Entry& entry, std::string from = "") {
    MORTISE_RETURN_IF_ERROR(context().Check());
    const bool directory = entry.info.kind == Kind::kDirectory;
    if (directory && directories_.contains(entry.name + "/"))
      return TakeLateMarker(entry.name + "/", entry.info);
    const std::string_view parent_name = DirectoryOf(entry.name);
    Directory& parent = directories_[std::string(parent_name)];
    if (from.empty())
      from = parent.from + entry.name.substr(parent_name.size());
    const absl::Status started =
        parent.failed ? absl::OkStatus() : Start(entry, from, parent);
    if (directory && (parent.failed || !started.ok()))
      directories_[entry.name + "/"].failed = true;
    return started.ok() ? started : Settle(from, started);
  }

  // Makes a directory, or puts a file in the queue.
  absl::Status Start(const Entry& entry, const std::string& from,
                     Directory& parent) {
    std::string to = to_ + entry.name;
    if (const char* cause = ReasonToRefuse(entry, to))
      return plan_.Refusal(Error(MORTISE_FAILED_PRECONDITION, cause), from, to);
    // Only a directory that was there before can hold a symlink already.
    const bool inspect_target = parent.begun && parent.begun->existed;
    parent.bare = false;
    if (entry.info.kind == Kind::kDirectory) {
      if (inspect_target)
        MORTISE_RETURN_IF_ERROR(copier_.CheckNoLinkAt(context(), from, to));
      return AddDirectory(entry.name + "/", from + "/", entry.info);
    }
    if (plan_.real_target() && !plan_.real_source())
      file_names_.insert(entry.name);
    copier_.Announce();
    queue_->Add(
        [this, file = FileToCopy{from, entry.info, std::move(to),
                                 inspect_target}](const Context& own) mutable {
          const auto copied = copier_.CopyUnlessLink(own, file);
          if (!copied.ok() || *copied)
            return Settle(file.from, copied.status());
          const MutexLock lock(mutex_);
          links_.push_back(std::move(file));
          return absl::OkStatus();
        },
        WeightOf(plan_, entry.info));
    return absl::OkStatus();
  }

  const char* ReasonToRefuse(const Entry& entry, const std::string& to) const {
    if (entry.info.kind == Kind::kOther)
      return "it is a pipe, a socket or a device";
    if (entry.info.kind == Kind::kSymlink && !plan_.keeps_links())
      return "it is a symlink, and its store cannot show a loop";
    // A listing that is still open could show the copy as one more source.
    if (plan_.same_store && !HasIdentity(source_) &&
        IsWithin(to, directories_.at("").from)) {
      return "the copy would land inside the source";
    }
    if (!plan_.real_target()) return nullptr;
    const std::string name = entry.name.substr(DirectoryOf(entry.name).size());
    if (name.empty() || name == "." || name == "..") {
      return "an empty name, '.' or '..' could lead outside its directory; "
             "copy its files one by one, under other names";
    }
    if (entry.info.kind == Kind::kDirectory
            ? file_names_.contains(entry.name)
            : directories_.contains(entry.name + "/")) {
      return "the source has a file and a directory of this name, and the "
             "target can hold only one; copy them apart";
    }
    return nullptr;
  }

  // The URI in the target of a real directory that is named as in Directories.
  std::string TargetOf(const std::string& name) const {
    return name.empty() ? std::string(plan_.to)
                        : to_ + name.substr(0, name.size() - 1);
  }

  absl::Status AddDirectory(const std::string& name, std::string from,
                            const FileInfo& source) {
    Directory& directory = directories_[name];
    directory.from = std::move(from);
    directory.source = source;
    if (plan_.real_target()) {
      MORTISE_ASSIGN_OR_RETURN(
          directory.begun,
          directory_copier_.Begin(context(), TargetOf(name), source));
    } else if (directory_copier_.NeedsMarker(source)) {
      Mark(name, directory);
    }
    return absl::OkStatus();
  }

  // Takes the attributes of a directory that has been added without them.
  absl::Status TakeLateMarker(const std::string& name, const FileInfo& source) {
    Directory& directory = directories_[name];
    directory.source = source;
    if (!directory.failed && !plan_.real_target() &&
        directory_copier_.NeedsMarker(source)) {
      Mark(name, directory);
    }
    return absl::OkStatus();
  }

  void Mark(const std::string& name, Directory& directory) {
    directory.bare = false;
    queue_->Add(
        [this, to = to_ + name, source = directory.source](const Context& own) {
          return Settle(to, directory_copier_.Mark(own, to, source));
        });
  }

  absl::Status MarkEmptyDirectories() {
    for (auto& [name, directory] : directories_) {
      if (directory.bare && !directory.failed) Mark(name, directory);
    }
    return absl::OkStatus();
  }

  // Each comes after those below it, to which its mode may bar the way.
  absl::Status FinishDirectories() {
    for (auto each = directories_.rbegin(); each != directories_.rend();
         ++each) {
      const auto& [name, directory] = *each;
      if (!directory.begun) continue;
      const std::string to = TargetOf(name);
      MORTISE_RETURN_IF_ERROR(
          Settle(to, directory_copier_.Finish(context(), to, directory.source,
                                              *directory.begun)));
    }
    return absl::OkStatus();
  }

  std::vector<FileToCopy> TakeLinks() {
    const MutexLock lock(mutex_);
    return std::exchange(links_, {});
  }

  absl::Status AddLinks(const std::vector<FileToCopy>& links) {
    for (const FileToCopy& link : links) {
      if (plan_.follows_all_links()) {
        MORTISE_RETURN_IF_ERROR(Settle(link.from, AddTargetOf(link)));
        continue;
      }
      queue_->Add([this, link](const Context& own) {
        return Settle(link.from, copier_.Copy(own, link));
      });
    }
    return absl::OkStatus();
  }

  // Adds what a link object leads to, under the link's name.
  absl::Status AddTargetOf(const FileToCopy& link) {
    MORTISE_ASSIGN_OR_RETURN(
        const Entry found,
        FollowObjectLink(context(), files_, link.from, link.info,
                         plan_.carried.WantedOfDirectory()));
    const std::string name = link.to.substr(to_.size());
    copier_.CountFollowed();
    if (found.info.kind != Kind::kDirectory)
      return Add({name, found.info}, found.name);
    std::string from = Below(found.name);
    MORTISE_RETURN_IF_ERROR(
        CheckDepth(std::ranges::count(name, '/'), link.from));
    // It is a loop if it leads to a directory that is being copied above it.
    for (std::string above = name; !above.empty();) {
      above.erase(DirectoryOf(above.substr(0, above.size() - 1)).size());
      if (IsWithin(directories_[above].from, from)) return LoopAt(link.from);
    }
    if (plan_.same_store && IsWithin(to_, from)) return LoopAt(link.from);
    if (directories_.contains(name + "/")) {
      return plan_.Refusal(
          Error(MORTISE_FAILED_PRECONDITION,
                "the source has a symlink and a directory of this name"),
          link.from, link.to);
    }
    file_names_.erase(name);
    MORTISE_RETURN_IF_ERROR(
        Add({name, found.info}, from.substr(0, from.size() - 1)));
    return AddListing(from, name + "/");
  }

  const Context& caller_;
  Router& files_;
  const CopyPlan& plan_;
  FileCopier& copier_;
  const DirectoryCopier directory_copier_;
  const FileInfo& source_;
  const std::string to_;
  // In a store with links: the target, then the directories being listed.
  std::vector<FileInfo> ancestors_;
  std::map<std::string, Directory> directories_;  // Named as in Directories.
  std::set<std::string> file_names_;  // Kept only where they can clash.
  Mutex mutex_;
  // The symlinks that wait for the next stage.
  std::vector<FileToCopy> links_ ABSL_GUARDED_BY(mutex_);
  Failures failures_{"copied"};
  std::atomic<size_t> store_failures_in_a_row_ = 0;
  std::optional<WorkQueue> queue_;  // Last, so that its tasks end first.
};

}  // namespace

absl::Status CopyTree(const Context& context, Router& files,
                      const CopyPlan& plan, FileCopier& copier,
                      const FileInfo& source) {
  return TreeCopier(context, files, plan, copier, source).CopyAll();
}

absl::StatusOr<Directories> CopyEntries(const Context& context, Router& files,
                                        const CopyPlan& plan,
                                        FileCopier& copier,
                                        const FileInfo& source,
                                        std::span<const Entry> entries) {
  return TreeCopier(context, files, plan, copier, source).CopyOnly(entries);
}

}  // namespace mortise::host
