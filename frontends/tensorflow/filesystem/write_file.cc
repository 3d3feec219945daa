#include "filesystem/write_file.h"

#include <cstdlib>
#include <map>
#include <set>
#include <utility>

#include "filesystem/moment.h"
#include "mortise/host/uri.h"
#include "process_host.h"

namespace mortise::tensorflow {
namespace {

// A record is three appends, of which two are a few bytes.
constexpr size_t kBufferSize = 256 << 10;

struct OpenFiles {
  using Files = std::map<WriteFile*, std::shared_ptr<WriteFile>>;

  ForkSafeMutex mutex;
  Files files ABSL_GUARDED_BY(mutex);
  // The schemes on which a file was ever opened.
  std::set<std::string> schemes ABSL_GUARDED_BY(mutex);
};

// Made at load, so that no fork finds it half made, and never destroyed.
OpenFiles& open_files = *new OpenFiles;

}  // namespace

absl::StatusOr<WriteFile*> WriteFile::Open(const Host& host, std::string uri,
                                           int64_t mode) {
  MORTISE_ASSIGN_OR_RETURN(const uint64_t capabilities,
                           host.Capabilities({}, uri));
  int64_t position = 0;
  if (mode == MORTISE_WRITE_APPEND) {
    const auto info = host.files().Stat({}, uri, 0);
    if (!info.ok() && !absl::IsNotFound(info.status())) return info.status();
    if (info.ok() && info->size > 0) position = info->size;
  }
  MORTISE_ASSIGN_OR_RETURN(auto writer,
                           host.files().OpenWriter({}, uri, {mode}));
  Moment::NoteChange();
  const std::shared_ptr<WriteFile> file(
      new WriteFile(std::move(uri), capabilities & MORTISE_FS_SYNC, position,
                    std::move(writer)));
  const MutexLock lock(open_files.mutex);
  open_files.files.emplace(file.get(), file);
  // Exit handlers run in reverse order. Adding ours once a plugin is in use
  // puts it ahead of those of that plugin's libraries, such as OpenSSL.
  if (open_files.schemes.emplace(ParseUri(file->uri_).scheme).second) {
    std::atexit(CloseAllAtExit);
  }
  return file.get();
}

void WriteFile::Release(WriteFile* file) {
  // One of the parent's threads may have been in the middle of a call.
  if (file->stamp_.inherited()) return;
  file->CloseUnasked();
  OpenFiles::Files::node_type last;  // It is destroyed after the lock.
  const MutexLock lock(open_files.mutex);
  last = open_files.files.extract(file);
}

void WriteFile::CloseAllAtExit() {
  OpenFiles::Files files;
  {
    const MutexLock lock(open_files.mutex);
    files = open_files.files;
  }
  for (const auto& entry : files) {
    if (!entry.second->stamp_.inherited()) entry.second->CloseUnasked();
  }
}

// TensorFlow's destructors ignore what Close says, so this also logs a failure
// that has been returned before.
void WriteFile::CloseUnasked() {
  const absl::Status status = Close();
  const MutexLock lock(mutex_);
  if (status.ok() || std::exchange(warned_, true)) return;
  Warn(Cat(Quote(uri_), " was not written in full: ", MessageOf(status)));
}

absl::Status WriteFile::Append(std::string_view data) {
  if (stamp_.inherited()) return Refusal("it was opened before a fork");
  const MutexLock lock(mutex_);
  MORTISE_RETURN_IF_ERROR(Failure());
  if (!writer_) return Refusal("it is closed");
  if (buffer_.size() + data.size() > kBufferSize) {
    MORTISE_RETURN_IF_ERROR(Drain());
  }
  if (data.size() < kBufferSize) {
    buffer_ += data;
  } else {
    MORTISE_RETURN_IF_ERROR(Note(writer_->Write({}, data)));
  }
  position_ += static_cast<int64_t>(data.size());
  published_ &= data.empty();
  return absl::OkStatus();
}

absl::StatusOr<int64_t> WriteFile::Tell() {
  if (stamp_.inherited()) return Refusal("it was opened before a fork");
  const MutexLock lock(mutex_);
  return position_;
}

absl::Status WriteFile::Flush() {
  if (stamp_.inherited()) return absl::OkStatus();
  const MutexLock lock(mutex_);
  if (!writer_ || published_) return Failure();
  MORTISE_RETURN_IF_ERROR(Drain());
  if (!can_sync_) return absl::OkStatus();
  MORTISE_RETURN_IF_ERROR(Note(writer_->Sync({})));
  Moment::NoteChange();
  published_ = true;
  return absl::OkStatus();
}

absl::Status WriteFile::Close() {
  if (stamp_.inherited()) return absl::OkStatus();
  const MutexLock lock(mutex_);
  if (!writer_) return Failure();
  MORTISE_RETURN_IF_ERROR(Drain());
  MORTISE_RETURN_IF_ERROR(Note(writer_->Commit({}).status()));
  Moment::NoteChange();
  writer_.reset();
  return absl::OkStatus();
}

absl::Status WriteFile::Refusal(std::string_view cause) const {
  return Error(MORTISE_FAILED_PRECONDITION, "write ", Quote(uri_), ": ", cause);
}

absl::Status WriteFile::Failure() const {
  return Error(failure_code_, failure_);
}

absl::Status WriteFile::Drain() {
  if (buffer_.empty()) return absl::OkStatus();
  MORTISE_RETURN_IF_ERROR(Note(writer_->Write({}, buffer_)));
  buffer_.clear();
  return absl::OkStatus();
}

absl::Status WriteFile::Note(absl::Status status) {
  if (!status.ok()) {
    failure_code_ = CodeOf(status);
    failure_ = MessageOf(status);
    writer_.reset();
  }
  return status;
}

}  // namespace mortise::tensorflow
