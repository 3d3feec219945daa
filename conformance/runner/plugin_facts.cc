#include "runner/plugin_facts.h"

#include <sha2.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <span>

#include "mortise/composite.h"

namespace mortise::conformance {
namespace {

// Empty if there is no such file.
std::string StampOf(const std::string& path) {
  struct stat file {};
  if (stat(path.c_str(), &file) != 0) return "";
  return Cat(file.st_dev, " ", file.st_ino, " ", file.st_size, " ",
             file.st_mtim.tv_sec, ".", file.st_mtim.tv_nsec);
}

// Empty if the file cannot be read. A pipe is not opened, since that may block.
std::string Sha256OfFile(const std::string& path) {
  std::error_code unreadable;
  char hex[SHA256_DIGEST_STRING_LENGTH];
  return std::filesystem::is_regular_file(path, unreadable) &&
                 SHA256File(path.c_str(), hex)
             ? hex
             : "";
}

// Whether the subject is a store of that scheme, or a device of that type.
bool StandsFor(const Subject& subject, std::string_view interface_id,
               std::string_view name) {
  const std::string& label = subject.label;
  if (interface_id == MORTISE_FS_INTERFACE) {
    return subject.type == Subject::kStore &&
           (label == name || (label == "local" && name == "file"));
  }
  return label.starts_with(Cat(name, ":")) || label.starts_with(Cat(name, "("));
}

Identity ReadIdentity(const Note& note, const std::vector<Subject>& subjects) {
  const std::vector<std::string>& fields = note.fields;
  Identity identity{fields[2], fields[3], fields[4],
                    static_cast<uint32_t>(std::stoul(fields[5]))};
  for (size_t at = 6; at + 1 < fields.size(); at += 2) {
    if (std::ranges::none_of(subjects, [&](const Subject& subject) {
          return StandsFor(subject, fields[at], fields[at + 1]);
        })) {
      identity.unchecked.push_back(fields[at + 1]);
    }
  }
  return identity;
}

}  // namespace

void NotePlugins(const Host& host, const Journal& journal) {
  for (const LoadedPlugin& loaded : host.Plugins()) {
    const mortise_plugin& plugin = *loaded.descriptor;
    const std::string file(loaded.path);
    std::vector<std::string> fields = {file,
                                       StampOf(file),
                                       Cat(View(plugin.id)),
                                       Cat(View(plugin.version)),
                                       Cat(View(plugin.summary)),
                                       Cat(plugin.abi_version)};
    for (const auto& offer : std::span(plugin.offers, plugin.offer_count)) {
      const std::string_view id = View(offer.interface_id);
      if (id == MORTISE_FS_INTERFACE || id == MORTISE_DEVICE_INTERFACE ||
          id == MORTISE_COMPOSITE_INTERFACE) {
        fields.insert(fields.end(), {Cat(id), Cat(View(offer.name))});
      }
    }
    journal.Add(Note::kPlugin, fields);
  }
}

std::vector<PluginFacts> ReadPlugins(const std::vector<Note>& notes,
                                     const std::vector<Subject>& subjects) {
  std::vector<PluginFacts> plugins;
  for (const Subject& subject : subjects) {
    if (subject.type != Subject::kLibrary) continue;
    std::error_code missing;
    std::string file = std::filesystem::canonical(subject.address, missing);
    if (missing) file = subject.address;
    PluginFacts plugin{subject.label, file, StampOf(file)};
    for (const Note& note : notes) {
      if (note.kind != Note::kPlugin || note.fields[0] != file) continue;
      plugin.stamp = note.fields[1];
      plugin.identity = ReadIdentity(note, subjects);
    }
    plugins.push_back(std::move(plugin));
  }
  return plugins;
}

bool HashIfUnchanged(PluginFacts& plugin) {
  std::string sha256 = Sha256OfFile(plugin.file);
  if (StampOf(plugin.file) != plugin.stamp) return false;
  plugin.sha256 = std::move(sha256);
  return true;
}

}  // namespace mortise::conformance
