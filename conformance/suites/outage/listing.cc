#include "suites/outage/listing.h"

#include <algorithm>

#include "suites/outage/reading.h"

namespace mortise::conformance {
namespace {

constexpr int kFewEntries = 12;
constexpr int kEntriesOfPages = 1010;
constexpr int kMakers = 4;  // Threads that fill a long directory.

OutageStep ListingStep(Scene& scene, SampleDirectory directory) {
  return [&scene, directory = std::move(directory)] {
    CheckedListing listing(scene, directory);
    scene.Endure([&] {
      if (listing.Open().ok()) listing.Finish(Rule::kListing).IgnoreError();
    });
    // A caller may ask again after an error.
    listing.Finish(Rule::kRecovers).IgnoreError();
  };
}

}  // namespace

SampleDirectory DirectoryWith(Scene& scene, int count) {
  if (!scene.writable()) {
    std::map<std::string, Tree> directories = {{"", {}}};
    for (const auto& [name, content] : scene.Sample()) {
      const size_t start = name.rfind('/') + 1;
      directories[name.substr(0, start ? start - 1 : 0)][name.substr(start)] =
          content;
    }
    const auto fullest = std::ranges::max_element(
        directories, {}, [](const auto& each) { return each.second.size(); });
    return {fullest->first, fullest->second};
  }
  SampleDirectory directory{scene.NewName()};
  std::vector<SampleFile> files;
  for (int i = 0; i < count; ++i) {
    const std::string name = Cat(directory.name, "-", i);
    files.push_back({Cat(directory.name, "/", name), Cat(i)});
    directory.entries[name] = Cat(i);
  }
  scene.witness().Create({{files[0].name, files[0].content}});
  const int makers = count > kFewEntries ? kMakers : 1;
  Concurrently(makers, [&](int maker) {
    for (int i = 1 + maker; i < count; i += makers) {
      scene.witness().Write(files[i].name, files[i].content);
    }
  });
  return directory;
}

absl::Status CheckedListing::Open() {
  const std::string step = Cat("open_cursor ", Quote(directory_.name));
  FileSystem& fs = scene_.fs();
  auto cursor = scene_.Call(step, [&](const Context& context) {
    return fs.OpenCursor(context, scene_.Path(directory_.name),
                         directory_.flags);
  });
  ExpectNoFalseAbsence(cursor.status(), step);
  MORTISE_ASSIGN_OR_RETURN(cursor_, std::move(cursor));
  return absl::OkStatus();
}

absl::Status CheckedListing::Next(Rule rule) {
  if (!cursor_ || ended_) return absl::OkStatus();
  const std::string step = Cat("next_entries of ", Quote(directory_.name));
  const auto batch = scene_.Call(
      step, [&](const Context& context) { return cursor_->Next(context); });
  ExpectNoFalseAbsence(batch.status(), step);
  MORTISE_RETURN_IF_ERROR(batch.status());
  for (const Entry& entry : *batch) Take(entry, rule);
  ended_ = batch->empty();
  if (!ended_) return absl::OkStatus();
  for (const auto& [name, content] : directory_.entries) {
    // A recursive listing may leave out a directory.
    if (seen_.contains(name) || (!content && directory_.flags)) continue;
    Fail(step, "every entry, or an error",
         Cat("the end of the listing after ", seen_.size(), " of ",
             directory_.entries.size(), " entries, without ", Quote(name)),
         Rule::kNoFalseEnd);
  }
  return absl::OkStatus();
}

absl::Status CheckedListing::Finish(Rule rule) {
  while (cursor_ && !ended_) MORTISE_RETURN_IF_ERROR(Next(rule));
  return absl::OkStatus();
}

void CheckedListing::Take(const Entry& entry, Rule rule) {
  if (entry.name.starts_with(kFolderPrefix)) return;
  const std::string step =
      Cat(Quote(entry.name), " in the listing of ", Quote(directory_.name));
  const auto found = directory_.entries.find(entry.name);
  Expect(found != directory_.entries.end(), step, "nothing", "an entry", rule);
  Expect(seen_.insert(entry.name).second, step, "one entry", "two", rule);
  if (entry.info.kind == Kind::kSymlink) return;
  const std::optional<std::string>& content = found->second;
  Expect((entry.info.kind == Kind::kDirectory) == !content, step,
         content ? "a file" : "a directory", "another kind", rule);
  if (content && entry.info.size != MORTISE_UNKNOWN_SIZE) {
    ExpectNumber(entry.info.size, std::ssize(*content),
                 Cat("the size of ", step), rule);
  }
}

OutageStep ListStep(Scene& scene) {
  return ListingStep(scene, DirectoryWith(scene, kFewEntries));
}

OutageStep LongListStep(Scene& scene) {
  return ListingStep(scene, DirectoryWith(scene, kEntriesOfPages));
}

OutageStep RecursiveListStep(Scene& scene) {
  if (!scene.writable()) {
    return ListingStep(scene, {"", scene.Sample(), MORTISE_LIST_RECURSIVE});
  }
  const Tree entries = {
      {"top", "1"}, {"a/one", "22"}, {"a/b/two", "333"}, {"c/three", "4444"}};
  const std::string name = scene.NewName();
  Tree tree;
  for (const auto& entry : entries)
    tree[Cat(name, "/", entry.first)] = entry.second;
  scene.witness().Create(tree);
  return ListingStep(scene,
                     {name, WithAncestors(entries), MORTISE_LIST_RECURSIVE});
}

}  // namespace mortise::conformance
