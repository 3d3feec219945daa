// ferry://127.0.0.1:PORT, a client of ferry_server. It is honest unless the
// option `defect` names one of broken/outages.h.

#include "mortise/sdk/plugin.h"

#include "base/mutex.h"
#include "connection.h"

namespace mortise::ferry {
namespace {

constexpr size_t kLongestRead = 128 << 10;

FileInfo InfoFrom(const std::string& size) {
  if (size == "-") return {Kind::kDirectory};
  return {Kind::kFile, std::stoll(size)};
}

// It opens its file again after a drop.
class FerryReader final : public Reader {
 public:
  FerryReader(Connection& connection, std::string path, Remote handle,
              FileInfo info)
      : Reader(std::move(info)),
        connection_(connection),
        path_(std::move(path)),
        handle_(std::move(handle)) {}
  ~FerryReader() override { connection_.Close(handle_); }

  absl::StatusOr<uint64_t> ReadAt(const Context& context, uint64_t offset,
                                  std::span<char> data) override {
    for (size_t done = 0; done < data.size();) {
      const size_t wanted = std::min(data.size() - done, kLongestRead);
      const absl::StatusOr<std::string> piece =
          Fetch(context, offset + done, wanted);
      if (absl::IsUnavailable(piece.status()) &&
          connection_.Has("read_error_is_end")) {
        return done;
      }
      MORTISE_RETURN_IF_ERROR(piece.status());
      done += CopyFrom(*piece, 0, data.subspan(done, wanted));
      if (piece->size() < wanted) return done;
    }
    return data.size();
  }

 private:
  absl::StatusOr<std::string> Fetch(const Context& context, uint64_t offset,
                                    size_t size) {
    const Message request = {"read", Cat(offset), Cat(size)};
    auto reply =
        connection_.Use(context, Current(), request, "keeps_reader_handle");
    if (absl::IsUnavailable(reply.status())) {
      Remote fresh;
      MORTISE_RETURN_IF_ERROR(
          connection_.Ask(context, {"open", path_}, &fresh).status());
      reply = connection_.Use(context, fresh, request, "keeps_reader_handle");
      const MutexLock lock(mutex_);
      handle_ = fresh;
    }
    MORTISE_RETURN_IF_ERROR(reply.status());
    return reply->at(0);
  }

  Remote Current() {
    const MutexLock lock(mutex_);
    return handle_;
  }

  Connection& connection_;
  const std::string path_;
  Mutex mutex_;
  Remote handle_ ABSL_GUARDED_BY(mutex_);
};

// It fails for good after a drop.
class FerryCursor final : public Cursor {
 public:
  FerryCursor(Connection& connection, std::string path, Remote handle)
      : connection_(connection),
        path_(std::move(path)),
        handle_(std::move(handle)) {}
  ~FerryCursor() override { connection_.Close(handle_); }

  absl::StatusOr<std::vector<Entry>> Next(const Context& context) override {
    std::vector<Entry> entries;
    if (failed_ && connection_.Has("listing_ends_after_error")) return entries;
    const auto reply =
        connection_.Use(context, handle_, {"next"}, "keeps_cursor_handle");
    if (absl::IsUnavailable(reply.status())) {
      if (connection_.Has("listing_error_is_end")) return entries;
      if (connection_.Has("restarts_listing") &&
          connection_.Ask(context, {"list", path_}, &handle_).ok()) {
        return Next(context);
      }
    }
    failed_ = !reply.ok();
    MORTISE_RETURN_IF_ERROR(reply.status());
    for (size_t i = 0; i < reply->size(); i += 2) {
      entries.push_back({(*reply)[i], InfoFrom((*reply)[i + 1])});
    }
    return entries;
  }

 private:
  Connection& connection_;
  const std::string path_;
  Remote handle_;
  bool failed_ = false;
};

// Replaces a file by way of a draft, which ends with its connection.
class DraftWriter final : public Writer {
 public:
  DraftWriter(Connection& connection, Remote handle)
      : connection_(connection), handle_(std::move(handle)) {}
  ~DraftWriter() override { connection_.Close(handle_); }

  absl::Status Write(const Context& context, std::string_view data) override {
    MORTISE_RETURN_IF_ERROR(Send(context, {"write", Cat(data)}));
    return connection_.Has("writes_in_place") ? Send(context, {"publish"})
                                              : absl::OkStatus();
  }

  absl::Status Sync(const Context& context) override {
    const absl::Status status = Send(context, {"publish"});
    return connection_.Has("ignores_failed_sync") ? absl::OkStatus() : status;
  }

  absl::StatusOr<std::string> Commit(const Context& context) override {
    const absl::Status status = Send(context, {"publish"});
    if (status.ok() || connection_.Has("ignores_failed_commit")) return "";
    if (connection_.Has("hides_doubt")) return Error(CodeOf(status), "failed");
    return status;
  }

 private:
  absl::Status Send(const Context& context, const Message& request) {
    return connection_.Use(context, handle_, request, "keeps_writer_handle")
        .status();
  }

  Connection& connection_;
  const Remote handle_;
};

// Sends all that it has been given in one request, "create" or "append".
class CollectingWriter final : public Writer {
 public:
  CollectingWriter(Connection& connection, std::string verb, std::string path)
      : connection_(connection),
        verb_(std::move(verb)),
        path_(std::move(path)) {}

  absl::Status Write(const Context&, std::string_view data) override {
    bytes_ += data;
    return absl::OkStatus();
  }

  absl::Status Sync(const Context& context) override {
    return connection_.Change(context, {std::exchange(verb_, "append"), path_,
                                        std::exchange(bytes_, "")});
  }

  absl::StatusOr<std::string> Commit(const Context& context) override {
    MORTISE_RETURN_IF_ERROR(Sync(context));
    return "";
  }

 private:
  Connection& connection_;
  std::string verb_;
  const std::string path_;
  std::string bytes_;
};

class Ferry final : public FileSystem {
 public:
  static absl::StatusOr<std::unique_ptr<Ferry>> Create(const Context&,
                                                       const Config& config) {
    const std::string_view authority = config.authority();
    return std::make_unique<Ferry>(
        std::stoi(Cat(authority.substr(authority.find(':') + 1))),
        Cat(config.Text("defect")));
  }
  Ferry(int port, std::string defect)
      : connection_(static_cast<uint16_t>(port), std::move(defect)) {}

  uint64_t capabilities() const override {
    return MORTISE_FS_LIST | MORTISE_FS_WRITE | MORTISE_FS_CREATE_ONLY |
           MORTISE_FS_APPEND | MORTISE_FS_SYNC | MORTISE_FS_REMOVE |
           MORTISE_FS_RENAME | MORTISE_FS_ATOMIC_COMMIT |
           MORTISE_FS_ATOMIC_RENAME | MORTISE_FS_SHARED;
  }

  absl::StatusOr<FileInfo> Stat(const Context& context, std::string_view path,
                                uint64_t) override {
    const auto reply = connection_.Ask(context, {"stat", Cat(path)});
    if (absl::IsUnavailable(reply.status()) &&
        connection_.Has("error_is_absence")) {
      return Error(MORTISE_NOT_FOUND, "no such file");
    }
    MORTISE_RETURN_IF_ERROR(reply.status());
    return InfoFrom(reply->at(0));
  }

  absl::StatusOr<std::unique_ptr<Reader>> OpenReader(
      const Context& context, std::string_view path,
      const ReadHints&) override {
    Remote handle;
    MORTISE_ASSIGN_OR_RETURN(
        const Message reply,
        connection_.Ask(context, {"open", Cat(path)}, &handle));
    return std::make_unique<FerryReader>(connection_, Cat(path), handle,
                                         InfoFrom(reply.at(1)));
  }

  absl::StatusOr<std::unique_ptr<Cursor>> OpenCursor(const Context& context,
                                                     std::string_view path,
                                                     uint64_t) override {
    Remote handle;
    MORTISE_RETURN_IF_ERROR(
        connection_.Ask(context, {"list", Cat(path)}, &handle).status());
    return std::make_unique<FerryCursor>(connection_, Cat(path), handle);
  }

  absl::StatusOr<std::unique_ptr<Writer>> OpenWriter(
      const Context& context, std::string_view path,
      const WriteOptions& options) override {
    if (options.mode != MORTISE_WRITE_REPLACE) {
      return std::make_unique<CollectingWriter>(
          connection_,
          options.mode == MORTISE_WRITE_APPEND ? "append" : "create",
          Cat(path));
    }
    Remote handle;
    MORTISE_RETURN_IF_ERROR(
        connection_.Ask(context, {"draft", Cat(path)}, &handle).status());
    return std::make_unique<DraftWriter>(connection_, handle);
  }

  absl::Status RemoveFile(const Context& context,
                          std::string_view path) override {
    return connection_.Change(context, {"remove", Cat(path)});
  }

  absl::Status Rename(const Context& context, std::string_view from,
                      std::string_view to, uint64_t) override {
    return connection_.Change(context, {"rename", Cat(from), Cat(to)});
  }

 private:
  Connection connection_;
};

}  // namespace
}  // namespace mortise::ferry

MORTISE_PLUGIN("test.ferry", "1", "A small store behind a TCP connection",
               mortise::Offer::Of<mortise::ferry::Ferry>(
                   "ferry",
                   {{"defect", MORTISE_OPTION_TEXT, "", "What to do wrong"}}))
