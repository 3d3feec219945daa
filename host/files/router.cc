#include "files/router.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "base/capabilities.h"
#include "core.h"

namespace mortise::host {
namespace {

constexpr size_t kLongestUri = 64 << 10;

const absl::Status& StatusOf(const absl::Status& status) { return status; }
template <typename T>
const absl::Status& StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Puts the operation and the URI before an error's message, and blanks secrets.
[[gnu::cold]] absl::Status Annotate(Core& core, const absl::Status& status,
                                    std::string_view verb,
                                    std::string_view uri) {
  return core.options().Redact(WithPrefix(status, Cat(verb, " ", Quote(uri))));
}

// Calls `function`, and annotates a failure. It has a single return statement,
// so that the compiler builds the result in place.
template <typename Function>
[[gnu::always_inline]] inline auto Annotated(Core& core, std::string_view verb,
                                             std::string_view uri,
                                             Function function) {
  auto result = function();
  if (!result.ok()) result = Annotate(core, StatusOf(result), verb, uri);
  return result;
}

// Holds a reader, writer or cursor that a store has opened. It screens each
// call as the router does, and annotates its errors.
template <typename T>
class Routed {
 public:
  Routed(std::shared_ptr<Core> core, std::string_view uri, const Store& store,
         std::unique_ptr<T> inner)
      : core_(std::move(core)),
        uri_(uri),
        store_(store.shared_from_this()),
        inner_(std::move(inner), capabilities() & MORTISE_FS_FORK_SAFE) {}

  uint64_t capabilities() const { return store_->capabilities; }

  template <typename Function>
  [[gnu::always_inline]] std::invoke_result_t<Function, T&> Run(
      const Context& context, const Operation& operation,
      Function function) const {
    const absl::Status admitted = Admit(context, operation.capability);
    if (!admitted.ok()) return Annotate(*core_, admitted, operation.verb, uri_);
    return Annotated(*core_, operation.verb, uri_,
                     [&] { return function(*inner_.pointer()); });
  }

 private:
  absl::Status Admit(const Context& context, uint64_t needs) const {
    // Of what a fork-safe store opens, only a reader may be used in the child.
    if (!inner_.usable() ||
        (!std::is_same_v<T, Reader> && stamp_.inherited())) {
      return InheritedError();
    }
    if (needs) MORTISE_RETURN_IF_ERROR(Require(capabilities(), needs));
    return context.Check();
  }

  std::shared_ptr<Core> core_;
  std::string uri_;
  // Holding the store keeps the host from releasing it as idle.
  std::shared_ptr<const Store> store_;
  ProcessStamp stamp_;
  Unforked<std::unique_ptr<T>> inner_;
};

// The reader that callers get. If the store cannot read several ranges in one
// call, this reads them one by one.
class RoutedReader final : public Reader {
 public:
  RoutedReader(std::shared_ptr<Core> core, std::string_view uri,
               const Store& store, std::unique_ptr<Reader> inner)
      : Reader(inner->info()),
        routed_(std::move(core), uri, store, std::move(inner)) {}

  absl::StatusOr<uint64_t> ReadAt(const Context& context, uint64_t offset,
                                  std::span<char> data) override {
    return routed_.Run(context, kReadAt, [&](Reader& reader) {
      return reader.ReadAt(context, offset, data);
    });
  }

  absl::Status ReadRanges(const Context& context,
                          std::span<Range> ranges) override {
    if (!(routed_.capabilities() & kReadRanges.capability)) {
      return routed_.Run(context, kReadAt, [&](Reader& reader) {
        return ReadEachRange(context, reader, ranges);
      });
    }
    return routed_.Run(context, kReadRanges, [&](Reader& reader) {
      return reader.ReadRanges(context, ranges);
    });
  }

  absl::StatusOr<Buffer> Map(const Context& context) override {
    return routed_.Run(context, kMap,
                       [&](Reader& reader) { return reader.Map(context); });
  }

 private:
  Routed<Reader> routed_;
};

// The writer that callers get. It refuses every call after a commit or a
// failure.
class RoutedWriter final : public Writer, private Routed<Writer> {
 public:
  using Routed::Routed;

  absl::Status Write(const Context& context, std::string_view data) override {
    return Step(context, kWrite,
                [&](Writer& writer) { return writer.Write(context, data); });
  }

  absl::Status Sync(const Context& context) override {
    return Step(context, kSync,
                [&](Writer& writer) { return writer.Sync(context); });
  }

  absl::StatusOr<std::string> Commit(const Context& context) override {
    auto version = Step(context, kCommit,
                        [&](Writer& writer) { return writer.Commit(context); });
    finished_ = true;
    return version;
  }

 private:
  // A commit after a failed write would publish a file with a hole in it.
  template <typename Function>
  std::invoke_result_t<Function, Writer&> Step(const Context& context,
                                               const Operation& operation,
                                               Function function) {
    auto result =
        Run(context, operation,
            [&](Writer& writer) -> std::invoke_result_t<Function, Writer&> {
              if (!finished_) return function(writer);
              return Error(MORTISE_FAILED_PRECONDITION,
                           "the writer has been committed or has failed");
            });
    // An operation that the store lacks never reached the writer.
    finished_ |= !result.ok() && (capabilities() & operation.capability);
    return result;
  }

  bool finished_ = false;
};

// The cursor that callers get.
class RoutedCursor final : public Cursor, private Routed<Cursor> {
 public:
  using Routed::Routed;

  absl::StatusOr<std::vector<Entry>> Next(const Context& context) override {
    return Run(context, kNextEntries,
               [&](Cursor& cursor) { return cursor.Next(context); });
  }
};

// Does nothing if the call has opened no such handle.
template <typename Wrapper, typename T>
void Wrap(std::unique_ptr<T>& handle, const std::shared_ptr<Core>& core,
          std::string_view uri, const Store& store) {
  if (!handle) return;
  handle = std::make_unique<Wrapper>(core, uri, store, std::move(handle));
}

}  // namespace

bool HaveSameScheme(std::string_view a, std::string_view b) {
  return absl::EqualsIgnoreCase(std::string(ParseUri(a).scheme),
                                std::string(ParseUri(b).scheme));
}

bool InSameStore(std::string_view a, std::string_view b) {
  if (!HaveSameScheme(a, b)) return false;
  const Uri left = ParseUri(a);
  const Uri right = ParseUri(b);
  const auto is_this_machine = [](std::string_view authority) {
    return authority.empty() || authority == "localhost";
  };
  return left.authority == right.authority ||
         (absl::EqualsIgnoreCase(std::string(left.scheme), "file") &&
          is_this_machine(left.authority) && is_this_machine(right.authority));
}

template <typename Function>
std::invoke_result_t<Function, const Store&, std::string_view> Router::Route(
    const Context& context, std::string_view verb, std::string_view uri,
    Function function) {
  auto result =
      [&]() -> std::invoke_result_t<Function, const Store&, std::string_view> {
    if (uri.empty()) return Error(MORTISE_INVALID_ARGUMENT, "the URI is empty");
    if (uri.size() > kLongestUri) {
      return WithMessage(ErrorForErrno(ENAMETOOLONG),
                         Cat("a URI has at most ", kLongestUri, " bytes"));
    }
    MORTISE_RETURN_IF_ERROR(context.Check());
    const Uri parsed = ParseUri(uri);
    MORTISE_ASSIGN_OR_RETURN(const auto store,
                             core_->StoreFor(context, parsed));
    MORTISE_RETURN_IF_ERROR(store->fs.Check());
    // A URL such as http://host?x=1 leaves out the '/' of its path.
    if (!parsed.origin.empty() && !parsed.path.starts_with('/')) {
      return function(*store, Cat("/", parsed.path));
    }
    return function(*store, parsed.path);
  }();
  if (result.ok()) return result;
  return Annotate(*core_, StatusOf(result), verb, uri);
}

uint64_t Router::capabilities() const { return RequestableCapabilities(); }

absl::StatusOr<uint64_t> Router::CapabilitiesOf(const Context& context,
                                                std::string_view uri) {
  return Route(
      context, "open", uri,
      [](const Store& store, std::string_view) -> absl::StatusOr<uint64_t> {
        return store.capabilities;
      });
}

absl::StatusOr<Interface> Router::FindInterfaceOf(const Context& context,
                                                  std::string_view uri,
                                                  std::string_view id) {
  return Route(
      context, "ask", uri,
      [&](const Store& store, std::string_view) -> absl::StatusOr<Interface> {
        const Interface found = store.fs->FindInterface(id);
        if (!found.table)
          return Error(MORTISE_NOT_FOUND, "it has no interface ", Quote(id));
        // The interface is promised for as long as the host lasts.
        store.replaceable = Store::Replaceable::kNever;
        return found;
      });
}

void Router::Warn(std::string_view message) {
  core_->Log(MORTISE_LOG_WARNING, message);
}

absl::StatusOr<FileInfo> Router::Stat(const Context& context,
                                      std::string_view uri, uint64_t flags) {
  // A local stat is so cheap that looking up the store would add to its time
  // noticeably. So the store of plain paths is remembered.
  const Store* local = local_.load(std::memory_order_acquire);
  if (local && !(flags & MORTISE_FILE_ALL_ATTRIBUTES) && uri.starts_with('/') &&
      uri.size() <= kLongestUri && local->fs.usable() &&
      context.CheckCode() == MORTISE_OK) {
    return Annotated(*core_, "stat", uri,
                     [&] { return local->fs->Stat(context, uri, flags); });
  }
  return Route(context, "stat", uri,
               [&](const Store& store, std::string_view path) {
                 // The store of plain paths lasts as long as the host has an
                 // owner. The router that plugins get owns nothing, and may be
                 // called while the host is closing, so it must not remember
                 // the store.
                 if (uri.starts_with('/') && core_.use_count() > 0)
                   local_.store(&store, std::memory_order_release);
                 if (!(store.capabilities & MORTISE_FS_ATTRIBUTES))
                   flags &= ~uint64_t{MORTISE_FILE_ALL_ATTRIBUTES};
                 return store.fs->Stat(context, path, flags);
               });
}

absl::Status Router::Perform(const Context& context, FileCall& call) {
  const Operation& operation = call.operation;
  assert(operation.paths != Operation::Paths::kAnyNumber);
  const bool has_source = operation.paths == Operation::Paths::kSourceAndTarget;
  const std::string_view source = call.paths.front();
  const std::string_view uri = call.path();
  const auto run = [&](const Store& store, std::string_view path) {
    if (has_source) {
      if (!InSameStore(source, uri))
        return ErrorForReason(MORTISE_REASON_CROSS_DEVICE);
      call.paths.front() = ParseUri(source).path;
    }
    call.paths.back() = path;
    MORTISE_RETURN_IF_ERROR(call.Check(store.capabilities));
    MORTISE_RETURN_IF_ERROR(call.Run(context, *store.fs.pointer()));
    Wrap<RoutedReader>(call.reader, core_, uri, store);
    Wrap<RoutedWriter>(call.writer, core_, uri, store);
    Wrap<RoutedCursor>(call.cursor, core_, uri, store);
    return absl::OkStatus();
  };
  if (!has_source) return Route(context, operation.verb, uri, run);
  return Route(context, Cat(operation.verb, " ", Quote(source), " to"), uri,
               run);
}

absl::Status Router::Copy(const Context& context, std::string_view from,
                          std::string_view to, uint64_t flags) {
  if (InSameStore(from, to) || !HaveSameScheme(from, to))
    return FileCallHandler::Copy(context, from, to, flags);
  MORTISE_ASSIGN_OR_RETURN(const uint64_t source,
                           CapabilitiesOf(context, from));
  MORTISE_ASSIGN_OR_RETURN(const uint64_t target, CapabilitiesOf(context, to));
  // Without tickets, this gives the refusal of a copy between two stores.
  if (!(source & target & MORTISE_FS_COPY_BETWEEN))
    return FileCallHandler::Copy(context, from, to, flags);
  MORTISE_ASSIGN_OR_RETURN(const std::string ticket,
                           IssueTicket(context, from));
  return CopyByTicket(context, to, ticket, flags);
}

absl::Status Router::RemoveFiles(const Context& context,
                                 std::span<const std::string_view> uris,
                                 std::span<mortise_code> codes) {
  const bool one_store =
      std::all_of(uris.begin(), uris.end(), [&](std::string_view uri) {
        return !uri.empty() && InSameStore(uri, uris[0]);
      });
  if (uris.empty() || !one_store ||
      !(CapabilitiesOf(context, uris[0]).value_or(0) &
        MORTISE_FS_REMOVE_MANY)) {
    return RemoveEachFile(context, *this, uris, codes);
  }
  std::vector<std::string_view> paths;
  for (const std::string_view uri : uris) paths.push_back(ParseUri(uri).path);
  std::fill(codes.begin(), codes.end(), MORTISE_UNKNOWN);
  MORTISE_ASSIGN_OR_RETURN(const auto store,
                           core_->StoreFor(context, ParseUri(uris[0])));
  absl::Status status = store->fs->RemoveFiles(context, paths, codes);
  if (status.ok()) return status;
  const auto failed =
      std::find_if(codes.begin(), codes.end(),
                   [](mortise_code code) { return code != MORTISE_OK; });
  return Annotate(*core_, status, "remove",
                  uris[failed == codes.end() ? 0 : failed - codes.begin()]);
}

}  // namespace mortise::host
