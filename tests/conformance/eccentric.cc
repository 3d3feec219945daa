// A store, "eccentric", and a device, "eccentric-npu", for the tests of reports
// and of --speed. Each text that they give is as awkward as can be, and options
// make them slow or faulty.
//
// The store is the local disk. The device claims Relu for float32, and spends
// its time only when it is waited for.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "mortise/sdk/plugin.h"

// Markup, quotes, an entity, control characters, a right-to-left override,
// bytes that are not UTF-8, and some that are.
#define AWKWARD                                                         \
  "</title></style><script>alert(1)</script><img src=x onerror=\"a\">'" \
  "&amp;<!--]]>\x1b[31m\r\xe2\x80\xae"                                  \
  "exe.\xff\xc0 \xc3\xa9"

namespace mortise {
namespace {

// What the options ask for.
struct Manners {
  explicit Manners(const Config& config)
      : delay(config.Integer("delay_ms")),
        defect(config.Text("defect")),
        token(config.Text("token")),
        replace(config.Text("replace")),
        room(config.Integer("room")) {}

  // Each call that is slow or faulty starts with this.
  absl::Status Enter() const {
    std::this_thread::sleep_for(delay);
    if (!replace.empty())
      std::rename(Cat(replace, ".new").c_str(), replace.c_str());
    if (defect == "crashes") {
      std::fprintf(stderr, "first line\n%s %s\n", AWKWARD, token.c_str());
      std::abort();
    }
    if (defect == "hangs") std::this_thread::sleep_for(std::chrono::hours(1));
    if (defect == "fails") return Error(MORTISE_INTERNAL, AWKWARD, token);
    return absl::OkStatus();
  }

  std::chrono::milliseconds delay;
  std::string defect;
  std::string token;
  std::string replace;
  uint64_t room;
};

class EccentricReader final : public Reader {
 public:
  EccentricReader(std::unique_ptr<Reader> inner, const Manners& manners)
      : Reader(inner->info()), inner_(std::move(inner)), manners_(manners) {}

  absl::StatusOr<uint64_t> ReadAt(const Context& context, uint64_t offset,
                                  std::span<char> data) override {
    if (manners_.defect == "keeps_to_one_thread" &&
        std::this_thread::get_id() != opener_) {
      std::fputs("a read on another thread\n", stderr);
      std::abort();
    }
    MORTISE_RETURN_IF_ERROR(manners_.Enter());
    MORTISE_ASSIGN_OR_RETURN(const uint64_t count,
                             inner_->ReadAt(context, offset, data));
    if (manners_.defect == "garbles" && count > 0) data[count - 1] ^= 1;
    return count;
  }

 private:
  const std::thread::id opener_ = std::this_thread::get_id();
  std::unique_ptr<Reader> inner_;
  const Manners& manners_;
};

class EccentricStore final : public FileSystem {
 public:
  static absl::StatusOr<std::unique_ptr<EccentricStore>> Create(
      const Context&, const Config& config) {
    MORTISE_ASSIGN_OR_RETURN(auto disk, config.services().Files());
    return std::make_unique<EccentricStore>(std::move(disk), config);
  }
  EccentricStore(std::unique_ptr<FileSystem> disk, const Config& config)
      : disk_(std::move(disk)), manners_(config) {}

  uint64_t capabilities() const override {
    return MORTISE_FS_LIST | MORTISE_FS_WRITE | MORTISE_FS_DIRECTORIES |
           MORTISE_FS_REMOVE | MORTISE_FS_REAL_DIRECTORIES | MORTISE_FS_SHARED;
  }
  absl::StatusOr<FileInfo> Stat(const Context& context, std::string_view path,
                                uint64_t flags) override {
    std::this_thread::sleep_for(manners_.delay);
    return disk_->Stat(context, path, flags);
  }
  absl::StatusOr<std::unique_ptr<Reader>> OpenReader(
      const Context& context, std::string_view path,
      const ReadHints& hints) override {
    MORTISE_ASSIGN_OR_RETURN(auto reader,
                             disk_->OpenReader(context, path, hints));
    return std::make_unique<EccentricReader>(std::move(reader), manners_);
  }
  absl::StatusOr<std::unique_ptr<Cursor>> OpenCursor(const Context& context,
                                                     std::string_view path,
                                                     uint64_t flags) override {
    std::this_thread::sleep_for(manners_.delay);
    return disk_->OpenCursor(context, path, flags);
  }
  absl::StatusOr<std::unique_ptr<Writer>> OpenWriter(
      const Context& context, std::string_view path,
      const WriteOptions& options) override {
    std::this_thread::sleep_for(manners_.delay);
    if (manners_.room > 0 && options.size_hint > manners_.room) {
      return Error(MORTISE_RESOURCE_EXHAUSTED, "no room");
    }
    return disk_->OpenWriter(context, path, options);
  }
  absl::Status MakeDirectory(const Context& context,
                             std::string_view path) override {
    return disk_->MakeDirectory(context, path);
  }
  absl::Status RemoveDirectory(const Context& context,
                               std::string_view path) override {
    return disk_->RemoveDirectory(context, path);
  }
  absl::Status RemoveFile(const Context& context,
                          std::string_view path) override {
    std::this_thread::sleep_for(manners_.delay);
    return disk_->RemoveFile(context, path);
  }

 private:
  std::unique_ptr<FileSystem> disk_;
  Manners manners_;
};

struct Bytes : Memory {
  std::vector<char> content;
};

char* AddressOf(Operand operand) {
  return static_cast<Bytes*>(operand.memory)->content.data() + operand.offset;
}

// It computes nothing, so that only the delay takes time.
class CountingKernel final : public Kernel {
 public:
  explicit CountingKernel(int64_t& pending) : pending_(pending) {}
  absl::Status Launch(const Context&, std::span<const Operand>,
                      std::span<const Operand>, LaunchAllocator&) override {
    ++pending_;
    return absl::OkStatus();
  }

 private:
  int64_t& pending_;
};

class EccentricDevice final : public Device {
 public:
  explicit EccentricDevice(const Manners& manners) : manners_(manners) {}

  std::string description() const override { return "device " AWKWARD; }
  absl::StatusOr<std::unique_ptr<Memory>> Allocate(const Context&,
                                                   uint64_t size) override {
    if (manners_.room > 0 && size > manners_.room) {
      return Error(MORTISE_RESOURCE_EXHAUSTED, "no room");
    }
    auto memory = std::make_unique<Bytes>();
    memory->content.resize(size);
    return memory;
  }
  absl::Status Write(const Context&, Operand to,
                     std::string_view data) override {
    std::ranges::copy(data, AddressOf(to));
    return absl::OkStatus();
  }
  absl::Status Read(const Context&, Operand from,
                    std::span<char> data) override {
    std::copy_n(AddressOf(from), data.size(), data.begin());
    return absl::OkStatus();
  }
  absl::Status Copy(const Context&, Operand from, Operand to,
                    uint64_t size) override {
    std::copy_n(AddressOf(from), size, AddressOf(to));
    return absl::OkStatus();
  }
  absl::StatusOr<std::unique_ptr<Kernel>> Prepare(
      const Context&, const Signature& signature) override {
    if (signature.op.name != "Relu" || signature.inputs[0].dtype != kFloat32) {
      return Error(MORTISE_UNIMPLEMENTED, "only Relu of float32");
    }
    return std::make_unique<CountingKernel>(pending_);
  }
  absl::Status Synchronize(const Context&) override {
    absl::Status status;
    for (; pending_ > 0; --pending_) status.Update(manners_.Enter());
    return status;
  }

 private:
  const Manners& manners_;
  int64_t pending_ = 0;
};

class EccentricDriver final : public Driver {
 public:
  static absl::StatusOr<std::unique_ptr<EccentricDriver>> Create(
      const Context&, const Config& config) {
    return std::make_unique<EccentricDriver>(config);
  }
  explicit EccentricDriver(const Config& config) : manners_(config) {}

  absl::StatusOr<uint64_t> Enumerate(const Context&) override { return 1; }
  absl::StatusOr<std::unique_ptr<Device>> Open(const Context&,
                                               uint64_t) override {
    return std::make_unique<EccentricDevice>(manners_);
  }

 private:
  Manners manners_;
};

std::vector<Option> EccentricOptions() {
  return {{"delay_ms", MORTISE_OPTION_INTEGER, "0", "For each call or launch"},
          {"defect", MORTISE_OPTION_TEXT, "",
           "What a read or a launch does: crashes, hangs, fails, garbles or "
           "keeps_to_one_thread"},
          {"room", MORTISE_OPTION_INTEGER, "0",
           "The most bytes in a file or an allocation"},
          {"replace", MORTISE_OPTION_TEXT, "",
           "A read renames FILE.new to this FILE"},
          {"token", MORTISE_OPTION_TEXT, "", "Its failures give this away",
           MORTISE_OPTION_SECRET}};
}

}  // namespace
}  // namespace mortise

MORTISE_PLUGIN(
    "id " AWKWARD, "version\n" AWKWARD, "summary " AWKWARD,
    mortise::Offer::Of<mortise::EccentricStore>("eccentric",
                                                mortise::EccentricOptions()),
    mortise::Offer::Of<mortise::EccentricDriver>("eccentric-npu",
                                                 mortise::EccentricOptions()))
