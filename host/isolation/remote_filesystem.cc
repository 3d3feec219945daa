// The calling side of a filesystem that lives in the peer.

#include <unistd.h>

#include <algorithm>
#include <cassert>
#include <climits>

#include "base/capabilities.h"
#include "base/urls.h"
#include "isolation/peer.h"
#include "operations/file_calls.h"

namespace mortise::host {
namespace {

constexpr std::string_view kStandardStreams[] = {"/dev/stdin", "/dev/stdout",
                                                 "/dev/stderr"};

// The filesystem in the peer, which is created again if the peer ends. Readers
// share it, since they need it in order to reopen their files. Thread-safe.
class Instance {
 public:
  Instance(Connect connect, InstanceSpec spec, SharedObject object,
           uint64_t capabilities)
      : connect_(std::move(connect)),
        spec_(std::move(spec)),
        capabilities_(capabilities),
        object_(std::move(object)) {}

  uint64_t capabilities() const { return capabilities_; }

  // Whether the store's content is lost when the peer ends.
  bool lives_in_peer() const { return HoldsItsContent(capabilities_); }

  absl::Status Loss() const {
    return Error(MORTISE_DATA_LOSS, "the content of ",
                 Printable(BlankUri(Cat(spec_.name, "://", spec_.authority))),
                 " was in the plugin's process, which has ended; the store is "
                 "now empty");
  }

  absl::StatusOr<SharedObject> Get(const Context& context) {
    bool renewed = false;
    auto object = object_.Get(
        [&]() -> absl::StatusOr<SharedObject> {
          MORTISE_ASSIGN_OR_RETURN(const SharedObject peer, connect_(context));
          uint64_t claimed = 0;
          return peer->Make(context, Verb::kCreateFileSystem, std::tie(spec_),
                            claimed);
        },
        &renewed);
    if (renewed && lives_in_peer()) return Loss();
    return object;
  }

 private:
  Connect connect_;
  InstanceSpec spec_;
  uint64_t capabilities_;
  Renewable object_;
};

// The handle that a call has opened in the peer.
struct Opened {
  SharedObject object;  // Null if the operation opens nothing.
  FileInfo info;        // Of a reader.
};

// The name, paths and arguments of a call, as they are sent.
std::string EncodeCall(FileCall& call) {
  Encoder encoder;
  encoder(call.operation.name, call.paths, call.Arguments());
  return std::move(encoder.bytes());
}

// Has the peer's filesystem run an encoded call, and reads its results into
// `results`. They come with a failure too, since remove_files has them then.
absl::StatusOr<Opened> SendCall(const Context& context, const RemoteObject& fs,
                                const Operation& operation,
                                std::string_view encoded,
                                FileCall::Fields results) {
  Encoder message;
  message(Verb::kFileCall, fs.id()).bytes() += encoded;
  absl::Status outcome;
  uint64_t id = 0;
  Opened opened;
  MORTISE_RETURN_IF_ERROR(
      fs.Send(context, StakeOf(operation), message.bytes(), nullptr,
              [&](Decoder& reply) {
                reply(outcome, results);
                if (!outcome.ok()) return;
                if (operation.opens != Operation::Opens::kNothing) reply(id);
                if (operation.opens == Operation::Opens::kReader)
                  reply(opened.info);
              }));
  MORTISE_RETURN_IF_ERROR(outcome);
  if (operation.opens != Operation::Opens::kNothing)
    opened.object = fs.Sibling(id);
  return opened;
}

// Forwards reads to the peer. If the peer ends, it opens the same version of
// the file in the next one. Thread-safe.
class RemoteReader final : public Reader {
 public:
  // `opening` is the encoded call of `operation` that opened it.
  RemoteReader(std::shared_ptr<Instance> instance, const Operation& operation,
               std::string opening, Opened opened)
      : Reader(std::move(opened.info)),
        instance_(std::move(instance)),
        operation_(operation),
        opening_(std::move(opening)),
        object_(std::move(opened.object)) {}

  absl::StatusOr<uint64_t> ReadAt(const Context& context, uint64_t offset,
                                  std::span<char> data) override {
    MORTISE_ASSIGN_OR_RETURN(const SharedObject object, Get(context));
    // A local store has its bytes at hand, so reading them in pieces,
    // while the host copies the last piece out, costs it no round trips.
    const bool in_pieces = instance_->capabilities() & MORTISE_FS_LOCAL;
    uint64_t done = 0;
    while (true) {
      Bulk bulk{.download = data.subspan(
                    done, std::min(data.size() - done, kWindowSize))};
      MORTISE_RETURN_IF_ERROR(object->Call(
          context, Verb::kReadAt,
          std::tuple(offset + done, bulk.download.size(), in_pieces),
          std::tie(), &bulk));
      done += bulk.downloaded;
      if (done == data.size() || bulk.downloaded < bulk.download.size())
        return done;
    }
  }

  // Each round trip carries as many ranges as fit the window.
  absl::Status ReadRanges(const Context& context,
                          std::span<Range> ranges) override {
    constexpr size_t kMostRanges = 65'536;
    MORTISE_RETURN_IF_ERROR(
        Require(instance_->capabilities(), MORTISE_FS_READ_RANGES));
    do {
      size_t count = 0;
      size_t bytes = 0;
      while (count < std::min(ranges.size(), kMostRanges) &&
             ranges[count].data.size() <= kWindowSize - bytes) {
        bytes += ranges[count++].data.size();
      }
      if (count == 0 && !ranges.empty()) {
        MORTISE_RETURN_IF_ERROR(
            ReadEachRange(context, *this, ranges.first(++count)));
      } else {
        MORTISE_RETURN_IF_ERROR(
            ReadTogether(context, ranges.first(count), bytes));
      }
      ranges = ranges.subspan(count);
    } while (!ranges.empty());
    return absl::OkStatus();
  }

  // Gives a copy, since the peer could change or truncate memory that it
  // shared.
  absl::StatusOr<Buffer> Map(const Context& context) override {
    MORTISE_RETURN_IF_ERROR(Require(instance_->capabilities(), MORTISE_FS_MAP));
    // The size comes from the peer and may be false, so the buffer grows only
    // as bytes arrive.
    std::string content;
    for (uint64_t count = kWindowSize; count == kWindowSize;) {
      const size_t done = content.size();
      const uint64_t left = static_cast<uint64_t>(info().size) - done;
      content.resize(done + std::min<uint64_t>(left, kWindowSize));
      MORTISE_ASSIGN_OR_RETURN(
          count, ReadAt(context, done, std::span(content).subspan(done)));
      content.resize(done + count);
    }
    return Buffer::Of(std::move(content));
  }

 private:
  // Reads ranges in one round trip. `bytes` is their total size.
  absl::Status ReadTogether(const Context& context, std::span<Range> ranges,
                            size_t bytes) {
    assert(bytes <= kWindowSize);
    MORTISE_ASSIGN_OR_RETURN(const SharedObject object, Get(context));
    std::vector<Extent> extents;
    for (const Range& range : ranges)
      extents.emplace_back(range.offset, range.data.size());
    std::vector<char> packed(bytes);
    Bulk bulk{.download = packed};
    std::vector<uint64_t> counts;
    MORTISE_RETURN_IF_ERROR(object->Call(context, Verb::kReadRanges,
                                         std::tie(extents), std::tie(counts),
                                         &bulk));
    if (counts.size() != ranges.size() || bulk.downloaded != bytes)
      return object->peer().Reject();
    const char* next = packed.data();
    for (size_t i = 0; i < ranges.size(); ++i) {
      if (counts[i] > ranges[i].data.size()) return object->peer().Reject();
      ranges[i].count = counts[i];
      std::copy_n(next, counts[i], ranges[i].data.data());
      next += ranges[i].data.size();
    }
    return absl::OkStatus();
  }

  // In a new peer, the file is opened again if it is still the same.
  absl::StatusOr<SharedObject> Get(const Context& context) {
    return object_.Get([&]() -> absl::StatusOr<SharedObject> {
      if (instance_->lives_in_peer()) return instance_->Loss();
      if (info().version.empty()) {
        return Error(
            MORTISE_UNAVAILABLE,
            "the plugin's process has ended, and the file has no version by "
            "which to reopen it");
      }
      MORTISE_ASSIGN_OR_RETURN(const SharedObject fs, instance_->Get(context));
      MORTISE_ASSIGN_OR_RETURN(
          Opened reopened, SendCall(context, *fs, operation_, opening_, {}));
      if (reopened.info.version == info().version) return reopened.object;
      return WithPrefix(ErrorForReason(MORTISE_REASON_VERSION_CHANGED),
                        "reopen in a new process of the plugin");
    });
  }

  std::shared_ptr<Instance> instance_;
  const Operation& operation_;
  std::string opening_;
  Renewable object_;
};

// Forwards writes to the peer. What was written ends with the peer, so the
// writer is never opened again, and from then on every call fails.
class RemoteWriter final : public Writer {
 public:
  explicit RemoteWriter(SharedObject object) : object_(std::move(object)) {}

  absl::Status Write(const Context& context, std::string_view data) override {
    do {
      Bulk bulk{.upload = data.substr(0, kWindowSize)};
      MORTISE_RETURN_IF_ERROR(object_->Call(context, Verb::kWrite,
                                            std::tuple(bulk.upload.size()),
                                            std::tie(), &bulk));
      data.remove_prefix(bulk.upload.size());
    } while (!data.empty());
    return absl::OkStatus();
  }

  absl::Status Sync(const Context& context) override {
    return object_->Call(context, Verb::kSync, std::tie());
  }

  absl::StatusOr<std::string> Commit(const Context& context) override {
    std::string version;
    MORTISE_RETURN_IF_ERROR(
        object_->Call(context, Verb::kCommit, std::tie(), std::tie(version)));
    return version;
  }

 private:
  SharedObject object_;
};

// Forwards a listing to the peer. It fails for good once the peer has ended.
class RemoteCursor final : public Cursor {
 public:
  explicit RemoteCursor(SharedObject object) : object_(std::move(object)) {}

  absl::StatusOr<std::vector<Entry>> Next(const Context& context) override {
    std::vector<Entry> batch;
    MORTISE_RETURN_IF_ERROR(
        object_->Call(context, Verb::kNext, std::tie(), std::tie(batch)));
    return batch;
  }

 private:
  SharedObject object_;
};

// Forwards every operation of a filesystem to the peer. Thread-safe.
class RemoteFileSystem final : public FileCallHandler {
 public:
  RemoteFileSystem(std::shared_ptr<Instance> instance, bool is_local)
      : instance_(std::move(instance)), is_local_(is_local) {}

  // A forked child starts a peer of its own. So this is fork-safe if the
  // content outlives a peer and readers can be reopened by version, whatever
  // the plugin claims.
  uint64_t capabilities() const override {
    const uint64_t own = instance_->capabilities() & ~MORTISE_FS_FORK_SAFE;
    const bool follows_fork =
        !instance_->lives_in_peer() && (own & MORTISE_FS_VERSIONS);
    return own | (follows_fork ? MORTISE_FS_FORK_SAFE : 0);
  }

  absl::Status RemoveFiles(const Context& context,
                           std::span<const std::string_view> paths,
                           std::span<mortise_code> codes) override {
    // This many paths fit in one message, even if each is as long as it may be.
    constexpr size_t kBatch = 1000;
    absl::Status first_failure;
    for (size_t start = 0; start < paths.size(); start += kBatch) {
      const size_t count = std::min(kBatch, paths.size() - start);
      first_failure.Update(FileCallHandler::RemoveFiles(
          context, paths.subspan(start, count), codes.subspan(start, count)));
    }
    return first_failure;
  }

 private:
  absl::Status Perform(const Context& context, FileCall& call) override {
    std::vector<std::string> anchored;
    for (const std::string_view path : call.paths)
      anchored.push_back(Anchored(path));
    call.paths.assign(anchored.begin(), anchored.end());
    std::string encoded = EncodeCall(call);

    MORTISE_ASSIGN_OR_RETURN(const SharedObject fs, instance_->Get(context));
    MORTISE_ASSIGN_OR_RETURN(
        Opened opened,
        SendCall(context, *fs, call.operation, encoded, call.Results()));
    switch (call.operation.opens) {
      case Operation::Opens::kNothing:
        break;
      case Operation::Opens::kReader:
        call.reader = std::make_unique<RemoteReader>(
            instance_, call.operation, std::move(encoded), std::move(opened));
        break;
      case Operation::Opens::kWriter:
        call.writer = std::make_unique<RemoteWriter>(std::move(opened.object));
        break;
      case Operation::Opens::kCursor:
        call.cursor = std::make_unique<RemoteCursor>(std::move(opened.object));
        break;
    }
    return absl::OkStatus();
  }

  // Rewrites a local path so that it means the same in the peer, which has its
  // own working directory. If ours has been removed, a relative path becomes
  // "", which names no file.
  std::string Anchored(std::string_view path) const {
    if (!is_local_ || path.empty()) return std::string(path);
    // The peer also has its own descriptors, so name ours through /proc.
    if (path.starts_with("/dev/fd/"))
      return Cat("/proc/", getpid(), path.substr(4));
    const auto* stream = std::ranges::find(kStandardStreams, path);
    if (stream != std::end(kStandardStreams))
      return Cat("/proc/", getpid(), "/fd/", stream - kStandardStreams);
    if (path.starts_with("/proc/self/"))
      return Cat("/proc/", getpid(), path.substr(10));
    if (path.starts_with('/')) return std::string(path);
    char directory[PATH_MAX];
    return getcwd(directory, sizeof directory) ? Cat(directory, "/", path) : "";
  }

  std::shared_ptr<Instance> instance_;
  bool is_local_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<FileSystem>> CreateRemoteFileSystem(
    const Context& context, Connect connect, const InstanceSpec& spec) {
  MORTISE_ASSIGN_OR_RETURN(const SharedObject peer, connect(context));
  uint64_t capabilities = 0;
  MORTISE_ASSIGN_OR_RETURN(
      auto object, peer->Make(context, Verb::kCreateFileSystem, std::tie(spec),
                              capabilities));
  return std::make_shared<RemoteFileSystem>(
      std::make_shared<Instance>(std::move(connect), spec, std::move(object),
                                 capabilities),
      spec.name == "file");
}

}  // namespace mortise::host
