#include "files/listing.h"

#include <list>
#include <set>

namespace mortise::objects {
namespace {

constexpr size_t kMostInFlight = 32;
// A store gives empty pages while it passes over removed objects.
constexpr int kMostEmptyPages = 10'000;
// Directories are listed side by side if they seem to hold this many keys each.
// With fewer, that would take many times the requests.
constexpr size_t kKeysWorthARequest = 32;
constexpr size_t kMostRemembered = 100'000;

// Follows the tokens of one listing, and sees that it gets somewhere.
class Pager {
 public:
  explicit Pager(ListQuery query) : query_(std::move(query)) {}

  const ListQuery& query() const { return query_; }

  // Whether there is a page after this one.
  absl::StatusOr<bool> Turn(const Page& page) {
    std::string last;
    for (const Entry& object : page.objects) {
      MORTISE_RETURN_IF_ERROR(CheckKey(object.name, false));
    }
    for (const std::string& prefix : page.prefixes) {
      MORTISE_RETURN_IF_ERROR(CheckKey(prefix, true));
    }
    if (!page.objects.empty()) last = page.objects.back().name;
    if (!page.prefixes.empty()) last += page.prefixes.back();
    if (page.token.empty()) return false;
    empty_pages_ = last.empty() ? empty_pages_ + 1 : 0;
    if (page.token == query_.token || empty_pages_ > kMostEmptyPages ||
        (!page.objects.empty() && last == last_)) {
      return Malformed("the listing goes on without getting further");
    }
    if (!last.empty()) last_ = std::move(last);
    query_.token = page.token;
    return true;
  }

 private:
  absl::Status CheckKey(const std::string& key, bool is_prefix) const {
    const size_t slash = key.find('/', query_.prefix.size());
    const bool one_level =
        slash == key.size() - 1 || (slash == key.npos && !is_prefix);
    if (key.starts_with(query_.prefix) &&
        (query_.delimited ? one_level : !is_prefix)) {
      return absl::OkStatus();
    }
    return Malformed(
        Cat("the listing of ", Quote(query_.prefix), " has ", Quote(key)));
  }

  ListQuery query_;
  std::string last_;
  int empty_pages_ = 0;
};

// The entry of the directory `prefix` that a key is or lies under, with the '/'
// if that is a directory.
std::string_view ChildOf(std::string_view prefix, std::string_view key) {
  const size_t slash = key.find('/', prefix.size());
  return slash == key.npos ? key : key.substr(0, slash + 1);
}

// A recursive listing starts as one flat listing, which is a single request for
// most trees. If there is more, and the first page shows large directories, it
// asks which there are and lists each in the same way, side by side.
class ObjectCursor final : public Cursor {
 public:
  ObjectCursor(Bucket& bucket, std::string directory, std::string_view start,
               bool recursive,
               std::function<absl::Status(const Context&)> when_empty)
      : bucket_(bucket),
        directory_(std::move(directory)),
        start_(start),
        when_empty_(std::move(when_empty)),
        delimits_(bucket.traits().delimits),
        folds_(!recursive && !delimits_) {
    // MinIO refuses these as the end of a prefix.
    if (start == "." || start == "..") start = "";
    waiting_.push_back({Cat(directory_, start), !recursive && delimits_});
  }

  absl::StatusOr<std::vector<Entry>> Next(const Context& context) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    MORTISE_RETURN_IF_ERROR(failure_);
    while (true) {
      // A page that is passed over must not leave a hole in silence.
      failure_ = Advance(context);
      MORTISE_RETURN_IF_ERROR(failure_);
      if (!batch_.empty() || tasks_.empty()) break;
      MORTISE_RETURN_IF_ERROR(context.Check());
      WaitBriefly(context, *tasks_.front().call);
    }
    if (!found_any_) MORTISE_RETURN_IF_ERROR(when_empty_(context));
    return std::exchange(batch_, {});
  }

 private:
  struct Task {
    explicit Task(ListQuery query) : pager(std::move(query)) {}

    Pager pager;
    Page page;
    // The first page, while the level of the directory is being asked for.
    std::optional<Page> held;
    bool first_page = true;
    std::optional<Call> call;
  };

  void Ask(Task& task, const ListQuery& query) {
    task.call.reset();
    task.page = {};
    task.call.emplace(bucket_.List(query, task.page));
  }

  // Takes in the pages that have come, and has the next ones asked for.
  absl::Status Advance(const Context& context) {
    for (auto task = tasks_.begin(); task != tasks_.end();) {
      if (!task->call->Poll(context)) {
        ++task;
        continue;
      }
      MORTISE_RETURN_IF_ERROR(task->call->Wait(context));
      MORTISE_ASSIGN_OR_RETURN(const bool goes_on,
                               task->held ? TakeLevel(*task) : TakePage(*task));
      if (goes_on) task->call->Poll(context);
      task = goes_on ? std::next(task) : tasks_.erase(task);
    }
    for (; !waiting_.empty() && tasks_.size() < kMostInFlight;
         waiting_.pop_back()) {
      Task& task = tasks_.emplace_back(std::move(waiting_.back()));
      Ask(task, task.pager.query());
      task.call->Poll(context);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<bool> TakePage(Task& task) {
    MORTISE_ASSIGN_OR_RETURN(const bool more, task.pager.Turn(task.page));
    const ListQuery& query = task.pager.query();
    if (std::exchange(task.first_page, false) && more && delimits_ &&
        !query.delimited && WorthSplitting(query.prefix, task.page)) {
      task.held = std::move(task.page);
      Ask(task, {query.prefix, true});
      return true;
    }
    for (Entry& object : task.page.objects) Emit(std::move(object));
    for (std::string& prefix : task.page.prefixes)
      Emit({std::move(prefix), {}});
    if (more) Ask(task, query);
    return more;
  }

  static bool WorthSplitting(std::string_view prefix, const Page& page) {
    std::set<std::string_view> children;
    for (const Entry& object : page.objects)
      children.insert(ChildOf(prefix, object.name));
    return !children.empty() &&
           children.size() * kKeysWorthARequest <= page.objects.size();
  }

  absl::StatusOr<bool> TakeLevel(Task& task) {
    Page held = *std::exchange(task.held, std::nullopt);
    const std::string& prefix = task.pager.query().prefix;
    MORTISE_ASSIGN_OR_RETURN(const bool too_wide,
                             Pager({prefix, true}).Turn(task.page));
    if (too_wide) {
      for (Entry& object : held.objects) Emit(std::move(object));
      Ask(task, task.pager.query());
      return true;
    }
    // The page may have ended within its last directory, which starts over.
    const std::string unfinished(ChildOf(prefix, held.objects.back().name));
    std::set<std::string> done;
    for (Entry& object : held.objects) {
      const std::string child(ChildOf(prefix, object.name));
      if (child == unfinished) continue;
      done.insert(child);
      Emit(std::move(object));
    }
    for (Entry& object : task.page.objects) {
      if (!done.contains(object.name)) Emit(std::move(object));
    }
    for (std::string& child : task.page.prefixes) {
      if (!done.contains(child)) waiting_.push_back({std::move(child)});
    }
    return false;
  }

  void Emit(Entry entry) {
    found_any_ = true;
    if (folds_) entry.name.resize(ChildOf(directory_, entry.name).size());
    std::string& name = entry.name.erase(0, directory_.size());
    // The first is the directory's own marker.
    if (name.empty() || !name.starts_with(start_)) return;
    if (name.ends_with('/')) {
      name.pop_back();
    } else if (entry.info.size == 0 && IsFolderMarker(name)) {
      name.resize(name.size() - kFolderSuffix.size());
    } else if (entry.info.kind == Kind::kFile) {
      batch_.push_back(std::move(entry));
      return;
    }
    // A directory may have a marker as well as keys. Every key between the two
    // begins with its name, so if keys come in order, no other need be
    // remembered.
    if (delimits_ && directories_.size() == kMostRemembered) {
      std::erase_if(directories_, [&](const std::string& old) {
        return !name.starts_with(old);
      });
    }
    if (directories_.insert(name).second)
      batch_.push_back({name, {Kind::kDirectory}});
  }

  Bucket& bucket_;
  const std::string directory_;
  const std::string start_;
  const std::function<absl::Status(const Context&)> when_empty_;
  const bool delimits_;
  // Whether the store gives the whole tree where one level is wanted. A key
  // below that level then stands for the directory that it lies in.
  const bool folds_;
  std::vector<ListQuery> waiting_;
  std::list<Task> tasks_;
  std::vector<Entry> batch_;
  std::set<std::string> directories_;
  bool found_any_ = false;
  absl::Status failure_;
};

}  // namespace

bool IsFolderMarker(std::string_view key) {
  const std::string_view name = key.substr(key.rfind('/') + 1);
  return name.size() > kFolderSuffix.size() && name.ends_with(kFolderSuffix);
}

absl::StatusOr<Page> FirstKeys(const Context& context, Bucket& bucket,
                               std::string_view prefix, size_t count) {
  Pager pager(
      {Cat(prefix), bucket.traits().delimits, "", static_cast<int>(count)});
  Page all;
  for (bool more = true;
       more && all.objects.size() + all.prefixes.size() < count;) {
    Page page;
    MORTISE_RETURN_IF_ERROR(bucket.List(pager.query(), page).Wait(context));
    MORTISE_ASSIGN_OR_RETURN(more, pager.Turn(page));
    all.objects.insert(all.objects.end(), page.objects.begin(),
                       page.objects.end());
    all.prefixes.insert(all.prefixes.end(), page.prefixes.begin(),
                        page.prefixes.end());
  }
  return all;
}

std::unique_ptr<Cursor> NewObjectCursor(
    Bucket& bucket, std::string directory, std::string_view start,
    bool recursive, std::function<absl::Status(const Context&)> when_empty) {
  return std::make_unique<ObjectCursor>(bucket, std::move(directory), start,
                                        recursive, std::move(when_empty));
}

}  // namespace mortise::objects
