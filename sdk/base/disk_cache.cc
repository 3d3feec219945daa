// A file holds a checksum of the rest, the whole key, and the binary.

#include "base/disk_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <tuple>
#include <vector>

#include "base/descriptor.h"

namespace mortise {
namespace {

constexpr size_t kChecksumSize = 16;
constexpr std::string_view kCacheSuffix = ".bin";
// Each Store lists the folder, so that is kept short.
constexpr size_t kMostCacheFiles = 4096;

// A standard library with another hash would merely miss.
std::string Checksum(std::string_view bytes) {
  return Cat(absl::Hex(std::hash<std::string_view>()(bytes), absl::kZeroPad16));
}

// Whether Store made a file of this name, be it whole or left by a crash. The
// user may have chosen a folder that holds other files too.
bool IsCacheFile(std::string_view name) {
  constexpr size_t kWhole = kChecksumSize + kCacheSuffix.size();
  return name.find_first_not_of("0123456789abcdef") == kChecksumSize &&
         name.substr(kChecksumSize).starts_with(kCacheSuffix) &&
         (name.size() == kWhole ||
          (name.size() == kWhole + 7 && name[kWhole] == '.'));
}

}  // namespace

std::string DiskCache::DefaultFolder(const char* variable,
                                     std::string_view name) {
  for (const auto& [each, rest] : {std::pair{variable, std::string()},
                                   {"XDG_CACHE_HOME", Cat("/mortise/", name)},
                                   {"HOME", Cat("/.cache/mortise/", name)}}) {
    const char* value = secure_getenv(each);
    if (value && *value) return Cat(value, rest);
  }
  return {};
}

std::string DiskCache::PathOf(std::string_view key) const {
  return Cat(folder_, "/", Checksum(key), kCacheSuffix);
}

absl::StatusOr<std::string> DiskCache::Load(std::string_view key) const {
  if (!is_on()) return ErrorForErrno(ENOENT);
  const std::string path = PathOf(key);
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat info {};
  if (!file || fstat(file.get(), &info) != 0) return ErrorForErrno(ENOENT);
  if (info.st_uid != geteuid()) {
    return Error(MORTISE_DATA_LOSS, Quote(path), " is another user's");
  }
  std::string content(std::min<uint64_t>(info.st_size, most_bytes_), '\0');
  content.resize(ReadFully({}, file.get(), 0, content).value_or(0));
  const std::string_view rest =
      std::string_view(content).substr(std::min(kChecksumSize, content.size()));
  if (!content.starts_with(Checksum(rest)) || !rest.starts_with(key)) {
    return Error(MORTISE_DATA_LOSS, Quote(path), " is damaged");
  }
  futimens(file.get(), nullptr);  // Trim goes by this time.
  content.erase(0, kChecksumSize + key.size());
  return content;
}

absl::Status DiskCache::Store(std::string_view key,
                              std::string_view binary) const {
  if (kChecksumSize + key.size() + binary.size() > most_bytes_) {
    return Error(MORTISE_RESOURCE_EXHAUSTED, binary.size(),
                 " bytes do not fit a cache of ", most_bytes_);
  }
  std::error_code error;
  std::filesystem::create_directories(folder_, error);
  if (error) return WithPrefix(ErrorForErrno(error.value()), Quote(folder_));

  const std::string path = PathOf(key);
  std::string temporary = path + ".XXXXXX";
  const Descriptor file(mkostemp(temporary.data(), O_CLOEXEC));
  if (!file) return WithPrefix(ErrorForErrno(errno), Quote(folder_));
  const std::string rest = Cat(key, binary);
  // No fsync: the checksum shows what a power cut has left.
  absl::Status status = WriteAll({}, file.get(), Checksum(rest));
  if (status.ok()) status = WriteAll({}, file.get(), rest);
  if (status.ok()) {
    status = CheckErrno(std::rename(temporary.c_str(), path.c_str()));
  }
  if (!status.ok()) unlink(temporary.c_str());
  Trim();
  return WithPrefix(status, Quote(folder_));
}

void DiskCache::Remove(std::string_view key) const {
  unlink(PathOf(key).c_str());
}

void DiskCache::Trim() const {
  // The time of each file's last use, its size and its path.
  std::vector<std::tuple<std::pair<int64_t, int64_t>, uint64_t, std::string>>
      files;
  uint64_t bytes = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder_, error), end;
       !error && entry != end; entry.increment(error)) {
    const std::filesystem::path& path = entry->path();
    struct stat info {};
    if (IsCacheFile(path.filename().native()) &&
        lstat(path.c_str(), &info) == 0 && S_ISREG(info.st_mode)) {
      files.push_back({{info.st_mtim.tv_sec, info.st_mtim.tv_nsec},
                       static_cast<uint64_t>(info.st_size),
                       path.native()});
      bytes += info.st_size;
    }
  }
  std::sort(files.begin(), files.end());
  size_t count = files.size();
  for (const auto& [time, size, path] : files) {
    if (bytes <= most_bytes_ && count <= kMostCacheFiles) break;
    unlink(path.c_str());
    bytes -= size;
    --count;
  }
}

}  // namespace mortise
