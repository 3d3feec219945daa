// Which plugins a run checks, in enough detail to tell two builds apart.

#ifndef MORTISE_CONFORMANCE_RUNNER_PLUGIN_FACTS_H_
#define MORTISE_CONFORMANCE_RUNNER_PLUGIN_FACTS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "case.h"

namespace mortise::conformance {

// What a plugin says of itself. All its texts are the plugin's own.
struct Identity {
  std::string id;
  std::string version;
  std::string summary;
  uint32_t abi_version = 0;
  // Its schemes and device types for which the run has no subject.
  std::vector<std::string> unchecked{};
};

struct PluginFacts {
  std::string label;  // That of its library among the subjects.
  std::string file;   // Absolute, and with no symlink in it.
  // Stands for the file as it was loaded, and differs once it is rewritten.
  std::string stamp;
  std::optional<Identity> identity{};  // None if the plugin did not load.
  // In hex. Empty if the file has changed, or cannot be read.
  std::string sha256{};
};

// Notes every plugin of a host. Call it as soon as they are loaded.
void NotePlugins(const Host& host, const Journal& journal);

// Gives the facts of each library among the subjects, but for the hash.
std::vector<PluginFacts> ReadPlugins(const std::vector<Note>& notes,
                                     const std::vector<Subject>& subjects);

// Sets the hash. Gives false, and sets none, if the file is no longer the one
// that was loaded.
bool HashIfUnchanged(PluginFacts& plugin);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_RUNNER_PLUGIN_FACTS_H_
