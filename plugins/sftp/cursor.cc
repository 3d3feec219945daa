#include "cursor.h"

#include <unordered_set>

#include "open_file.h"

namespace mortise::sftp {
namespace {

absl::Status ReadEntries(Fields& reply, std::vector<Entry>& entries) {
  const uint32_t count = reply.Number32();
  if (count == 0) return Malformed("an empty part of a listing");
  for (uint32_t i = 0; i < count; ++i) {
    const std::string_view name = reply.Text();
    reply.Text();  // The line that `ls -l` would print.
    MORTISE_ASSIGN_OR_RETURN(const Attrs attrs, ReadAttrs(reply));
    if (name == "." || name == "..") continue;
    // A copy of the directory would put such a name outside its target.
    if (name.empty() || name.find('/') != name.npos ||
        name.find('\0') != name.npos) {
      return Malformed(Cat("the impossible name ", Quote(name)));
    }
    entries.push_back({std::string(name), attrs.Info(0)});
  }
  return absl::OkStatus();
}

class DirectoryCursor final : public Cursor {
 public:
  DirectoryCursor(std::unique_ptr<OpenFile> directory, std::string remote)
      : directory_(std::move(directory)), remote_(std::move(remote)) {}

  absl::StatusOr<std::vector<Entry>> Next(const Context& context) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    // The server has moved on past a reply that we did not get.
    if (!failure_.ok()) {
      return Error(
          MORTISE_ABORTED,
          "the listing cannot go on after a failure: ", MessageOf(failure_));
    }
    std::vector<Entry> entries;
    while (failure_.ok() && entries.empty() && !ended_) {
      failure_ = directory_->Use(
          context, [&](Session& session, std::string_view handle) {
            return Fetch(context, session, handle, entries);
          });
    }
    if (!failure_.ok()) return failure_;
    return entries;
  }

 private:
  absl::Status Fetch(const Context& context, Session& session,
                     std::string_view handle, std::vector<Entry>& entries) {
    // OpenSSH gives 100 entries for a request, and answers in order.
    const bool is_openssh = session.Has(kLsetstat);
    std::vector<Session::Ticket> parts(is_openssh ? 16 : 1);
    for (auto& part : parts)
      part = session.Send(Request(Type::kReaddir, handle));
    // It also skips each entry that it cannot describe. So a directory that is
    // moved, or may not be searched, would seem to have no more.
    const Session::Ticket searchable = session.Send(
        Request(Type::kLstat, is_openssh ? remote_ + "/." : remote_));
    for (const Session::Ticket& part : parts) {
      auto reply = session.Await(context, part, Type::kName);
      ended_ = absl::IsOutOfRange(reply.status());
      if (ended_) break;
      MORTISE_RETURN_IF_ERROR(reply.status());
      MORTISE_RETURN_IF_ERROR(ReadEntries(*reply, entries));
    }
    // A server may repeat a name, as when a file is replaced meanwhile.
    std::erase_if(entries, [&](const Entry& entry) {
      return !listed_.insert(entry.name).second;
    });
    return session.AwaitAttrs(context, searchable).status();
  }

  const std::unique_ptr<OpenFile> directory_;
  const std::string remote_;
  std::unordered_set<std::string> listed_;
  bool ended_ = false;
  absl::Status failure_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Cursor>> OpenDirectoryCursor(
    const Context& context, Pool& pool, const std::string& remote) {
  MORTISE_ASSIGN_OR_RETURN(
      auto directory,
      OpenFile::Open(context, pool, Request(Type::kOpendir, remote),
                     /*repeatable=*/true));
  return std::make_unique<DirectoryCursor>(std::move(directory), remote);
}

}  // namespace mortise::sftp
