// Two object stores of blocking functions, which keep each object as a file in
// the option `folder`. plain:// has only get, put, list and remove. full:// has
// every optional part that `mortise check` can try without a service.

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <map>
#include <random>

#include "mortise/objects/blocking_bucket.h"

namespace mortise::objects {
namespace {

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

absl::StatusOr<File> Open(const std::string& path, const char* mode) {
  File file(fopen(path.c_str(), mode), fclose);
  if (!file) return ErrorForErrno(errno);
  return file;
}

FileInfo InfoOf(FILE* file) {
  struct stat facts {};
  fstat(fileno(file), &facts);
  return {Kind::kFile, facts.st_size,
          facts.st_mtim.tv_sec * 1'000'000'000 + facts.st_mtim.tv_nsec};
}

absl::Status Pour(FILE* file, uint64_t offset, uint64_t size,
                  BlockingBucket::Deliver deliver) {
  std::string piece(std::min<uint64_t>(size, 64 << 10), '\0');
  while (size > 0) {
    const ssize_t count =
        pread(fileno(file), piece.data(), std::min(size, piece.size()),
              static_cast<off_t>(offset));
    if (count <= 0) return count == 0 ? absl::OkStatus() : ErrorForErrno(errno);
    MORTISE_RETURN_IF_ERROR(
        deliver({piece.data(), static_cast<size_t>(count)}));
    offset += count;
    size -= count;
  }
  return absl::OkStatus();
}

std::string NewName() {
  std::random_device random;
  return Cat(random(), "-", random());
}

// Gives bytes to a Deliver.
using Bytes = absl::FunctionRef<absl::Status(BlockingBucket::Deliver)>;

class Folder {
 public:
  explicit Folder(const Config& config) : path_(config.Text("folder")) {}

  // Of an object, and of anything else.
  std::string PathOf(std::string_view key) const {
    return Cat(path_, "/=", Escape(key));
  }
  std::string Aside(std::string_view name) const {
    return Cat(path_, "/+", name);
  }

  // Writes a new file, and gives its path.
  absl::StatusOr<std::string> Draft(Bytes bytes) const {
    const std::string path = Aside(NewName());
    MORTISE_ASSIGN_OR_RETURN(const File file, Open(path, "we"));
    MORTISE_RETURN_IF_ERROR(bytes([&](std::string_view piece) {
      fwrite(piece.data(), 1, piece.size(), file.get());
      return absl::OkStatus();
    }));
    if (fflush(file.get()) != 0 || ferror(file.get()))
      return ErrorForErrno(errno);
    return path;
  }

  // In no order.
  std::vector<std::string> Keys(std::string_view prefix) const {
    std::vector<std::string> keys;
    const std::string start = "=" + Escape(prefix);
    for (const auto& entry : std::filesystem::directory_iterator(path_)) {
      const std::string name = entry.path().filename();
      if (name.starts_with(start)) keys.push_back(Unescape(name.substr(1)));
    }
    return keys;
  }

 private:
  const std::string path_;
};

absl::Status Checked(int result) {
  return result == 0 ? absl::OkStatus() : ErrorForErrno(errno);
}

class Plain final : public BlockingBucket {
 public:
  explicit Plain(const Config& config) : folder_(config) {}
  static absl::StatusOr<std::unique_ptr<Plain>> Create(const Context&,
                                                       const Config& config) {
    return std::make_unique<Plain>(config);
  }

  absl::StatusOr<ObjectInfo> Get(const Context&, const ObjectRef& object,
                                 uint64_t offset, uint64_t size,
                                 Deliver deliver) override {
    MORTISE_ASSIGN_OR_RETURN(const File file,
                             Open(folder_.PathOf(object.key), "re"));
    MORTISE_RETURN_IF_ERROR(Pour(file.get(), offset, size, deliver));
    return ObjectInfo{InfoOf(file.get())};
  }

  absl::StatusOr<std::string> Put(const Context&, const Target& target,
                                  const Body& body) override {
    MORTISE_ASSIGN_OR_RETURN(
        const std::string draft,
        folder_.Draft([&](Deliver write) { return body.ForEachPiece(write); }));
    MORTISE_RETURN_IF_ERROR(
        Checked(rename(draft.c_str(), folder_.PathOf(target.key).c_str())));
    return "";
  }

  absl::StatusOr<Page> List(const Context&, const ListQuery& query) override {
    Page page;
    for (const std::string& key : folder_.Keys(query.prefix)) {
      if (const auto file = Open(folder_.PathOf(key), "re"); file.ok())
        page.objects.push_back({key, InfoOf(file->get())});
    }
    return page;
  }

  absl::Status Remove(const Context&, const ObjectRef& object) override {
    return Checked(unlink(folder_.PathOf(object.key).c_str()));
  }

 private:
  const Folder folder_;
};

// Its files begin with a line that has the version and the attributes.
class Full final : public BlockingBucket {
 public:
  explicit Full(const Config& config)
      : BlockingBucket(
            {.capabilities = MORTISE_FS_VERSIONS | MORTISE_FS_CREATE_ONLY |
                             MORTISE_FS_IF_VERSION | MORTISE_FS_COPY |
                             MORTISE_FS_SET_ATTRIBUTES | MORTISE_FS_FORK_SAFE,
             .delimits = true,
             .upload = {.part_size = 1 << 20},
             .removals_at_once = 50}),
        folder_(config) {}
  static absl::StatusOr<std::unique_ptr<Full>> Create(const Context&,
                                                      const Config& config) {
    return std::make_unique<Full>(config);
  }

  absl::StatusOr<ObjectInfo> Get(const Context&, const ObjectRef& object,
                                 uint64_t offset, uint64_t size,
                                 Deliver deliver) override {
    MORTISE_ASSIGN_OR_RETURN(const Stored stored, Find(object.key));
    MORTISE_RETURN_IF_ERROR(
        Pour(stored.file.get(), stored.start + offset, size, deliver));
    return stored.info;
  }

  absl::StatusOr<ObjectInfo> Stat(const Context&,
                                  const ObjectRef& object) override {
    MORTISE_ASSIGN_OR_RETURN(const Stored stored, Find(object.key));
    return stored.info;
  }

  absl::StatusOr<std::string> Put(const Context&, const Target& target,
                                  const Body& body) override {
    return Make(target,
                [&](Deliver write) { return body.ForEachPiece(write); });
  }

  absl::StatusOr<Page> List(const Context&, const ListQuery& query) override {
    std::map<std::string, bool> is_prefix;
    for (const std::string& key : folder_.Keys(query.prefix)) {
      const size_t slash =
          query.delimited ? key.find('/', query.prefix.size()) : key.npos;
      is_prefix[slash == key.npos ? key : key.substr(0, slash + 1)] =
          slash != key.npos;
    }
    Page page;
    auto next = is_prefix.upper_bound(query.token);
    for (int left = std::min(query.most, 200);
         left > 0 && next != is_prefix.end(); --left) {
      const auto& [name, stands_for_more] = *next++;
      page.token = next == is_prefix.end() ? "" : name;
      if (stands_for_more) {
        page.prefixes.push_back(name);
      } else if (const auto stored = Find(name); stored.ok()) {
        page.objects.push_back({name, stored->info.file});
      }
    }
    return page;
  }

  absl::Status Remove(const Context&, const ObjectRef& object) override {
    return Change(
        object.key,
        object.version.empty() ? std::nullopt : std::optional(object.version),
        [](const std::string& path) { return unlink(path.c_str()); });
  }

  absl::Status CheckKey(std::string_view key) const override {
    if (Escape(key).size() < 250) return absl::OkStatus();
    return Error(MORTISE_INVALID_ARGUMENT, "the key is too long");
  }

  absl::StatusOr<std::string> BeginUpload(const Context&,
                                          const Target&) override {
    const std::string id = NewName();
    MORTISE_RETURN_IF_ERROR(Checked(mkdir(folder_.Aside(id).c_str(), 0700)));
    return id;
  }

  absl::StatusOr<std::string> PutPart(const Context&, const Target&,
                                      const std::string& id, uint64_t index,
                                      const Body& part) override {
    MORTISE_ASSIGN_OR_RETURN(
        const std::string draft,
        folder_.Draft([&](Deliver write) { return part.ForEachPiece(write); }));
    const std::string receipt = Cat(folder_.Aside(id), "/", index);
    MORTISE_RETURN_IF_ERROR(Checked(rename(draft.c_str(), receipt.c_str())));
    return receipt;
  }

  absl::StatusOr<std::string> CompleteUpload(
      const Context& context, const Target& target, const std::string& id,
      std::span<const std::string> receipts) override {
    auto version = Make(target, [&](Deliver write) {
      for (const std::string& receipt : receipts) {
        MORTISE_ASSIGN_OR_RETURN(const File part, Open(receipt, "re"));
        MORTISE_RETURN_IF_ERROR(Pour(part.get(), 0, UINT64_MAX, write));
      }
      return absl::OkStatus();
    });
    if (version.ok()) AbortUpload(context, target, id).IgnoreError();
    return version;
  }

  absl::Status AbortUpload(const Context&, const Target&,
                           const std::string& id) override {
    std::filesystem::remove_all(folder_.Aside(id));
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<absl::Status>> RemoveMany(
      const Context& context, std::span<const std::string> keys) override {
    std::vector<absl::Status> results;
    for (const std::string& key : keys)
      results.push_back(Remove(context, {key}));
    return results;
  }

  absl::StatusOr<std::string> Copy(const Context&, const ObjectRef& source,
                                   const Target& target) override {
    const auto stored = Find(source.key);
    if (!stored.ok() || stored->info.file.version != source.version)
      return SourceChanged();
    return Make(target, [&](Deliver write) {
      return Pour(stored->file.get(), stored->start, UINT64_MAX, write);
    });
  }

 private:
  struct Stored {
    File file;
    int64_t start;  // Of the content.
    ObjectInfo info;
  };

  absl::StatusOr<Stored> Find(const std::string& key) const {
    MORTISE_ASSIGN_OR_RETURN(File file, Open(folder_.PathOf(key), "re"));
    std::string line;
    for (int letter; (letter = getc(file.get())) > '\n';)
      line += static_cast<char>(letter);
    const Fields fields = DecodeFields(line);
    ObjectInfo info{InfoOf(file.get()),
                    {DecodeFields(ValueOf(fields, "headers")),
                     DecodeFields(ValueOf(fields, "custom"))}};
    const int64_t start = std::ssize(line) + 1;
    info.file.size -= start;
    info.file.version = ValueOf(fields, "version");
    return Stored{std::move(file), start, std::move(info)};
  }

  absl::StatusOr<std::string> Make(const Target& target, Bytes bytes) const {
    // Its '=' shows that a version need not be fit for a URL.
    const std::string version = NewName() + "=";
    const std::string line =
        EncodeFields({{"version", version},
                      {"headers", EncodeFields(target.attributes.headers)},
                      {"custom", EncodeFields(target.attributes.custom)}});
    MORTISE_ASSIGN_OR_RETURN(const std::string draft,
                             folder_.Draft([&](Deliver write) {
                               MORTISE_RETURN_IF_ERROR(write(line + "\n"));
                               return bytes(write);
                             }));
    const absl::Status status =
        Change(target.key, target.condition, [&](const std::string& path) {
          return rename(draft.c_str(), path.c_str());
        });
    if (status.ok()) return version;
    unlink(draft.c_str());
    return status;
  }

  // Runs `change` on an object's path if the condition holds, under a lock.
  absl::Status Change(const std::string& key,
                      const std::optional<std::string>& condition,
                      absl::FunctionRef<int(const std::string&)> change) const {
    MORTISE_ASSIGN_OR_RETURN(const File lock,
                             Open(folder_.Aside("lock"), "ae"));
    MORTISE_RETURN_IF_ERROR(Checked(flock(fileno(lock.get()), LOCK_EX)));
    const auto now = Find(key);
    const absl::Status status =
        condition && *condition != (now.ok() ? now->info.file.version : "")
            ? ErrorForReason(MORTISE_REASON_VERSION_CHANGED)
            : Checked(change(folder_.PathOf(key)));
    // Closing would not release it if a child had been forked meanwhile.
    flock(fileno(lock.get()), LOCK_UN);
    return status;
  }

  const Folder folder_;
};

}  // namespace
}  // namespace mortise::objects

MORTISE_PLUGIN("org.mortise.test.shelves", "1", "Object stores in a folder",
               mortise::objects::OfferOf<mortise::objects::Plain>("plain",
                                                                  {{"folder"}}),
               mortise::objects::OfferOf<mortise::objects::Full>("full",
                                                                 {{"folder"}}))
