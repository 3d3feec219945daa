#include "suites/outage/reading.h"

#include <algorithm>

namespace mortise::conformance {
namespace {

// More than opening is likely to fetch, so that reading needs the server too.
constexpr size_t kReadFileSize = 300'000;
// Enough for a plugin to fetch ahead, in several requests side by side.
constexpr size_t kLargeReadSize = 5 << 20;

std::string_view SliceOf(const SampleFile& file, uint64_t offset, size_t size) {
  const std::string_view content = file.content;
  return content.substr(std::min<uint64_t>(offset, content.size()), size);
}

void ExpectContent(std::string_view actual, std::string_view expected,
                   std::string_view step, Rule rule) {
  if (actual.size() < expected.size() && expected.starts_with(actual)) {
    Fail(step, Cat(expected.size(), " bytes, or an error"),
         Cat("OK and ", actual.size(), " bytes, which says that the file ends"),
         Rule::kNoFalseEnd);
  }
  ExpectBytes(actual, expected, step, rule);
}

void ExpectDescribes(const FileInfo& info, const SampleFile& file,
                     std::string_view step, Rule rule) {
  Expect(info.kind == Kind::kFile, step, "a file", "another kind", rule);
  if (info.size == MORTISE_UNKNOWN_SIZE) return;
  ExpectNumber(info.size, std::ssize(file.content), Cat("the size from ", step),
               rule);
}

// A step that opens a file, has `use` read it, and reads on afterwards.
OutageStep ReaderStep(Scene& scene,
                      std::function<void(Reader&, const SampleFile& file)> use,
                      size_t file_size = kReadFileSize,
                      const ReadHints& hints = {}) {
  return [&scene, use, hints, file = scene.Files(1, file_size)[0]] {
    std::unique_ptr<Reader> reader;
    scene.Endure([&] {
      if (CheckedOpen(scene, file, reader, Rule::kStat, hints).ok()) {
        use(*reader, file);
      }
    });
    if (!reader || !scene.passage().struck) return;
    // The first is a request that has not been made before, so that a reply
    // which comes late cannot be right for it.
    const size_t size = file.content.size();
    CheckedRead(scene, *reader, file, size / 7 + 1, kReadFileSize,
                Rule::kRecovers)
        .IgnoreError();
    if (scene.passage().status.ok()) return;
    CheckedRead(scene, *reader, file, 0, size + 1, Rule::kRecovers)
        .IgnoreError();
  };
}

// Reads a tenth of the file, and then past its end.
void ReadInTwo(Scene& scene, Reader& reader, const SampleFile& file) {
  const size_t size = file.content.size();
  const size_t head = size / 10;
  if (CheckedRead(scene, reader, file, 0, head, Rule::kReadBytes).ok()) {
    CheckedRead(scene, reader, file, head, size, Rule::kReadBytes)
        .IgnoreError();
  }
}

}  // namespace

bool SaysAbsent(const absl::Status& status) {
  return absl::IsNotFound(status) || kNotDirectory.Matches(status);
}

void ExpectNoFalseAbsence(const absl::Status& status, std::string_view step) {
  if (!SaysAbsent(status)) return;
  Fail(step, "OK, or an error that says that the store is failing", status,
       Rule::kNoFalseAbsence);
}

absl::Status CheckedStat(Scene& scene, const SampleFile& file, Rule rule) {
  const std::string step = Cat("stat ", Quote(file.name));
  FileSystem& fs = scene.fs();
  const auto info = scene.Call(step, [&](const Context& context) {
    return fs.Stat(context, scene.Path(file.name), 0);
  });
  ExpectNoFalseAbsence(info.status(), step);
  if (info.ok()) ExpectDescribes(*info, file, step, rule);
  return info.status();
}

absl::Status CheckedOpen(Scene& scene, const SampleFile& file,
                         std::unique_ptr<Reader>& reader, Rule rule,
                         const ReadHints& hints) {
  const std::string step = Cat("open_reader ", Quote(file.name));
  FileSystem& fs = scene.fs();
  auto opened = scene.Call(step, [&](const Context& context) {
    return fs.OpenReader(context, scene.Path(file.name), hints);
  });
  ExpectNoFalseAbsence(opened.status(), step);
  MORTISE_ASSIGN_OR_RETURN(reader, std::move(opened));
  ExpectDescribes(reader->info(), file, step, rule);
  return absl::OkStatus();
}

absl::Status CheckedRead(Scene& scene, Reader& reader, const SampleFile& file,
                         uint64_t offset, size_t size, Rule rule) {
  const std::string step =
      Cat("read_at of ", size, " bytes at ", offset, " of ", Quote(file.name));
  std::string bytes(size, '\0');
  const auto count = scene.Call(step, [&](const Context& context) {
    return reader.ReadAt(context, offset, bytes);
  });
  ExpectNoFalseAbsence(count.status(), step);
  MORTISE_RETURN_IF_ERROR(count.status());
  bytes.resize(*count);
  ExpectContent(bytes, SliceOf(file, offset, size), step, rule);
  return absl::OkStatus();
}

void ExpectInstanceWorks(Scene& scene, const SampleFile& file) {
  scene.Eventually("stat and reading", [&] {
    MORTISE_RETURN_IF_ERROR(CheckedStat(scene, file, Rule::kRecovers));
    std::unique_ptr<Reader> reader;
    MORTISE_RETURN_IF_ERROR(CheckedOpen(scene, file, reader, Rule::kRecovers));
    return CheckedRead(scene, *reader, file, 0, 1000, Rule::kRecovers);
  });
}

OutageStep ConnectStep(Scene& scene) {
  return [&scene, file = scene.Files(1, 1000)[0]] {
    scene.ReleaseInstance();
    scene.Endure([&] {
      const absl::Status made = scene.Call(
          "create",
          [&](const Context& context) { return scene.Create(context); });
      ExpectNoFalseAbsence(made, "create");
      if (made.ok()) CheckedStat(scene, file, Rule::kStat).IgnoreError();
    });
  };
}

// An object store finds a directory by other requests than a file.
OutageStep StatStep(Scene& scene) {
  std::optional<std::string> directory;
  if (scene.writable()) {
    directory = scene.NewName();
    scene.witness().Create({{*directory + "/inside", "inside"}});
  } else if (scene.claims(MORTISE_FS_LIST)) {
    for (const auto& [name, content] : scene.Sample()) {
      if (!content) directory = name;
    }
  }
  return [&scene, directory, file = scene.Files(1, 1000)[0]] {
    scene.Endure([&] {
      if (!CheckedStat(scene, file, Rule::kStat).ok() || !directory) return;
      const std::string step = Cat("stat of the directory ", Quote(*directory));
      const auto info = scene.Call(step, [&](const Context& context) {
        return scene.fs().Stat(context, scene.Path(*directory), 0);
      });
      ExpectNoFalseAbsence(info.status(), step);
      Expect(!info.ok() || info->kind == Kind::kDirectory, step, "a directory",
             "another kind", Rule::kStat);
    });
  };
}

OutageStep ReadStep(Scene& scene) {
  return ReaderStep(scene, std::bind_front(ReadInTwo, std::ref(scene)));
}

OutageStep LargeReadStep(Scene& scene) {
  return ReaderStep(scene, std::bind_front(ReadInTwo, std::ref(scene)),
                    kLargeReadSize, {.access = MORTISE_ACCESS_SEQUENTIAL});
}

OutageStep ReadRangesStep(Scene& scene) {
  return ReaderStep(scene, [&scene](Reader& reader, const SampleFile& file) {
    const size_t tenth = file.content.size() / 10 + 1;
    std::string bytes(3 * tenth, '\0');
    std::vector<Range> ranges;
    for (const size_t offset : {9 * tenth, size_t{0}, 7 * tenth}) {
      ranges.push_back({offset, {&bytes[ranges.size() * tenth], tenth}});
    }
    const absl::Status status =
        scene.Call("read_ranges", [&](const Context& context) {
          return reader.ReadRanges(context, ranges);
        });
    ExpectNoFalseAbsence(status, "read_ranges");
    if (!status.ok()) return;
    for (const Range& range : ranges) {
      ExpectContent({range.data.data(), range.count},
                    SliceOf(file, range.offset, tenth),
                    Cat("the range at ", range.offset, " of read_ranges"),
                    Rule::kReadRanges);
    }
  });
}

OutageStep MapStep(Scene& scene) {
  return ReaderStep(scene, [&scene](Reader& reader, const SampleFile& file) {
    const auto mapped = scene.Call(
        "map", [&](const Context& context) { return reader.Map(context); });
    ExpectNoFalseAbsence(mapped.status(), "map");
    if (mapped.ok()) {
      ExpectContent(mapped->view(), file.content, "map", Rule::kMap);
    }
  });
}

}  // namespace mortise::conformance
