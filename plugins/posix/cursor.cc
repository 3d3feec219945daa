#include <dirent.h>
#include <fcntl.h>

#include "posix.h"

namespace mortise::posix {
namespace {

// Holds two descriptors however deep the tree is: directories that are still
// to be listed are remembered by name.
class DirectoryCursor final : public Cursor {
 public:
  DirectoryCursor(Descriptor root, uint64_t flags)
      : root_(std::move(root)), flags_(flags) {}

  absl::StatusOr<std::vector<Entry>> Next(const Context& context) override {
    constexpr size_t kBatch = 512;
    std::vector<Entry> batch;
    MORTISE_RETURN_IF_ERROR(context.Check());
    while (failure_.ok() && batch.size() < kBatch &&
           (current_ || !pending_.empty())) {
      failure_ = current_ ? ReadOne(batch) : EnterNext();
    }
    MORTISE_RETURN_IF_ERROR(failure_);
    return batch;
  }

 private:
  absl::Status EnterNext() {
    prefix_ = std::move(pending_.back());
    pending_.pop_back();
    // With its trailing '/', the name would be followed even if it is a link.
    const std::string name =
        prefix_.empty() ? "." : prefix_.substr(0, prefix_.size() - 1);
    Descriptor directory(
        openat(root_.get(), name.c_str(),
               O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (directory) current_.reset(fdopendir(directory.get()));
    if (current_) {
      directory.Detach();
    } else if (errno != ENOENT) {
      return WithPrefix(ErrorForErrno(errno), Quote(name));
    }
    return absl::OkStatus();
  }

  absl::Status ReadOne(std::vector<Entry>& batch) {
    errno = 0;
    const dirent* found = readdir(current_.get());
    if (!found) {
      if (errno) return ErrorForErrno(errno);
      current_.reset();
      return absl::OkStatus();
    }
    const std::string_view name = found->d_name;
    if (name == "." || name == "..") return absl::OkStatus();

    Entry entry{Cat(prefix_, name), {}};
    if ((flags_ & MORTISE_LIST_NAMES_ONLY) &&
        (found->d_type == DT_REG || found->d_type == DT_DIR)) {
      entry.info.kind =
          found->d_type == DT_REG ? Kind::kFile : Kind::kDirectory;
    } else {
      FileStatus status{};
      if (StatAt(dirfd(current_.get()), found->d_name, AT_SYMLINK_NOFOLLOW,
                 status) != 0) {
        if (errno == ENOENT) return absl::OkStatus();  // It has just gone.
        return WithPrefix(ErrorForErrno(errno), Quote(entry.name));
      }
      entry.info = InfoOf(status);
    }
    if ((flags_ & MORTISE_LIST_RECURSIVE) &&
        entry.info.kind == Kind::kDirectory) {
      pending_.push_back(entry.name + "/");
    }
    batch.push_back(std::move(entry));
    return absl::OkStatus();
  }

  Descriptor root_;
  uint64_t flags_;
  std::vector<std::string> pending_ = {""};
  std::string prefix_;  // Of the names in `current_`.
  // Entries were lost with it, so the listing cannot go on.
  absl::Status failure_;
  Handle<DIR> current_{nullptr, {[](DIR* directory) { closedir(directory); }}};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Cursor>> OpenCursor(const std::string& path,
                                                   uint64_t flags) {
  MORTISE_ASSIGN_OR_RETURN(
      Descriptor root, Descriptor::Check(open(
                           path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)));
  return std::make_unique<DirectoryCursor>(std::move(root), flags);
}

}  // namespace mortise::posix
