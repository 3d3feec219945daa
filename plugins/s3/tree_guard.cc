#include "tree_guard.h"

#include <deque>
#include <functional>

#include "mortise/services.h"

namespace mortise::s3 {
namespace {

using namespace cloud;
using namespace objects;

// The key that a path stands for, or "" if the store is going to refuse it.
std::string_view KeyOf(const Bucket& bucket, std::string_view path) {
  const bool valid = path.starts_with('/') && FitsJson(path) &&
                     path.find('\0') == path.npos &&
                     bucket.CheckKey(path.substr(1)).ok();
  return valid ? path.substr(1) : "";
}

// Asks about `key` if the server has not replied yet. Any answer will tell.
absl::Status LearnLayout(const Context& context, S3Bucket& bucket,
                         std::string_view key) {
  if (bucket.layout() != Layout::kUnknown) return absl::OkStatus();
  const absl::Status asked = StatObject(context, bucket, key).status();
  return bucket.layout() == Layout::kUnknown ? asked : absl::OkStatus();
}

// For each prefix, whether any key has it.
absl::StatusOr<std::vector<bool>> Occupied(
    const Context& context, Bucket& bucket,
    const std::vector<std::string>& prefixes) {
  std::vector<Page> pages(prefixes.size());
  Calls calls;
  for (size_t i = 0; i < pages.size(); ++i) {
    MORTISE_RETURN_IF_ERROR(
        calls.Add(context, bucket.List({prefixes[i], false, "", 1}, pages[i])));
  }
  MORTISE_RETURN_IF_ERROR(calls.Wait(context));
  std::vector<bool> occupied;
  for (const Page& page : pages)
    occupied.push_back(!page.objects.empty() || !page.token.empty());
  return occupied;
}

// Removes a directory that has no key under it, from the bottom up. The server
// leaves one alone that has been filled meanwhile.
absl::Status RemoveEmptied(const Context& context, Bucket& bucket,
                           const std::string& prefix) {
  Page page;
  MORTISE_RETURN_IF_ERROR(bucket.CheckKey(prefix));
  MORTISE_RETURN_IF_ERROR(bucket.List({prefix, true}, page).Wait(context));
  if (!page.objects.empty()) return absl::OkStatus();
  for (const std::string& below : page.prefixes) {
    if (below.size() <= prefix.size() || !below.starts_with(prefix)) continue;
    MORTISE_RETURN_IF_ERROR(RemoveEmptied(context, bucket, below));
  }
  return RemoveObject(context, bucket, prefix);
}

// Fails if a file is above the key, or a directory is at it. A directory that
// has been emptied is removed. It also fails if the bucket is missing, since
// the server would make it.
absl::Status MakeRoom(const Context& context, S3Bucket& bucket,
                      std::string_view key) {
  MORTISE_RETURN_IF_ERROR(LearnLayout(context, bucket, key));
  if (bucket.layout() != Layout::kTree) return absl::OkStatus();
  std::deque<ObjectInfo> found;
  std::deque<Call> ancestors;
  for (size_t slash = key.find('/'); slash != key.npos;
       slash = key.find('/', slash + 1)) {
    ancestors.push_back(
        bucket.Stat({Cat(key.substr(0, slash))}, found.emplace_back()));
    ancestors.back().Poll(context);
  }
  const std::string prefix = Cat(key, key.ends_with('/') ? "" : "/");
  const auto occupied = Occupied(context, bucket, {prefix});
  for (Call& call : ancestors) {
    if (call.Wait(context).ok())
      return ErrorForReason(MORTISE_REASON_NOT_A_DIRECTORY);
  }
  // One who may write need not be allowed to list.
  if (IsForbidden(occupied.status())) return absl::OkStatus();
  MORTISE_RETURN_IF_ERROR(occupied.status());
  if (occupied->front()) return ErrorForReason(MORTISE_REASON_IS_A_DIRECTORY);
  if (prefix == key || !StatObject(context, bucket, prefix).ok())
    return context.Check();
  bucket.client().services().Log(
      MORTISE_LOG_WARNING,
      Cat(Quote(key),
          " was a directory a moment ago, and the server's cleaner of "
          "empty folders may yet remove the file that takes its name"));
  return RemoveEmptied(context, bucket, prefix);
}

// Leaves out of a listing of one level the directories with no key under them.
// If `directory` itself has none, `when_empty` says whether that is an error.
class SiftingCursor final : public Cursor {
 public:
  SiftingCursor(S3Bucket& bucket, std::string directory,
                std::unique_ptr<Cursor> inner,
                std::function<absl::Status(const Context&)> when_empty)
      : bucket_(bucket),
        directory_(std::move(directory)),
        inner_(std::move(inner)),
        when_empty_(std::move(when_empty)) {}

  absl::StatusOr<std::vector<Entry>> Next(const Context& context) override {
    do {
      if (batch_.empty()) {
        MORTISE_ASSIGN_OR_RETURN(batch_, inner_->Next(context));
      }
      // The first reply may be what shows the kind of server.
      if (batch_.empty() || bucket_.layout() != Layout::kTree) break;
      MORTISE_RETURN_IF_ERROR(Sift(context));
    } while (batch_.empty());
    return std::exchange(batch_, {});
  }

 private:
  absl::Status Sift(const Context& context) {
    std::vector<std::string> prefixes = {directory_};
    for (const Entry& entry : batch_) {
      if (entry.info.kind == Kind::kDirectory)
        prefixes.push_back(Cat(directory_, entry.name, "/"));
    }
    if (prefixes.size() == 1) return absl::OkStatus();
    MORTISE_ASSIGN_OR_RETURN(const auto occupied,
                             Occupied(context, bucket_, prefixes));
    std::vector<Entry> kept;
    size_t next = 1;
    for (Entry& entry : batch_) {
      if (entry.info.kind != Kind::kDirectory || occupied[next++])
        kept.push_back(std::move(entry));
    }
    batch_ = std::move(kept);
    return occupied[0] ? absl::OkStatus() : when_empty_(context);
  }

  S3Bucket& bucket_;
  const std::string directory_;
  const std::unique_ptr<Cursor> inner_;
  const std::function<absl::Status(const Context&)> when_empty_;
  std::vector<Entry> batch_;
};

}  // namespace

// SeaweedFS 4.18 refuses every condition on the source of a copy if that object
// was uploaded as a single part, as a copy that must not replace is. The source
// has just been looked at, which then has to do.
absl::Status GuardedBucket::Authorize(const Context& context,
                                      Request& request) {
  if (layout() == Layout::kTree) {
    std::erase_if(request.headers, [](const auto& header) {
      return header.first == "x-amz-copy-source-if-match" &&
             Unquote(header.second).ends_with("-1");
    });
  }
  return S3Bucket::Authorize(context, request);
}

absl::StatusOr<std::string> GuardedBucket::Copy(const Context& context,
                                                std::string_view from,
                                                const ObjectInfo& source,
                                                const Target& target) {
  if (!target.key.ends_with('/'))
    MORTISE_RETURN_IF_ERROR(MakeRoom(context, *this, target.key));
  return S3Bucket::Copy(context, from, source, target);
}

// SeaweedFS 4.18 compresses what has a textual type. If the bytes were in
// gzip's format already, a copy that it makes of them is unpacked when it is
// read, and is cut short.
absl::StatusOr<bool> GuardedBucket::CopiesFaithfully(const Context& context,
                                                     std::string_view key,
                                                     const ObjectInfo& object) {
  constexpr std::string_view kGzipMagic = "\x1f\x8b";
  const std::string_view type =
      ValueOf(object.attributes.headers, "content-type");
  if (layout() != Layout::kTree || object.file.size < std::ssize(kGzipMagic) ||
      type.empty() || type.ends_with("gzip") ||
      type.ends_with("/octet-stream")) {
    return true;
  }
  Request request = ReadRequest({Cat(key), object.file.version});
  request.Add("range", RangeHeader(0, kGzipMagic.size()));
  const auto reply = Fetch(context, std::move(request));
  if (absl::IsNotFound(reply.status()) || absl::IsOutOfRange(reply.status()) ||
      (reply.ok() && Unquote((*reply)["etag"]) != object.file.version)) {
    return VersionChanged();
  }
  MORTISE_RETURN_IF_ERROR(reply.status());
  return !reply->body.starts_with(kGzipMagic);
}

absl::Status TreeGuard::CheckName(const Context& context,
                                  std::string_view path) {
  if (bucket_.layout() == Layout::kFlat) return absl::OkStatus();
  std::string_view key = KeyOf(bucket_, path);
  if (key.empty()) return absl::OkStatus();
  if (key.ends_with('/')) key.remove_suffix(1);
  bool tidy = key.find('\\') == key.npos;
  for (const std::string_view part : Split(key, '/')) {
    tidy &= !part.empty() && part != "." && part != "..";
  }
  if (tidy) return absl::OkStatus();
  MORTISE_RETURN_IF_ERROR(LearnLayout(context, bucket_, key));
  if (bucket_.layout() == Layout::kFlat) return absl::OkStatus();
  return Error(MORTISE_INVALID_ARGUMENT,
               "on this server a name has no backslash, and no part of it is "
               "empty, '.' or '..'");
}

absl::Status TreeGuard::PrepareFile(const Context& context,
                                    std::string_view path) {
  if (bucket_.layout() == Layout::kFlat) return absl::OkStatus();
  MORTISE_RETURN_IF_ERROR(CheckName(context, path));
  const std::string_view key = KeyOf(bucket_, path);
  if (key.empty() || key.ends_with('/')) return absl::OkStatus();
  return MakeRoom(context, bucket_, key);
}

absl::Status TreeGuard::PrepareDirectory(const Context& context,
                                         std::string_view path) {
  if (bucket_.layout() == Layout::kFlat) return absl::OkStatus();
  MORTISE_RETURN_IF_ERROR(CheckName(context, path));
  const std::string_view key = KeyOf(bucket_, path);
  if (key.empty()) return absl::OkStatus();
  const absl::Status room =
      MakeRoom(context, bucket_, Cat(key, key.ends_with('/') ? "" : "/"));
  return ReasonOf(room) == MORTISE_REASON_IS_A_DIRECTORY ? absl::OkStatus()
                                                         : room;
}

absl::StatusOr<FileInfo> TreeGuard::Stat(const Context& context,
                                         std::string_view path,
                                         uint64_t flags) {
  MORTISE_RETURN_IF_ERROR(CheckName(context, path));
  return store_->Stat(context, path, flags);
}

absl::StatusOr<std::unique_ptr<Reader>> TreeGuard::OpenReader(
    const Context& context, std::string_view path, const ReadHints& hints) {
  MORTISE_RETURN_IF_ERROR(CheckName(context, path));
  return store_->OpenReader(context, path, hints);
}

absl::StatusOr<std::unique_ptr<Cursor>> TreeGuard::OpenCursor(
    const Context& context, std::string_view path, uint64_t flags) {
  const bool by_prefix = flags & MORTISE_LIST_PREFIX;
  const std::string directory(by_prefix ? path.substr(0, path.rfind('/') + 1)
                                        : path);
  MORTISE_RETURN_IF_ERROR(CheckName(context, directory));
  MORTISE_ASSIGN_OR_RETURN(auto cursor,
                           store_->OpenCursor(context, path, flags));
  if ((flags & MORTISE_LIST_RECURSIVE) || bucket_.layout() == Layout::kFlat)
    return cursor;
  const auto when_empty = [this, directory, by_prefix](const Context& own) {
    if (by_prefix) return absl::OkStatus();
    MORTISE_ASSIGN_OR_RETURN(const FileInfo found,
                             store_->Stat(own, directory, 0));
    return found.kind == Kind::kDirectory
               ? absl::OkStatus()
               : ErrorForReason(MORTISE_REASON_NOT_A_DIRECTORY);
  };
  return std::make_unique<SiftingCursor>(
      bucket_, Cat(directory, directory.ends_with('/') ? "" : "/").substr(1),
      std::move(cursor), when_empty);
}

absl::StatusOr<std::unique_ptr<Writer>> TreeGuard::OpenWriter(
    const Context& context, std::string_view path,
    const WriteOptions& options) {
  MORTISE_RETURN_IF_ERROR(CheckName(context, path));
  // Opening sends nothing, and refuses what no room should be made for.
  MORTISE_ASSIGN_OR_RETURN(auto writer,
                           store_->OpenWriter(context, path, options));
  MORTISE_RETURN_IF_ERROR(PrepareFile(context, path));
  return writer;
}

absl::Status TreeGuard::RemoveFiles(const Context& context,
                                    std::span<const std::string_view> paths,
                                    std::span<mortise_code> codes) {
  if (bucket_.layout() == Layout::kFlat)
    return store_->RemoveFiles(context, paths, codes);
  const std::vector<absl::Status> refusals = RefuseRemovals(context, paths);
  std::vector<std::string_view> allowed;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (refusals[i].ok()) allowed.push_back(paths[i]);
  }
  std::vector<mortise_code> results(allowed.size());
  const absl::Status removed = store_->RemoveFiles(context, allowed, results);
  absl::Status first_failure;
  for (size_t i = 0, next = 0; i < paths.size(); ++i) {
    codes[i] = refusals[i].ok() ? results[next++] : CodeOf(refusals[i]);
    if (codes[i] != MORTISE_OK)
      first_failure.Update(refusals[i].ok() ? removed : refusals[i]);
  }
  return first_failure.ok() ? removed : first_failure;
}

std::vector<absl::Status> TreeGuard::RefuseRemovals(
    const Context& context, std::span<const std::string_view> paths) {
  std::vector<absl::Status> refusals;
  std::vector<size_t> places;
  std::vector<std::string> prefixes;
  for (const std::string_view path : paths) {
    const std::string_view key = KeyOf(bucket_, path);
    refusals.push_back(CheckName(context, path));
    if (!refusals.back().ok() || key.empty() || key.ends_with('/')) continue;
    places.push_back(refusals.size() - 1);
    prefixes.push_back(Cat(key, "/"));
  }
  if (bucket_.layout() != Layout::kTree) return refusals;
  const auto occupied = Occupied(context, bucket_, prefixes);
  // One who may remove need not be allowed to list.
  if (IsForbidden(occupied.status())) return refusals;
  if (!occupied.ok()) return {paths.size(), occupied.status()};
  for (size_t i = 0; i < places.size(); ++i) {
    if ((*occupied)[i])
      refusals[places[i]] = ErrorForReason(MORTISE_REASON_IS_A_DIRECTORY);
  }
  return refusals;
}

absl::Status TreeGuard::MakeDirectory(const Context& context,
                                      std::string_view path) {
  MORTISE_RETURN_IF_ERROR(PrepareDirectory(context, path));
  return store_->MakeDirectory(context, path);
}

absl::Status TreeGuard::MakeDirectoryWith(const Context& context,
                                          std::string_view path,
                                          const FileAttributes& attributes) {
  MORTISE_RETURN_IF_ERROR(PrepareDirectory(context, path));
  return store_->MakeDirectoryWith(context, path, attributes);
}

absl::Status TreeGuard::RemoveDirectory(const Context& context,
                                        std::string_view path) {
  MORTISE_RETURN_IF_ERROR(CheckName(context, path));
  return store_->RemoveDirectory(context, path);
}

absl::Status TreeGuard::RemoveFile(const Context& context,
                                   std::string_view path) {
  MORTISE_RETURN_IF_ERROR(CheckName(context, path));
  return store_->RemoveFile(context, path);
}

absl::Status TreeGuard::Rename(const Context& context, std::string_view from,
                               std::string_view to, uint64_t flags) {
  MORTISE_RETURN_IF_ERROR(CheckName(context, from));
  MORTISE_RETURN_IF_ERROR(CheckName(context, to));
  return store_->Rename(context, from, to, flags);
}

absl::Status TreeGuard::Copy(const Context& context, std::string_view from,
                             std::string_view to, uint64_t flags) {
  MORTISE_RETURN_IF_ERROR(CheckName(context, from));
  MORTISE_RETURN_IF_ERROR(CheckName(context, to));
  return store_->Copy(context, from, to, flags);
}

absl::Status TreeGuard::SetAttributes(const Context& context,
                                      std::string_view path,
                                      const FileAttributes& attributes,
                                      uint64_t flags) {
  MORTISE_RETURN_IF_ERROR(CheckName(context, path));
  return store_->SetAttributes(context, path, attributes, flags);
}

absl::Status TreeGuard::MakeLink(const Context& context, std::string_view path,
                                 std::string_view target,
                                 const FileAttributes& attributes,
                                 uint64_t flags) {
  MORTISE_RETURN_IF_ERROR(PrepareFile(context, path));
  return store_->MakeLink(context, path, target, attributes, flags);
}

absl::StatusOr<std::string> TreeGuard::IssueTicket(const Context& context,
                                                   std::string_view path) {
  MORTISE_RETURN_IF_ERROR(CheckName(context, path));
  MORTISE_ASSIGN_OR_RETURN(std::string text,
                           store_->IssueTicket(context, path));
  if (bucket_.layout() != Layout::kTree) return text;
  // If the object has been replaced since, the ticket copies nothing.
  const std::string_view key = KeyOf(bucket_, path);
  MORTISE_ASSIGN_OR_RETURN(const ObjectInfo object,
                           StatObject(context, bucket_, key));
  MORTISE_ASSIGN_OR_RETURN(const bool faithful,
                           bucket_.CopiesFaithfully(context, key, object));
  if (faithful) return text;
  return OutOfReach("this server spoils copies of text that is stored in gzip");
}

absl::Status TreeGuard::CopyByTicket(const Context& context,
                                     std::string_view to,
                                     std::string_view ticket, uint64_t flags) {
  MORTISE_RETURN_IF_ERROR(CheckName(context, to));
  return store_->CopyByTicket(context, to, ticket, flags);
}

absl::StatusOr<std::unique_ptr<Reader>> TreeGuard::OpenVersion(
    const Context& context, std::string_view path, std::string_view version_id,
    const ReadHints& hints) {
  MORTISE_RETURN_IF_ERROR(CheckName(context, path));
  return store_->OpenVersion(context, path, version_id, hints);
}

absl::Status TreeGuard::MakeBucket(const Context& context,
                                   std::string_view path) {
  return store_->MakeBucket(context, path);
}

absl::Status TreeGuard::RemoveBucket(const Context& context,
                                     std::string_view path) {
  return store_->RemoveBucket(context, path);
}

absl::StatusOr<std::string> TreeGuard::SignUrl(const Context& context,
                                               std::string_view path,
                                               const SignOptions& options) {
  MORTISE_RETURN_IF_ERROR(CheckName(context, path));
  return store_->SignUrl(context, path, options);
}

}  // namespace mortise::s3
