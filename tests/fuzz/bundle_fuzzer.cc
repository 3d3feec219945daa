// The input is taken three ways: as a bundle:// URI, as an archive, and as
// changes to a good archive, which reaches what lies behind the signatures.

#include <zlib.h>

#include <cstdlib>

#include "address.h"
#include "entry_reader.h"
#include "zip/records.h"

namespace mortise::bundle {
namespace {

using zip::Crc32;

void Require(bool condition) {
  if (!condition) std::abort();
}

struct BytesReader final : Reader {
  explicit BytesReader(std::string_view own)
      : Reader({Kind::kFile, std::ssize(own)}), bytes(own) {}
  absl::StatusOr<uint64_t> ReadAt(const Context&, uint64_t offset,
                                  std::span<char> data) override {
    return CopyFrom(bytes, offset, data);
  }
  absl::StatusOr<Buffer> Map(const Context&) override {
    return Buffer::Of(Cat(bytes));
  }
  std::string_view bytes;
};

// Little-endian fields of one width.
std::string Each(size_t width, std::initializer_list<uint64_t> values) {
  std::string bytes;
  for (const uint64_t value : values) {
    for (size_t i = 0; i < width; ++i)
      bytes += static_cast<char>(value >> 8 * i);
  }
  return bytes;
}

// Raw deflate is zlib's format without its first two bytes and last four.
std::string Deflated(const std::string& text) {
  Bytef wrapped[64];
  uLongf size = sizeof wrapped;
  compress(wrapped, &size, reinterpret_cast<const Bytef*>(text.data()),
           text.size());
  return {wrapped + 2, wrapped + size - 4};
}

std::string GoodArchive(bool zip64) {
  const std::string text(40, 'x');
  std::string entries;
  std::string directory;
  for (const uint64_t method : {0, 8}) {
    const std::string data = method ? Deflated(text) : text;
    const std::string name = method ? "d/../b" : "d/a";
    const std::string extra = zip64
                                  ? Each(2, {1, 8}) + Each(8, {entries.size()})
                                  : Cat(Each(2, {0x5455, 5}), "\1time");
    const std::string shared =
        Cat(Each(2, {45, 0, method, 0, 33}),
            Each(4, {Crc32(text), data.size(), text.size()}),
            Each(2, {name.size()}));
    directory +=
        Cat("PK\1\2", Each(2, {45}), shared, Each(2, {extra.size(), 0, 0, 0}),
            Each(4, {0, zip64 ? UINT32_MAX : entries.size()}), name, extra);
    entries += Cat("PK\3\4", shared, Each(2, {0}), name, data);
  }
  std::string archive = entries + directory;
  std::string comment;
  if (zip64) {
    archive += Cat("PK\6\6", Each(8, {44}), Each(4, {0, 0, 0}),
                   Each(8, {2, 2, directory.size(), entries.size()}), "PK\6\7",
                   Each(4, {0}), Each(8, {archive.size()}), Each(4, {1}));
    comment = Cat("mortise bundle 1: ", entries.size(), "+", directory.size(),
                  " crc32=", absl::Hex(Crc32(directory)));
  }
  return Cat(archive, "PK\5\6", Each(2, {0, 0, 2, 2}),
             Each(4, {directory.size(), entries.size()}),
             Each(2, {comment.size()}), comment);
}

// Gives the number of entries that were read whole.
int ReadArchive(std::string_view bytes) {
  constexpr EntryRules kRules{100, 1 << 20, true};
  BytesReader file(bytes);
  auto directory = Directory::Read({}, file, 1 << 20);
  if (!directory.ok()) return 0;
  const Archive archive{file.info(), *std::move(directory)};
  int whole = 0;
  for (const Record& record : archive.directory.Starting("")) {
    // Each name is safe, and leads to its own record.
    Require(!record.name.starts_with('/'));
    const auto node = archive.directory.Find(record.name);
    Require(node.ok() &&
            node->file == (record.name.ends_with('/') ? nullptr : &record));
    const auto entry =
        OpenEntry({}, std::make_unique<BytesReader>(bytes), archive, record,
                  kRules, MORTISE_FILE_ALL_ATTRIBUTES);
    if (!entry.ok()) continue;
    char middle[7];
    const auto count = (*entry)->ReadAt({}, record.size / 2, middle);
    const auto mapped = (*entry)->Map({});
    if (!mapped.ok()) continue;
    // What is given out is what the directory describes.
    const std::string_view content = mapped->view();
    Require(content.size() == record.size && Crc32(content) == record.crc);
    Require(count.ok() && content.substr(record.size / 2, sizeof middle) ==
                              std::string_view(middle, *count));
    ++whole;
  }
  return whole;
}

// After a byte that picks the archive, each three are a place and a new value.
void ReadChanged(std::string_view input) {
  static const std::string kGood[] = {GoodArchive(false), GoodArchive(true)};
  std::string bytes = kGood[input[0] & 1];
  for (size_t i = 1; i + 3 <= input.size(); i += 3) {
    const size_t place = static_cast<uint8_t>(input[i]) << 8 |
                         static_cast<uint8_t>(input[i + 1]);
    bytes[place % bytes.size()] = input[i + 2];
  }
  Require(ReadArchive(bytes) == 2 || input.size() > 3);
}

}  // namespace
}  // namespace mortise::bundle

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace mortise::bundle;
  const std::string_view input(data, size);
  // The archive's URI is shorter, so that nesting ends.
  if (const auto address = ParseAddress(input); address.ok()) {
    Require(input.ends_with(address->entry) &&
            address->archive.size() + address->entry.size() < size);
  }
  ReadArchive(input);
  if (size) ReadChanged(input);
  return 0;
}
