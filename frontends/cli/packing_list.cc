#include "packing_list.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "mortise/host/uri.h"
#include "zip_writer.h"

namespace mortise::cli {
namespace {

constexpr size_t kMostLinks = 40;

bool HasIdentity(const FileInfo& info) {
  return info.volume_id || info.file_id;
}

bool IsBelow(std::string_view uri, std::string_view directory) {
  const Uri inner = ParseUri(uri);
  const Uri outer = ParseUri(directory);
  return absl::EqualsIgnoreCase(Cat(inner.scheme), Cat(outer.scheme)) &&
         inner.authority == outer.authority &&
         inner.path.starts_with(
             Cat(outer.path, outer.path.ends_with('/') ? "" : "/"));
}

absl::Status Unpackable(std::string_view name, std::string_view cause) {
  return Error(MORTISE_FAILED_PRECONDITION, Quote(name), " ", cause,
               "; move it out of the directory");
}

// An object store can hold names that would not come back out of an archive.
absl::Status CheckName(std::string_view name) {
  if (name.size() >= ZipWriter::kLongestName) {
    return Unpackable(name, "is too long a name for an archive");
  }
  const std::string parts = Cat("/", name, "/");
  for (const char* part : {"//", "/./", "/../"}) {
    if (parts.find(part) != std::string::npos) {
      return Unpackable(name, "has a part that is empty, '.' or '..'");
    }
  }
  return absl::OkStatus();
}

class Surveyor {
 public:
  Surveyor(const Context& context, const Host& host,
           const Destination& destination)
      : context_(context), host_(host), destination_(destination) {}

  // Adds all that is under the root, or under a directory that a link leads to.
  absl::Status AddTree(const std::string& uri, const FileInfo& info,
                       const std::string& prefix) {
    MORTISE_RETURN_IF_ERROR(destination_.CheckApart(uri, info));
    const std::pair identity(info.volume_id, info.file_id);
    if (trees_.size() > kMostLinks ||
        (HasIdentity(info) &&
         std::count(trees_.begin(), trees_.end(), identity))) {
      return WithPrefix(ErrorForReason(MORTISE_REASON_LINK_LOOP), Quote(uri));
    }
    std::vector<std::string> links;
    MORTISE_RETURN_IF_ERROR(host_.Walk(context_, uri, [&](const Entry& entry) {
      if (entry.info.kind != Kind::kSymlink) {
        return Add(prefix + entry.name, entry.info);
      }
      links.push_back(entry.name);
      return absl::OkStatus();
    }));
    trees_.push_back(identity);
    for (const std::string& name : links) {
      const std::string link = Join(uri, name);
      MORTISE_ASSIGN_OR_RETURN(const FileInfo target,
                               host_.files().Stat(context_, link, 0));
      MORTISE_RETURN_IF_ERROR(Add(prefix + name, target));
      if (target.kind == Kind::kDirectory) {
        MORTISE_RETURN_IF_ERROR(AddTree(link, target, Cat(prefix, name, "/")));
      }
    }
    trees_.pop_back();
    return absl::OkStatus();
  }

  // A directory that holds anything is implied by that, and is left out.
  absl::StatusOr<PackingList> Finish() {
    std::sort(names_.begin(), names_.end());
    PackingList list{{}, content_size_};
    for (auto name = names_.begin(); name != names_.end(); ++name) {
      const auto next = name + 1;
      if (next != names_.end() && next->starts_with(*name)) {
        if (name->ends_with('/')) continue;
        if (std::binary_search(next, names_.end(), *name + "/")) {
          return Unpackable(*name, "is both a file and a directory");
        }
      }
      list.names.push_back(std::move(*name));
    }
    return list;
  }

 private:
  absl::Status Add(std::string name, const FileInfo& info) {
    MORTISE_RETURN_IF_ERROR(CheckName(name));
    if (info.kind == Kind::kDirectory) {
      name += '/';
    } else if (info.kind == Kind::kFile) {
      content_size_ += std::max<int64_t>(info.size, 0);
    } else {
      return Unpackable(name, "is a pipe, a socket or a device");
    }
    names_.push_back(std::move(name));
    return absl::OkStatus();
  }

  const Context& context_;
  const Host& host_;
  const Destination& destination_;
  std::vector<std::pair<uint64_t, uint64_t>> trees_;  // That are being added.
  std::vector<std::string> names_;
  uint64_t content_size_ = 0;
};

}  // namespace

Destination::Destination(const Context& context, const Host& host,
                         std::string uri)
    : uri_(std::move(uri)) {
  if (uri_ == "-") {
    struct stat output {};
    if (fstat(STDOUT_FILENO, &output) == 0) {
      Note({.volume_id = output.st_dev, .file_id = output.st_ino});
    }
    return;
  }
  const auto describe = [&](std::string_view path) {
    return host.files().Stat(context, path, 0).value_or(FileInfo());
  };
  // Only a store with real directories has links, and so identities.
  if (!(host.Capabilities(context, uri_).value_or(0) &
        MORTISE_FS_REAL_DIRECTORIES)) {
    return;
  }
  Note(describe(uri_));
  std::string above = uri_.substr(0, uri_.rfind('/') + 1);
  if (HasIdentity(describe(above + "."))) {
    for (above += ".";; above += "/..") {
      const FileInfo info = describe(above);
      if (!HasIdentity(info) || Has(info)) return;
      Note(info);
    }
  }
  // A store such as mem:// has no names "." and "..", so go up by the path.
  const size_t root = uri_.size() - ParseUri(uri_).path.size();
  for (; above.size() > root; above.pop_back()) {
    if (above.ends_with('/')) Note(describe(above));
  }
}

void Destination::Note(const FileInfo& info) {
  if (HasIdentity(info)) identities_.emplace_back(info.volume_id, info.file_id);
}

bool Destination::Has(const FileInfo& info) const {
  return std::count(identities_.begin(), identities_.end(),
                    std::pair(info.volume_id, info.file_id));
}

absl::Status Destination::CheckApart(std::string_view source,
                                     const FileInfo& info) const {
  const bool is_directory = info.kind == Kind::kDirectory;
  if (HasIdentity(info) ? !Has(info)
                        : !is_directory || !IsBelow(uri_, source)) {
    return absl::OkStatus();
  }
  return Error(MORTISE_INVALID_ARGUMENT,
               is_directory ? "the bundle would be inside " : "the bundle is ",
               Quote(source), ", which is being packed; write it elsewhere");
}

absl::StatusOr<PackingList> ListForPacking(const Context& context,
                                           const Host& host,
                                           const std::string& directory,
                                           const Destination& destination) {
  MORTISE_ASSIGN_OR_RETURN(const FileInfo root,
                           host.files().Stat(context, directory, 0));
  Surveyor surveyor(context, host, destination);
  MORTISE_RETURN_IF_ERROR(surveyor.AddTree(directory, root, ""));
  return surveyor.Finish();
}

}  // namespace mortise::cli
