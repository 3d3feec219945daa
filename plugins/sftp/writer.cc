#include "writer.h"

#include "attributes.h"
#include "backlog.h"
#include "mortise/sdk/draft.h"
#include "mortise/sdk/path_codes.h"

namespace mortise::sftp {
namespace {

// Where a write lands once symlinks are followed, and what is there.
struct Destination {
  std::string path;
  std::optional<Attrs> existing{};
};

absl::StatusOr<Destination> FindDestination(const Context& context,
                                            Server& server, std::string path,
                                            bool create_only) {
  for (int links = 0; links <= 40; ++links) {
    MORTISE_RETURN_IF_ERROR(RefuseDraftName(path));
    if (path.ends_with('/')) {
      return Error(MORTISE_FAILED_PRECONDITION, "a file's name ends in no '/'");
    }
    const auto found = server.Describe(context, path, /*follow=*/false);
    if (absl::IsNotFound(found.status())) return Destination{path};
    MORTISE_RETURN_IF_ERROR(found.status());
    if (create_only) return Error(MORTISE_ALREADY_EXISTS, "the name exists");
    if (found->kind() == Kind::kFile) return Destination{path, *found};
    if (found->kind() != Kind::kSymlink) {
      return Error(MORTISE_FAILED_PRECONDITION, "it is not a regular file");
    }
    MORTISE_ASSIGN_OR_RETURN(const std::string target,
                             server.ReadLink(context, path));
    // The "/." keeps a target that starts with "/~" from meaning the home.
    path = target.starts_with('/')
               ? "/." + target
               : path.substr(0, path.rfind('/') + 1) + target;
  }
  return ErrorForReason(MORTISE_REASON_LINK_LOOP);
}

// A writer starts with a draft, which its first sync or its commit publishes.
// From then on, and from the start if it appends, it holds bytes back and adds
// them to the end of the file at each sync and at the commit.
class FileWriter final : public Writer {
 public:
  FileWriter(Server& server, std::string_view path, const WriteOptions& options,
             const Attrs& given)
      : server_(server),
        path_(path),
        mode_(options.mode),
        given_(given),
        initial_mode_(options.attributes.initial_mode.value_or(0666)) {}

  absl::Status Open(const Context& context) {
    absl::Status status = Look(context);
    if (status.ok() && mode_ != MORTISE_WRITE_APPEND)
      status = StartDraft(context);
    status = Explain(context, status);
    if (!status.ok() && draft_) draft_->Abandon(context);
    return status;
  }

  absl::Status Write(const Context& context, std::string_view data) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    size_ += std::ssize(data);
    return draft_ ? upload_->Write(context, data) : backlog_.Add(data);
  }

  absl::Status Sync(const Context& context) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    return Explain(context,
                   draft_ ? PublishDraft(context) : PublishBacklog(context));
  }

  absl::StatusOr<std::string> Commit(const Context& context) override {
    MORTISE_RETURN_IF_ERROR(Sync(context));
    return "";
  }

 private:
  bool create_only() const { return mode_ == MORTISE_WRITE_CREATE_ONLY; }

  absl::Status Explain(const Context& context, const absl::Status& status) {
    const bool creates = create_only() && !published_;
    return ExplainPathError(context, server_,
                            creates ? PathUse::kCreateOnly : PathUse::kWrite,
                            path_, status);
  }

  absl::Status Look(const Context& context) {
    MORTISE_ASSIGN_OR_RETURN(
        to_, FindDestination(context, server_, path_, create_only()));
    return absl::OkStatus();
  }

  absl::Status OpenAt(const Context& context, const std::string& path,
                      uint32_t flags, const Attrs& attrs) {
    MORTISE_ASSIGN_OR_RETURN(const std::string remote, Server::Remote(path));
    MORTISE_ASSIGN_OR_RETURN(
        file_, OpenFile::Open(context, server_.pool(),
                              Request(Type::kOpen, remote, flags, attrs),
                              /*repeatable=*/!(flags & kCreate)));
    return absl::OkStatus();
  }

  absl::Status Give(const Context& context, const Attrs& attrs) {
    return GiveAttrs(
        attrs, [&](const Attrs& part) { return file_->Change(context, part); });
  }

  // A draft whose mode will be set later is private until then. Any other is
  // made with its last mode, since only the server knows its umask.
  absl::Status StartDraft(const Context& context) {
    draft_.emplace(server_, to_.path);
    const uint32_t mode = given_.mode || to_.existing ? 0600 : initial_mode_;
    MORTISE_RETURN_IF_ERROR(OpenAt(context, draft_->path(),
                                   kForWriting | kCreate | kExclusive,
                                   {.mode = mode}));
    upload_.emplace(*file_, 0);
    if (to_.existing) {
      MORTISE_RETURN_IF_ERROR(Inherit(context, *to_.existing));
    }
    // What will be refused is best refused before any byte is sent.
    return Give(context, {.owner = given_.owner});
  }

  absl::Status Inherit(const Context& context, const Attrs& old) {
    MORTISE_ASSIGN_OR_RETURN(inherited_mode_,
                             SucceedFile(context, *file_, old, given_));
    to_.existing = old;
    return absl::OkStatus();
  }

  // The file may have been made, or made private, while we were writing.
  absl::Status InheritAgain(const Context& context) {
    const auto now = server_.Describe(context, to_.path, /*follow=*/false);
    if (absl::IsNotFound(now.status())) return absl::OkStatus();
    MORTISE_RETURN_IF_ERROR(now.status());
    const std::optional<Attrs>& old = to_.existing;
    const bool same = old && old->mode == now->mode && old->owner == now->owner;
    if (same || now->kind() != Kind::kFile) return absl::OkStatus();
    MORTISE_RETURN_IF_ERROR(Inherit(context, *now));
    return Give(context, {.owner = given_.owner});
  }

  absl::Status PublishDraft(const Context& context) {
    const bool replace = mode_ == MORTISE_WRITE_REPLACE;
    MORTISE_RETURN_IF_ERROR(upload_->Flush(context));
    if (replace) MORTISE_RETURN_IF_ERROR(InheritAgain(context));
    MORTISE_RETURN_IF_ERROR(
        Give(context, {.mode = given_.mode ? given_.mode : inherited_mode_,
                       .modified_s = given_.modified_s}));
    MORTISE_RETURN_IF_ERROR(
        file_->Close(context, server_.preferences().durable));
    MORTISE_RETURN_IF_ERROR(
        draft_->Publish(context, size_, replace ? 0 : MORTISE_NO_REPLACE));
    draft_.reset();
    published_ = true;
    return absl::OkStatus();
  }

  absl::Status PublishBacklog(const Context& context) {
    if (published_ && backlog_.size() == 0) return absl::OkStatus();
    absl::Status status = Append(context);
    if (absl::IsNotFound(status) && !published_) {
      status = CreateFromBacklog(context);
      // Another writer has made the file meanwhile.
      if (!status.ok() &&
          absl::IsAlreadyExists(ExplainPathError(
              context, server_, PathUse::kCreateOnly, to_.path, status))) {
        if (draft_) draft_->Abandon(context);
        draft_.reset();
        status = Append(context);
      }
    }
    MORTISE_RETURN_IF_ERROR(status);
    backlog_ = Backlog();
    published_ = true;
    return absl::OkStatus();
  }

  absl::Status CreateFromBacklog(const Context& context) {
    to_.existing.reset();
    MORTISE_RETURN_IF_ERROR(StartDraft(context));
    MORTISE_RETURN_IF_ERROR(backlog_.CopyTo(context, *upload_));
    return PublishDraft(context);
  }

  absl::Status Append(const Context& context) {
    MORTISE_RETURN_IF_ERROR(
        OpenAt(context, to_.path, kForWriting | kAtEnd, {}));
    MORTISE_ASSIGN_OR_RETURN(const Attrs before, file_->Describe(context));
    if (!before.size) {
      return Error(MORTISE_UNIMPLEMENTED, "the server gives no file's size");
    }
    const uint64_t end = *before.size + backlog_.size();
    if (mode_ != MORTISE_WRITE_APPEND && end != static_cast<uint64_t>(size_)) {
      return WithMessage(ErrorForReason(MORTISE_REASON_VERSION_CHANGED),
                         "another writer has changed the file since the sync");
    }
    // The mode goes first, so that it covers the new bytes.
    MORTISE_RETURN_IF_ERROR(
        Give(context, {.owner = given_.owner, .mode = given_.mode}));
    upload_.emplace(*file_, *before.size);
    absl::Status status = backlog_.CopyTo(context, *upload_);
    if (status.ok()) status = upload_->Flush(context);
    if (!status.ok()) {
      // What the file has gained is never cut off again, since some of it may
      // be another appender's.
      const absl::StatusOr<Attrs> now = file_->Describe(context);
      if (now.ok() && now->size == before.size) return status;
    }
    if (status.ok()) status = Give(context, {.modified_s = given_.modified_s});
    if (status.ok())
      status = file_->Close(context, server_.preferences().durable);
    return WithReason(status, MORTISE_REASON_OUTCOME_UNKNOWN);
  }

  Server& server_;
  const std::string path_;
  const int64_t mode_;  // MORTISE_WRITE_...
  const Attrs given_;
  const uint32_t initial_mode_;

  Destination to_;
  std::optional<uint32_t> inherited_mode_;  // From the file that is replaced.
  int64_t size_ = 0;                        // Of all that has been written.
  bool published_ = false;
  std::optional<Draft> draft_;
  std::unique_ptr<OpenFile> file_;
  std::optional<Upload> upload_;  // To `file_`.
  Backlog backlog_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Writer>> OpenFileWriter(
    const Context& context, Server& server, std::string_view path,
    const WriteOptions& options) {
  MORTISE_ASSIGN_OR_RETURN(const Attrs given, ToAttrs(options.attributes));
  auto writer = std::make_unique<FileWriter>(server, path, options, given);
  MORTISE_RETURN_IF_ERROR(writer->Open(context));
  return writer;
}

}  // namespace mortise::sftp
