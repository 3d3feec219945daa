// All that a host decodes from a helper: the replies to each kind of call, and
// the requests for its services. The input is the helper's messages.

#include <cstdlib>

#include "isolation/peer.h"
#include "isolation/server.h"
#include "operations/file_calls.h"
#include "service_tables.h"

namespace mortise::host {
namespace {

constexpr size_t kWindow = 64;

// Most bytes stand for a whole number, so that small inputs reach far.
std::string NextMessage(std::string_view& input) {
  Encoder message;
  const auto take = [&](size_t size) {
    const std::string_view taken = input.substr(0, size);
    input.remove_prefix(taken.size());
    return taken;
  };
  while (!input.empty()) {
    const auto token = static_cast<unsigned char>(take(1)[0]);
    if (token == 0xff) break;
    if (token == 0xfe || token == 0xfd) {
      message.bytes() += take(token == 0xfe ? 8 : 1);
    } else if (token == 0xf7) {  // The start of a call, with its name.
      std::vector<std::string_view> names;
      FileCalls::ForEach(
          [&]<typename Call>() { names.push_back(Call::kOperation.name); });
      const std::string_view choice = take(1);
      const size_t index = choice.empty() ? 0 : choice[0] & 0xff;
      message(Verb::kFileCall, 1, names[index % names.size()]);
    } else if (token >= 0xf8) {
      message(int64_t{0xf7} - token);
    } else {
      message(token);
    }
  }
  return std::move(message.bytes());
}

class ScriptedPeer final : public Peer {
 public:
  explicit ScriptedPeer(std::string_view input) : input_(input) {}
  bool usable() const override { return true; }
  absl::Status RoundTrip(const Context&, const Request&,
                         Accept accept) override {
    const std::vector<char> window(kWindow);
    // With the script used up, say OK to what has no results.
    const std::string reply =
        input_.empty() ? std::string(16, '\0') : NextMessage(input_);
    return accept(reply, {window.data(), window.size()}) ? absl::OkStatus()
                                                         : Reject();
  }
  absl::Status Reject() override { return absl::UnavailableError("rejected"); }

 private:
  std::string_view input_;
};

// Answers the calls that set things up, so that the script starts after them.
Connect Scripted(std::initializer_list<std::string_view> setup,
                 std::string_view input, std::string& script) {
  for (const std::string_view message : setup)
    script += Cat(std::string(2, '\0'), message, "\xff");
  script += input;
  return [peer = std::make_shared<ScriptedPeer>(script)](const Context&) {
    return std::make_shared<RemoteObject>(peer, 0, 0);
  };
}

void CallReader(std::string_view input) {
  std::string script;
  const std::string_view reader_of_nine_bytes("\0\2\1\11\0\0\0\0\0", 9);
  const auto fs = *CreateRemoteFileSystem(
      {}, Scripted({"\1\xf8", reader_of_nine_bytes}, input, script), {});
  const auto reader = *fs->OpenReader({}, "/", {});
  std::vector<char> first(5);
  std::vector<char> second(40);
  Range ranges[] = {{0, first}, {9, second}};
  if (reader->ReadRanges({}, ranges).ok() &&
      (ranges[0].count > 5 || ranges[1].count > 40))
    std::abort();
  if (reader->ReadAt({}, 0, second).value_or(0) > second.size()) std::abort();
  reader->Map({}).IgnoreError();
}

void CallFileSystem(std::string_view input) {
  std::string script;
  const auto fs =
      *CreateRemoteFileSystem({}, Scripted({"\1\xf8"}, input, script), {});
  const std::string_view paths[] = {"/a", "/b"};
  std::vector<mortise_code> codes(2);
  fs->RemoveFiles({}, paths, codes).IgnoreError();
  const auto kind =
      static_cast<int>(fs->Stat({}, "/", 0).value_or(FileInfo()).kind);
  if (kind < MORTISE_KIND_FILE || kind > MORTISE_KIND_OTHER) std::abort();
  if (const auto cursor = fs->OpenCursor({}, "/", 0); cursor.ok())
    (*cursor)->Next({}).IgnoreError();
  if (const auto writer = fs->OpenWriter({}, "/", {}); writer.ok())
    (*writer)->Commit({}).IgnoreError();
}

struct CheckingAllocator final : LaunchAllocator {
  absl::StatusOr<Operand> AllocateScratch(const Context&, uint64_t) override {
    std::abort();
  }
  absl::StatusOr<Operand> AllocateOutput(const Context&, uint64_t index,
                                         const Shape& shape) override {
    if (index != 0 || shape.size() != 2 || shape[0] < 0 || shape[1] != 2)
      std::abort();
    return Operand();
  }
};

void CallDevice(std::string_view input) {
  std::string script;
  const auto driver = *CreateRemoteDriver(
      {}, Scripted({"\1", {"\2\0\0", 3}, "\3", "\4"}, input, script), {});
  const auto device = *driver->Open({}, 0);
  const auto memory = *device->Allocate({}, 8);
  const auto kernel = *device->Prepare({}, {{"Op"}, {}, {{kFloat32, {-1, 2}}}});
  CheckingAllocator allocator;
  kernel->Launch({}, {}, {}, allocator).IgnoreError();
  std::vector<char> bytes(8);
  device->Read({}, {memory.get(), 0}, bytes).IgnoreError();
  device->GetMemoryStats({}).IgnoreError();
  device->GetPrecision({}).IgnoreError();
}

void CallCompiler(std::string_view input) {
  std::string script;
  // The last two answers are to the upload of the graph.
  const auto driver = *CreateRemoteDriver(
      {}, Scripted({"\1", {"\2\0\1", 3}, "\3", ""}, input, script), {});
  const auto device = *driver->Open({}, 0);
  const TensorType type{kFloat32, {2}};
  const Graph graph{{{type, Graph::kInput}, {type, Graph::kDonated}, {type}},
                    {{{"Add"}, {0, 1}, {2}}},
                    {0, 1},
                    {2}};
  Compiler& compiler = *device->compiler();
  if (const auto made = compiler.Compile({}, graph); made.ok()) {
    if (made->overwritten.size() != 1 || std::abs(made->overwritten[0]) != 1)
      std::abort();
    compiler.Save({}, *made->kernel).IgnoreError();
  }
  if (const auto marks = compiler.Select({}, graph);
      marks.ok() && marks->size() != 1)
    std::abort();
  compiler.Identify({}).IgnoreError();
}

void ReadDescription(std::string_view input) {
  const std::string message = NextMessage(input);
  Manifest manifest;
  if (Decoder(message)(manifest).ok_and_done() && CheckManifest(manifest).ok())
    Describe(manifest);
  Signature signature;
  if (Decoder(message)(signature).ok_and_done() &&
      Encoder()(signature).bytes() != message)
    std::abort();
}

// A store that touches every byte that it is given.
struct Sponge final : FileSystem, ServiceBackend {
  struct Content final : Reader, Writer, Cursor {
    Content() : Reader({}) {}
    absl::StatusOr<uint64_t> ReadAt(const Context&, uint64_t,
                                    std::span<char> data) override {
      std::fill(data.begin(), data.end(), 'x');
      return data.size();
    }
    absl::Status ReadRanges(const Context& context,
                            std::span<Range> ranges) override {
      return ReadEachRange(context, *this, ranges);
    }
    absl::Status Write(const Context&, std::string_view data) override {
      written = data;
      return absl::OkStatus();
    }
    absl::StatusOr<std::string> Commit(const Context&) override {
      return written;
    }
    absl::StatusOr<std::vector<Entry>> Next(const Context&) override {
      return std::vector<Entry>(2);
    }
    std::string written;
  };

  uint64_t capabilities() const override { return ~uint64_t{0}; }
  absl::StatusOr<FileInfo> Stat(const Context&, std::string_view path,
                                uint64_t) override {
    return FileInfo{.version = std::string(path)};
  }
  absl::StatusOr<std::unique_ptr<Reader>> OpenReader(
      const Context&, std::string_view, const ReadHints&) override {
    return std::make_unique<Content>();
  }
  absl::StatusOr<std::unique_ptr<Cursor>> OpenCursor(const Context&,
                                                     std::string_view,
                                                     uint64_t) override {
    return std::make_unique<Content>();
  }
  absl::StatusOr<std::unique_ptr<Writer>> OpenWriter(
      const Context&, std::string_view, const WriteOptions&) override {
    return std::make_unique<Content>();
  }
  void Log(int32_t, std::string_view message) override { Printable(message); }
  void Count(std::string_view name, int64_t) override { Printable(name); }
  absl::StatusOr<Credentials> FetchCredentials(
      const Context&, std::string_view scheme,
      std::string_view authority) override {
    return Credentials{{{std::string(scheme), std::string(authority)}}};
  }
};

void ServeRequests(std::string_view input) {
  const auto sponge = std::make_shared<Sponge>();
  const ServiceTables tables(*sponge, sponge);
  Server server{Services(tables.get())};
  std::vector<char> window(kWindow);
  std::atomic<uint64_t> ready = 0;
  const auto handle = [&](std::string_view request) {
    const std::string reply = server.Handle({}, request, {window, ready});
    absl::Status status;
    uint64_t count = 0;
    Decoder decoder(reply);
    if (!decoder(status).ok() ||
        (status.ok() && (!decoder(count).ok() || count > kWindow)))
      std::abort();
  };
  // Objects 1 to 4, for the input to use.
  handle(Encoder()(Verb::kCreateFileSystem, 0).bytes());
  for (const std::string_view name :
       {"open_reader", "open_cursor", "open_writer"}) {
    const FileCall::Paths paths = {"/"};
    handle(Encoder()(Verb::kFileCall, 1, name, paths,
                     NewFileCall(name)->Arguments())
               .bytes());
  }
  while (!input.empty()) handle(NextMessage(input));
}

}  // namespace
}  // namespace mortise::host

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace mortise::host;
  constexpr void (*kTargets[])(std::string_view) = {
      CallReader,   CallFileSystem,  CallDevice,
      CallCompiler, ReadDescription, ServeRequests};
  if (size > 0)
    kTargets[static_cast<unsigned char>(data[0]) % std::size(kTargets)](
        {data + 1, size - 1});
  return 0;
}
