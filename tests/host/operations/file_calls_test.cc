// Each test here runs for every operation that is described, so a new one is
// covered as soon as it has a description.

#include "operations/file_calls.h"

#include "../layers/layer_fixture.h"
#include "internal/unscreened.h"
#include "isolation/peer.h"
#include "isolation/server.h"
#include "layers/changes.h"
#include "layers/faults.h"
#include "layers/read_ahead.h"
#include "layers/stack.h"
#include "layers/validate.h"
#include "service_tables.h"

namespace mortise::host {
namespace {

FileAttributes EveryAttribute() {
  return {.mode = 04751,
          .initial_mode = 0640,
          .modified_ns = -1'234'567'890'123,
          .owner = {{70'000, 80'000}},
          .properties = {{{"content-type", "text/csv"}}},
          .metadata = {{{"a", ""}, {"b", std::string("x\0y", 3)}}},
          .checksums = {{{"crc32", "0badf00d"}}},
          .native = FileAttributes::Pairs(),
          .link_target = "../target",
          .version_id = "v7"};
}

FileInfo InfoWithEveryField() {
  return {Kind::kFile,
          9,
          10,
          "version",
          11,
          12,
          std::make_shared<FileAttributes>(EveryAttribute())};
}

// Gives each field a value that is not its default, and not another's.
struct FieldFiller {
  // As flags, the number asks for attributes. As a size it is beyond a cache.
  uint64_t Next() { return ++count << 40 | MORTISE_FILE_MODE; }

  void operator()(uint64_t* number) { *number = Next(); }
  void operator()(int64_t* number) { *number = -static_cast<int64_t>(Next()); }
  void operator()(std::string_view* text) {
    *text = std::string_view("some text of which a part is taken", ++count);
  }
  void operator()(std::string* text) { *text = Cat("text ", ++count); }
  void operator()(std::vector<mortise_pair>* pairs) {
    *pairs = {{ToC("name"), ToC("value")}};
  }
  void operator()(std::vector<mortise_code>* codes) {
    *codes = {MORTISE_OK, MORTISE_ABORTED};
  }
  void operator()(ReadHints* hints) {
    *hints = {MORTISE_ACCESS_RANDOM, "seen", 3, Next(), Next(), Next()};
  }
  void operator()(FileInfo* info) { *info = InfoWithEveryField(); }
  void operator()(FileAttributes* given) { *given = EveryAttribute(); }

  uint64_t count = 0;
};

void FillIn(const FileCall::Fields& fields) {
  FieldFiller filler;
  for (const FileCall::Field& field : fields) std::visit(filler, field);
}

template <typename... Values>
std::string Encoded(const Values&... values) {
  return Encoder()(values...).bytes();
}

// A store that claims everything, notes each call and fills in its results.
class EchoingStore final : public FileCallHandler {
 public:
  uint64_t capabilities() const override { return ~uint64_t{0}; }

  std::vector<std::string> calls;
  int failures = 0;  // The next so many calls are UNAVAILABLE.

 private:
  struct Content final : Reader, Writer, Cursor {
    Content() : Reader(InfoWithEveryField()) {}
    absl::StatusOr<uint64_t> ReadAt(const Context&, uint64_t,
                                    std::span<char>) override {
      return 0;
    }
    absl::Status Write(const Context&, std::string_view) override { return {}; }
    absl::StatusOr<std::string> Commit(const Context&) override { return ""; }
    absl::StatusOr<std::vector<Entry>> Next(const Context&) override {
      return std::vector<Entry>();
    }
  };

  absl::Status Perform(const Context&, FileCall& call) override {
    calls.push_back(Encoded(call.operation.name, call.paths, call.Arguments()));
    if (failures > 0 && failures--) return absl::UnavailableError("busy");
    FillIn(call.Results());
    using Opens = Operation::Opens;
    const Opens opens = call.operation.opens;
    if (opens == Opens::kReader) call.reader = std::make_unique<Content>();
    if (opens == Opens::kWriter) call.writer = std::make_unique<Content>();
    if (opens == Opens::kCursor) call.cursor = std::make_unique<Content>();
    return absl::OkStatus();
  }
};

// The protocol of isolation, with the answering side in this process.
class PeerInProcess final : public Peer, private ServiceBackend {
 public:
  explicit PeerInProcess(std::shared_ptr<FileSystem> store)
      : tables_(*this, std::move(store)), server_(Services(tables_.get())) {}

  bool usable() const override { return true; }
  absl::Status RoundTrip(const Context& context, const Request& request,
                         Accept accept) override {
    std::atomic<uint64_t> ready = 0;
    const std::string reply =
        server_.Handle(context, request.message, {{}, ready});
    return accept(reply, {}) ? absl::OkStatus() : Reject();
  }
  absl::Status Reject() override { return absl::InternalError("bad reply"); }

 private:
  void Log(int32_t, std::string_view) override {}
  void Count(std::string_view, int64_t) override {}
  absl::StatusOr<Credentials> FetchCredentials(const Context&, std::string_view,
                                               std::string_view) override {
    return Credentials();
  }

  ServiceTables tables_;
  Server server_;
};

std::vector<std::string> NamesOfFileCalls() {
  std::vector<std::string> names;
  FileCalls::ForEach(
      [&]<typename Call>() { names.emplace_back(Call::kOperation.name); });
  return names;
}

class EachOperation : public ::testing::TestWithParam<std::string> {
 protected:
  EachOperation() {
    call_->paths = {"/a"};
    if (call_->operation.paths != Operation::Paths::kOne)
      call_->paths.push_back("/b");
    FillIn(call_->Arguments());
  }

  // Runs the call on `fs`, which leads to `store_`, and expects that no
  // argument or result is lost on the way.
  void ExpectToPassThrough(FileSystem& fs) {
    const std::string sent =
        Encoded(GetParam(), call_->paths, call_->Arguments());
    Must(call_->Run(kForever, fs));
    EXPECT_THAT(store_->calls, ElementsAre(sent));

    const auto expected = NewFileCall(GetParam());
    FillIn(expected->Results());
    EXPECT_EQ(Encoded(call_->Results()), Encoded(expected->Results()));
    using Opens = Operation::Opens;
    const Opens opens = call_->operation.opens;
    EXPECT_EQ(call_->writer != nullptr, opens == Opens::kWriter);
    EXPECT_EQ(call_->cursor != nullptr, opens == Opens::kCursor);
    ASSERT_EQ(call_->reader != nullptr, opens == Opens::kReader);
    if (!call_->reader) return;
    EXPECT_EQ(Encoded(call_->reader->info()), Encoded(InfoWithEveryField()));
    EXPECT_EQ(*call_->reader->info().attributes, EveryAttribute());
  }

  std::shared_ptr<FileSystem> UnderEveryLayer() {
    return Must(AddStack(store_,
                         {.block_cache_mib = 1,
                          .block_size_kib = 4,
                          .block_age_ms = 1000,
                          .metadata_age_ms = 1000,
                          .metadata_entries = 10,
                          .attempts = 2,
                          .requests_per_second = 100,
                          .host_read_ahead_mib = 1},
                         nullptr, fetchers_, time_));
  }

  PerProcess<Fetchers> fetchers_;
  const std::shared_ptr<FakeEnvironment> time_ =
      std::make_shared<FakeEnvironment>();
  const std::shared_ptr<EchoingStore> store_ = std::make_shared<EchoingStore>();
  const std::unique_ptr<FileCall> call_ = NewFileCall(GetParam());
};

INSTANTIATE_TEST_SUITE_P(, EachOperation,
                         ::testing::ValuesIn(NamesOfFileCalls()),
                         [](const auto& test) { return test.param; });

TEST_P(EachOperation, CrossesTheValidatedCTable) {
  const auto validator =
      NewValidator([](std::string_view breach) { ADD_FAILURE() << breach; });
  const mortise_fs_table* table = ValidatingFileSystemTable();
  mortise_fs* handle =
      Validate({validator, "the store"}, ExportedFileSystemTable(),
               ExportUnscreened(store_));
  ExpectToPassThrough(*Import(table, {handle, {table->release}}));
}

TEST_P(EachOperation, PassesThroughEveryLayerAndIsSeenByInterceptors) {
  ExpectToPassThrough(
      *Intercept(UnderEveryLayer(), std::make_shared<Watcher>(time_)));
  EXPECT_EQ(time_->Counted(GetParam()), 1);
}

TEST_P(EachOperation, CrossesIsolation) {
  // The server reaches the store through a table that screens arguments.
  for (const FileCall::Field& field : call_->Arguments()) {
    if (auto* given = std::get_if<FileAttributes*>(&field))
      **given = (*given)->Only(MORTISE_FILE_TIME | MORTISE_FILE_OWNER);
    if (auto* mode = std::get_if<int64_t*>(&field))
      **mode = MORTISE_WRITE_APPEND;
    if (auto* flags = std::get_if<uint64_t*>(&field))
      **flags = GetParam() == "stat" ? MORTISE_FILE_MODE : 1;
  }
  const auto peer = std::make_shared<PeerInProcess>(store_);
  const auto connect = [&](const Context&) {
    return std::make_shared<RemoteObject>(peer, 0, 0);
  };
  ExpectToPassThrough(*Must(CreateRemoteFileSystem(kForever, connect, {})));
}

TEST_P(EachOperation, CanBeMadeToFailByName) {
  const auto fs = Intercept(store_, Must(NewFaultInjector(1, 0, GetParam())));
  EXPECT_ERROR(call_->Run(kForever, *fs), UNAVAILABLE, GetParam());
  EXPECT_THAT(store_->calls, IsEmpty());
}

TEST_P(EachOperation, IsRepeatedOnlyIfThatIsHarmless) {
  const std::set<std::string> harmless = {
      "stat",           "open_reader",  "open_cursor",  "open_writer",
      "set_attributes", "issue_ticket", "open_version", "sign_url"};
  store_->failures = 1;
  const bool repeated = harmless.contains(GetParam());
  EXPECT_EQ(call_->Run(kForever, *UnderEveryLayer()).ok(), repeated);
  EXPECT_EQ(store_->calls.size(), repeated ? 2 : 1);
}

TEST_P(EachOperation, TellsTheCachesWhatItMayHaveChanged) {
  std::map<std::string, std::vector<std::string>> expected = {
      {"open_writer", {"/a"}},
      {"make_directory", {"/a"}},
      {"remove_directory", {"/a"}},
      {"remove_file", {"/a"}},
      {"remove_files", {"/a", "/b"}},
      {"rename", {"/a", "/b"}},
      {"copy", {"/b"}},
      {"set_attributes", {"/a"}},
      {"make_directory_with", {"/a"}},
      {"make_link", {"/a"}},
      {"copy_by_ticket", {"/a"}},
      {"make_bucket", {"/a"}},
      {"remove_bucket", {"/a"}}};
  std::vector<std::string> changed;
  const auto fs = WatchChanges(
      store_, [&](std::string_view path) { changed.emplace_back(path); });
  store_->failures = 1;  // Even a call that fails may have had its effect.
  EXPECT_ERROR(call_->Run(kForever, *fs), UNAVAILABLE, "busy");
  EXPECT_EQ(changed, expected[GetParam()]);
}

TEST_P(EachOperation, NeedsItsSlotIfItsCapabilityIsClaimed) {
  mortise_fs_table table = *ExportedFileSystemTable();
  FileCalls::ForEach([&]<typename Call>() {
    if (Call::kOperation.name == GetParam()) table.*Call::kSlot = nullptr;
  });
  const absl::Status claims = CheckClaims(table, ~uint64_t{0});
  if (call_->operation.capability == 0) {
    EXPECT_OK(claims);  // The loader has already refused a table without these.
  } else {
    EXPECT_ERROR(claims, FAILED_PRECONDITION, Cat("no ", GetParam(), " slot"));
  }
}

// A plugin of revision 1 that stacks on the host's files may pass on bits that
// it has never heard of. It would also not see a writer's attributes.
TEST(TableOfRevision1, ClaimsNoLaterBitAndIsGivenNoAttributes) {
  const auto store = std::make_shared<EchoingStore>();
  mortise_fs_table table = *ExportedFileSystemTable();
  table.struct_size = offsetof(mortise_fs_table, set_attributes);
  const auto fs = Import(&table, {Export(store), {table.release}});
  EXPECT_TRUE(fs->capabilities() & MORTISE_FS_LIST_PREFIX);
  EXPECT_TRUE(fs->capabilities() & MORTISE_FS_INTERRUPTIBLE);
  EXPECT_FALSE(fs->capabilities() & (MORTISE_FS_ATTRIBUTES | MORTISE_FS_LOCAL |
                                     MORTISE_FS_KEEPS_MODE));
  EXPECT_ERROR(fs->OpenWriter(kForever, "/a", {.attributes = {.mode = 0600}}),
               UNIMPLEMENTED, "set-attributes");
  EXPECT_ERROR(fs->MakeLink(kForever, "/a", "b", {}, 0), UNIMPLEMENTED,
               "symlinks");
  EXPECT_THAT(store->calls, IsEmpty());
}

TEST(CallerOfRevision1, GetsNothingWrittenBeyondItsFileInfo) {
  const mortise_fs_table* table = ExportedFileSystemTable();
  const Handle<mortise_fs> fs(Export(std::make_shared<EchoingStore>()),
                              {table->release});
  mortise_file_info info{};
  info.struct_size = offsetof(mortise_file_info, attributes);
  ASSERT_EQ(table->stat(nullptr, fs.get(), ToC("/a"), MORTISE_FILE_MODE, &info),
            MORTISE_OK);
  EXPECT_EQ(Buffer(info.version).view(), "version");
  EXPECT_EQ(info.attributes.data, nullptr);
}

}  // namespace
}  // namespace mortise::host
