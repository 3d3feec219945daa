#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <csignal>

#include "absl/cleanup/cleanup.h"
#include "attributes.h"
#include "base/write_options.h"
#include "content.h"
#include "destination.h"
#include "giving.h"
#include "posix.h"
#include "shared_directory.h"
#include "staging.h"
#include "succession.h"

namespace mortise::posix {
namespace {

// A writer that CopyFile can also hand a whole file to.
class PosixWriter : public Writer {
 public:
  // Writes the whole of an open regular file, which `status` describes. Nothing
  // has been written before.
  virtual absl::Status WriteFile(const Context& context, int from,
                                 const FileStatus& /*status*/) {
    return Pump(context, from, 0,
                [&](std::string_view data) { return Write(context, data); });
  }
};

// Writes straight to a pipe, a device or a file of the kernel's.
class InPlaceWriter final : public PosixWriter {
 public:
  static absl::StatusOr<std::unique_ptr<PosixWriter>> Open(
      const Context& context, const Destination& destination, bool append) {
    const int flags = O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK |
                      (append ? O_APPEND : O_TRUNC);
    while (true) {
      Descriptor file(
          openat(destination.directory.get(), destination.name.c_str(), flags));
      if (file) return std::make_unique<InPlaceWriter>(std::move(file));
      // A FIFO that has no reader yet: the shell waits for one.
      if (errno != ENXIO || !S_ISFIFO(destination.existing->st_mode)) {
        return ErrorForErrno(errno);
      }
      MORTISE_RETURN_IF_ERROR(Pause(context));
    }
  }

  explicit InPlaceWriter(Descriptor file) : file_(std::move(file)) {}

  // A pipe whose reader has gone must give an error, not end the host.
  absl::Status Write(const Context& context, std::string_view data) override {
    sigset_t pipe_signal;
    sigset_t before;
    sigemptyset(&pipe_signal);
    sigaddset(&pipe_signal, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_signal, &before);
    absl::Status status = WriteAll(context, file_.get(), data);
    const timespec no_wait{};
    if (!status.ok()) sigtimedwait(&pipe_signal, nullptr, &no_wait);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return status;
  }
  absl::Status Sync(const Context& context) override { return context.Check(); }
  absl::StatusOr<std::string> Commit(const Context& context) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    return "";
  }

 private:
  Descriptor file_;
};

// A file's time of birth is a part of its version, and is only as fine as a
// tick of the kernel's clock. This waits until that tick is over for a file
// that is about to be replaced, so that no later file with its inode number
// shares it.
absl::Status OutliveBirth(const Context& context, const FileStatus& file) {
  constexpr int64_t kLongestTickNs = 10'000'000;
  const int64_t born = NanosecondsOf(file.born).value_or(0);
  while (true) {
    timespec tick{};
    clock_gettime(CLOCK_REALTIME_COARSE, &tick);
    const int64_t now = NanosecondsOf(tick).value_or(0);
    // A file server's clock may be far ahead of ours.
    if (born < now || born > now + kLongestTickNs) return absl::OkStatus();
    MORTISE_RETURN_IF_ERROR(Pause(context));
  }
}

// Bytes go to a staging file. The first publication puts that file in place;
// later ones, and appends, add its bytes to the end of the file that is there.
class StagedWriter final : public PosixWriter {
 public:
  StagedWriter(Destination destination, const WriteOptions& options,
               WriteSettings settings, IfRefused if_refused)
      : directory_(ShareDirectory(std::move(destination.directory))),
        destination_(std::move(destination)),
        mode_(options.mode),
        version_(options.version),
        settings_(settings),
        given_(options.attributes),
        hinted_(HintedAttributes(options).metadata.value_or(
            FileAttributes::Pairs())),
        if_refused_(if_refused) {}

  absl::Status Start() {
    if (destination_.existing) {
      // Renaming over a file needs no leave of the file's own, but > does.
      MORTISE_RETURN_IF_ERROR(CheckErrno(
          faccessat(directory(), destination_.name.c_str(), W_OK, AT_EACCESS)));
      if (mode_ == MORTISE_WRITE_APPEND) MORTISE_RETURN_IF_ERROR(OpenTarget());
    }
    MORTISE_RETURN_IF_ERROR(Stage());
    const bool may_refuse =
        NeedsGiving(given_) && if_refused_ == IfRefused::kFail;
    return may_refuse && !target_ ? TryAttributes() : absl::OkStatus();
  }

  absl::Status Write(const Context& context, std::string_view data) override {
    MORTISE_RETURN_IF_ERROR(Stage());
    return WriteAll(context, staging_->fd(), data);
  }

  absl::Status WriteFile(const Context& context, int from,
                         const FileStatus& status) override {
    return CopyContent(context, from, status, staging_->fd());
  }

  absl::Status Sync(const Context& context) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    if (!staging_) return absl::OkStatus();
    MORTISE_RETURN_IF_ERROR(target_ ? Extend(context) : Install(context));
    staging_.reset();
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> Commit(const Context& context) override {
    MORTISE_RETURN_IF_ERROR(Sync(context));
    FileStatus status{};
    MORTISE_RETURN_IF_ERROR(CheckErrno(StatOpen(target_.get(), status)));
    return InfoOf(status).version;
  }

 private:
  int directory() const { return directory_->get(); }

  absl::Status OpenTarget() {
    MORTISE_ASSIGN_OR_RETURN(
        target_,
        Descriptor::Check(openat(directory(), destination_.name.c_str(),
                                 O_WRONLY | O_APPEND | O_CLOEXEC)));
    return absl::OkStatus();
  }

  absl::Status Stage() {
    if (staging_) return absl::OkStatus();
    const mode_t mode =
        destination_.existing || target_ ? 0600 : CreationMode(given_, 0666);
    auto made = StagingFile::Create(directory(), mode, settings_);
    if (absl::IsPermissionDenied(made.status()) && target_) {
      // Appending needs no leave to write to the directory.
      spool_ = Descriptor(open(P_tmpdir, O_PATH | O_DIRECTORY | O_CLOEXEC));
      made = StagingFile::Create(spool_.get(), mode, settings_);
    }
    if (!made.ok()) {
      return WithPrefix(made.status(), "cannot make a file in its directory");
    }
    staging_ = *std::move(made);
    return absl::OkStatus();
  }

  // Keeps as much of WriteOptions::metadata as the volume has a place for.
  void AddHintedMetadata(const Inode& file) const {
    for (const auto& [name, value] : hinted_) {
      if (name.find('\0') == name.npos)
        file.SetXattr(Cat(kMetadataPrefix, name), value).IgnoreError();
    }
  }

  // Gives the attributes to the empty staging file, so that a refusal comes
  // before any byte is sent. They are given again when the file is whole, and
  // only then does it get a setuid bit.
  absl::Status TryAttributes() const {
    const Inode file(staging_->fd());
    AddHintedMetadata(file);
    // The rights of the group are meant for that of the file being replaced.
    if (destination_.existing && !given_.owner)
      file.SetOwner(-1, destination_.existing->st_gid).IgnoreError();
    FileAttributes trial = given_;
    if (trial.mode) *trial.mode &= ACCESSPERMS;
    return GiveToNew(file, trial);
  }

  // Whether the new file takes over the attributes of one that it replaces. One
  // with an initial mode does not take them from a file that came after it was
  // opened, since that could be anybody's.
  bool Succeeds() const {
    return (mode_ == MORTISE_WRITE_REPLACE ||
            mode_ == MORTISE_WRITE_IF_VERSION) &&
           (destination_.existing || !given_.initial_mode);
  }

  absl::Status SetAttributes(const Context& context) const {
    const Inode file(staging_->fd());
    // They are read only now, so that a chmod during the write holds.
    if (Succeeds()) {
      MORTISE_RETURN_IF_ERROR(TakeOverAttributes(
          context, directory(), destination_.name, given_, file));
    }
    AddHintedMetadata(file);
    if (!given_.modified_ns) {
      // The kernel's own stamp is too coarse to tell two quick versions apart.
      timespec now{};
      clock_gettime(CLOCK_REALTIME, &now);
      file.SetTimes({0, UTIME_OMIT}, now).IgnoreError();
    } else if (destination_.existing) {
      MORTISE_RETURN_IF_ERROR(OutliveBirth(context, *destination_.existing));
    }
    return GiveToNew(file, given_, if_refused_);
  }

  absl::Status Install(const Context& context) {
    MORTISE_RETURN_IF_ERROR(SetAttributes(context));
    if (settings_.durable)
      MORTISE_RETURN_IF_ERROR(CheckErrno(fsync(staging_->fd())));
    MORTISE_RETURN_IF_ERROR(context.Check());
    const absl::Status published =
        mode_ == MORTISE_WRITE_IF_VERSION
            ? PublishIfUnchanged(context)
            : staging_->Publish(destination_.name,
                                mode_ == MORTISE_WRITE_REPLACE);
    if (mode_ == MORTISE_WRITE_APPEND && absl::IsAlreadyExists(published)) {
      MORTISE_RETURN_IF_ERROR(OpenTarget());  // Another writer made it first.
      return Extend(context);
    }
    MORTISE_RETURN_IF_ERROR(published);
    target_ = staging_->TakeFile();
    return settings_.durable ? SyncDirectory(directory(), ".")
                             : absl::OkStatus();
  }

  // Conditional writers take turns by a lock on the directory.
  absl::Status PublishIfUnchanged(const Context& context) {
    const Descriptor lock(openat(directory(), ".", O_RDONLY | O_CLOEXEC));
    if (!lock) return ErrorForErrno(errno);
    while (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
      if (errno != EWOULDBLOCK) return ErrorForErrno(errno);
      MORTISE_RETURN_IF_ERROR(Pause(context));
    }
    // Closing would not unlock while a forked child has the descriptor.
    const absl::Cleanup unlock = [&] { flock(lock.get(), LOCK_UN); };
    FileStatus status{};
    if (StatAt(directory(), destination_.name.c_str(), 0, status) != 0 ||
        InfoOf(status).version != version_) {
      return ErrorForReason(MORTISE_REASON_VERSION_CHANGED);
    }
    return staging_->Publish(destination_.name, true);
  }

  absl::Status Extend(const Context& context) {
    const int target = target_.get();
    MORTISE_RETURN_IF_ERROR(CheckErrno(fcntl(target, F_SETFL, O_APPEND)));
    const off_t old_end = lseek(target, 0, SEEK_END);
    MORTISE_RETURN_IF_ERROR(CheckErrno(old_end));
    // The new bytes must not come before the rights that are to guard them.
    const Inode file(target);
    const bool gives = NeedsGiving(given_);
    if (gives) MORTISE_RETURN_IF_ERROR(ChangeAttributes(file, given_));
    AddHintedMetadata(file);
    absl::Status status = Pump(
        context, staging_->fd(), 0,
        [&](std::string_view data) { return WriteAll(context, target, data); });
    // Writing has changed the time, and may have cleared the setuid bit.
    if (status.ok() && gives) status = ChangeAttributes(file, given_);
    if (status.ok() && settings_.durable)
      status = CheckErrno(gives ? fsync(target) : fdatasync(target));
    if (status.ok()) return status;
    // Take the part back, unless that would cut off another appender's bytes.
    const off_t own_end = lseek(target, 0, SEEK_CUR);
    const bool alone = own_end == lseek(target, 0, SEEK_END) &&
                       own_end - old_end <= lseek(staging_->fd(), 0, SEEK_END);
    if (alone && ftruncate(target, old_end) == 0) return status;
    return WithReason(status, MORTISE_REASON_OUTCOME_UNKNOWN);
  }

  std::shared_ptr<const Descriptor> directory_;
  Destination destination_;  // Without its directory.
  int64_t mode_;
  std::string version_;
  WriteSettings settings_;
  FileAttributes given_;
  FileAttributes::Pairs hinted_;
  IfRefused if_refused_;
  Descriptor target_;  // The file at the path, once there is one to add to.
  Descriptor spool_;
  std::unique_ptr<StagingFile> staging_;
};

absl::StatusOr<std::unique_ptr<PosixWriter>> Open(const Context& context,
                                                  Destination destination,
                                                  const WriteOptions& options,
                                                  WriteSettings settings,
                                                  IfRefused if_refused) {
  const auto& existing = destination.existing;
  if (options.mode == MORTISE_WRITE_CREATE_ONLY && existing)
    return ErrorForErrno(EEXIST);
  if (options.mode == MORTISE_WRITE_IF_VERSION &&
      (!existing || destination.in_place ||
       InfoOf(*existing).version != options.version)) {
    return ErrorForReason(MORTISE_REASON_VERSION_CHANGED);
  }
  if (destination.in_place) {
    if (if_refused == IfRefused::kFail)
      MORTISE_RETURN_IF_ERROR(RefuseAttributes(options.attributes));
    return InPlaceWriter::Open(context, destination,
                               options.mode == MORTISE_WRITE_APPEND);
  }
  auto writer = std::make_unique<StagedWriter>(std::move(destination), options,
                                               settings, if_refused);
  MORTISE_RETURN_IF_ERROR(writer->Start());
  return writer;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Writer>> OpenWriter(const Context& context,
                                                   const std::string& path,
                                                   const WriteOptions& options,
                                                   WriteSettings settings) {
  MORTISE_ASSIGN_OR_RETURN(
      Destination destination,
      Resolve(path, options.mode != MORTISE_WRITE_CREATE_ONLY));
  return Open(context, std::move(destination), options, settings,
              IfRefused::kFail);
}

absl::Status CopyFile(const Context& context, const std::string& from,
                      const std::string& to, uint64_t flags,
                      WriteSettings settings) {
  const bool replace = !(flags & MORTISE_NO_REPLACE);
  MORTISE_ASSIGN_OR_RETURN(
      const Descriptor source,
      Descriptor::Check(
          open(from.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)));
  FileStatus status{};
  MORTISE_RETURN_IF_ERROR(CheckErrno(StatOpen(source.get(), status)));
  if (S_ISDIR(status.st_mode)) return ErrorForErrno(EISDIR);
  if (!S_ISREG(status.st_mode)) {
    return Error(MORTISE_FAILED_PRECONDITION,
                 "the source is not a regular file");
  }
  MORTISE_ASSIGN_OR_RETURN(Destination destination, Resolve(to, replace));
  struct stat target {};
  if (replace && destination.existing && stat(to.c_str(), &target) == 0 &&
      target.st_dev == status.st_dev && target.st_ino == status.st_ino) {
    return Error(MORTISE_FAILED_PRECONDITION, "they are the same file");
  }
  WriteOptions options{replace ? MORTISE_WRITE_REPLACE
                               : MORTISE_WRITE_CREATE_ONLY};
  const Inode original(source.get());
  if (flags & MORTISE_KEEP_ATTRIBUTES) {
    MORTISE_ASSIGN_OR_RETURN(
        options.attributes,
        ReadAttributes(original, status, MORTISE_FILE_ALL_ATTRIBUTES));
  } else if (!destination.existing) {
    // As with cp, a new file has the source's permissions.
    MORTISE_ASSIGN_OR_RETURN(options.attributes.initial_mode,
                             PermissionsForCopy(original, status.st_mode));
  }
  MORTISE_ASSIGN_OR_RETURN(const auto writer,
                           Open(context, std::move(destination), options,
                                settings, IfRefused::kPassOver));
  MORTISE_RETURN_IF_ERROR(writer->WriteFile(context, source.get(), status));
  return writer->Sync(context);  // A commit only adds the version.
}

}  // namespace mortise::posix
