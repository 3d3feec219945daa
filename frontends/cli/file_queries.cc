// The commands that describe files: ls, stat and glob.

#include <algorithm>
#include <ctime>

#include "absl/time/time.h"
#include "answer.h"
#include "commands.h"
#include "mortise/host/uri.h"

namespace mortise::cli {
namespace {

const char* KindName(Kind kind) {
  switch (kind) {
    case Kind::kFile:
      return "file";
    case Kind::kDirectory:
      return "directory";
    case Kind::kSymlink:
      return "symlink";
    case Kind::kOther:
      break;
  }
  return "other";
}

std::string TimeOf(const FileInfo& info) {
  if (info.modified_ns == 0) return "-";
  const time_t seconds = info.modified_ns / 1'000'000'000;
  tm parts{};
  char text[32];
  return {text,
          strftime(text, sizeof text, "%FT%TZ", gmtime_r(&seconds, &parts))};
}

std::string SizeOf(const FileInfo& info) {
  return info.size < 0 ? "-" : Cat(info.size);
}

Json ToJson(const Entry& entry) {
  const FileInfo& info = entry.info;
  return {{"name", entry.name},
          {"kind", KindName(info.kind)},
          {"size", info.size < 0 ? Json() : Json(info.size)},
          {"modified_ns", info.modified_ns ? Json(info.modified_ns) : Json()},
          {"version", info.version}};
}

void AddEntry(const Invocation& run, Answer& answer, const Entry& entry) {
  const std::string details =
      run.arguments.long_form
          ? Cat(Padded(KindName(entry.info.kind), 10),
                Padded(SizeOf(entry.info), 13), Padded(TimeOf(entry.info), 22))
          : "";
  answer.Add(run.arguments.json ? ToJson(entry) : Json(),
             Cat(details, run.console.Name(entry.name), "\n"));
}

absl::StatusOr<std::vector<Entry>> EntriesOf(const Invocation& run,
                                             const std::string& uri) {
  auto info = run.host.files().Stat(run.context, uri, 0);
  if (absl::IsNotFound(info.status())) {  // It may be a link to nothing.
    info = run.host.files().Stat(run.context, uri, MORTISE_STAT_NO_FOLLOW);
  }
  MORTISE_RETURN_IF_ERROR(info.status());
  if (info->kind != Kind::kDirectory) return std::vector<Entry>{{uri, *info}};
  if (!run.arguments.recursive) return run.host.Children(run.context, uri);
  std::vector<Entry> entries;
  MORTISE_RETURN_IF_ERROR(
      run.host.Walk(run.context, uri, [&](const Entry& entry) {
        entries.push_back(entry);
        return absl::OkStatus();
      }));
  std::sort(entries.begin(), entries.end(),
            [](const Entry& a, const Entry& b) { return a.name < b.name; });
  return entries;
}

// Describes an operand of `stat`, with all its attributes. Those of a symlink
// are its target's, if it leads anywhere, and have link_target besides.
absl::StatusOr<FileInfo> InfoWithAttributes(const Invocation& run,
                                            const std::string& uri) {
  FileSystem& files = run.host.files();
  constexpr uint64_t kAll = MORTISE_FILE_ALL_ATTRIBUTES;
  if (const std::optional<std::string>& id = run.arguments.version_id) {
    MORTISE_ASSIGN_OR_RETURN(const auto reader,
                             files.OpenVersion(run.context, uri, *id,
                                               {.access = MORTISE_ACCESS_RANDOM,
                                                .attributes = kAll}));
    return reader->info();
  }
  constexpr uint64_t kOwn = kAll | MORTISE_STAT_NO_FOLLOW;
  auto found = files.Stat(run.context, uri, kOwn);
  // Reading an object's tags takes a right of its own.
  if (absl::IsPermissionDenied(found.status()))
    found = files.Stat(run.context, uri, kOwn & ~MORTISE_FILE_NATIVE);
  MORTISE_ASSIGN_OR_RETURN(FileInfo own, std::move(found));
  if (own.kind != Kind::kSymlink || run.arguments.no_dereference) return own;
  auto followed = files.Stat(run.context, uri, kAll);
  if (absl::IsNotFound(followed.status()) ||
      absl::IsFailedPrecondition(followed.status())) {
    return own;
  }
  if (followed.ok() && own.attributes) {
    FileAttributes attributes =
        followed->attributes ? *followed->attributes : FileAttributes();
    attributes.link_target = own.attributes->link_target;
    followed->attributes = std::make_shared<FileAttributes>(attributes);
  }
  return followed;
}

// As `mortise set --mode` takes it.
std::string Octal(uint32_t mode) {
  char text[16];
  std::snprintf(text, sizeof text, "%04o", mode);
  return text;
}

// The lists among the attributes, with their names in JSON and in text.
constexpr struct {
  std::optional<FileAttributes::Pairs> FileAttributes::*pairs;
  const char* field;
  const char* label;
} kAttributeLists[] = {{&FileAttributes::properties, "properties", "property"},
                       {&FileAttributes::metadata, "metadata", "metadata"},
                       {&FileAttributes::checksums, "checksums", "checksum"},
                       {&FileAttributes::native, "native", "native"}};

// Every field is there. What the file lacks is null, or an empty object.
Json ToJson(const FileAttributes& attributes) {
  const auto or_null = [](const auto& value) {
    return value ? Json(*value) : Json();
  };
  const auto& owner = attributes.owner;
  Json json = {
      {"mode", attributes.mode ? Json(Octal(*attributes.mode)) : Json()},
      {"modified_ns", or_null(attributes.modified_ns)},
      {"user_id", owner ? Json(owner->user_id) : Json()},
      {"group_id", owner ? Json(owner->group_id) : Json()},
      {"link_target", or_null(attributes.link_target)},
      {"version_id", or_null(attributes.version_id)}};
  for (const auto& list : kAttributeLists)
    json[list.field] =
        (attributes.*list.pairs).value_or(FileAttributes::Pairs());
  return json;
}

std::string StatRow(const char* label, std::string_view value) {
  return Cat(Padded(label, 10), value, "\n");
}

// One row for each attribute that the file has. A store's text is escaped even
// in a pipe, where a line break in it would pass for another row.
std::string AttributeRows(const FileAttributes& attributes) {
  std::string rows;
  const auto add = [&](const char* label, std::string_view value) {
    rows += StatRow(label, Printable(value));
  };
  if (attributes.link_target) add("link", *attributes.link_target);
  if (attributes.mode) add("mode", Octal(*attributes.mode));
  if (attributes.modified_ns) {
    add("time", absl::FormatTime("%Y-%m-%dT%H:%M:%E*SZ",
                                 absl::FromUnixNanos(*attributes.modified_ns),
                                 absl::UTCTimeZone()));
  }
  if (const auto& owner = attributes.owner)
    add("owner", Cat(owner->user_id, ":", owner->group_id));
  for (const auto& list : kAttributeLists) {
    for (const auto& [name, value] :
         (attributes.*list.pairs).value_or(FileAttributes::Pairs())) {
      add(list.label, Cat(name, "=", value));
    }
  }
  if (attributes.version_id) add("version-id", *attributes.version_id);
  return rows;
}

}  // namespace

void List(const Invocation& run) {
  Answer answer(run);
  const std::vector<std::string>& operands = run.arguments.operands;
  for (const std::string& uri :
       operands.empty() ? std::vector<std::string>{"."} : operands) {
    const auto entries = EntriesOf(run, uri);
    if (!run.console.Report(entries.status())) continue;
    // Names from several places would not say where each is.
    const bool qualify = operands.size() > 1 &&
                         !(entries->size() == 1 && (*entries)[0].name == uri);
    for (const Entry& entry : *entries) {
      AddEntry(run, answer,
               qualify ? Entry{Join(uri, entry.name), entry.info} : entry);
    }
  }
}

void Stat(const Invocation& run) {
  Answer answer(run);
  for (const std::string& uri : run.arguments.operands) {
    const auto info = InfoWithAttributes(run, uri);
    if (!run.console.Report(info.status())) continue;
    const FileAttributes attributes =
        info->attributes ? *info->attributes : FileAttributes();
    Json json = ToJson(Entry{uri, *info});
    json["attributes"] = ToJson(attributes);
    answer.Add(
        json,
        Cat(StatRow("name", run.console.Name(uri)),
            StatRow("kind", KindName(info->kind)),
            StatRow("size", SizeOf(*info)), StatRow("modified", TimeOf(*info)),
            StatRow("version",
                    info->version.empty() ? "-" : Printable(info->version)),
            AttributeRows(attributes)));
  }
}

void Glob(const Invocation& run) {
  Answer answer(run);
  for (const std::string& pattern : run.arguments.operands) {
    const auto matches = run.host.Glob(run.context, pattern);
    if (!run.console.Report(matches.status())) continue;
    for (const Entry& match : *matches) AddEntry(run, answer, match);
  }
}

}  // namespace mortise::cli
