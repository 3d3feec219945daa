#include "speed/timed_store.h"

#include <algorithm>
#include <cassert>

#include "base/allowance.h"
#include "mortise/host/uri.h"
#include "suites/fs/store.h"

namespace mortise::conformance {
namespace {

// It is odd, so a block that comes from another offset shows.
constexpr uint64_t kPeriod = (4 << 20) + 4099;

FileSystem& UnvalidatedFiles(Trial& trial) {
  trial.DoWithoutValidation();
  trial.KeepReadAhead();
  return trial.host().files();
}

}  // namespace

std::string SizeInWords(uint64_t bytes) {
  if (bytes > 0 && bytes % (1 << 20) == 0) return Cat(bytes >> 20, " MiB");
  if (bytes > 0 && bytes % (1 << 10) == 0) return Cat(bytes >> 10, " KiB");
  return Cat(bytes, bytes == 1 ? " byte" : " bytes");
}

KnownFile KnownFile::Holding(std::string uri, std::string content) {
  KnownFile file;
  file.uri_ = std::move(uri);
  file.size_ = content.size();
  file.period_ = content.size() + 1;
  file.bytes_ = std::move(content);
  return file;
}

KnownFile KnownFile::OfSize(std::string uri, uint64_t size, uint64_t salt) {
  KnownFile file =
      Holding(std::move(uri), Pattern(std::min(size, kPeriod), salt));
  if (size > kPeriod) {
    file.size_ = size;
    file.period_ = kPeriod;
    file.bytes_ += file.bytes_.substr(0, kLargeCall);
  }
  return file;
}

std::string_view KnownFile::Slice(uint64_t offset, uint64_t count) const {
  assert(offset <= size_ && count <= kLargeCall);
  return std::string_view(bytes_).substr(offset % period_,
                                         std::min(count, size_ - offset));
}

void KnownFile::ExpectRead(uint64_t offset, uint64_t asked,
                           std::string_view got) const {
  const std::string_view expected = Slice(offset, asked);
  if (got == expected) return;
  ExpectBytes(
      got, expected,
      Cat("read_at of ", asked, " bytes at ", offset, " in ", Quote(uri_)),
      got.size() == expected.size() ? Rule::kReadBytes : Rule::kReadCount);
}

void ExpectSizeOf(const KnownFile& file, const FileInfo& info) {
  if (info.size == MORTISE_UNKNOWN_SIZE) return;
  ExpectNumber(info.size, static_cast<int64_t>(file.size()),
               Cat("the size of ", Quote(file.uri())));
}

TimedStore::TimedStore(Trial& trial)
    : trial_(trial),
      files_(UnvalidatedFiles(trial)),
      folder_(writable() ? trial.folder() : trial.subject().address) {
  if (writable() && (trial.subject().capabilities & MORTISE_FS_DIRECTORIES)) {
    Must(files_.MakeDirectory({}, folder_), "make_directory",
         Rule::kDirectories);
  }
}

KnownFile TimedStore::SmallFile(size_t number) const {
  return KnownFile::OfSize(Join(folder_, Cat("small-", number)), kSmallCall,
                           number);
}

absl::Status TimedStore::Write(const KnownFile& file) const {
  MORTISE_ASSIGN_OR_RETURN(
      const auto writer,
      files_.OpenWriter({}, file.uri(), {.size_hint = file.size()}));
  for (uint64_t at = 0; at < file.size(); at += kLargeCall) {
    MORTISE_RETURN_IF_ERROR(writer->Write({}, file.Slice(at, kLargeCall)));
  }
  return writer->Commit({}).status();
}

std::unique_ptr<Reader> TimedStore::Open(const KnownFile& file,
                                         int64_t access) const {
  return Must(files_.OpenReader({}, file.uri(), {.access = access}),
              "open_reader");
}

void TimedStore::ExpectStored(const KnownFile& file) const {
  const auto reader = Open(file, MORTISE_ACCESS_SEQUENTIAL);
  ExpectSizeOf(file, reader->info());
  const Stopwatch watch;
  for (uint64_t at = 0; at < file.size() && watch.seconds() < 4 * patience();
       at += kLargeCall) {
    const uint64_t count = std::min(kLargeCall, file.size() - at);
    file.ExpectRead(at, count, ReadRange(*reader, at, count));
  }
}

std::vector<KnownFile> TimedStore::ExpectedFiles() const {
  std::vector<KnownFile> files;
  for (auto& [name, content] : Store(trial_).Sample()) {
    if (!content) continue;
    files.push_back(
        KnownFile::Holding(Join(folder_, name), std::move(*content)));
  }
  if (files.empty()) Skip("the folder of --expect holds no file");
  return files;
}

std::vector<KnownFile> TimedStore::SomeFiles(size_t most) const {
  std::vector<KnownFile> files;
  if (writable()) {
    Repeat(most, patience(), 3 * patience(), [&](size_t number) {
      Must(Write(files.emplace_back(SmallFile(number))), "writing a file",
           Rule::kCommit);
      return 0;
    });
  } else {
    files = ExpectedFiles();
    files.resize(std::min(files.size(), most));
  }
  return files;
}

// The file is read into memory, and the store may keep it there too. What a
// store cannot remove stays behind, and so is kept small.
uint64_t TimedStore::MostBytes() const {
  const bool removable = trial_.subject().capabilities & MORTISE_FS_REMOVE;
  const int64_t wanted = trial_.options().quick || !removable ? 16 : 256;
  return std::min(wanted << 20, Allowance::Now().BufferBytes() / 2);
}

TimedStore::Written TimedStore::WriteLargeFile() const {
  const uint64_t most = MostBytes();
  Written last;
  for (uint64_t size = 64 << 10;; size *= 4) {
    KnownFile file =
        KnownFile::OfSize(Join(folder_, Cat("large-", size)), size, size);
    const Stopwatch watch;
    const absl::Status written = Write(file);
    const double seconds = watch.seconds();
    // A store that is small breaks no rule.
    if (absl::IsResourceExhausted(written)) {
      if (last.seconds == 0) Skip("the store has no room for 64 KiB");
      last.filled_store = true;
      return last;
    }
    Must(written, Cat("writing ", SizeInWords(size)), Rule::kCommit);
    if (last.seconds > 0 &&
        (trial_.subject().capabilities & MORTISE_FS_REMOVE)) {
      Must(files_.RemoveFile({}, last.file.uri()), "remove_file",
           Rule::kRemove);
    }
    last = {std::move(file), seconds};
    if (seconds >= patience() || size * 4 > most) return last;
  }
}

KnownFile TimedStore::LargeFile() const {
  if (writable()) return WriteLargeFile().file;
  std::vector<KnownFile> files = ExpectedFiles();
  KnownFile& largest = *std::ranges::max_element(files, {}, &KnownFile::size);
  if (largest.size() == 0) Skip("every file of --expect is empty");
  return std::move(largest);
}

}  // namespace mortise::conformance
