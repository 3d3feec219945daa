#include "open_file.h"

namespace mortise::sftp {
namespace {

// 4 MiB, which is twice what OpenSSH lets a client have on its way.
constexpr size_t kMostUnansweredWrites = 128;

// The protocol has no code for a full disk, and OpenSSH gives no text for it.
absl::Status AsStoringError(absl::Status status) {
  if (!absl::IsUnknown(status)) return status;
  return WithMessage(ErrorForReason(MORTISE_REASON_NO_SPACE),
                     "the server could not store the bytes. It does not say "
                     "why; as a rule its disk or the user's quota is full");
}

}  // namespace

absl::StatusOr<std::unique_ptr<OpenFile>> OpenFile::Open(const Context& context,
                                                         Pool& pool,
                                                         const Request& request,
                                                         bool repeatable) {
  auto file = std::make_unique<OpenFile>();
  const auto open = [&](Session& session) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(
        Fields reply,
        session.Await(context, session.Send(request), Type::kHandle));
    const std::string_view handle = reply.Text();
    if (!reply.ok() || handle.size() > 256) return Malformed("a bad handle");
    file->handle_ = handle;
    return absl::OkStatus();
  };
  MORTISE_RETURN_IF_ERROR(repeatable
                              ? pool.RunRepeatable(context, open, &file->pin_)
                              : pool.Run(context, open, &file->pin_));
  return file;
}

OpenFile::~OpenFile() {
  if (!handle_) return;
  Use({}, [](Session& session, std::string_view handle) {
    session.Send(Request(Type::kClose, handle));
    return absl::OkStatus();
  }).IgnoreError();
}

absl::Status OpenFile::Use(const Context& context, Work work) const {
  return pin_.Run(context,
                  [&](Session& session) { return work(session, *handle_); });
}

absl::StatusOr<Attrs> OpenFile::Describe(const Context& context) const {
  absl::StatusOr<Attrs> attrs;
  MORTISE_RETURN_IF_ERROR(
      Use(context, [&](Session& session, std::string_view handle) {
        attrs = session.AwaitAttrs(context,
                                   session.Send(Request(Type::kFstat, handle)));
        return attrs.status();
      }));
  return attrs;
}

absl::Status OpenFile::Change(const Context& context,
                              const Attrs& attrs) const {
  return Use(context, [&](Session& session, std::string_view handle) {
    return session.AwaitStatus(
        context, session.Send(Request(Type::kFsetstat, handle, attrs)));
  });
}

absl::Status OpenFile::Close(const Context& context, bool durable) {
  return Use(context, [&](Session& session, std::string_view handle) {
    Session::Ticket synced;
    if (durable && session.Has(kFsync)) {
      synced = session.Send(Request(Type::kExtended, kFsync, handle));
    }
    const Session::Ticket closed = session.Send(Request(Type::kClose, handle));
    handle_.reset();
    absl::Status status;
    if (synced) status = session.AwaitStatus(context, synced);
    if (status.ok()) status = session.AwaitStatus(context, closed);
    return AsStoringError(status);
  });
}

absl::Status Upload::Write(const Context& context, std::string_view data) {
  while (!data.empty()) {
    const std::string_view part =
        data.substr(0, kPieceSize - partial_piece_.size());
    data.remove_prefix(part.size());
    if (part.size() == kPieceSize) {
      MORTISE_RETURN_IF_ERROR(Send(context, part));
    } else if ((partial_piece_ += part).size() == kPieceSize) {
      MORTISE_RETURN_IF_ERROR(Send(context, std::exchange(partial_piece_, {})));
    }
  }
  return absl::OkStatus();
}

absl::Status Upload::Flush(const Context& context) {
  if (!partial_piece_.empty()) {
    MORTISE_RETURN_IF_ERROR(Send(context, std::exchange(partial_piece_, {})));
  }
  return file_.Use(context, [&](Session& session, std::string_view) {
    return AwaitAllBut(context, session, 0);
  });
}

absl::Status Upload::Send(const Context& context, std::string_view piece) {
  return file_.Use(context, [&](Session& session, std::string_view handle) {
    unanswered_.push_back(
        session.Send(Request(Type::kWrite, handle, offset_, piece)));
    offset_ += piece.size();
    return AwaitAllBut(context, session, kMostUnansweredWrites);
  });
}

absl::Status Upload::AwaitAllBut(const Context& context, Session& session,
                                 size_t count) {
  for (; unanswered_.size() > count; unanswered_.pop_front()) {
    MORTISE_RETURN_IF_ERROR(
        AsStoringError(session.AwaitStatus(context, unanswered_.front())));
  }
  return absl::OkStatus();
}

}  // namespace mortise::sftp
