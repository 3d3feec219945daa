#include "config_file.h"

#include <ini.h>
#include <pthread.h>

#include "formats/text.h"

namespace mortise::s3 {
namespace {

using cloud::Lower;
using cloud::Trim;

// A session token has a few thousand bytes.
constexpr int kLongestLine = 32 << 10;
// Each section gets a copy of [DEFAULT], so a small file could ask for much.
constexpr size_t kMostInheritedBytes = 16 << 20;

// Feeds inih a line at a time. Titles and continued values are kept from it,
// since there its rules are not configparser's: it ends a title at the first
// ']' or after 49 bytes, and takes every indented line for a continuation.
class IniReader {
 public:
  explicit IniReader(std::string_view text) : rest_(text) {}

  absl::StatusOr<ConfigFile> Run() && {
    // These are this library's own, since inih is linked statically.
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, [] {
      ini_max_line = kLongestLine;
      ini_allow_inline_comments = false;
    });
    const int wrong_line = ini_parse_stream(
        [](char* line, int, void* self) { return From(self).NextLine(line); },
        this,
        [](void* self, const char*, const char* name, const char* value) {
          return static_cast<int>(From(self).Add(Lower(name), value));
        },
        this);
    if (wrong_line != 0 && (fault_.empty() || wrong_line < line_)) {
      return Error(MORTISE_INVALID_ARGUMENT, "line ", wrong_line,
                   " is not a [section], a name = value or a comment");
    }
    if (!fault_.empty())
      return Error(MORTISE_INVALID_ARGUMENT, "line ", line_, " ", fault_);
    MORTISE_RETURN_IF_ERROR(Inherit());
    return std::move(file_);
  }

 private:
  static IniReader& From(void* self) { return *static_cast<IniReader*>(self); }

  char* NextLine(char* buffer) {
    if (rest_.empty() || !fault_.empty()) return nullptr;
    const std::string_view whole = rest_.substr(0, rest_.find_first_of("\r\n"));
    rest_.remove_prefix(whole.size());
    rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : !rest_.empty());
    ++line_;
    const std::string_view line = Trim(whole);
    if (line.size() >= kLongestLine - 1) {
      fault_ = Cat("has more than ", kLongestLine, " bytes");
      return nullptr;
    }
    buffer[0] = '\0';
    if (line.empty() || line[0] == '#' || line[0] == ';') return buffer;
    const size_t indent = whole.find_first_not_of(" \t");
    if (last_ && indent > last_indent_) {
      Continue(line);
      return buffer;
    }
    last_indent_ = indent;
    if (const size_t end = line.rfind(']');
        line[0] == '[' && end != line.npos) {
      Enter(line.substr(1, end - 1));
    } else {
      buffer[line.copy(buffer, line.size())] = '\0';
    }
    return buffer;
  }

  void Enter(std::string_view title) {
    last_ = nullptr;
    if (title == "DEFAULT") {
      section_ = &defaults_;
      return;
    }
    const auto [place, is_new] = places_.emplace(title, file_.size());
    if (is_new) file_.push_back({Cat(title), {}});
    section_ = &file_[place->second].settings;
  }

  bool Add(std::string name, std::string_view value) {
    if (!section_) {
      fault_ = "comes before any [section]";
      return false;
    }
    const auto [setting, is_new] = section_->emplace(std::move(name), value);
    last_ = &*setting;
    if (!is_new) fault_ = "sets a name that its section has already";
    return is_new;
  }

  // Under a name that has no value, an indented line is a setting of its own.
  void Continue(std::string_view line) {
    if (!last_->second.empty()) {
      last_->second += Cat("\n", line);
      return;
    }
    const size_t sign = line.find(line.find('=') != line.npos ? '=' : ':');
    if (sign == line.npos) {
      fault_ = "is indented under a name with no value, and is no name = value";
      return;
    }
    (*section_)[Cat(last_->first, ".", Lower(Trim(line.substr(0, sign))))] =
        Trim(line.substr(sign + 1));
  }

  absl::Status Inherit() {
    size_t bytes = 0;
    for (TitledSection& section : file_) {
      Section inherited;
      for (const auto& [name, value] : defaults_) {
        bytes += sizeof(Section::value_type) + name.size() + value.size();
        // A section's own "s3 =" hides all that [DEFAULT] has under that name.
        if (!section.settings.contains(name.substr(0, name.find('.'))))
          inherited.emplace(name, value);
      }
      if (bytes > kMostInheritedBytes) {
        return Error(MORTISE_INVALID_ARGUMENT,
                     "its sections inherit more than ", kMostInheritedBytes,
                     " bytes from [DEFAULT]");
      }
      section.settings.merge(inherited);
    }
    return absl::OkStatus();
  }

  std::string_view rest_;
  int line_ = 0;
  std::string fault_;  // What is wrong with that line.

  ConfigFile file_;
  std::map<std::string, size_t> places_;  // In `file_`, by title.
  Section defaults_;
  Section* section_ = nullptr;
  // The setting that a line continues if it is indented further.
  Section::value_type* last_ = nullptr;
  size_t last_indent_ = 0;
};

}  // namespace

std::string_view SettingIn(const Section& section, std::string_view name) {
  const auto found = section.find(name);
  return found == section.end() ? std::string_view() : found->second;
}

absl::StatusOr<ConfigFile> ParseConfigFile(std::string_view text) {
  return IniReader(text).Run();
}

}  // namespace mortise::s3
