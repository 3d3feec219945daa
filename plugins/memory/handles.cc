#include "handles.h"

#include <cassert>

#include "base/write_options.h"

namespace mortise::memory {
namespace {

// Reads the content that the file had when it was opened.
class MemoryReader final : public Reader {
 public:
  MemoryReader(const Node& file, uint64_t wanted)
      : Reader(file.Describe(wanted)), content_(file.content) {}

  absl::StatusOr<uint64_t> ReadAt(const Context& context, uint64_t offset,
                                  std::span<char> data) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    return CopyFrom(*content_, offset, data);
  }

  absl::Status ReadRanges(const Context& context,
                          std::span<Range> ranges) override {
    return ReadEachRange(context, *this, ranges);
  }

  absl::StatusOr<Buffer> Map(const Context& context) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    return Buffer::Holding(*content_, std::make_unique<Content>(content_));
  }

 private:
  Content content_;
};

// Collects bytes, which reach the tree only at a sync or a commit.
class MemoryWriter final : public Writer {
 public:
  MemoryWriter(Store& store, std::string_view path, const WriteOptions& options)
      : store_(store),
        path_(path),
        mode_(options.mode),
        version_(options.version),
        hinted_(HintedAttributes(options)),
        attributes_(options.attributes) {}

  absl::Status Write(const Context& context, std::string_view data) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    pending_ += data;
    return absl::OkStatus();
  }

  absl::Status Sync(const Context& context) override {
    return Commit(context).status();
  }

  absl::StatusOr<std::string> Commit(const Context& context) override {
    return store_.With(context, [&](Tree& tree) -> absl::StatusOr<std::string> {
      MORTISE_ASSIGN_OR_RETURN(
          const Tree::Slot slot,
          tree.LocateForWriting(path_, LastLink::kFollow, mode_, version_));
      const bool extends = mode_ == MORTISE_WRITE_APPEND && slot.node;
      auto content = std::make_shared<std::string>(std::exchange(pending_, {}));
      if (extends) content->insert(0, *slot.node->content);
      Node file = Node::Make(Kind::kFile, std::move(content));
      if (extends) file.Set(slot.node->kept());
      file.Set(hinted_);
      mode_ = MORTISE_WRITE_APPEND;  // For what follows a sync.
      return tree.Put(slot, std::move(file), attributes_).info.version;
    });
  }

 private:
  Store& store_;
  std::string path_;
  int64_t mode_;
  std::string version_;
  FileAttributes hinted_;
  FileAttributes attributes_;
  std::string pending_;
};

// Remembers only the last name that it gave, so the tree may change meanwhile.
class MemoryCursor final : public Cursor {
 public:
  MemoryCursor(Store& store, std::string key, std::string_view start,
               bool recursive)
      : store_(store),
        key_(std::move(key)),
        start_(start),
        recursive_(recursive) {}

  absl::StatusOr<std::vector<Entry>> Next(const Context& context) override {
    return store_.With(
        context, [&](Tree& tree) -> absl::StatusOr<std::vector<Entry>> {
          std::vector<Entry> batch = tree.List(key_, start_, last_, recursive_);
          if (!batch.empty()) last_ = batch.back().name;
          return batch;
        });
  }

 private:
  Store& store_;
  std::string key_;
  std::string start_;
  bool recursive_;
  std::string last_;
};

}  // namespace

std::unique_ptr<Reader> NewReader(const Node& file, uint64_t wanted) {
  assert(file.is_file());
  return std::make_unique<MemoryReader>(file, wanted);
}

std::unique_ptr<Writer> NewWriter(Store& store, std::string_view path,
                                  const WriteOptions& options) {
  return std::make_unique<MemoryWriter>(store, path, options);
}

std::unique_ptr<Cursor> NewCursor(Store& store, std::string key,
                                  std::string_view start, bool recursive) {
  return std::make_unique<MemoryCursor>(store, std::move(key), start,
                                        recursive);
}

}  // namespace mortise::memory
