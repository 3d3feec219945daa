// The filesystem of hello_plugin.c, with the C++ SDK.

#include "mortise/sdk/plugin.h"

using namespace mortise;

constexpr std::string_view kText = "Hello from a plugin!\n";

struct HelloReader : Reader {
  using Reader::Reader;
  absl::StatusOr<uint64_t> ReadAt(const Context&, uint64_t offset,
                                  std::span<char> data) override {
    return CopyFrom(kText, offset, data);
  }
};

struct HelloFileSystem : FileSystem {
  absl::StatusOr<FileInfo> Stat(const Context&, std::string_view path,
                                uint64_t) override {
    if (path == "/") return FileInfo{Kind::kDirectory};
    if (path == "/hello.txt") return FileInfo{Kind::kFile, kText.size()};
    return absl::NotFoundError("no such file");
  }

  absl::StatusOr<std::unique_ptr<Reader>> OpenReader(
      const Context& context, std::string_view path,
      const ReadHints&) override {
    MORTISE_ASSIGN_OR_RETURN(const FileInfo info, Stat(context, path, 0));
    if (info.kind != Kind::kFile)
      return ErrorForReason(MORTISE_REASON_IS_A_DIRECTORY);
    return std::make_unique<HelloReader>(info);
  }
};

MORTISE_PLUGIN("com.example.hello", "1.0", "One file, from C++",
               Offer::Of<HelloFileSystem>("hello"))
