#include "formats/settings.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "absl/strings/numbers.h"
#include "formats/text.h"

namespace mortise::cloud {

std::string Variable(const char* name) {
  const char* value = secure_getenv(name);
  return std::string(Trim(value ? value : ""));
}

bool VariableIsTrue(const char* name) {
  bool value = false;
  return absl::SimpleAtob(Variable(name), &value) && value;
}

std::string FirstOf(std::initializer_list<std::string_view> choices) {
  for (const std::string_view choice : choices) {
    if (!choice.empty()) return std::string(choice);
  }
  return "";
}

std::string ExpandHome(std::string_view path) {
  return path.starts_with("~/") ? Cat(Variable("HOME"), path.substr(1))
                                : Cat(path);
}

absl::StatusOr<std::string> ReadSmallFile(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(fopen(path.c_str(), "re"),
                                                   fclose);
  if (!file) return ErrorForErrno(errno);
  std::string bytes;
  for (char piece[4096]; !feof(file.get());) {
    bytes.append(piece, fread(piece, 1, sizeof piece, file.get()));
    if (ferror(file.get())) return ErrorForErrno(errno);
    if (bytes.size() > kMiB)
      return Error(MORTISE_RESOURCE_EXHAUSTED, "it has more than ", kMiB,
                   " bytes");
  }
  return bytes;
}

absl::StatusOr<std::string> ReadSettingsFile(const std::string& path) {
  const auto read = [&]() -> absl::StatusOr<std::string> {
    MORTISE_ASSIGN_OR_RETURN(std::string text, ReadSmallFile(path));
    if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
    if (text.find('\0') == std::string::npos) return text;
    return Error(MORTISE_INVALID_ARGUMENT,
                 "it has NUL bytes, as UTF-16 does; save it as UTF-8");
  };
  auto text = read();
  if (text.ok()) return text;
  // The reason would be taken to be about the caller's own path.
  const bool missing =
      absl::IsNotFound(text.status()) ||
      ReasonOf(text.status()) == MORTISE_REASON_NOT_A_DIRECTORY;
  return Error(missing ? MORTISE_NOT_FOUND : MORTISE_INVALID_ARGUMENT, "read ",
               Quote(path), ": ", text.status().message());
}

absl::StatusOr<std::string> ReadTokenFile(const std::string& path) {
  const auto text = ReadSettingsFile(path);
  if (!text.ok()) {
    return Error(MORTISE_UNAUTHENTICATED, text.status().message());
  }
  if (!Trim(*text).empty()) return std::string(Trim(*text));
  return Error(MORTISE_UNAUTHENTICATED, Quote(path), " is empty");
}

absl::StatusOr<std::string> ChoiceOption(
    std::string_view name, std::string_view value,
    std::initializer_list<std::string_view> choices) {
  std::string all;
  for (const std::string_view choice : choices) {
    if (Lower(Trim(value)) == choice) return std::string(choice);
    all += Cat(all.empty() ? "" : ", ", choice);
  }
  return Error(MORTISE_INVALID_ARGUMENT, name, " is ", Quote(value),
               "; it must be one of ", all);
}

}  // namespace mortise::cloud
